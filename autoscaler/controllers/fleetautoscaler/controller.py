"""Reconciles FleetAutoscalers: it steps each Scaler, grows the target at once, and shrinks it on a tick.

A watch event puts the autoscaler's key in the queue. If the Scaler needs no step and can rule growth out from the
running totals, that is all. Otherwise `_step` decides, and either writes the growth or passes the tick to `ScaleDowns`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from autoscaler.controllers.fleetautoscaler.callouts import Callouts
from autoscaler.controllers.fleetautoscaler.cordon_status import allocation_despite_cordon
from autoscaler.controllers.fleetautoscaler.recommender import Recommender
from autoscaler.controllers.fleetautoscaler.replicas import Replicas
from autoscaler.controllers.fleetautoscaler.reports import AutoscalerReports
from autoscaler.controllers.fleetautoscaler.scale_down import ScaleDowns
from autoscaler.controllers.fleetautoscaler.status import Outcome
from autoscaler.controllers.handoff.controller import HandOffs
from autoscaler.controllers.pool.memberships import Memberships
from autoscaler.controllers.retire.controller import RetireController
from autoscaler.kube.clock import Clock, monotonic
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import ApiError, ClusterError, ObjectKey, Outdated
from autoscaler.platforms.registry import unsupported
from autoscaler.reporting.debug import debug, debugging
from autoscaler.state.cluster import ClusterState
from autoscaler.state.ownership import Ownership
from autoscaler.state.records import AutoscalerRecord, TargetRecord
from crds.fleetautoscaler import TargetId
from crds.labels import DRAIN_REQUESTED_LABEL
from policies.model.changes import Change
from policies.retire.findings import Finding, findings
from policies.rules.evaluation import callouts_in
from policies.scale_down.strategies import strategy_for
from policies.scaler import events
from policies.scaler.machine import Scaler
from policies.servers import Server
from policies.snapshot import Snapshot

_POOLS_SECONDS = 0.05


@dataclass(eq=False)
class AutoscalerController:
    """Turns watch events and ticks into decisions, and acts on them while this process leads.

    A standby decides too, but writes nothing, so that it takes over with full windows and all that was learned.
    """

    cluster: ClusterState
    ownership: Ownership
    clock: Clock
    recommender: Recommender
    callouts: Callouts
    replicas: Replicas
    hand_offs: HandOffs
    scale_downs: ScaleDowns
    retirer: RetireController
    reports: AutoscalerReports
    memberships: Memberships
    # Called with the seconds from a server's event to the API server's accepting the growth.
    on_reaction: Callable[[float], object]
    # Whether this process answers webhooks, for which even a standby has to make callouts.
    advises: bool

    def __post_init__(self) -> None:
        self.queue = WorkQueue(self._reconcile)
        # By autoscaler: when its servers first changed since its last pass, and the tick that its alarm is set for.
        self._changed_at: dict[ObjectKey, float] = {}
        self._alarms: dict[ObjectKey, float] = {}

    def enqueue(self, key: ObjectKey, *, background: bool = False) -> None:
        self.recommender.observe(key, events.StepWanted())
        self.queue.add(key, background=background)

    def enqueue_for_pool(self, key: ObjectKey, tick: bool) -> None:
        if tick:
            self.recommender.observe(key, events.TickWanted())
        self.enqueue(key)

    def enqueue_all(self) -> None:
        for key in self.cluster.autoscalers.records:
            self.enqueue(key, background=True)

    def enqueue_target(self, target: TargetId) -> None:
        for key in self.cluster.autoscalers_of(target):
            self.enqueue(key, background=True)

    def nodes_changed(self) -> None:
        """Steps the autoscalers that may have a server on a leaving node, or on one that was leaving."""
        index = self.cluster.server_index
        for record in self.cluster.autoscalers.records.values():
            if not (record.claim and record.target):
                continue
            members = index.members(record.target)
            leaving = index.nodes.leaving_for(record.target)
            is_affected = members.cordoned or any(server.node in leaving for server in members.live())
            if is_affected or (record.model and record.model.spec.retire):
                self.enqueue(record.key)

    def server_changed(self, old: Server, new: Server | None, _late: bool) -> None:
        """Acts on a drain's request, and reports an allocation that shows that the matchmaker ignores cordons."""
        if new and new.labels is not old.labels and old.owner and _is_drained(old) != _is_drained(new):
            self.enqueue_target(old.owner)
        if old.cordon.reason and old.owner and (message := allocation_despite_cordon(old, new, self.clock.now())):
            for key in filter(self.ownership.acts_on, self.cluster.autoscalers_of(old.owner)):
                self.reports.note_ignored_cordon(key, message)
                self.enqueue(key, background=True)

    def servers_changed(self, target: TargetId, change: Change) -> None:
        now = self.clock.now()
        for key in self.cluster.autoscalers_of(target):
            scaler = self.recommender.scalers.get(key)
            if scaler:
                scaler.observe(events.StepWanted() if change is Change.CORDON else events.ServersChanged(now))
            if change is not Change.EASED:
                self._changed_at.setdefault(key, monotonic())
                self.queue.add(key)
            elif scaler and (wait := _seconds_to_wake(scaler, now)) is not None:
                self.queue.add_within(key, wait)

    def autoscaler_changed(self, old: AutoscalerRecord | None, new: AutoscalerRecord | None) -> None:
        if old:
            self.scale_downs.cancel(old.key)
        if old and old.target and old.claim and not (new and new.claim and new.target == old.target):
            self.hand_offs.autoscaler_left(old.target)
        if old and (new is None or new.uid != old.uid):
            self._release(old.key)
            self._alarms.pop(old.key, None)
            self.clock.clear_alarm(str(old.key))
        if new and new.target and (old is None or old.claim is None or old.paused or old.target != new.target):
            self.replicas.forget_other_writer(new.target)  # Until now the count was somebody else's to set.
        if record := new or old:
            debug(record.key, "it has changed" if new else "it is gone")
            self.enqueue(record.key, background=True)

    def handler_failed(self, target: TargetId, error: Exception) -> None:
        for key in self.cluster.autoscalers_of(target):
            self.reports.note_internal_error(key, error)
            self.enqueue(key, background=True)

    async def _reconcile(self, key: ObjectKey) -> float | None:
        record, changed_at = self.cluster.autoscalers.records.get(key), self._changed_at.pop(key, None)
        if record is None or record.deleting:
            return None
        if not self.cluster.fresh_for(record.target):
            debug(key, "it waits for a watch that is not working")
            return None
        if not self._sync_ownership(record):
            return None
        if self.memberships.must_wait(record):
            return _POOLS_SECONDS
        self.memberships.settle()
        scaler = self.recommender.scaler(record)
        try:
            if self.clock.now() >= scaler.wake_at or self._may_need_scale_up(record):
                await self._step(record, scaler, changed_at)
            else:
                debug(key, "its totals call for no growth")
        except Exception as error:
            if changed_at:  # A growth that has to be tried again has kept players waiting since then.
                self._changed_at[key] = changed_at
            scaler.observe(events.StepWanted())
            if not isinstance(error, ClusterError | Outdated):
                self.reports.report(record, Outcome(blocker=("InternalError", repr(error))), always=False)
            raise
        finally:
            self._set_alarm(key, scaler)
        return _seconds_to_wake(scaler, self.clock.now())

    def _sync_ownership(self, record: AutoscalerRecord) -> bool:
        """Acquires or releases an autoscaler, as needed. Returns whether this process decides for it."""
        key = record.key
        if self.ownership.acts_on(key):
            if self.ownership.acquire(key):
                self.reports.track(record)
                self.recommender.observe(key, events.TickWanted())
                if record.target:
                    self.replicas.forget_other_writer(record.target)
            return True
        self._release(key)
        calls_out = record.model is not None and callouts_in(record.model.spec.policy)
        if self.ownership.covers(key) and (not calls_out or (self.advises and record.claim is None)):
            return True
        self.recommender.forget(key)  # Its history would have a gap.
        self.callouts.forget(key)
        return False

    def _release(self, key: ObjectKey) -> None:
        self.ownership.release(key)
        self.reports.forget(key)
        self.scale_downs.cancel(key)

    def _may_need_scale_up(self, record: AutoscalerRecord) -> bool:
        found = self.replicas.target(record.target) if record.target and not unsupported(record.target) else None
        target = found.target if found else None
        return target is None or self.recommender.may_need_scale_up(
            target.replicas, record, self.cluster.snapshot(target)
        )

    async def _step(self, record: AutoscalerRecord, scaler: Scaler, changed_at: float | None) -> None:
        """Decides once, and then grows the target, starts a scale-down, or only reports."""
        key, subject = record.key, self.recommender.subject(record)
        decision, tick, callouts_due, retirement = scaler.step(subject.snapshot, self.clock.now())
        self.memberships.count(key)
        outcome, target = self.recommender.outcome(record, subject, decision), subject.target
        self._trace(key, outcome, tick=tick)
        self.reports.holds.report(record)
        if callouts_due and target:
            self.callouts.ask(record, target)
        growing = decision is not None and decision.desired > decision.current
        is_standby, is_waiting = not self.ownership.acts_on(key), bool(decision and decision.unanswered and not growing)
        if not is_waiting:
            final = is_standby and (tick or growing)  # A leader records what it has reported.
            self.reports.recorder.decided(record, decision, outcome.problem, final=final, applied=False)
        if is_standby or is_waiting:
            return  # While the first replies are on their way, there is nothing to say.
        pending = self.scale_downs.is_pending(key)
        self.reports.note_plan(key, retirement if record.claim else None)
        if tick and subject.snapshot:
            self.reports.warn(key, partial(self._findings, record, subject.snapshot))
        is_in_charge = record.claim and not (outcome.conflict and outcome.conflict.yields)
        if retirement and retirement.has_writes and target and is_in_charge:
            self.retirer.planned(target.id, retirement, tick=tick)
        if not (target and decision and record.claim and outcome.may_write):
            # There is nothing to write. Advice follows the timing that Apply would have.
            advised = self.reports.reporter.status(key).get("desiredReplicas", 0)
            self.reports.report(record, outcome, always=tick or bool(decision and decision.desired > advised))
        elif growing:
            await self._grow(record, target, outcome, tick=tick)
            if changed_at:
                self.on_reaction(monotonic() - changed_at)
        elif decision.desired < decision.current and (tick or pending):
            pending = tick
        elif not pending:
            self.hand_offs.give_up(target.id)
            self.reports.report(record, outcome, always=tick)
        if pending and self.cluster.autoscalers.records.get(key) == record:
            self.scale_downs.start(record)

    @staticmethod
    def _trace(key: ObjectKey, outcome: Outcome, *, tick: bool) -> None:
        if debugging():
            debug(key, "%s: %s", "a tick" if tick else "a step between ticks", outcome.in_words())

    def _findings(self, record: AutoscalerRecord, snapshot: Snapshot) -> list[Finding]:
        assert record.model is not None
        found = findings(record.model.spec, strategy_for(snapshot, record.protected), self.clock.now())
        hidden = self.cluster.revisions_hidden(snapshot.target.id)
        return [*found, Finding("RevisionsUnknown", hidden)] if hidden else found

    async def _grow(self, record: AutoscalerRecord, target: TargetRecord, outcome: Outcome, *, tick: bool) -> None:
        assert outcome.decision is not None
        try:
            await self.hand_offs.grow(target, outcome.decision.desired)
        except (ClusterError, Outdated) as error:
            if isinstance(error, ApiError):
                self.reports.report(record, replace(outcome, blocker=("ScaleFailed", str(error))), always=True)
            if tick:
                self.recommender.observe(record.key, events.TickWanted())
            raise
        self.reports.report(record, outcome, always=True, scaled=True)

    def _set_alarm(self, key: ObjectKey, scaler: Scaler) -> None:
        if self._alarms.get(key) != scaler.ticks.next_at and self.recommender.scalers.get(key) is scaler:
            self._alarms[key] = scaler.ticks.next_at
            self.clock.set_alarm(str(key), scaler.ticks.next_at, partial(self._alarm_rang, key))

    def _alarm_rang(self, key: ObjectKey) -> None:
        self._alarms.pop(key, None)
        self.queue.add(key, background=True)
        record, scaler = self.cluster.autoscalers.records.get(key), self.recommender.scalers.get(key)
        if record and scaler and scaler.calls_out and self.queue.has_failed(key):
            # The queue holds the step back after a failed write, but the callouts have to go on.
            scaler.ticks.advance(self.clock.now())
            self._set_alarm(key, scaler)
            if self.cluster.fresh_for(record.target) and (target := self.recommender.subject(record).target):
                self.callouts.ask(record, target)


def _is_drained(server: Server) -> bool:
    return DRAIN_REQUESTED_LABEL in server.labels


def _seconds_to_wake(scaler: Scaler, now: float) -> float | None:
    """Returns the time until the Scaler's next step, unless that is a tick, which its alarm brings."""
    return max(0.001, scaler.wake_at - now) if scaler.wake_at < scaler.ticks.next_at else None
