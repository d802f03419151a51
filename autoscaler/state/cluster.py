"""Holds the cluster as the controllers see it: the watch caches, the indexes over them, and each autoscaler's state."""

import asyncio
import logging
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

import msgspec

from autoscaler.kube.cache import Decoded, WatchCache
from autoscaler.kube.client import Client
from autoscaler.kube.clock import Clock
from autoscaler.kube.resources import (
    AUTOSCALERS,
    DEMANDS,
    NODE_CLAIMS,
    NODE_POOLS,
    NODES,
    PODS,
    POOLS,
    SETS,
    ObjectKey,
    Resource,
)
from autoscaler.platforms.adapter import ChildSetKind, Platform, ServerKind, Watch
from autoscaler.platforms.agones import AGONES_AUTOSCALERS
from autoscaler.platforms.registry import (
    CORDONED_KINDS,
    OUR_SET,
    PLATFORMS,
    SERVER_KINDS,
    find_platform,
    platform_of,
    servers_of,
)
from autoscaler.state.autoscaler_states import AutoscalerStates
from autoscaler.state.demand_records import DemandRecord, decode_demand
from autoscaler.state.demands import DemandIndex
from autoscaler.state.events import Dispatcher, EventHandler
from autoscaler.state.expectations import Expectations
from autoscaler.state.fleet_revisions import FleetRevisions
from autoscaler.state.games import GameWatch
from autoscaler.state.informers import InformerManager
from autoscaler.state.managed_servers import ManagedServerFilter
from autoscaler.state.node_records import decode_node, decode_node_claim, decode_node_pool
from autoscaler.state.pool_records import Placeholder, PoolRecord, decode_placeholder, decode_pool
from autoscaler.state.records import (
    AutoscalerRecord,
    NativeAutoscaler,
    TargetRecord,
    decode_agones_autoscaler,
    decode_autoscaler,
    decode_child_set,
    decode_key,
    decode_server,
    decode_target,
)
from autoscaler.state.sets_by_fleet import SetsByFleet
from crds.external.node import NodeState
from crds.fleetautoscaler import TargetId
from crds.fleetdemand import FleetDemand
from crds.labels import POOL_LABEL
from policies.census import Census
from policies.model.changes import change_between
from policies.model.conflicts import WriterClaim
from policies.servers import NO_GAME, Server
from policies.snapshot import Snapshot, named_signs, snapshot_of
from policies.targets import ChildSet, Target

log = logging.getLogger(__name__)
T = TypeVar("T")
_CLUSTER_SCOPED = (NODES, NODE_CLAIMS, NODE_POOLS)


