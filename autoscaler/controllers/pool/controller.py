"""Reconciles FleetPools. Every process looks at each pool once a second, and steps the autoscalers that it calls for.

Only the process that has the pool writes its status, and in another queue its headroom, which may be slow.
"""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from math import inf

from autoscaler.controllers.pool.headroom import HeadroomKeeper
from autoscaler.controllers.pool.memberships import Memberships
from autoscaler.controllers.pool.placeholders import MISSING_SECONDS
from autoscaler.controllers.pool.shape_reader import source_of
from autoscaler.controllers.pool.status import invalid_status, status_of
from autoscaler.kube.client import Client
from autoscaler.kube.clock import Clock
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import ObjectKey
from autoscaler.platforms.placement import placement_in_template
from autoscaler.reporting.conditions import Status, changed_conditions, find_condition, with_transition_times
from autoscaler.reporting.pool_samples import PROBLEMS
from autoscaler.reporting.reporter import Reporter
from autoscaler.state.cluster import ClusterState
from autoscaler.state.ownership import Ownership
from autoscaler.state.pool_records import Placeholder, PoolRecord
from crds.conditions import to_timestamp
from policies.demand.starts import node_wait
from policies.pools.pool import Pool
from policies.pools.repack import Layout, layout_of
from policies.servers import Server

_LOOK_SECONDS, _SOON_SECONDS, _HEADROOM_SECONDS = 1.0, 0.1, 5.0
# Figures that follow every match are written no more often than this.
_FIGURES_SECONDS = 5.0
_ROUTINE = "WaitingForNodes", "MemberUnknown", "NotRead", "NoAutoscaler"


