"""Holds the cluster as the controllers see it: the watch caches, and the indexes over them."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

import msgspec

from autoscaler.kube.cache import Decoded, WatchCache
from autoscaler.kube.client import Client
from autoscaler.kube.resources import (
    AUTOSCALERS,
    NODE_CLAIMS,
    NODE_POOLS,
    NODES,
    PODS,
    POOLS,
    SETS,
    ObjectKey,
    Resource,
)
from autoscaler.platforms.adapter import ServerKind
from autoscaler.platforms.agones import AGONES_AUTOSCALERS, AGONES_SERVERS, FLEET_SETS
from autoscaler.platforms.pod_children import CHILD_PODS
from autoscaler.platforms.registry import (
    AGONES_FLEET,
    OUR_SET,
    PLATFORMS,
    SERVER_KINDS,
    platform_of,
    servers_of,
    unsupported,
)
from autoscaler.state.expectations import Expectations
from autoscaler.state.fleet_revisions import FleetRevisions
from autoscaler.state.handlers import Handlers
from autoscaler.state.informers import InformerManager
from autoscaler.state.managed_servers import ManagedServerFilter
from autoscaler.state.node_records import decode_node, decode_node_claim, decode_node_pool
from autoscaler.state.pool_records import PoolRecord, decode_placeholder, decode_pool
from autoscaler.state.records import (
    AutoscalerRecord,
    Claimant,
    TargetRecord,
    decode_agones_autoscaler,
    decode_autoscaler,
    decode_child_set,
    decode_key,
    decode_server,
    decode_target,
)
from autoscaler.state.sets_by_fleet import SetsByFleet
from crds.external.child_sets import FleetSetObject
from crds.external.node import NodeState
from crds.fleetautoscaler import TargetId
from crds.labels import POOL_LABEL
from policies.census import Census
from policies.model.changes import change_between
from policies.model.conflicts import Claim
from policies.servers import Server
from policies.snapshot import ChildSet, SetTarget, Snapshot, Target, named_signs, snapshot_of

T = TypeVar("T")
_CHILD_KINDS = (AGONES_SERVERS, CHILD_PODS)


class ClusterState:
    """Runs the informers, keeps the indexes up to date, and then calls the `handlers`."""

    def __init__(self, client: Client, namespace: str | None, selector: str = "") -> None:
        self.namespace = namespace
        self.handlers = Handlers()
        self._notify = self.handlers.notify
        # Whether the change to a server that is being handled was missed by a broken or silent watch.
        self._late = False
        self.server_index = Census()
        self.sets_by_fleet = SetsByFleet()
        # By namespace: why the disruption budgets of its pods can't be made.
        self.budget_refusals: dict[str, str] = {}
        self._claimants: dict[TargetId, set[Claimant]] = {}
        self._child_sets: dict[TargetId, dict[str, ChildSet]] = {}
        self._informers = InformerManager()
        self.managed_servers = ManagedServerFilter(lambda old, new: self._server_changed(old, new, False))

        def cache(
            resource: Resource,
            decode: Callable[[msgspec.Raw], Decoded[T]],
            on_change: Callable[[T | None, T | None], object],
            empty_on: tuple[int, ...] = (403, 404),
            selector: str = "",
        ) -> WatchCache[T]:
            return WatchCache(
                client,
                resource,
                decode,
                on_change=on_change,
                on_fresh=self._cache_synced,
                namespace=None if resource in (NODES, NODE_CLAIMS, NODE_POOLS) else namespace,
                empty_on=empty_on,
                selector=selector,
            )

        def servers(kind: ServerKind) -> WatchCache[Server]:
            def changed(old: Server | None, new: Server | None) -> None:
                self._late = own.late
                if own.late and (server := new or old) and server.owner:
                    self._notify(self.handlers.gap, server.owner, server.owner)
                self.expectations.get(kind, self.managed_servers).cache_changed(old, new)

            own = cache(kind.resource, partial(decode_server, kind=kind), changed, selector=kind.selector)
            return own

        self.autoscalers = cache(AUTOSCALERS, decode_autoscaler, self._autoscaler_changed, ())
        self._targets = {
            platform: cache(platform.resource, partial(decode_target, platform), self._target_changed)
            for platform in PLATFORMS.values()
        }
        self._children = {
            platform: cache(platform.child_sets.resource, decode_child_set, self._child_set_changed)
            for platform in PLATFORMS.values()
            if platform.child_sets
        }
        self._fleet_sets = cache(FLEET_SETS, partial(decode_child_set, struct=FleetSetObject), self._child_set_changed)
        self._revisions = FleetRevisions()
        self._servers = {kind: servers(kind) for kind in SERVER_KINDS}
        self.expectations = {
            kind: Expectations(self._servers[kind].records, self._server_changed) for kind in _CHILD_KINDS
        }
        self._rivals = cache(AGONES_AUTOSCALERS, decode_agones_autoscaler, self._claimant_changed)
        # With access to one namespace only, no node is known to be leaving.
        self.nodes = cache(NODES, decode_node, self._node_changed, (403,))
        self._core: tuple[WatchCache[Any], ...] = (self.autoscalers, self._targets[OUR_SET], self.nodes)
        # These are watched only while some node is Karpenter's, and no target needs them to be fresh.
        self.node_claims = cache(NODE_CLAIMS, decode_node_claim, self._drift_changed)
        self.node_pools = cache(NODE_POOLS, decode_node_pool, self._drift_changed)
        # The API server applies the selector. Other shards' objects are watched too, since they can be rivals.
        self._shard = {
            resource: cache(resource, decode_key, self._shard_changed, (), selector)
            for resource in ((AUTOSCALERS, SETS) if selector else ())
        }
        self._core += tuple(self._shard.values())
        self._informers.need(self, self._core)
        # No target needs these to be fresh: trouble with pools must not stop any scaling.
        self.pools = cache(POOLS, decode_pool, self._pool_changed)
        placeholder_changed = partial(self._notify, self.handlers.placeholder, None)
        self.placeholders = cache(PODS, decode_placeholder, placeholder_changed, selector=POOL_LABEL)
        self._informers.need(POOLS, (self.pools,))
        if selector:
            self._shard[POOLS] = cache(POOLS, decode_key, self._shard_changed, selector=selector)
            self._informers.need(POOLS, (self.pools, self._shard[POOLS]))

    async def run(self) -> None:
        await self._informers.run()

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

    def in_shard(self, resource: Resource, key: ObjectKey) -> bool:
        return not self._shard or key in self._shard[resource].records

    def fresh_for(self, target: TargetId | None) -> bool:
        """Whether the caches that one target needs are fresh. Trouble with one platform does not stop the others."""
        sets = [self._fleet_sets] if target in self._revisions.watched else []
        return all(cache.fresh for cache in (*self._core, *self._needed_by(target), *sets))

    def unavailable(self, target: TargetId) -> str | None:
        """Says why the target's platform can't be used, or None if it can."""
        # A set needs Fleets only to avoid their names, and there is no rival where its kind is not installed.
        optional = (self._rivals, self._targets[AGONES_FLEET] if platform_of(target) is OUR_SET else None)
        # Growth can do without child sets. A scale-down reads them directly, and reports a refusal then.
        children = self._children.get(platform_of(target))
        for cache in (each for each in self._needed_by(target) if each is not children):
            if cache.refusal and cache.refusal.status != 404:
                return f"Can't watch {cache.resource}: {cache.refusal}"
            if cache.refusal and cache not in optional:
                return f"{cache.resource} is not installed in this cluster."
        return None

    def revisions_hidden(self, target: TargetId) -> str | None:
        """Says why a Fleet's old revisions can't be told from its current one, if they have to be and can't."""
        refusal = self._fleet_sets.refusal if target in self._revisions.retiring else None
        return f"oldRevisions does nothing, since {FLEET_SETS} can't be watched: {refusal}" if refusal else None

    def _needed_by(self, target: TargetId | None) -> tuple[WatchCache[Any], ...]:
        if target is None or unsupported(target):
            return ()
        platform = platform_of(target)
        own = self._targets[platform]
        if platform is AGONES_FLEET:
            return own, self._servers[AGONES_SERVERS], self._rivals
        if platform in self._children:
            return own, self._servers[platform.servers], self._children[platform]
        if platform is not OUR_SET:
            return own, self._servers[platform.servers]
        record = self.target(target)
        if record is None or record.target is None:
            return (own,)
        if servers_of(record.target) is CHILD_PODS:
            return own, self._servers[CHILD_PODS]
        rivals = [self._rivals] if isinstance(record.target, SetTarget) and record.target.spec.fleet else []
        return own, self._servers[AGONES_SERVERS], self._targets[AGONES_FLEET], *rivals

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

    def has_reached(self, target: Target, version: int) -> bool:
        """Whether the cache of this target's servers has seen every change up to this resourceVersion."""
        return self._servers[servers_of(target)].has_reached(version)

    def acting_on(self, target: TargetId) -> AutoscalerRecord | None:
        """Returns our autoscaler that may write to a target, or None if there is none or it yields to Agones's."""
        first = min(self.claims_on(target), default=None)
        ours = (each for each in self._claimants.get(target, ()) if isinstance(each, AutoscalerRecord))
        return next((each for each in ours if first and each.claim == first), None)

    def claims_on(self, target: TargetId) -> list[Claim]:
        return [each.claim for each in self._claimants.get(target, ()) if each.claim]

    def autoscalers_of(self, target: TargetId) -> list[ObjectKey]:
        return [each.key for each in self._claimants.get(target, ()) if isinstance(each, AutoscalerRecord)]

    def enqueue_target(self, targets: set[TargetId | None]) -> None:
        for target in targets:
            if target is not None:
                self._notify(self.handlers.enqueue_target, target, target)

    def _watch_revisions(self, targets: Iterable[TargetId | None]) -> None:
        """Starts or stops the watch of Agones's sets, as these targets need it."""
        revisions, listed = self._revisions, self._fleet_sets.fresh and not self._fleet_sets.refusal
        for fleet in targets:
            if fleet and (fleet in revisions.retiring or fleet in revisions.watched):
                sets, kinds = self._child_sets.get(fleet, ()), self.server_index.members(fleet).revisions
                revisions.update(fleet, listed=listed, sets=len(sets), revisions=len(kinds))
                self._informers.need((FLEET_SETS, fleet), (self._fleet_sets,) if fleet in revisions.watched else ())

    def _cache_synced(self) -> None:
        self._watch_revisions(list(self._revisions.watched))
        self._notify(self.handlers.fresh, None)

    def _node_changed(self, old: NodeState | None, new: NodeState | None) -> None:
        nodes = self.server_index.nodes
        if old and not new:
            nodes.deleted.append(old.name)
        elif new and not old and new.name in nodes.deleted:
            nodes.deleted.remove(new.name)
        node = new or old
        if node and nodes.set_node(node.name, new):
            self._notify(self.handlers.nodes, None)
        self._informers.need(NODE_CLAIMS, (self.node_claims, self.node_pools) if nodes.has_karpenter else ())
        self._drift_changed(old, new)

    def _drift_changed(self, _old: object, _new: object) -> None:
        self._notify(self.handlers.drift, None)

    def _update_named_signs(self, targets: Iterable[TargetId]) -> None:
        for target in targets:
            record = None if unsupported(target) else self.target(target)
            acting = self.acting_on(target)
            signs = named_signs(record.target if record else None, acting.model if acting else None)
            self.server_index.nodes.name_signs(target, signs)

    def _server_changed(self, old: Server | None, new: Server | None, ours: bool) -> None:
        self.server_index.replace(old, new)
        if new and old is None and self._revisions.retiring:
            self._watch_revisions([new.owner])
        if old and old.owner and not ours:
            self._notify(self.handlers.server, old.owner, old, new, self._late)
        change = change_between(old, new)
        for owner in {each.owner for each in (old, new) if each and each.owner}:
            self._notify(self.handlers.servers_of, owner, owner, change)
            was, is_now = (each if each and each.owner == owner else None for each in (old, new))
            self._notify(self.handlers.member, None, owner, was, is_now)

    def _pool_changed(self, old: PoolRecord | None, new: PoolRecord | None) -> None:
        self._informers.need(POOL_LABEL, (self.placeholders,) if self.pools.records else ())
        self._notify(self.handlers.pool, None, old, new)

    def _shard_changed(self, old: ObjectKey | None, new: ObjectKey | None) -> None:
        for key in filter(None, {old, new}):
            self._notify(self.handlers.shard, None, key)

    def _target_changed(self, old: TargetRecord | None, new: TargetRecord | None) -> None:
        self.sets_by_fleet.target_changed(old, new)
        self._update_named_signs({record.id for record in (old, new) if record})
        if (record := new or old) and platform_of(record.id) is OUR_SET:
            self._informers.need(record.id, self._needed_by(record.id) if new else ())
        if old and new and old.target and new.target and old.target.whole_template != new.target.whole_template:
            self._revisions.template_changed(new.id)
            self._watch_revisions([new.id])
        self._notify(self.handlers.target, record.id if record else None, old, new)
        self.enqueue_target({each.id for each in (old, new) if each})

    def _child_set_changed(self, old: ChildSet | None, new: ChildSet | None) -> None:
        if old:
            del self._child_sets[old.owner][old.name]
            if not self._child_sets[old.owner]:
                del self._child_sets[old.owner]
        if new:
            self._child_sets.setdefault(new.owner, {})[new.name] = new
        self._watch_revisions(each.owner for each in (old, new) if each)
        # Nothing else about it can call for growth.
        if not (old and new and (old.counts_draining, old.template) == (new.counts_draining, new.template)):
            self.enqueue_target({each.owner for each in (old, new) if each})

    def _claimant_changed(self, old: Claimant | None, new: Claimant | None) -> None:
        if old and old.target:
            self._claimants[old.target].discard(old)
            if not self._claimants[old.target]:
                del self._claimants[old.target]
        if new and new.target:
            self._claimants.setdefault(new.target, set()).add(new)
        self._update_named_signs({claimant.target for claimant in (old, new) if claimant and claimant.target})
        self.enqueue_target({each.target for each in (old, new) if each})

    def _autoscaler_changed(self, old: AutoscalerRecord | None, new: AutoscalerRecord | None) -> None:
        if old and old.target:
            self._revisions.discard(old.target, old.key)
        rules = new.model.spec.retire if new and new.model else None
        if new and new.target and rules and rules.old_revisions and PLATFORMS.get(new.target[:2]) is AGONES_FLEET:
            self._revisions.add(new.target, new.key)
        self._watch_revisions(each.target for each in (old, new) if each)
        if record := new or old:
            self._informers.need(record.key, self._needed_by(new.target) if new else ())
        self._claimant_changed(old, new)
        for target in {each.target for each in (old, new) if each and each.target}:
            ours = [each for each in self._claimants.get(target, ()) if isinstance(each, AutoscalerRecord)]
            self.managed_servers.configure(
                target, frozenset(each.in_use for each in ours if each.in_use) if ours else None
            )
        self._notify(self.handlers.autoscaler, record.target if record else None, old, new)