class ClusterState:
    """Runs the watches. For each change it updates the indexes and the autoscalers' states, and then sends events."""

    def __init__(self, client: Client, namespace: str | None, selector: str = "", clock: Clock | None = None) -> None:
        self.namespace = namespace
        self._client = client
        self._clock = clock or Clock()
        self._informers = InformerManager()
        self.events = Dispatcher()

        self.server_index = Census()
        self.sets_by_fleet = SetsByFleet()
        self._child_sets: dict[TargetId, dict[str, ChildSet]] = {}
        self._revisions = FleetRevisions()
        # By namespace: why the disruption budgets of its pods can't be made.
        self.budget_refusals: dict[str, str] = {}

        # A server's changes reach the index through one of these two.
        self.expectations: dict[ServerKind, Expectations] = {}
        self.managed_servers = ManagedServerFilter(partial(self._server_changed, ours=False))
        self.games = GameWatch(
            client,
            self.server_index,
            server_at=self._server_at,
            on_change=partial(self._deliver, ours=False),
            on_fresh=self._cache_synced,
        )
        # Whether the change to a server that is being handled was missed by a broken or silent watch.
        self._is_late = False

        self.autoscalers = self._cache(AUTOSCALERS, decode_autoscaler, self._autoscaler_changed, empty_on=())
        self.states = AutoscalerStates(self.autoscalers.records, self.server_index, self.target, self._clock)
        self._targets = {platform: self._target_cache(platform) for platform in PLATFORMS.values()}
        self._servers = {kind: self._server_cache(kind) for kind in SERVER_KINDS}
        # The caches by the source that a platform's `watches` name.
        self._sources: dict[Hashable, WatchCache[Any]] = {
            AGONES_AUTOSCALERS: self._cache(AGONES_AUTOSCALERS, decode_agones_autoscaler, self._native_changed)
        }
        self._sources.update(self._targets.items())
        self._sources.update(self._servers.items())
        for platform in PLATFORMS.values():
            for kind in filter(None, (platform.child_sets, platform.revision_sets)):
                self._sources[kind] = self._child_set_cache(kind)

        # With access to one namespace only, no node is known to be leaving.
        self.nodes = self._cache(NODES, decode_node, self._node_changed, empty_on=(403,))
        # These are watched only while some node is Karpenter's, and no target needs them to be fresh.
        self.node_claims = self._cache(NODE_CLAIMS, decode_node_claim, self._drift_changed)
        self.node_pools = self._cache(NODE_POOLS, decode_node_pool, self._drift_changed)
        # Nor does any need these: trouble with pools must not stop scaling.
        self.pools = self._cache(POOLS, decode_pool, self._pool_changed)
        self.placeholders = self._cache(PODS, decode_placeholder, self._placeholder_changed, selector=POOL_LABEL)
        # Growth goes on without this one too. The validator keeps a target from shrinking while it is behind.
        self.demands = self._cache(DEMANDS, decode_demand, self._demand_written)
        self.demand_index = DemandIndex(self._demand_changed)

        # The API server applies the selector. Other shards' objects are watched too, since they can be rivals.
        self._shard: dict[Resource, WatchCache[ObjectKey]] = {}
        self._core: tuple[WatchCache[Any], ...] = (self.autoscalers, self._targets[OUR_SET], self.nodes)
        for_pools: tuple[WatchCache[Any], ...] = (self.pools,)
        if selector:
            for resource, empty_on in ((AUTOSCALERS, ()), (SETS, ()), (POOLS, (403, 404))):
                self._shard[resource] = self._cache(resource, decode_key, self._shard_changed, empty_on, selector)
            self._core += (self._shard[AUTOSCALERS], self._shard[SETS])
            for_pools += (self._shard[POOLS],)
        self._informers.need(self, self._core)
        self._informers.need(POOLS, for_pools)
        self._informers.need(DEMANDS, (self.demands,))

    def _cache(
        self,
        resource: Resource,
        decode: Callable[[msgspec.Raw], Decoded[T]],
        on_change: Callable[[T | None, T | None], object],
        empty_on: tuple[int, ...] = (403, 404),
        selector: str = "",
    ) -> WatchCache[T]:
        return WatchCache(
            self._client,
            resource,
            decode,
            on_change=on_change,
            on_fresh=self._cache_synced,
            namespace=None if resource in _CLUSTER_SCOPED else self.namespace,
            empty_on=empty_on,
            selector=selector,
        )

    def _target_cache(self, platform: Platform) -> WatchCache[TargetRecord]:
        return self._cache(platform.resource, partial(decode_target, platform), self._target_changed)

    def _child_set_cache(self, kind: ChildSetKind) -> WatchCache[ChildSet]:
        return self._cache(kind.resource, partial(decode_child_set, struct=kind.struct), self._child_set_changed)

    def _server_cache(self, kind: ServerKind) -> WatchCache[Server]:
        decode = partial(decode_server, kind=kind)
        cache = self._cache(kind.resource, decode, self.managed_servers.cache_changed, selector=kind.selector)
        if kind in CORDONED_KINDS:
            self.expectations[kind] = Expectations(cache.records, self._server_changed)
            cache.on_change = self.expectations[kind].cache_changed
        cache.on_late_change = partial(self._late_server_change, cache.on_change)
        return cache

    def set_controllers(self, controllers: Sequence[EventHandler]) -> None:
        """Sets who is sent the events. The autoscalers' states take note of each before these see it."""
        self.events.set_handlers([self.states, *controllers])

    async def run(self) -> None:
        await asyncio.gather(self._informers.run(), self.games.run())

    # Whether the caches can be trusted.

    @property
    def caches(self) -> list[WatchCache[Any]]:
        """The caches that something depends on at present."""
        return self._informers.wanted

    @property
    def fresh(self) -> bool:
        """Whether every cache that is needed has synced, and has a working watch."""
        return all(cache.fresh for cache in self.caches)

    @property
    def lacks_crds(self) -> bool:
        """Whether the API server says that our kinds are not installed."""
        return self.autoscalers.is_missing

    def has_cached(self, kind: ServerKind) -> bool:
        return self._servers[kind].fresh

    def has_reached(self, target: Target, version: int) -> bool:
        """Whether the cache of this target's servers has seen every change up to this resourceVersion."""
        return self._servers[servers_of(target)].has_reached(version)

    def fresh_for(self, target: TargetId | None) -> bool:
        """Whether the caches that one target needs are fresh. Trouble with one platform does not stop the others."""
        for cache in self._core:
            if not cache.fresh:
                return False
        for watch in self._watches(target):
            if not self._sources[watch.source].fresh:
                return False
        return target is None or target not in self._revisions.watched or self._revision_cache(target).fresh

    def unavailable(self, target: TargetId) -> str | None:
        """Says why the target's platform can't be used, or None if it can."""
        for source, tolerated in self._watches(target):
            cache = self._sources[source]
            if cache.refusal is None or cache.refusal.status in tolerated:
                continue
            if cache.refusal.status == 404:
                return f"{cache.resource} is not installed in this cluster."
            return f"Can't watch {cache.resource}: {cache.refusal}"
        return None

    def revisions_hidden(self, target: TargetId) -> str | None:
        """Says why a Fleet's old revisions can't be told from its current one, if they have to be and can't."""
        if target not in self._revisions.retiring:
            return None
        cache = self._revision_cache(target)
        if cache.refusal is None:
            return None
        return f"oldRevisions does nothing, since {cache.resource} can't be watched: {cache.refusal}"

    def _watches(self, target: TargetId | None) -> tuple[Watch, ...]:
        platform = find_platform(target) if target else None
        if target is None or platform is None:
            return ()
        record = self._targets[platform].records.get(ObjectKey(target.namespace, target.name))
        return platform.watches(record.target if record else None)

    def _needed_by(self, target: TargetId | None) -> tuple[WatchCache[Any], ...]:
        return tuple(self._sources[watch.source] for watch in self._watches(target))

    def _revision_cache(self, target: TargetId) -> WatchCache[ChildSet]:
        return self._sources[platform_of(target).revision_sets]

    # What is in them.

    def in_shard(self, resource: Resource, key: ObjectKey) -> bool:
        return not self._shard or key in self._shard[resource].records

    def target(self, target: TargetId) -> TargetRecord | None:
        return self._targets[platform_of(target)].records.get(ObjectKey(target.namespace, target.name))

    def snapshot(self, target: Target, child_sets: Iterable[ChildSet] | None = None) -> Snapshot:
        """Returns the target with its cached servers, and with its cached child sets unless others are given."""
        name_taken = self.target(TargetId.fleet(target.id.namespace, target.id.name)) is not None
        return snapshot_of(
            target,
            self.server_index,
            sees_all_namespaces=self.namespace is None,
            name_taken=name_taken,
            child_sets=self._child_sets.get(target.id, {}).values() if child_sets is None else child_sets,
        )

    def acting_on(self, target: TargetId) -> AutoscalerRecord | None:
        """Returns the record of our autoscaler that may write to a target, if one may."""
        state = self.states.acting_on(target)
        return state.record if state else None

    def claims_on(self, target: TargetId) -> list[WriterClaim]:
        return self.states.claims_on(target)

    def autoscalers_of(self, target: TargetId) -> list[ObjectKey]:
        return [state.key for state in self.states.of(target)]

    def enqueue_target(self, targets: Iterable[TargetId | None]) -> None:
        for target in targets:
            if target is not None:
                self.events.send(EventHandler.enqueue_target, target, target)

    # The caches' callbacks.

    def _cache_synced(self) -> None:
        self._watch_revisions(list(self._revisions.watched))
        if self.fresh:
            log.info("Caches are synced")
        self.events.send(EventHandler.cache_synced, None)

    def _late_server_change(
        self, deliver: Callable[[Server | None, Server | None], object], old: Server | None, new: Server | None
    ) -> None:
        server = new or old
        if server and server.owner:
            self.events.send(EventHandler.events_missed, server.owner, server.owner)
        self._is_late = True
        try:
            deliver(old, new)
        finally:
            self._is_late = False

    def _server_at(self, key: ObjectKey) -> Server | None:
        found = (expectations.get(key) for expectations in self.expectations.values())
        return next((server for server in found if server and server.owner), None)

    def _server_changed(self, old: Server | None, new: Server | None, ours: bool) -> None:
        if self.games.notes or (new and new.game is not NO_GAME) or (old and old.game is not NO_GAME):
            old, new = self.games.server_changed(old, new)
        self._deliver(old, new, ours)

    def _deliver(self, old: Server | None, new: Server | None, ours: bool) -> None:
        self.server_index.replace(old, new)
        old_owner = old.owner if old else None
        new_owner = new.owner if new else None
        if old is None and new_owner and self._revisions.retiring:
            self._watch_revisions([new_owner])
        send = self.events.send
        if old and old_owner and not ours:
            send(EventHandler.server_observed, old_owner, old, new, self._is_late)
        change = change_between(old, new)
        if new_owner and new_owner == old_owner:
            send(EventHandler.server_changed, new_owner, new_owner, old, new, change)
            return
        if old_owner:
            send(EventHandler.server_changed, old_owner, old_owner, old, None, change)
        if new_owner:
            send(EventHandler.server_changed, new_owner, new_owner, None, new, change)

    def _target_changed(self, old: TargetRecord | None, new: TargetRecord | None) -> None:
        record = new or old
        assert record is not None
        self.sets_by_fleet.target_changed(old, new)
        self._update_named_signs(record.id)
        if new is None:
            self.games.forget(record.id)
        if platform_of(record.id).is_managed_by_us:
            self._informers.need(record.id, self._needed_by(record.id) if new else ())
        if old and new and old.target and new.target and old.target.whole_template != new.target.whole_template:
            self._revisions.template_changed(record.id)
            self._watch_revisions([record.id])
        self.events.send(EventHandler.target_changed, record.id, old, new)
        self.enqueue_target([record.id])

    def _child_set_changed(self, old: ChildSet | None, new: ChildSet | None) -> None:
        if old:
            del self._child_sets[old.owner][old.name]
            if not self._child_sets[old.owner]:
                del self._child_sets[old.owner]
        if new:
            self._child_sets.setdefault(new.owner, {})[new.name] = new
        owners = {child_set.owner for child_set in (old, new) if child_set}
        self._watch_revisions(owners)
        # Nothing else about it can call for growth.
        if not (old and new and old.counts_draining == new.counts_draining and old.template == new.template):
            self.enqueue_target(owners)

    def _autoscaler_changed(self, old: AutoscalerRecord | None, new: AutoscalerRecord | None) -> None:
        record = new or old
        assert record is not None
        self.states.update(old, new)
        is_created = new is not None and (old is None or old.uid != new.uid)
        earlier_demands = self.demand_index.counted_for(record.key) if is_created else {}
        for name, demand in earlier_demands.items():
            self.states[record.key].set_demand(name, demand, late=True)
        targets = {version.target for version in (old, new) if version and version.target}
        if old and old.target:
            self._revisions.discard(old.target, old.key)
        if new and new.target and _needs_revision_sets(new):
            self._revisions.add(new.target, new.key)
        self._watch_revisions(targets)
        self._informers.need(record.key, self._needed_by(new.target) if new else ())
        self._claims_changed(targets)
        for target in targets:
            records = [state.record for state in self.states.of(target)]
            signs = frozenset(other.in_use for other in records if other.in_use)
            self.managed_servers.configure(target, signs if records else None)
        self.events.send(EventHandler.autoscaler_changed, record.target, old, new)
        for name, demand in earlier_demands.items():
            self.events.send(EventHandler.demand_changed, record.target, self.states[record.key], name, demand)

    def _demand_written(self, old: DemandRecord | None, new: DemandRecord | None) -> None:
        self.demand_index.update(old, new, self._clock.now())
        if new:
            self.events.send(EventHandler.demand_written, None, new)

    def _demand_changed(self, autoscaler: ObjectKey, name: str, demand: FleetDemand | None, is_new: bool) -> None:
        state = self.states.get(autoscaler)
        if state is None:
            return
        cache = self.demands
        is_watched = cache.fresh and cache.refusal is None and not cache.late
        state.set_demand(name, demand, late=not (is_new and is_watched))
        self.events.send(EventHandler.demand_changed, state.record.target, state, name, demand)

    def _native_changed(self, old: NativeAutoscaler | None, new: NativeAutoscaler | None) -> None:
        self.states.update_native(old, new)
        self._claims_changed({version.target for version in (old, new) if version})

    def _claims_changed(self, targets: set[TargetId]) -> None:
        for target in targets:
            self._update_named_signs(target)
        self.enqueue_target(targets)

    def _node_changed(self, old: NodeState | None, new: NodeState | None) -> None:
        nodes = self.server_index.nodes
        if old and not new:
            nodes.deleted.append(old.name)
        elif new and not old and new.name in nodes.deleted:
            nodes.deleted.remove(new.name)
        node = new or old
        if node and nodes.set_node(node.name, new):
            self.events.send(EventHandler.leaving_nodes_changed, None)
        self._informers.need(NODE_CLAIMS, (self.node_claims, self.node_pools) if nodes.has_karpenter else ())
        self._drift_changed(old, new)

    def _drift_changed(self, _old: object, _new: object) -> None:
        self.events.send(EventHandler.drift_changed, None)

    def _pool_changed(self, old: PoolRecord | None, new: PoolRecord | None) -> None:
        self._informers.need(POOL_LABEL, (self.placeholders,) if self.pools.records else ())
        self.events.send(EventHandler.pool_changed, None, old, new)

    def _placeholder_changed(self, old: Placeholder | None, new: Placeholder | None) -> None:
        self.events.send(EventHandler.placeholder_changed, None, old, new)

    def _shard_changed(self, old: ObjectKey | None, new: ObjectKey | None) -> None:
        key = new or old
        assert key is not None
        self.events.send(EventHandler.shard_changed, None, key)

    def _update_named_signs(self, target: TargetId) -> None:
        """Tells the index of nodes which taints and labels mark a node as leaving, for this target."""
        record = self.target(target) if find_platform(target) else None
        acting = self.acting_on(target)
        signs = named_signs(record.target if record else None, acting.model if acting else None)
        self.server_index.nodes.name_signs(target, signs)

    def _watch_revisions(self, targets: Iterable[TargetId]) -> None:
        """Starts or stops the watch of the sets that tell revisions apart, as these targets need it."""
        revisions = self._revisions
        for target in targets:
            if target not in revisions.retiring and target not in revisions.watched:
                continue
            cache = self._revision_cache(target)
            revisions.update(
                target,
                listed=cache.fresh and not cache.refusal,
                sets=len(self._child_sets.get(target, ())),
                revisions=len(self.server_index.members(target).revisions),
            )
            self._informers.need((cache.resource, target), (cache,) if target in revisions.watched else ())


def _needs_revision_sets(record: AutoscalerRecord) -> bool:
    rules = record.model.spec.retire if record.model else None
    platform = find_platform(record.target) if record.target else None
    return bool(rules and rules.old_revisions and platform and platform.revision_sets)
