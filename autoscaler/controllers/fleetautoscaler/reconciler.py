"""Makes one pass over an autoscaler: it steps the Scaler, grows the target at once, and starts a scale-down on a tick.

A standby decides too, but writes nothing, so that it takes over with full windows and all that was learned.
"""

from dataclasses import replace
from functools import partial
from math import inf

from autoscaler.context import Context
from autoscaler.controllers.fleetautoscaler.hold_reports import report_hold
from autoscaler.controllers.fleetautoscaler.outcome import Outcome, TargetLookup, find_target, outcome_of
from autoscaler.controllers.fleetautoscaler.reports import AutoscalerReports
from autoscaler.controllers.fleetautoscaler.scale_down import ScaleDowns
from autoscaler.controllers.handoff.controller import HandOffs
from autoscaler.controllers.pool.memberships import Memberships
from autoscaler.controllers.retire.controller import RetireController
from autoscaler.kube.clock import monotonic
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import ApiError, ClusterError, ObjectKey, Outdated
from autoscaler.state.autoscalers import AutoscalerState
from autoscaler.state.debug import debug, debugging
from autoscaler.state.records import AutoscalerRecord, TargetRecord
from policies.rules.evaluation import callouts_in
from policies.scaler import events
from policies.scaler.results import Step
from policies.scaler.scaler import Scaler
from policies.snapshot import Snapshot

_WAIT_FOR_CACHE_SECONDS = 0.05
# How long after our start an autoscaler that had reports waits for the first list of FleetDemands.
_FIRST_DEMANDS_SECONDS = 5.0


