"""The cluster as the controllers see it: the watch caches, and the indexes over them."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import msgspec

from autoscaler.kube.cache import Decoded, WatchCache
from autoscaler.kube.client import Client
from autoscaler.kube.resources import AUTOSCALERS, NODES, SETS, ObjectKey, Resource
from autoscaler.platforms.adapter import ServerKind
from autoscaler.platforms.agones import AGONES_AUTOSCALERS, AGONES_SERVERS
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
from autoscaler.state.informers import InformerManager
from autoscaler.state.managed_servers import ManagedServerFilter
from autoscaler.state.records import (
    AutoscalerRecord,
    Claimant,
    TargetRecord,
    decode_agones_autoscaler,
    decode_autoscaler,
    decode_child_set,
    decode_key,
    decode_node,
    decode_server,
    decode_target,
)
from crds.fleetautoscaler import TargetId
from policies.servers import Server
from policies.snapshot import ChildSet, Snapshot, Target, snapshot_of
from policies.state.changes import Change, change_between
from policies.state.conflicts import Claim
from policies.state.index import ServerIndex

T = TypeVar("T")
_CHILD_KINDS = (AGONES_SERVERS, CHILD_PODS)


class ClusterState:
    """Controllers subscribe by appending to the `on_...` lists. Indexes are up to date when they are called."""

    def __init__(self, client: Client, namespace: str | None, selector: str = "") -> None:
        # One of the caches can be trusted again.
        self.on_fresh: list[Callable[[], object]] = []
        self.on_autoscaler: list[Callable[[AutoscalerRecord | None, AutoscalerRecord | None], object]] = []
        self.on_target: list[Callable[[TargetRecord | None, TargetRecord | None], object]] = []
        # Something that a decision about this target depends on has changed, other than its servers.
        self.on_enqueue_target: list[Callable[[TargetId], object]] = []
        # One of its servers has changed, in this way.
        self.on_servers_of: list[Callable[[TargetId, Change], object]] = []
        self.on_shard: list[Callable[[ObjectKey], object]] = []
        # Something other than our own write has changed a server.
        self.on_server: list[Callable[[Server, Server | None], object]] = []
        self.on_nodes: list[Callable[[], object]] = []
        # A change to one of its servers comes late, so what was seen of it over time is incomplete.
        self.on_gap: list[Callable[[TargetId], object]] = []

        self.server_index = ServerIndex()
        self._sees_all_namespaces = namespace is None
        self._claimants: dict[TargetId, set[Claimant]] = {}
        self._child_sets: dict[TargetId, dict[str, ChildSet]] = {}
        self._informers = InformerManager()
        self.managed_servers = ManagedServerFilter(lambda old, new: self._server(old, new, False))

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
                on_fresh=self._cache_freshened,
                namespace=None if resource == NODES else namespace,
                empty_on=empty_on,
                selector=selector,
            )

        def servers(kind: ServerKind) -> WatchCache[Server]:
            def changed(old: Server | None, new: Server | None) -> None:
                if own.late and (server := new or old) and server.owner:
                    for listener in self.on_gap:
                        listener(server.owner)
                self.expectations.get(kind, self.managed_servers).cache_changed(old, new)

            own = cache(kind.resource, partial(decode_server, kind=kind), changed, selector=kind.selector)
            return own

        self.autoscalers = cache(AUTOSCALERS, decode_autoscaler, self._autoscaler, ())
        self._targets = {
            platform: cache(platform.resource, partial(decode_target, platform), self._target)
            for platform in PLATFORMS.values()
        }
        self._children = {
            platform: cache(platform.child_sets.resource, decode_child_set, self._child_set)
            for platform in PLATFORMS.values()
            if platform.child_sets
        }
        self._servers = {kind: servers(kind) for kind in SERVER_KINDS}
        self.expectations = {kind: Expectations(self._servers[kind].records, self._server) for kind in _CHILD_KINDS}
        self._rivals = cache(AGONES_AUTOSCALERS, decode_agones_autoscaler, self._claimant)
        # With access to one namespace only, no node is known to be leaving.
        self._core: tuple[WatchCache[Any], ...] = (
            self.autoscalers,
            self._targets[OUR_SET],
            cache(NODES, decode_node, self._node, (403,)),
        )
        # The API server applies the selector. Other shards' objects are watched too, since they can be rivals.
        self._shard = {
            resource: cache(resource, decode_key, self._shard_changed, (), selector)
            for resource in ((AUTOSCALERS, SETS) if selector else ())
        }
        self._core += tuple(self._shard.values())
        self._informers.need(self, self._core)

    async def run(self) -> None:
        await self._informers.run()

    @property
    def caches(self) -> list[WatchCache[Any]]:
        """Those that something depends on at present."""
        return self._informers.wanted

    @property
    def fresh(self) -> bool:
        """False until each of them has synced, and while any of their watches is broken."""
        return all(cache.fresh for cache in self.caches)

    def in_shard(self, resource: Resource, key: ObjectKey) -> bool:
        return not self._shard or key in self._shard[resource].records

    def fresh_for(self, target: TargetId | None) -> bool:
        """The same for what one target depends on. Trouble with one platform does not stop the others."""
        return all(cache.fresh for cache in (*self._core, *self._needed_by(target)))

    def unavailable(self, target: TargetId) -> str | None:
        """Why the target's platform can't be used, or None if it can."""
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
        return own, self._servers[AGONES_SERVERS], self._targets[AGONES_FLEET]

    def target(self, target: TargetId) -> TargetRecord | None:
        return self._targets[platform_of(target)].records.get(ObjectKey(target.namespace, target.name))

    def snapshot(self, target: Target) -> Snapshot:
        name_taken = self.target(TargetId.fleet(target.id.namespace, target.id.name)) is not None
        children = self._child_sets.get(target.id)
        return snapshot_of(
            target,
            self.server_index,
            sees_all_namespaces=self._sees_all_namespaces,
            name_taken=name_taken,
            child_sets=children.values() if children else (),
        )

    def has_reached(self, target: Target, version: int) -> bool:
        """Whether the cache of this target's servers has seen every change up to this resourceVersion."""
        return self._servers[servers_of(target)].has_reached(version)

    def acting_on(self, target: TargetId) -> AutoscalerRecord | None:
        """Our autoscaler that has the right of way on a target."""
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
                for listener in self.on_enqueue_target:
                    listener(target)

    def _cache_freshened(self) -> None:
        for listener in self.on_fresh:
            listener()

    def _node(self, old: tuple[str, frozenset[str]] | None, new: tuple[str, frozenset[str]] | None) -> None:
        leaving = self.server_index.nodes.leaving
        was_leaving = old and leaving.pop(old[0], None)
        if new and new[1]:
            leaving[new[0]] = new[1]
        if was_leaving or (new and new[1]):
            for listener in self.on_nodes:
                listener()

    def _server(self, old: Server | None, new: Server | None, ours: bool) -> None:
        self.server_index.replace(old, new)
        if old and old.owner and not ours:
            for listener in self.on_server:
                listener(old, new)
        change = change_between(old, new)
        for owner in {each.owner for each in (old, new) if each and each.owner}:
            for told in self.on_servers_of:
                told(owner, change)

    def _shard_changed(self, old: ObjectKey | None, new: ObjectKey | None) -> None:
        for key in filter(None, {old, new}):
            for listener in self.on_shard:
                listener(key)

    def _target(self, old: TargetRecord | None, new: TargetRecord | None) -> None:
        if (record := new or old) and platform_of(record.id) is OUR_SET:
            self._informers.need(record.id, self._needed_by(record.id) if new else ())
        for listener in self.on_target:
            listener(old, new)
        self.enqueue_target({each.id for each in (old, new) if each})

    def _child_set(self, old: ChildSet | None, new: ChildSet | None) -> None:
        if old:
            del self._child_sets[old.owner][old.name]
            if not self._child_sets[old.owner]:
                del self._child_sets[old.owner]
        if new:
            self._child_sets.setdefault(new.owner, {})[new.name] = new
        # Nothing else about it can call for growth.
        if not (old and new and old.counts_draining == new.counts_draining):
            self.enqueue_target({each.owner for each in (old, new) if each})

    def _claimant(self, old: Claimant | None, new: Claimant | None) -> None:
        if old and old.target:
            self._claimants[old.target].discard(old)
            if not self._claimants[old.target]:
                del self._claimants[old.target]
        if new and new.target:
            self._claimants.setdefault(new.target, set()).add(new)
        self.enqueue_target({each.target for each in (old, new) if each})

    def _autoscaler(self, old: AutoscalerRecord | None, new: AutoscalerRecord | None) -> None:
        if record := new or old:
            self._informers.need(record.key, self._needed_by(new.target) if new else ())
        self._claimant(old, new)
        for target in {each.target for each in (old, new) if each and each.target}:
            ours = [each for each in self._claimants.get(target, ()) if isinstance(each, AutoscalerRecord)]
            self.managed_servers.configure(
                target, frozenset(each.in_use for each in ours if each.in_use) if ours else None
            )
        for listener in self.on_autoscaler:
            listener(old, new)