@dataclass(eq=False)
class PoolController:
    client: Client
    cluster: ClusterState
    ownership: Ownership
    clock: Clock
    memberships: Memberships
    reporter: Reporter
    # Called with an autoscaler that should step, and whether that has to be a tick.
    step: Callable[[ObjectKey, bool], object]
    placeholder_class: str

    def __post_init__(self) -> None:
        self.queue = WorkQueue(self._look, max_backoff=5)
        self.headroom_queue = WorkQueue(self._hold_headroom, workers=4, total_workers=16, first_backoff=1)
        self._keepers: dict[ObjectKey, HeadroomKeeper] = {}
        self._reported_at: dict[ObjectKey, float] = {}

    async def run(self) -> None:
        await asyncio.gather(self.queue.run(), self.headroom_queue.run())

    def pool_changed(self, old: PoolRecord | None, new: PoolRecord | None) -> None:
        if old and (new is None or new.uid != old.uid):
            self._release(old.key)
            self._keepers.pop(old.key, None)
        if new:
            self.queue.add(new.key)

    def placeholder_changed(self, old: Placeholder | None, new: Placeholder | None) -> None:
        pod, now = new or old, self.clock.now()
        assert pod is not None
        if keeper := self._keepers.get(pod.pool):
            keeper.placeholders.pods.pop(pod.name, None)
            keeper.placeholders.pods |= {pod.name: new} if new else {}
            self.headroom_queue.add_within(pod.pool, _SOON_SECONDS)
        pool = self.memberships.pools.get(pod.pool)
        if pool and old and new and new.node and not (old.node or self.cluster.placeholders.late):
            pool.sizer.growth.nodes.note(now - new.created, now)

    def server_changed(self, old: Server, new: Server | None, late: bool) -> None:
        if not (self.memberships.pools and old.owner):
            return
        for key, pool in self.memberships.pools_of(old.owner):
            if not late:
                pool.sizer.growth.nodes.note(node_wait(old, new, self.clock.now()), self.clock.now())
            if pool.steers and (new is None or new.state != old.state):
                self.queue.add_within(key, _SOON_SECONDS)

    async def _look(self, key: ObjectKey) -> float | None:
        if (record := self.cluster.pools.records.get(key)) is None or record.deleting:
            return None
        self.memberships.settle()
        if pool := self.memberships.pools.get(key):
            try:
                self._steer(key, pool, is_valid=record.model is not None)
            except Exception:
                pool.stand_down()
                raise
        if not self.ownership.acts_on(key):
            self._release(key)
        elif self.cluster.pools.fresh:
            self._report(record, pool)
        return _LOOK_SECONDS

    def _steer(self, key: ObjectKey, pool: Pool, *, is_valid: bool) -> None:
        pool.is_current = is_valid and self.cluster.pools.fresh
        headroom = pool.headroom.servers
        for name in pool.members:
            self.memberships.count(ObjectKey(key.namespace, name), idle_too=True)
        if not pool.is_current:
            pool.stand_down()
            return
        pool.look(self.clock.now(), lambda: self._layout(key))
        for name, is_tick in pool.due().items():
            self.step(ObjectKey(key.namespace, name), is_tick)
        if self.ownership.acts_on(key):
            is_new = key not in self._keepers or pool.headroom.servers != headroom
            are_missing = any(member.missing for member in pool.members.values())
            delay = MISSING_SECONDS if are_missing else _HEADROOM_SECONDS
            self.headroom_queue.add_within(key, 0 if is_new else delay)

    def _layout(self, key: ObjectKey) -> Layout:
        snapshots = self.memberships.snapshots(key)
        placements = {name: placement_in_template(snapshot.target) for name, snapshot in snapshots.items()}
        pods = self.cluster.placeholders.records.values()
        return layout_of(snapshots, placements, Counter(pod.node for pod in pods if pod.holds_room))

    async def _hold_headroom(self, key: ObjectKey) -> float | None:
        record, pool = self.cluster.pools.records.get(key), self.memberships.pools.get(key)
        if not (record and pool and pool.is_current and self.ownership.acts_on(key) and self.cluster.fresh_for(None)):
            return None
        if key not in self._keepers:
            self._keepers[key] = HeadroomKeeper(self.client, self.cluster, self.placeholder_class)
            pods = self.cluster.placeholders.records.values()
            self._keepers[key].placeholders.pods = {each.name: each for each in pods if each.pool == key}
        keeper = self._keepers[key]
        # A member that can't be seen has no shape and no size, and its part of the headroom would be deleted.
        if not self.memberships.sees_members(key):
            return _LOOK_SECONDS
        snapshots = self.memberships.snapshots(key) if pool.model.spec.headroom.servers else {}
        sources = {name: source_of(snapshot) for name, snapshot in snapshots.items()}
        await keeper.sync(record, pool, sources, self.clock.now())
        return _HEADROOM_SECONDS if keeper.held else _LOOK_SECONDS

    def _report(self, record: PoolRecord, pool: Pool | None) -> None:
        key, now, keeper = record.key, self.clock.now(), self._keepers.get(record.key)
        if self.ownership.acquire(key):
            self.reporter.track(key, record.uid, record.status)
        old: Status = self.reporter.status(key)
        held, placed = (keeper.held, keeper.placeholders.placed) if keeper else (None, 0)
        if pool and record.model:
            new = status_of(record, pool, self.memberships.lost[key], held, placed, now)
            earlier = find_condition(old, "HeadroomReady")
            if earlier and pool.model.spec.headroom.servers and not held:
                new["conditions"].append(earlier)
        else:
            new = invalid_status(record, pool, old)
        changed = changed_conditions(new, old)
        if record.generation != old.get("observedGeneration"):
            self.headroom_queue.add(key)
        elif not changed and 0 <= now - self._reported_at.get(key, -inf) < _FIGURES_SECONDS:
            return
        new = with_transition_times(new, old, to_timestamp(now))
        if new != old:
            self._reported_at[key] = now
        self.reporter.set_status(key, new)
        for each in changed:
            is_alarming = (each["type"], each["status"]) in PROBLEMS and each["reason"] not in _ROUTINE
            if is_alarming or (each["type"] == "Repacking" and each["message"]):
                self.reporter.event(key, each["reason"], each["message"], warning=is_alarming)

    def _release(self, key: ObjectKey) -> None:
        self.ownership.release(key)
        self.reporter.forget(key)
        self._reported_at.pop(key, None)
