"""The FleetAutoscaler controller: it grows a target on the event, and shrinks it on the tick."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from autoscaler.controllers.fleetautoscaler.recommender import Recommender
from autoscaler.controllers.fleetautoscaler.replicas import Replicas
from autoscaler.controllers.fleetautoscaler.reports import AutoscalerReports
from autoscaler.controllers.fleetautoscaler.scale_down import ScaleDowns
from autoscaler.controllers.fleetautoscaler.status import Outcome
from autoscaler.controllers.fleetautoscaler.ticks import Ticks
from autoscaler.controllers.handoff.controller import HandOffs
from autoscaler.kube.client import Client
from autoscaler.kube.lease import Leadership
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import AUTOSCALERS, ApiError, ClusterError, ObjectKey, Outdated
from autoscaler.platforms.registry import platform_of, unsupported
from autoscaler.state.cluster import ClusterState
from autoscaler.state.ownership import Ownership
from autoscaler.state.records import AutoscalerRecord, TargetRecord
from crds.fleetautoscaler import DEFAULT_SYNC_SECONDS, TargetId
from policies.handoff.in_use import refusal
from policies.rules.evaluation import callouts_in, next_change
from policies.state.changes import Change
from policies.state.conflicts import conflict_for

# While only its servers change and no growth is due, an autoscaler gets a whole pass this often. Its conditions lag by
# as much. The shorter gap is for those that keep a history of their answers.
_GAP_SECONDS, _HISTORY_GAP_SECONDS = 5.0, 1.0


class AutoscalerController:
    """A standby decides too, and writes nothing, so that it takes over with full windows and all that was learned.

    `advises`: whether this process answers webhooks, for which even a standby has to make callouts.
    """

    def __init__(
        self,
        client: Client,
        cluster: ClusterState,
        recommender: Recommender,
        namespace: str | None = None,
        leadership: Leadership | None = None,
        *,
        advises: bool = False,
    ) -> None:
        self._client = client
        self._cluster = cluster
        self._recommender = recommender
        self._advises = advises
        self._ownership = Ownership(cluster, AUTOSCALERS, leadership)
        # Those whose callouts have answered, so that their tick can go ahead.
        self._answered: set[ObjectKey] = set()
        # Until when each may get by on a glance, and when its servers first changed since it last looked.
        self._glance_until: dict[ObjectKey, float] = {}
        self._changed_at: dict[ObjectKey, float] = {}
        self.queue = WorkQueue(self._reconcile)
        self.reports = AutoscalerReports(client, recommender)
        # Told the seconds from a server's event to the API server's accepting the growth.
        self.on_reaction: Callable[[float], object] = lambda _: None
        self._ticks = Ticks(self._wake, self._ask_if_stuck)
        self._replicas = Replicas(client, cluster)
        self._hand_offs = HandOffs(client, cluster, self._replicas, self._ownership, namespace)
        self._scale_downs = ScaleDowns(client, cluster, recommender, self._replicas, self._hand_offs)
        cluster.on_autoscaler.append(self._autoscaler_changed)
        cluster.on_enqueue_target.append(self._wake_autoscalers_of)
        cluster.on_servers_of.append(self._servers_changed)
        cluster.on_fresh.append(self._wake_all)
        self._ownership.on_change(self._wake, self._term_changed)

    async def run(self) -> None:
        with self._ticks.running():
            self._term_changed()
            await asyncio.gather(self.queue.run(), self.reports.reporter.run(), self._hand_offs.run())

    def _term_changed(self) -> None:
        self._wake_all()
        if self._ownership.term:
            self._hand_offs.look_for_leftovers()

    def _wake(self, key: ObjectKey) -> None:
        self._glance_until.pop(key, None)
        self.queue.add(key)

    def _wake_all(self) -> None:
        for key in self._cluster.autoscalers.records:
            self._wake(key)

    def _wake_autoscalers_of(self, target: TargetId) -> None:
        for key in self._cluster.autoscalers_of(target):
            self._wake(key)

    def _servers_changed(self, target: TargetId, change: Change) -> None:
        now = time.monotonic()
        for key in self._cluster.autoscalers_of(target):
            if change is Change.EASED:
                self.queue.add_within(key, self._glance_until.get(key, now) - now)
            else:
                self._changed_at.setdefault(key, now)
                self.queue.add(key)

    def _autoscaler_changed(self, old: AutoscalerRecord | None, new: AutoscalerRecord | None) -> None:
        if old:
            self._answered.discard(old.key)
            self._scale_downs.forget(old.key)
        left = old.target if old and old.claim and not (new and new.claim and new.target == old.target) else None
        if left and not unsupported(left) and platform_of(left).hand_off:
            self._hand_offs.autoscaler_left(left)
        if old and (new is None or new.uid != old.uid):
            self._ticks.stop(old.key)
            self._let_go(old.key)
            self._wake(old.key)
        if not new:
            return
        if new.target and (old is None or old.claim is None or old.paused or old.target != new.target):
            # Until now the count was somebody else's to set.
            self._replicas.forget_other_writer(new.target)
        self._ticks.restart(new.key, new.model.sync_seconds if new.model else DEFAULT_SYNC_SECONDS)

    def _let_go(self, key: ObjectKey) -> None:
        self._ownership.drop(key)
        self.reports.forget(key)

    async def _reconcile(self, key: ObjectKey) -> float | None:
        record, now = self._cluster.autoscalers.records.get(key), time.monotonic()
        changed_at, glance_until = self._changed_at.pop(key, None), self._glance_until.pop(key, 0.0)
        if record is None or record.deleting or not self._cluster.fresh_for(record.target):
            return None
        if now < glance_until and not self._could_grow(record):
            self._glance_until[key] = glance_until
            return glance_until - now
        if not self._follows(record):
            return None
        spec = record.model.spec if record.model else None
        gap = _HISTORY_GAP_SECONDS if spec and (spec.behavior or spec.scale_to_zero) else _GAP_SECONDS
        # Set first, so that whatever wakes it during the pass takes this away again.
        self._glance_until[key] = now + gap
        finished = False
        try:
            wait = await self._pass(record, changed_at)
            finished = wait is None
            return wait
        finally:
            if not finished:
                self._glance_until.pop(key, None)
                if changed_at:  # A growth that has to be tried again has kept players waiting since then.
                    self._changed_at[key] = changed_at

    def _could_grow(self, record: AutoscalerRecord) -> bool:
        found = self._replicas.target(record.target) if record.target and not unsupported(record.target) else None
        target = found.target if found else None
        return target is None or self._recommender.may_need_scale_up(
            target.replicas, record, self._cluster.snapshot(target)
        )

    def _follows(self, record: AutoscalerRecord) -> bool:
        """Whether to make a pass. This is also where an autoscaler is taken over, or let go."""
        key = record.key
        if self._ownership.acts_on(key):
            if self._ownership.acquire(key):
                self.reports.track(record)
                self._ticks.keep_due(key)
                if record.target:
                    self._replicas.forget_other_writer(record.target)
            return True
        self._let_go(key)
        calls_out = record.model is not None and callouts_in(record.model.spec.policy)
        if self._ownership.covers(key) and (not calls_out or (self._advises and record.claim is None)):
            return True
        self._recommender.start_over(key)
        return False

    async def _pass(self, record: AutoscalerRecord, changed_at: float | None) -> float | None:
        key = record.key
        with self._ticks.take(key) as due:
            outcome, target = self._assess(record)
            if due and record.model and (edge := next_change(record.model.spec.policy, time.time())):
                self._ticks.also_at(key, edge)
            tick = self._tick_may_go_ahead(record, outcome, target, due=due)
            decision = outcome.decision
            if decision and decision.unanswered and decision.desired <= decision.current:
                return None  # The first replies are on their way, and there is nothing to say until then.
            acting = self._ownership.acts_on(key)
            if acting and target and decision and record.claim and outcome.blocker is None:
                if (wait := await self._act(record, target, outcome, tick=tick)) is not None:
                    self._ticks.keep_due(key)
                    return wait
                if changed_at and decision.desired > decision.current:
                    self.on_reaction(time.monotonic() - changed_at)
            elif acting:
                # Nothing to write. Advice follows the timing that Apply would have.
                advised = self.reports.reporter.status(key).get("desiredReplicas", 0)
                self.reports.report(record, outcome, always=tick or bool(decision and decision.desired > advised))
            if tick:
                self._answered.discard(key)
        return None

    def _tick_may_go_ahead(
        self, record: AutoscalerRecord, outcome: Outcome, target: TargetRecord | None, *, due: bool
    ) -> bool:
        """A tick with callouts starts them, and comes again when they have answered. Growth does not wait."""
        if not (record.model and target and outcome.decision and callouts_in(record.model.spec.policy)):
            return due
        if not outcome.decision.unanswered and (record.key in self._answered or not due):
            return due

        self._recommender.ask(record, target, partial(self._callouts_answered, record))
        return False

    def _callouts_answered(self, record: AutoscalerRecord) -> None:
        self._answered.add(record.key)
        self._ticks.make_due(record.key)
        self._cluster.enqueue_target({record.target})  # A set creates only what the answer allows.

    def _ask_if_stuck(self, key: ObjectKey) -> None:
        """Keeps the callouts going while a write fails, which keeps the last tick from ending."""
        record = self._cluster.autoscalers.records.get(key)
        stuck = key in self._answered and (self.queue.has_failed(key) or self._scale_downs.has_failed(key))
        if stuck and record and record.model and record.target and self._cluster.fresh_for(record.target):
            target = self._replicas.target(record.target)
            if target and target.target:
                self._recommender.ask(record, target, partial(self._callouts_answered, record))

    async def _act(
        self, record: AutoscalerRecord, target: TargetRecord, outcome: Outcome, *, tick: bool
    ) -> float | None:
        """Returns None, or the seconds after which a scale-down can go on. Its tick is not over until then."""
        key, decision = record.key, outcome.decision
        assert decision is not None
        shrinking = tick and decision.desired < decision.current
        try:
            if shrinking:
                if wait := self._scale_downs.wait(key, target):
                    return wait
                decision = await self._scale_downs.step(
                    record, target, decision, partial(self._callouts_answered, record)
                )
                if decision is None:
                    return self._scale_downs.wait(key, target)
            elif decision.desired > decision.current:
                await self._hand_offs.grow(target, decision.desired)
        except (ClusterError, Outdated) as error:
            if isinstance(error, ApiError):
                self.reports.report(record, replace(outcome, blocker=("ScaleFailed", str(error))), always=True)
            if not shrinking:
                raise
            wait = self._scale_downs.wait(key, target)
            self.queue.log_failure(key, error, wait)
            return wait
        self._scale_downs.forget(key)
        self._hand_offs.give_up(target.id)
        scaled = decision.desired > decision.current or (decision.desired < decision.current and tick)
        self.reports.report(record, replace(outcome, decision=decision), always=tick or scaled, scaled=scaled)
        return None

    def _assess(self, record: AutoscalerRecord) -> tuple[Outcome, TargetRecord | None]:
        """Decide from the caches."""
        if record.model is None or record.target is None:
            return Outcome(blocker=("InvalidSpec", record.error)), None
        if why := unsupported(record.target):
            return Outcome(blocker=("UnsupportedTarget", why)), None
        if why := self._cluster.unavailable(record.target):
            return Outcome(blocker=("PlatformUnavailable", why)), None
        target = self._replicas.target(record.target)
        if target is None:
            return Outcome(blocker=("TargetNotFound", f"{record.target} does not exist.")), None
        if target.target is None:
            return Outcome(blocker=("TargetUnreadable", f"{record.target}: {target.error}")), None
        snapshot = self._cluster.snapshot(target.target)
        decision = self._recommender.decide(record, snapshot, remember=True)
        conflict = record.claim and conflict_for(record.claim, self._cluster.claims_on(record.target))
        blocker = None
        if target.target.deleting:
            blocker = "TargetDeleting", f"{record.target} is being deleted."
        elif decision.error:
            blocker = refusal(record.model.spec, target.target) or ("PolicyFailed", decision.error)
        elif conflict and conflict.yields:
            blocker = "Yielding", conflict.message
        other_writer = self._replicas.other_writer(record.target) if record.claim and not record.paused else None
        return Outcome(decision, snapshot.members.size, blocker, conflict, other_writer), target
