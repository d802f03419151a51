"""Decides which of the cluster's events call for a pass over an autoscaler, and how urgently."""

from collections.abc import Mapping
from typing import Any

from autoscaler.context import Context
from autoscaler.controllers.fleetautoscaler.cordon_status import allocation_despite_cordon
from autoscaler.controllers.fleetautoscaler.reconciler import AutoscalerReconciler, seconds_to_wake
from autoscaler.controllers.fleetautoscaler.reports import AutoscalerReports
from autoscaler.kube.clock import monotonic
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import ObjectKey
from autoscaler.state.autoscalers import AutoscalerState, Notice
from autoscaler.state.debug import debug
from autoscaler.state.events import Controller
from autoscaler.state.records import AutoscalerRecord
from crds.fleetautoscaler import TargetId
from crds.fleetdemand import FleetDemand
from crds.labels import DRAIN_REQUESTED_LABEL
from policies.model.changes import Change
from policies.scaler import events
from policies.servers import Server


class AutoscalerController(Controller):
    """Queues an autoscaler as urgent where players may be waiting, and otherwise as background work."""

    def __init__(self, context: Context, reconciler: AutoscalerReconciler) -> None:
        self._context = context
        self._states = context.cluster.states
        self._reports = AutoscalerReports(context)
        self._queue = reconciler.queue

    async def run(self) -> None:
        await self._queue.run()

    def close(self) -> None:
        for state in self._states:
            state.stop_deciding()

    @property
    def queues(self) -> Mapping[str, WorkQueue[Any]]:
        return {"autoscalers": self._queue}

    def request_step(self, state: AutoscalerState, *, tick: bool = False, background: bool = False) -> None:
        """Queues a pass that decides, whatever the running totals say."""
        if tick:
            state.observe(events.TickWanted())
        state.observe(events.StepWanted())
        self._queue.add(state.key, background=background)

    def server_changed(self, target: TargetId, old: Server | None, new: Server | None, change: Change) -> None:
        for state in self._states.of(target):
            if change is not Change.EASED:
                if state.queued_at is None:
                    state.queued_at = monotonic()
                self._queue.add(state.key)
            elif state.scaler_if_started:
                wait = seconds_to_wake(state.scaler_if_started, self._context.clock.now())
                if wait is not None:
                    self._queue.add_within(state.key, wait)

    def demand_changed(self, state: AutoscalerState, name: str, demand: FleetDemand | None) -> None:
        if state.scaler_if_started is None:  # It is not decided on here, or its first pass is still to come.
            return
        if state.queued_at is None:
            state.queued_at = monotonic()
        self._queue.add(state.key)

    def server_observed(self, old: Server, new: Server | None, late: bool) -> None:
        """Acts on a drain's request, and reports an allocation that shows that the matchmaker ignores cordons."""
        assert old.owner is not None
        if new and new.labels is not old.labels and _drain_requested(old) != _drain_requested(new):
            self.enqueue_target(old.owner)
        if not old.cordon.reason:
            return
        now = self._context.clock.now()
        if message := allocation_despite_cordon(old, new, now):
            for state in self._states.of(old.owner):
                if self._context.autoscalers.ownership.acts_on(state.key):
                    state.notes.ignored_cordon = Notice(message, now)
                    self.request_step(state, background=True)

    def autoscaler_changed(self, old: AutoscalerRecord | None, new: AutoscalerRecord | None) -> None:
        if new:
            was_writing = old and old.claim and not old.paused and old.target == new.target
            if new.target and not was_writing:  # Until now the count was somebody else's to set.
                self._context.replicas.forget_other_writer(new.target)
            debug(new.key, "it has changed")
            self.request_step(self._states[new.key], background=True)
        elif old:
            debug(old.key, "it is gone")
            self._queue.add(old.key, background=True)  # That pass ends the queue's timers and retries.

    def enqueue_target(self, target: TargetId) -> None:
        for state in self._states.of(target):
            self.request_step(state, background=True)

    def handler_failed(self, target: TargetId, error: Exception) -> None:
        self.enqueue_target(target)

    def shard_changed(self, key: ObjectKey) -> None:
        if state := self._states.get(key):
            self.request_step(state)

    def cache_synced(self) -> None:
        self._enqueue_all()

    def term_changed(self) -> None:
        self._enqueue_all()

    def _enqueue_all(self) -> None:
        for state in self._states:
            self.request_step(state, background=True)

    def leaving_nodes_changed(self) -> None:
        """Steps the autoscalers that may have a server on a leaving node, or on one that was leaving."""
        index = self._context.cluster.server_index
        for state in self._states:
            record = state.record
            if not (record.claim and record.target):
                continue
            members = index.members(record.target)
            leaving = index.nodes.leaving_for(record.target)
            is_affected = members.cordoned or any(server.node in leaving for server in members.live())
            if is_affected or (record.model and record.model.spec.retire):
                self.request_step(state)

    def shortages_changed(self, record: AutoscalerRecord) -> None:
        self._reports.report_shortages(record)


def _drain_requested(server: Server) -> bool:
    return DRAIN_REQUESTED_LABEL in server.labels
