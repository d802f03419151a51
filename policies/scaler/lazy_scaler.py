"""The Scaler of a simulation, which steps so often that it leaves out a decision's words, and reuses its answers."""

from collections.abc import Hashable
from math import inf

from policies.scaler.results import Step
from policies.scaler.reuse import KeptSize, LazySnapshot
from policies.scaler.scaler import Scaler
from policies.scaler.setup import Setup
from policies.snapshot import Snapshot, SnapshotOf
from policies.waiting.outlook import NO_OUTLOOK


class LazyScaler(Scaler):
    """Has no rule of its own: it runs the same parts of a step, and keeps what can't change between ticks."""

    def step_lazily(self, snapshot: Snapshot | LazySnapshot, now: float, size: int | None = None) -> Step | None:
        """Does as `step` does. With a `LazySnapshot` the result has no decision, and `size` is not needed."""
        if isinstance(snapshot, SnapshotOf):
            return self.step(snapshot, now, size=size)
        setup = self._setup
        if setup is None:
            return self._step_without_decision(now)
        is_early = now < self.wake_at
        if is_early and self._ticks_only:
            return None
        kept = setup.kept
        membership = self.status.membership
        is_steered = setup.keeps_history or (membership is not None and membership.pool.steers)
        if self._feed.tracker.is_active or self.status.outlook is not NO_OUTLOOK:
            return self._step_with_reports(setup, snapshot, now, is_steered=is_steered)
        if not is_early or is_steered:
            if not setup.has_started:
                self._follow(setup, snapshot.whole(), now)
            is_due = self._take_tick(setup, now)
            return self._size_only(setup, snapshot, kept.situation(snapshot, self.status.demands), now, is_due)
        situation = kept.situation(snapshot, self.status.demands)
        step = kept.steps.get((situation, snapshot.replicas))
        if step is None:
            step = self._size_only(setup, snapshot, situation, now, False)
            if situation is not None:
                kept.keep_step(situation, snapshot.replicas, step)
        return step

    def _step_with_reports(self, setup: Setup, snapshot: LazySnapshot, now: float, *, is_steered: bool) -> Step:
        """The pool has to know of each change to the line, so a size is kept together with its claim."""
        status = self.status
        if not setup.has_started or self._feed.tracker.needs_servers(now):
            self._follow(setup, snapshot.whole(), now)
        is_due = now >= self.wake_at and self._take_tick(setup, now)
        outlook = self._feed.outlook(now)
        situation = setup.kept.situation(snapshot, status.demands)
        has_plans = setup.has_schedules or self._feed.tracker.expected.ramps or self._hold_latch.hold
        if is_steered or has_plans or setup.calls_out or status.wind_down or situation is None:
            return self._size_only(setup, snapshot, None if outlook.at_most else situation, now, is_due)

        key = situation, snapshot.replicas, outlook
        kept = setup.kept.sizes.get(key)
        if kept is None:
            step = self._size_only(setup, snapshot, situation, now, False)
            kept = KeptSize(step, status.claim)
            setup.kept.keep_size(key, kept)
        if is_due and outlook.at_most and kept.step.desired < snapshot.replicas:
            # How far it may shrink depends on its idle servers.
            return self._size_only(setup, snapshot, None, now, is_due)
        status.claim = kept.claim
        status.outlook = outlook
        self._refresh_at = self._timer = inf
        self._reschedule()
        return Step(kept.step.desired, True, False, kept.step.failures) if is_due else kept.step

    def _size_only(
        self, setup: Setup, snapshot: LazySnapshot, situation: Hashable | None, now: float, is_due: bool
    ) -> Step:
        recommendation = setup.kept.recommendations.get(situation)
        if situation is None:
            recommendation = self._recommend(setup, snapshot.whole(), now)
        elif recommendation is None:
            recommendation = self._recommend(setup, snapshot.in_use_only(), now)
            setup.kept.keep_recommendation(situation, recommendation)
        draft = self._resize(setup, recommendation, snapshot.replicas, now)
        tick, callouts_due = self._tick_or_callouts(setup, draft, is_due)
        self._reschedule()
        return Step(draft.size, tick, callouts_due, recommendation.failures)
