"""Decides which of the cluster's events call for a pass over a set, and how urgently."""

from collections.abc import Mapping
from typing import Any

from autoscaler.context import Context
from autoscaler.controllers.gameserverset.lookup import key_of
from autoscaler.controllers.gameserverset.memory import SetMemories
from autoscaler.controllers.gameserverset.reconciler import SetReconciler
from autoscaler.controllers.gameserverset.reports import SetReports
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import ObjectKey
from autoscaler.platforms.registry import is_managed_by_us
from autoscaler.state.events import Controller
from autoscaler.state.records import TargetRecord
from crds.fleetautoscaler import TargetId
from policies.model.changes import Change
from policies.servers import NO_CHILD, Server

# How many status writes a second, across all sets, may be caused by player counts alone.
_TOTALS_PER_SECOND = 20


class SetController(Controller):
    def __init__(self, context: Context) -> None:
        self._cluster = context.cluster
        self._clock = context.clock
        self._reporter = context.sets.reporter
        self._reports = SetReports(context)
        self._memories = SetMemories(context.sets)
        self.reconciler = SetReconciler(context, self._memories)
        self.queue = self.reconciler.queue

    async def run(self) -> None:
        await self.queue.run()

    def close(self) -> None:
        for memory in self._memories.by_key.values():
            memory.stop_watching()

    @property
    def queues(self) -> Mapping[str, WorkQueue[Any]]:
        return {"sets": self.queue}

    def term_changed(self) -> None:
        self._enqueue_all()

    def cache_synced(self) -> None:
        self._enqueue_all()

    def leaving_nodes_changed(self) -> None:
        self._enqueue_all()

    def _enqueue_all(self) -> None:
        for key in self._memories.by_key:
            self.queue.add(key, background=True)

    def shard_changed(self, key: ObjectKey) -> None:
        self.queue.add(key)

    def handler_failed(self, target: TargetId, error: Exception) -> None:
        if is_managed_by_us(target):
            self._reporter.event(key_of(target), "InternalError", f"An event was not handled: {error!r}", warning=True)

    def target_changed(self, old: TargetRecord | None, new: TargetRecord | None) -> None:
        record = new or old
        is_same_object = old and new and old.uid == new.uid
        if record is None or is_same_object or not is_managed_by_us(record.id):
            return
        key = key_of(record.id)
        self._memories.drop(key)
        if new:
            self._memories.add(key)
        self.queue.add(key)  # Also after a deletion, to clear the expectations.

    def enqueue_target(self, target: TargetId) -> None:
        """Enqueues the set of this name, which a Fleet of that name holds back, and any set that names this Fleet."""
        for key in {key_of(target), *self._cluster.sets_by_fleet.naming(target)}:
            if key in self._memories.by_key:
                self.queue.add(key)

    def server_changed(self, target: TargetId, old: Server | None, new: Server | None, change: Change) -> None:
        """Enqueues the set. A change to player counts that calls for no server affects only status, so it waits."""
        sets = self._memories.by_key
        if not sets:
            return
        if not is_managed_by_us(target):
            if change in (Change.OTHER, Change.CORDON):
                for key in self._cluster.sets_by_fleet.naming(target):
                    self.queue.add(key)
            return
        key = key_of(target)
        if change is Change.EASED or (change is Change.COUNTS and not self._may_be_short(target)):
            self.queue.add_within(key, max(1.0, len(sets) / _TOTALS_PER_SECOND))
        elif key in sets:
            if self.queue.is_busy(key):
                self._reports.publish_counts(key)
            self.queue.add(key)

    def _may_be_short(self, target: TargetId) -> bool:
        """Whether the set's autoscaler may want a server that its `replicas` already has room for."""
        record = self._cluster.target(target)
        autoscaler = self._cluster.states.acting_on(target)
        if record is None or record.target is None or autoscaler is None:
            return False
        snapshot = self._cluster.snapshot(record.target)
        size = snapshot.members.size
        if snapshot.members.steered or size < record.target.replicas:
            return autoscaler.may_need_scale_up(size, snapshot)
        return False

    def server_observed(self, old: Server, new: Server | None, late: bool) -> None:
        """Notes how a server's start and its use end, which tell whether its revision works."""
        owner = new.owner if new and new.child is not NO_CHILD else old.owner
        memory = self._memories.by_key.get(key_of(owner)) if owner else None
        if memory is None or owner is None or not is_managed_by_us(owner):
            return
        if memory.watch:
            is_ours = new is not None and new.owner == owner
            has_moved = new is not None and new.owner != old.owner
            memory.watch.observe(old.name, new if is_ours else None, late=late or has_moved)
        if old.child is not NO_CHILD and old.starting and not (old.dying or old.name in memory.removing):
            is_node_leaving = old.node in self._cluster.server_index.nodes.leaving
            memory.backoffs.note_start(old, new, self._clock.now(), is_node_leaving=is_node_leaving)
            if memory.watch and not is_node_leaving:
                memory.watch.note_start(old, new)
