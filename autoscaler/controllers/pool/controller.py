"""Reconciles FleetPools. Every process moves each pool on once a second, and steps the autoscalers that it calls for.

Only the process that has the pool writes its status, and in another queue its headroom, which may be slow.
"""

import asyncio
from collections import Counter
from collections.abc import Iterator, Mapping
from math import inf
from typing import Any

from autoscaler.context import Context
from autoscaler.controllers.fleetautoscaler.controller import AutoscalerController
from autoscaler.controllers.pool.headroom import HeadroomKeeper
from autoscaler.controllers.pool.memberships import Memberships
from autoscaler.controllers.pool.placeholders import MISSING_SECONDS
from autoscaler.controllers.pool.shape_reader import source_of
from autoscaler.controllers.pool.status import invalid_status, status_of
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import ObjectKey
from autoscaler.platforms.placement import placement_in_template
from autoscaler.reporting.conditions import Status, changed_conditions, find_condition, with_transition_times
from autoscaler.reporting.pool_samples import pool_samples
from autoscaler.reporting.series import Sample
from autoscaler.state.autoscalers import AutoscalerState
from autoscaler.state.events import Controller
from autoscaler.state.pool_records import Placeholder, PoolRecord
from crds.conditions import to_timestamp
from crds.fleetdemand import FleetDemand
from policies.demand.starts import node_wait
from policies.model.troubles import trouble_in
from policies.pools.pool import Pool
from policies.pools.repack import Layout, layout_of
from policies.servers import Server

_RECONCILE_SECONDS = 1.0
_HEADROOM_SECONDS = 5.0
# Changes that come within this time share one pass.
_GATHER_SECONDS = 0.1
# Figures that follow every match are written no more often than this.
_FIGURES_SECONDS = 5.0


