"""Carries out scale-downs, in a queue of their own, so that no growth waits for their direct reads and hand-offs.

Growth of the same target may happen at any point of one. Each write is conditional on the replica count that was
judged, so whichever comes second is decided again.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from autoscaler.context import Context
from autoscaler.controllers.fleetautoscaler.confirm import Confirmer
from autoscaler.controllers.fleetautoscaler.outcome import find_target, outcome_of
from autoscaler.controllers.fleetautoscaler.reports import AutoscalerReports
from autoscaler.controllers.handoff.controller import HandOffs
from autoscaler.kube.backoff import backoff
from autoscaler.kube.clock import monotonic
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import ApiError, ClusterError, ObjectKey, Outdated
from autoscaler.kube.slots import Slots
from autoscaler.platforms.registry import platform_of
from autoscaler.state.autoscalers import AutoscalerState, PendingScaleDown
from autoscaler.state.debug import debug
from autoscaler.state.events import Controller
from autoscaler.state.records import AutoscalerRecord, TargetRecord
from policies.decision import Decision
from policies.scaler import events

# A reply brings the next step itself, so this is only a fallback.
_REPLY_WAIT_SECONDS = 1.0


class ScaleDowns(Controller):
    def __init__(self, context: Context, hand_offs: HandOffs) -> None:
        self._context = context
        self._cluster = context.cluster
        self._hand_offs = hand_offs
        self._confirmer = Confirmer(context)
        self._reports = AutoscalerReports(context)
        # Many workers can wait for one shared list. The slots then limit their requests, to leave room for growth.
        self._queue = WorkQueue(self._reconcile, workers=256, total_workers=1024)
        self._slots = Slots(per_namespace=2, total=8)

    async def run(self) -> None:
        await self._queue.run()

    @property
    def queues(self) -> Mapping[str, WorkQueue[Any]]:
        return {"scale-downs": self._queue}

    def start(self, state: AutoscalerState) -> None:
        """Starts a scale-down. If one is under way, it checks at once whether that is still wanted."""
        if state.scale_down is None:
            state.scale_down = PendingScaleDown(state.record)
        self._queue.add(state.key, background=True)

    async def _reconcile(self, key: ObjectKey) -> float | None:
        """Takes one step. Returns the seconds until the next, or None once the scale-down is over."""
        state = self._cluster.states.get(key)
        pending = state.scale_down if state else None
        if state is None or pending is None:
            return None
        record = pending.record
        found = find_target(self._context, record)
        target = found.target
        may_act = self._context.autoscalers.ownership.acts_on(key) and self._cluster.fresh_for(record.target)
        cached = state.preview(found.snapshot) if found.snapshot and may_act else None
        outcome = outcome_of(self._context, record, found, cached)
        if target is None or cached is None or outcome.blocker or cached.desired >= cached.current:
            self._call_off(state, target)
            return None
        wait = max(self._hand_offs.seconds_to_wait(target.id), pending.not_before - monotonic())
        if wait > 0:
            return wait

        try:
            done = await self._step(record, target, cached)
        except (ClusterError, Outdated) as error:
            if isinstance(error, ApiError) and state.scale_down is pending:
                self._reports.report(record, replace(outcome, blocker=("ScaleFailed", str(error))), always=True)
            return self._retry_later(state, pending, error)
        if isinstance(done, float):
            return done
        self._hand_offs.give_up(target.id)
        if state.scale_down is pending:
            state.scale_down = None
        self._reports.report(record, replace(outcome, decision=done), always=True, scaled=done.desired != done.current)
        return None

    async def _step(self, record: AutoscalerRecord, target: TargetRecord, cached: Decision) -> Decision | float:
        """Confirms the decision on a direct read and acts on it. Returns what was done, or the seconds to wait."""
        lists = await self._confirmer.read_lists(target)
        async with self._slots.take(record.key.namespace), self._hand_offs.lock(target.id):
            live, decision = await self._confirmer.confirm(record, target, cached, lists)
            if decision is None:
                self._context.callouts.ask(record, live.record, live.snapshot)
                return _REPLY_WAIT_SECONDS
            if decision.desired > decision.current:
                await self._context.replicas.grow(target, decision.desired)
            elif decision.desired < decision.current:
                if platform_of(target.id).hand_off:
                    return await self._hand_offs.step(live, decision) or self._hand_offs.seconds_to_wait(target.id)
                await self._context.replicas.write(live.record, decision.desired)
            return decision

    def _call_off(self, state: AutoscalerState, target: TargetRecord | None) -> None:
        """Cancels the scale-down and asks for a new tick, which reports whatever has changed."""
        debug(state.key, "its scale-down is called off")
        state.scale_down = None
        if target:
            self._hand_offs.give_up(target.id)
        state.observe(events.TickWanted())
        self._cluster.enqueue_target({state.record.target})

    def _retry_later(self, state: AutoscalerState, pending: PendingScaleDown, error: Exception) -> float:
        pending.failures += 1
        delay = backoff(pending.failures, error, first=0.02, most=10.0)
        pending.not_before = monotonic() + delay
        if isinstance(error, ClusterError):
            state.observe(events.ScaleDownFailed())
        debug(state.key, "its scale-down is decided again in %.2f s: %s", delay, str(error) or "something has changed")
        self._queue.log_failure(state.key, error, delay)
        return delay
