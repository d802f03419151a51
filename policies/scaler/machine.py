"""The state of one autoscaler, and the two operations on it: `observe` and `step`."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from math import floor, inf
from typing import NamedTuple

from crds.conditions import from_timestamp
from crds.fields.hold import Hold
from crds.fields.policy import Node
from crds.fields.wind_down import WindDown, stored_wind_down
from crds.fleetautoscaler import FleetAutoscaler
from policies.decision import Decision
from policies.demand.learning import Learner
from policies.engine import run_stages, to_decision
from policies.model.capacities import with_template_capacities
from policies.model.changes import may_need_scale_up
from policies.pools.members import Claim
from policies.pools.pool import Membership
from policies.retire.demands import demands_of, needs_plan
from policies.retire.memory import RetireMemory
from policies.retire.plan import RetirePlan, plan_retirement
from policies.rules.adaptive import spare_needed
from policies.rules.evaluation import adaptive_in, callouts_in
from policies.rules.replies import Failure, Question, Replies
from policies.scaler import events
from policies.scaler.history import History
from policies.scaler.hold import floor_of
from policies.scaler.hold_latch import HoldLatch
from policies.scaler.recommendation import Recommendation, known_keys, recommend
from policies.scaler.stages import Draft, stages_for
from policies.scaler.ticks import Ticks
from policies.scaler.wind_down import after_step
from policies.servers import Key
from policies.snapshot import Snapshot

# An older reply can hold or grow a target, but not shrink it.
REPLY_SECONDS = 10.0
# A change that calls for no growth is still decided on within this time, so that conditions follow it.
REFRESH_SECONDS = 5.0
_UNCORDON_RETRY_SECONDS = 30.0


class Step(NamedTuple):
    # None if there was no valid spec or no snapshot.
    decision: Decision | None
    # Only a tick may shrink the target. Any step may grow it.
    tick: bool
    # The driver should make the callouts, and report them with `Replied`, which brings the tick.
    callouts_due: bool
    # The cordons to write. None if there was no decision, or nothing about the target could call for one.
    retirement: RetirePlan | None = None


class Scaler:
    """Holds everything that an autoscaler remembers: its ticks, history, learned demand and callouts' replies.

    `spread` is a number from 0 to 1 that sets its timing apart from other autoscalers'. Without `on_edges`, a
    schedule that opens or closes waits for the next tick.
    """

    def __init__(
        self, autoscaler: FleetAutoscaler | None, now: float, *, spread: float = 0.0, on_edges: bool = True
    ) -> None:
        self._spread, self._on_edges = spread, on_edges
        self.autoscaler: FleetAutoscaler | None = None
        self._last_valid: FleetAutoscaler | None = None
        self.history: History | None = None
        self._latch = HoldLatch()
        self.wind_down: WindDown | None = None
        # The capacities that the last step went by, in place of the template's.
        self._capacities: Mapping[Key, int] = {}
        self.learner = Learner()
        self.retire_memory = RetireMemory()
        # The servers that the last step counted as cordoned although they were not.
        self._excluded: Collection[str] = ()
        self.replies: Replies = {}
        self.last_decision: Decision | None = None
        # Its place in a FleetPool, and what the last step asked of that.
        self.seat: Membership | None = None
        self.claim: Claim | None = None
        self.is_newly_seated = False
        self._question: Question | None = None
        self._replies_expire = 0.0
        # The callouts have answered, so the tick that asked them can go ahead.
        self._answered = False
        # Counts the changes of spec and of replies.
        self._epoch = 0
        # When the next step is needed for a change that has been seen, and for time alone.
        self._step_by = self._timer = inf
        self._spec_changed(events.SpecChanged(now, autoscaler))

    def observe(self, event: events.Event) -> None:
        match event:
            case events.DemandSeen():
                seen = event.requests, event.exhausted, event.startup_seconds, event.freed, event.node_wait_seconds
                self.learner.observe(event.at, *seen)
            case events.PoolChanged():
                self.seat, self.claim, self.is_newly_seated, self._timer = event.seat, None, True, -inf
            case events.ServersChanged():
                self._servers_changed(event.at)
            case events.SpecChanged():
                self._spec_changed(event)
            case events.Replied():
                self.replies, self._question = event.replies, event.question
                self._replies_expire, self._answered = event.at + REPLY_SECONDS, True
                self._epoch += 1
            case events.EventsMissed():
                self._events_missed(event.at)
            case events.Resumed():
                self.learner.skip_time()
            case events.UncordonFailed():
                self.retire_memory.cannot_reopen_until = event.at + _UNCORDON_RETRY_SECONDS
            case events.StepWanted():
                self._timer = -inf
            case events.TickWanted():
                self.ticks.due = True
            case events.ScaleDownFailed():
                self._replies_expire = 0.0

    def take_over(self, status: object) -> None:
        """Goes by the stored status from here on. A standby may have missed the size before a window opened."""
        self.wind_down = stored_wind_down(status) or self.wind_down

    @property
    def wake_at(self) -> float:
        """When the next step is needed, if nothing more happens."""
        return -inf if self.ticks.due or self._answered else min(self.ticks.next_at, self._step_by, self._timer)

    def step(self, snapshot: Snapshot | None, now: float) -> Step:
        """Decides, and remembers the answer. Pass no snapshot while the target can't be read."""
        if snapshot is None or self.autoscaler is None:
            self.ticks.advance(now)
            tick, self.ticks.due, self._answered = self.ticks.due or self._answered, False, False
            self._step_by = self._timer = inf
            return Step(None, tick, False)
        self.prepare(snapshot, now)
        due = self.take_tick(now)
        recommendation = self.recommend(snapshot, now)
        draft = self.resize(recommendation, snapshot.target.replicas, now)
        self.last_decision = to_decision(draft)
        tick, callouts_due = self.tick_or_callouts(recommendation, due=due)
        return Step(self.last_decision, tick, callouts_due, self._plan_cordons(draft, tick=tick))

    def _plan_cordons(self, draft: Draft, *, tick: bool) -> RetirePlan | None:
        strategy, memory = draft.recommendation.strategy, self.retire_memory
        self._excluded = strategy.snapshot.excluded
        if not needs_plan(draft):
            return None
        memory.note_retiring(draft.recommendation.causes, draft.now)
        plan = plan_retirement(strategy, demands_of(draft, tick=tick), memory, draft.now)
        self._timer = min(self._timer, plan.wake_at)
        return plan

    # The parts of a step. The simulator calls them itself, so that it can reuse recommendations and skip the words.

    def prepare(self, snapshot: Snapshot, now: float) -> None:
        """Starts the history and the learning from the stored status, unless they are under way."""
        autoscaler = self._valid()
        if self.history is None:
            status = autoscaler.status if isinstance(autoscaler.status, dict) else {}
            last_scaled = from_timestamp(status.get("lastScaleTime"))
            self.history = History(snapshot.target.replicas, last_scaled=last_scaled, asleep=autoscaler.was_asleep)
        if self.retire_memory.watching_since == inf:
            self.retire_memory.watching_since = now
        if self._adaptive or self.learner.keys:
            self.learner.follow(autoscaler, self._as_expected(snapshot), now)

    def _as_expected(self, snapshot: Snapshot) -> Snapshot:
        return with_template_capacities(snapshot, self._capacities) if self._capacities else snapshot

    def take_tick(self, now: float) -> bool:
        self.ticks.advance(now)
        due, self.ticks.due = self.ticks.due, False
        if due and self._adaptive:
            self.learner.tick(now)
        return due

    def recommend(self, snapshot: Snapshot, now: float) -> Recommendation:
        return recommend(self._valid(), snapshot, now, self.replies, self.learner.demands, self.retire_memory)

    def fingerprint(self) -> Hashable:
        """Returns a value that is the same for as long as the same snapshot gets the same size, history aside."""
        parts: tuple[float, ...] = self._epoch, self.ticks.next_edge
        if self.wind_down and (before := self.wind_down.before_schedule):
            parts += (before.replicas, before.spare)
        for each in self._adaptive:
            parts += (spare_needed(each, self.learner.demands[each.key or ""]),)
        return parts

    def resize(self, recommendation: Recommendation, current: int, now: float) -> Draft:
        """Takes a recommendation through the stages, and remembers the result."""
        autoscaler, history = self.autoscaler, self.history
        assert autoscaler is not None
        assert history is not None
        self._timer = inf
        if now >= self._step_by or not self.keeps_history:
            self._step_by = inf
        if self.keeps_history:
            history.note_size(current, now)
        draft = self._staged(recommendation, current, now)
        self.claim, self.is_newly_seated = draft.claim, False
        self._capacities = recommendation.capacities
        if autoscaler.winds_down:
            self._note_sizes(draft)
        if not self.keeps_history:
            return draft
        # Short of growth, a change is recorded at the end of its second, however often a driver steps before that.
        if self._step_by == inf or draft.size > current:
            history.note(draft.recommended, autoscaler.spec.behavior, now, in_use=draft.in_use)
        elif draft.in_use:
            history.wake()
        if draft.recommended is not None and draft.size < draft.recommended:
            self._timer = self._next_second(now)  # Growth that is held back must not wait for a tick.
        elif autoscaler.spec.scale_to_zero and history.idle_since is not None and not draft.asleep:
            self._timer = max(history.idle_since + autoscaler.spec.scale_to_zero.idle_seconds, self._next_second(now))
        return draft

    def _note_sizes(self, draft: Draft) -> None:
        self.wind_down = after_step(
            self.wind_down,
            draft.recommendation,
            current=draft.current,
            unheld=draft.current if draft.recommended is None else draft.recommended,
            size=draft.size,
            is_held=draft.hold is not None,
        )

    def _staged(self, recommendation: Recommendation, current: int, now: float, at_least: int = 0) -> Draft:
        hold, autoscaler = self.hold_at(now), self._valid()
        return run_stages(
            self._stages,
            autoscaler,
            recommendation,
            current,
            now,
            self.history,
            hold,
            at_least,
            self.seat,
            self.wind_down,
        )

    def tick_or_callouts(self, recommendation: Recommendation, *, due: bool) -> tuple[bool, bool]:
        """Returns whether this step is a tick, and whether callouts are due. A tick with callouts waits for them."""
        answered, self._answered = self._answered, False
        if not self.calls_out:
            return due, False
        return answered and not recommendation.unanswered, due or bool(recommendation.unanswered)

    # Questions that leave the history as it is.

    def hold_at(self, now: float) -> Hold | None:
        return self._latch.in_force_at(now)

    def preview(self, snapshot: Snapshot, now: float, *, at_least: int = 0) -> Decision:
        """Returns what a step would decide. A scale-down stops at `at_least`."""
        self.prepare(snapshot, now)
        return to_decision(self._staged(self.recommend(snapshot, now), snapshot.target.replicas, now, at_least))

    def retirement(self, snapshot: Snapshot, now: float, *, tick: bool) -> RetirePlan:
        """Returns the cordons that a step would plan."""
        self.prepare(snapshot, now)
        recommendation, current = self.recommend(snapshot, now), snapshot.target.replicas
        draft = self._staged(recommendation, current, now)
        return plan_retirement(recommendation.strategy, demands_of(draft, tick=tick), self.retire_memory, now)

    def unanswered(self, snapshot: Snapshot, now: float, replies: Replies) -> Sequence[Node]:
        """Returns the callouts that a round still has to make, once it has these replies."""
        return recommend(self._valid(), snapshot, now, replies, self.learner.demands).unanswered

    def may_need_scale_up(self, size: int, snapshot: Snapshot, now: float) -> bool:
        """Tells cheaply whether a step could ask for more than `size`. False is certain, and True is not."""
        if self.autoscaler is None or self.history is None or (self.seat and self.seat.pool.repacker.spares):
            return True
        if self.wind_down and self.last_decision and self.last_decision.winds_down:
            return True
        self.prepare(snapshot, now)
        spec, demands = self.autoscaler.spec, self.learner.demands
        if (hold := self.hold_at(now)) and floor_of(hold, spec, self._as_expected(snapshot).target.template) > size:
            return True
        return may_need_scale_up(size, spec, snapshot, now, self.replies, demands, self._excluded, self._capacities)

    def reply_margin(self, live: Snapshot, now: float) -> int | None:
        """Returns how many servers a scale-down must keep beyond the replies, for demand that came after them.

        Returns None if the replies can't shrink the target at all: they are old, or answer a cache that was wrong.
        """
        question = self._question
        if question is None:
            return 0
        if now >= self._replies_expire:
            return None
        # Prometheus is told nothing about the servers.
        told = (node.path for node in callouts_in(self._valid().spec.policy) if node.policy.type != "Prometheus")
        if all(path not in self.replies or isinstance(self.replies[path], Failure) for path in told):
            return 0
        if not question.live and question.status != Question.about(live).status:
            return None
        return question.rise(live)

    @property
    def shrinks_by_history(self) -> bool:
        """Whether a scale-down rests on what was seen over time, which no live read can confirm."""
        spec = self._valid().spec
        rules = spec.behavior.scale_down if spec.behavior else None
        return bool((rules and rules.stabilization_window_seconds) or spec.scale_to_zero or self._adaptive)

    def _spec_changed(self, event: events.SpecChanged) -> None:
        old, new = self._last_valid, event.autoscaler
        self.autoscaler, self._last_valid = new, new or old
        if new and not (old and old.target == new.target and new.winds_down):
            self.wind_down = None if old else stored_wind_down(new.status)
        if new:
            self._latch.follow(new.hold_sources, event.at)
        hold_ends_at = self._latch.hold.ends_at if self._latch.hold else inf
        self.ticks = Ticks(new, event.at, self._spread, on_edges=self._on_edges, hold_ends_at=hold_ends_at)
        self._step_by = inf
        self._stages = stages_for(new) if new else []
        self._adaptive = adaptive_in(new.spec.policy) if new else []
        self.calls_out = bool(new and callouts_in(new.spec.policy))
        self.keeps_history = bool(new and (new.spec.behavior or new.spec.scale_to_zero))
        self.known_keys = known_keys(new) if new and new.spec.retire else []
        if not (old and new and old.target == new.target and _watched(old) == _watched(new)):
            self.retire_memory = RetireMemory()
        self._answered = False
        self._epoch += 1
        if event.new_generation:
            self.replies, self._question = {}, None
        if old and new and old.target != new.target:
            self.history, self.learner = None, Learner()
        elif old and not (old.spec.behavior or old.spec.scale_to_zero):
            self.history = None  # It has not been kept up to date.
        elif old and new and self.history and old.wake_request != new.wake_request:
            self.history.wake()

    def _servers_changed(self, now: float) -> None:
        if self._step_by == inf:
            self._step_by = self._next_second(now) if self.keeps_history else now + REFRESH_SECONDS

    def _events_missed(self, now: float) -> None:
        self.learner.forget_silence()
        self.retire_memory.watching_since = now
        if self.history:
            self.history.note_gap(now)

    def _valid(self) -> FleetAutoscaler:
        assert self.autoscaler is not None
        return self.autoscaler

    def _next_second(self, now: float) -> float:
        """Each autoscaler's seconds begin at its own `spread`, so that they don't all step at one moment."""
        return floor(now - self._spread + 1e-6) + 1 + self._spread


def _watched(autoscaler: FleetAutoscaler) -> object:
    """Returns what decides which changes to servers `retire` keeps times of."""
    return autoscaler.spec.retire and known_keys(autoscaler)