class PoolController(Controller):
    def __init__(
        self, context: Context, memberships: Memberships, autoscalers: AutoscalerController, placeholder_class: str
    ) -> None:
        self._client = context.client
        self._cluster = context.cluster
        self._clock = context.clock
        self._ownership = context.pools.ownership
        self._reporter = context.pools.reporter
        self._memberships = memberships
        self._autoscalers = autoscalers
        self._placeholder_class = placeholder_class
        self._queue = WorkQueue(self._reconcile, max_backoff=5)
        self._headroom_queue = WorkQueue(self._sync_headroom, workers=4, total_workers=16, first_backoff=1)
        self._keepers: dict[ObjectKey, HeadroomKeeper] = {}
        self._reported_at: dict[ObjectKey, float] = {}

    async def run(self) -> None:
        await asyncio.gather(self._queue.run(), self._headroom_queue.run())

    @property
    def queues(self) -> Mapping[str, WorkQueue[Any]]:
        return {"pools": self._queue, "headroom": self._headroom_queue}

    def samples(self) -> Iterator[Sample]:
        if self._ownership.term:
            for key in self._reporter.tracked():
                yield from pool_samples(key, self._memberships.pools.get(key), self._reporter.status(key))

    def pool_changed(self, old: PoolRecord | None, new: PoolRecord | None) -> None:
        if old and (new is None or new.uid != old.uid):
            self._release(old.key)
            self._keepers.pop(old.key, None)
        if new:
            self._queue.add(new.key)

    def placeholder_changed(self, old: Placeholder | None, new: Placeholder | None) -> None:
        pod = new or old
        assert pod is not None
        if keeper := self._keepers.get(pod.pool):
            keeper.placeholders.pods.pop(pod.name, None)
            if new:
                keeper.placeholders.pods[pod.name] = new
            self._headroom_queue.add_within(pod.pool, _GATHER_SECONDS)
        pool = self._memberships.pools.get(pod.pool)
        got_a_node = old and new and new.node and not old.node
        if pool and got_a_node and not self._cluster.placeholders.late:
            now = self._clock.now()
            pool.sizer.growth.nodes.note(now - pod.created, now)

    def server_observed(self, old: Server, new: Server | None, late: bool) -> None:
        if not (self._memberships.pools and old.owner):
            return
        now = self._clock.now()
        for pool in self._memberships.pools_of(old.owner):
            if not late:
                pool.sizer.growth.nodes.note(node_wait(old, new, now), now)
            if pool.steers and (new is None or new.state != old.state):
                self._queue.add_within(ObjectKey(old.owner.namespace, pool.model.metadata.name), _GATHER_SECONDS)

    def demand_changed(self, state: AutoscalerState, name: str, demand: FleetDemand | None) -> None:
        """By the time of this pass the autoscaler has stepped, so the others make way for its players at once."""
        membership = state.membership
        if demand and demand.spec.waiting and membership and membership.pool.steers:
            self._queue.add_within(ObjectKey(state.key.namespace, membership.pool.model.metadata.name), _GATHER_SECONDS)

    async def _reconcile(self, key: ObjectKey) -> float | None:
        record = self._cluster.pools.records.get(key)
        if record is None or record.deleting:
            return None
        self._memberships.sync_members()
        pool = self._memberships.pools.get(key)
        if pool:
            try:
                self._advance(key, pool, is_valid=record.model is not None)
            except Exception:
                pool.stand_down()
                raise
        if not self._ownership.acts_on(key):
            self._release(key)
        elif self._cluster.pools.fresh:
            self._report(record, pool)
        return _RECONCILE_SECONDS

    def _advance(self, key: ObjectKey, pool: Pool, *, is_valid: bool) -> None:
        """Moves the Pool on, and queues the steps and the work on headroom that it calls for."""
        pool.is_current = is_valid and self._cluster.pools.fresh
        earlier_headroom = pool.headroom.servers
        for state in self._memberships.members_of(key):
            self._memberships.update_member(state, idle_too=True)
        if not pool.is_current:
            pool.stand_down()
            return
        pool.reconcile(self._clock.now(), lambda: self._layout(key))
        for name, is_tick in pool.due().items():
            if member := self._cluster.states.get(ObjectKey(key.namespace, name)):
                self._autoscalers.request_step(member, tick=is_tick)
        if not self._ownership.acts_on(key):
            return
        if key not in self._keepers or pool.headroom.servers != earlier_headroom:
            self._headroom_queue.add_within(key, 0)
        elif any(member.missing for member in pool.members.values()):
            self._headroom_queue.add_within(key, MISSING_SECONDS)
        else:
            self._headroom_queue.add_within(key, _HEADROOM_SECONDS)

    def _layout(self, key: ObjectKey) -> Layout:
        snapshots = self._memberships.snapshots(key)
        placements = {name: placement_in_template(snapshot.target) for name, snapshot in snapshots.items()}
        pods = self._cluster.placeholders.records.values()
        return layout_of(snapshots, placements, Counter(pod.node for pod in pods if pod.takes_room))

    async def _sync_headroom(self, key: ObjectKey) -> float | None:
        record = self._cluster.pools.records.get(key)
        pool = self._memberships.pools.get(key)
        if not (record and pool and pool.is_current and self._ownership.acts_on(key) and self._cluster.fresh_for(None)):
            return None
        if key not in self._keepers:
            self._keepers[key] = HeadroomKeeper(self._client, self._cluster, self._placeholder_class)
            pods = self._cluster.placeholders.records.values()
            self._keepers[key].placeholders.pods = {pod.name: pod for pod in pods if pod.pool == key}
        keeper = self._keepers[key]
        # A member that can't be seen has no shape and no size, and its part of the headroom would be deleted.
        if not self._memberships.sees_members(key):
            return _RECONCILE_SECONDS
        snapshots = self._memberships.snapshots(key) if pool.model.spec.headroom.servers else {}
        sources = {name: source_of(snapshot) for name, snapshot in snapshots.items()}
        await keeper.sync(record, pool, sources, self._clock.now())
        return _HEADROOM_SECONDS if keeper.readiness else _RECONCILE_SECONDS

    def _report(self, record: PoolRecord, pool: Pool | None) -> None:
        key = record.key
        now = self._clock.now()
        if self._ownership.acquire(key):
            self._reporter.track(key, record.uid, record.status)
        old = self._reporter.status(key)
        new = self._status(record, pool, old) if pool and record.model else invalid_status(record, pool, old)
        changed = changed_conditions(new, old)
        if record.generation != old.get("observedGeneration"):
            self._headroom_queue.add(key)
        elif not changed and 0 <= now - self._reported_at.get(key, -inf) < _FIGURES_SECONDS:
            return
        new = with_transition_times(new, old, to_timestamp(now))
        if new != old:
            self._reported_at[key] = now
        self._reporter.set_status(key, new)
        for condition in changed:
            warns = trouble_in("FleetPool", condition).warns
            if warns or (condition["type"] == "Repacking" and condition["message"]):
                self._reporter.event(key, condition["reason"], condition["message"], warning=warns)

    def _status(self, record: PoolRecord, pool: Pool, old: Status) -> Status:
        keeper = self._keepers.get(record.key)
        readiness = keeper.readiness if keeper else None
        placed = keeper.placeholders.placed if keeper else 0
        status = status_of(record, pool, self._memberships.lost[record.key], readiness, placed, self._clock.now())
        # Until the headroom has been synced once, the stored condition stands.
        stored = find_condition(old, "HeadroomReady")
        if stored and pool.model.spec.headroom.servers and not readiness:
            status["conditions"].append(stored)
        return status

    def _release(self, key: ObjectKey) -> None:
        self._ownership.release(key)
        self._reporter.forget(key)
        self._reported_at.pop(key, None)
