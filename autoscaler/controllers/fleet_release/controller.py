"""Feeds the log of each Fleet's matches, and decides which of the cluster's events call for a pass over its release."""

from collections.abc import Mapping
from typing import Any

from autoscaler.context import Context
from autoscaler.controllers.fleet_release.reconciler import FleetReleaseReconciler, is_fleet
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import ObjectKey
from autoscaler.state.autoscalers import AutoscalerState
from autoscaler.state.events import Controller
from autoscaler.state.fleet_watch import FleetWatch
from autoscaler.state.records import AutoscalerRecord, TargetRecord
from crds.fleetautoscaler import TargetId
from policies.fleet_release.reservations import is_being_replaced
from policies.fleet_release.roll_back import may_show_a_join
from policies.model.changes import Change
from policies.model.use import is_in_use
from policies.servers import Server

# Changes that come within this share a pass.
_GATHER_SECONDS = 0.5
_EASED = Change.EASED
_COUNTS = Change.COUNTS


class FleetReleaseController(Controller):
    """Between releases it makes no pass, and only tells the log when a match begins or ends."""

    def __init__(self, context: Context) -> None:
        self._cluster = context.cluster
        self._states = context.cluster.states
        self._clock = context.clock
        self._reconciler = FleetReleaseReconciler(context)
        self._queue = WorkQueue(self._reconciler.reconcile, workers=4, total_workers=16)

    async def run(self) -> None:
        await self._queue.run()

    @property
    def queues(self) -> Mapping[str, WorkQueue[Any]]:
        return {"fleet_releases": self._queue}

    def server_changed(self, target: TargetId, old: Server | None, new: Server | None, change: Change) -> None:
        if change is _EASED or change is _COUNTS:
            return
        for state in self._states.of(target):
            if state.fleet_watch:
                self._observe(state, state.fleet_watch, old, new)

    def _observe(self, state: AutoscalerState, watch: FleetWatch, old: Server | None, new: Server | None) -> None:
        server = new or old
        log = watch.log
        release = watch.release
        if server is None or log is None or release is None:
            return
        if new and new.revision not in watch.revisions:
            self._queue.add_within(state.key, _GATHER_SECONDS if watch.list_fault else 0)
            return
        now = self._clock.now()
        had_match = log.is_in_use(server.name)
        # In a move, a server joins or leaves the Fleet in the middle of its match.
        is_moved = old is None or (new is None and bool(self._cluster.sets_by_fleet.naming(watch.fleet)))
        is_late = is_moved or watch.is_next_late
        watch.is_next_late = False
        log.observe(server.name, watch.by_revision(new) if new else None, now, late=is_late)
        is_joined = new and may_show_a_join(old, new) and self._is_occupied(state, watch, new)
        if is_joined and watch.note_join(now):
            self._enqueue(state)
        if release.is_judged:
            is_news = had_match != log.is_in_use(server.name)
        elif release.phase == "RolledBack":
            is_news = False
            if new and is_being_replaced(new, release, watch.revisions) and self._is_occupied(state, watch, new):
                self._queue.add(state.key)  # At once, to get ahead of Agones.
        else:
            awaits_ready = release.phase in ("Verifying", "Stalled") or not release.last_good_revision
            is_news = awaits_ready and watch.revisions.get(server.revision) == release.revision
        if is_news:
            self._queue.add_within(state.key, _GATHER_SECONDS)

    def events_missed(self, target: TargetId) -> None:
        for state in self._states.of(target):
            if state.fleet_watch:
                state.fleet_watch.is_next_late = True

    def _is_occupied(self, state: AutoscalerState, watch: FleetWatch, server: Server) -> bool:
        fleet = self._cluster.target(watch.fleet)
        if fleet is None or fleet.target is None:
            return True
        return is_in_use(server, fleet.target, state.record.protected, even_unprotected=True)

    def target_changed(self, old: TargetRecord | None, new: TargetRecord | None) -> None:
        record = new or old
        if record and (old is None or new is None or _release_inputs(old) != _release_inputs(new)):
            for state in self._states.of(record.id):
                self._enqueue(state)

    def autoscaler_changed(self, old: AutoscalerRecord | None, new: AutoscalerRecord | None) -> None:
        if new:
            state = self._states[new.key]
            if state.fleet_watch and state.fleet_watch.fleet != new.target:
                state.fleet_watch = None
            self._enqueue(state)
        if old and old.target and is_fleet(old.target):
            self._reconciler.watch_games(old.target)

    def shard_changed(self, key: ObjectKey) -> None:
        if state := self._states.get(key):
            self._enqueue(state)

    def cache_synced(self) -> None:
        for state in self._states:
            self._enqueue(state)

    def term_changed(self) -> None:
        for state in self._states:
            state.fleet_watch = None
            self._enqueue(state)

    def _enqueue(self, state: AutoscalerState) -> None:
        target = state.record.target
        if target and is_fleet(target):
            self._queue.add(state.key, background=True)


def _release_inputs(fleet: TargetRecord) -> object:
    """Returns what a pass depends on. A Fleet is resized far more often than that changes."""
    target = fleet.target
    return fleet.uid, target and (target.whole_template, target.annotations, target.replicas > 0)