class AutoscalerReconciler:
    """Works off `queue`, which the AutoscalerController fills."""

    def __init__(
        self,
        context: Context,
        memberships: Memberships,
        hand_offs: HandOffs,
        scale_downs: ScaleDowns,
        retirer: RetireController,
    ) -> None:
        self._context = context
        self._cluster = context.cluster
        self._clock = context.clock
        self._ownership = context.autoscalers.ownership
        self._reports = AutoscalerReports(context)
        self._memberships = memberships
        self._hand_offs = hand_offs
        self._scale_downs = scale_downs
        self._retirer = retirer
        self._started_at = monotonic()
        self.queue = WorkQueue(self._reconcile)

    async def _reconcile(self, key: ObjectKey) -> float | None:
        state = self._cluster.states.get(key)
        if state is None:
            return None
        record = state.record
        queued_at = state.queued_at
        state.queued_at = None
        if record.deleting:
            return None
        if not self._cluster.fresh_for(record.target):
            debug(key, "it waits for a watch that is not working")
            return None
        if not self._sync_ownership(state, record):
            return None
        if self._memberships.must_wait(record) or self._awaits_demands(record):
            return _WAIT_FOR_CACHE_SECONDS
        self._memberships.sync_members()
        scaler = state.scaler
        if state.notes.report_at <= self._clock.now():
            state.notes.report_at = inf
            scaler.observe(events.StepWanted())
        try:
            found = find_target(self._context, record)
            outlook = scaler.status.outlook
            filled = _filled_size(found.snapshot) if state.demands else None
            step = scaler.step(found.snapshot, self._clock.now(), changed_at=state.changed_at, size=filled)
            state.changed_at = None
            if step and scaler.status.outlook != outlook and _is_news_to_the_set(found.snapshot, filled, step.desired):
                self._cluster.enqueue_target({record.target})  # There may be no write to tell the set.
            if step is None:
                debug(key, "its totals call for no growth")
            else:
                await self._follow_step(state, found, step, queued_at)
        except Exception as error:
            if queued_at:  # A growth that has to be tried again has kept players waiting since then.
                state.queued_at = queued_at
            scaler.observe(events.StepWanted())
            if not isinstance(error, ClusterError | Outdated):
                self._reports.report(record, Outcome(blocker=("InternalError", repr(error))), always=False)
            raise
        finally:
            self._set_alarm(state, scaler)
        return seconds_to_wake(scaler, self._clock.now(), or_at=state.notes.report_at)

    def _awaits_demands(self, record: AutoscalerRecord) -> bool:
        """Whether a step now would take the reports for stopped, only because they have yet to be read."""
        if "waiting" not in record.status or self._cluster.demands.fresh:
            return False
        return monotonic() < self._started_at + _FIRST_DEMANDS_SECONDS

    def _sync_ownership(self, state: AutoscalerState, record: AutoscalerRecord) -> bool:
        """Acquires or releases an autoscaler, as needed. Returns whether this process decides for it."""
        if self._ownership.acts_on(state.key):
            if state.term != self._ownership.term:
                state.acquire(self._ownership.term, self._context.autoscalers.reporter)
                if record.target:
                    self._context.replicas.forget_other_writer(record.target)
            return True
        state.release()
        calls_out = record.model is not None and callouts_in(record.model.spec.policy)
        is_asked_for_advice = self._context.advises and record.claim is None
        if self._ownership.covers(state.key) and (not calls_out or is_asked_for_advice):
            return True
        state.stop_deciding()
        return False

    async def _follow_step(
        self, state: AutoscalerState, found: TargetLookup, step: Step, queued_at: float | None
    ) -> None:
        """Tells the pool and the recorder of a step. The leader also passes on its cordons, and acts on its size."""
        record = state.record
        decision = step.decision
        tick = step.tick
        retirement = step.retirement
        self._memberships.update_member(state)
        outcome = outcome_of(self._context, record, found, decision)
        if debugging():
            debug(state.key, "%s: %s", "a tick" if tick else "a step between ticks", outcome.describe())
        report_hold(self._context.autoscalers.reporter, state, self._clock.now())
        if step.callouts_due and found.target:
            self._context.callouts.ask(record, found.target)

        if decision and decision.unanswered and not outcome.grows:
            return  # While the first replies are on their way, there is nothing to say.
        is_standby = not self._ownership.acts_on(state.key)
        # A leader records what it has reported, so its decision is not final yet.
        is_final = is_standby and (tick or outcome.grows)
        self._context.recorder.decided(record, decision, outcome.problem, final=is_final, applied=False)
        if is_standby:
            return

        state.notes.retirement = retirement if record.claim else None
        if tick and found.snapshot:
            self._reports.warn_of_findings(state, found.snapshot)
        if retirement and retirement.has_writes and found.target and record.claim and not outcome.yields:
            self._retirer.planned(found.target.id, retirement, tick=tick)
        await self._act(state, found.target, outcome, tick=tick, queued_at=queued_at)

    async def _act(
        self,
        state: AutoscalerState,
        target: TargetRecord | None,
        outcome: Outcome,
        *,
        tick: bool,
        queued_at: float | None,
    ) -> None:
        """Grows the target, starts a scale-down, or only reports."""
        record = state.record
        decision = outcome.decision
        # One that is under way is started again, so that it checks at once whether it is still wanted.
        starts_scale_down = state.scale_down is not None
        if not (target and decision and record.claim and outcome.may_write):
            # There is nothing to write. Advice follows the timing that Apply would have.
            advised = self._context.autoscalers.reporter.status(state.key).get("desiredReplicas", 0)
            advises_more = decision is not None and decision.desired > advised
            self._reports.report(record, outcome, always=tick or advises_more)
        elif outcome.grows:
            try:
                await self._context.replicas.grow(target, decision.desired)
            except (ClusterError, Outdated) as error:
                if isinstance(error, ApiError):
                    failed = replace(outcome, blocker=("ScaleFailed", str(error)))
                    self._reports.report(record, failed, always=True)
                if tick:
                    state.observe(events.TickWanted())
                raise
            self._reports.report(record, outcome, always=True, scaled=True)
            if queued_at:
                self._context.on_reaction(monotonic() - queued_at)
        elif decision.desired < decision.current and (tick or starts_scale_down):
            starts_scale_down = tick
        elif not starts_scale_down:
            self._hand_offs.give_up(target.id)
            self._reports.report(record, outcome, always=tick)
        if starts_scale_down and not state.is_dropped and state.record == record:
            self._scale_downs.start(state)

    def _set_alarm(self, state: AutoscalerState, scaler: Scaler) -> None:
        if state.alarm_at != scaler.status.next_tick_at and state.scaler_if_started is scaler:
            state.alarm_at = scaler.status.next_tick_at
            self._clock.set_alarm(str(state.key), state.alarm_at, partial(self._alarm_rang, state))

    def _alarm_rang(self, state: AutoscalerState) -> None:
        state.alarm_at = None
        self.queue.add(state.key, background=True)
        scaler = state.scaler_if_started
        if not (scaler and scaler.status.calls_out and self.queue.has_failed(state.key)):
            return
        # The queue holds the step back after a failed write, but the callouts have to go on.
        scaler.observe(events.TimePassed(self._clock.now()))
        self._set_alarm(state, scaler)
        record = state.record
        if self._cluster.fresh_for(record.target) and (target := find_target(self._context, record).target):
            self._context.callouts.ask(record, target)


def _filled_size(snapshot: Snapshot | None) -> int | None:
    """Returns how many servers one of our sets has, if that is below its size, and otherwise None.

    A set replaces no server that its autoscaler does not want, so new demand may need servers within the present size.
    """
    if snapshot is None or not snapshot.target.is_managed_by_us:
        return None
    size = snapshot.members.size
    release = snapshot.target.current_release
    # Those on trial are in the surge, and may never be Ready.
    if release and release.from_revision and not release.proven:
        size -= snapshot.members.revisions[release.revision]
    return size if size < snapshot.target.replicas else None


def _is_news_to_the_set(snapshot: Snapshot | None, filled: int | None, desired: int) -> bool:
    """Whether a set acts on a change in who waits: it has to start servers within its size, or is on trial."""
    if filled is not None and desired > filled:
        return True
    release = snapshot.target.current_release if snapshot else None
    return bool(release and release.on_trial)


def seconds_to_wake(scaler: Scaler, now: float, *, or_at: float = inf) -> float | None:
    """Returns the time until the Scaler's next step, or until `or_at`. A tick needs none, as its alarm brings it."""
    wake_at = min(scaler.wake_at, or_at)
    if wake_at >= scaler.status.next_tick_at:
        return None
    return max(0.001, wake_at - now)
