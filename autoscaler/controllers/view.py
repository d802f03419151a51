"""The cluster as the controllers see it: the watch caches, and the indexes over them."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import msgspec

from autoscaler.controllers.ledger import Ledger
from autoscaler.controllers.records import (
    AutoscalerRecord,
    Claimant,
    TargetRecord,
    decode_agones_autoscaler,
    decode_autoscaler,
    decode_node,
    decode_server,
    decode_target,
)
from autoscaler.kube.cache import Decoded, WatchCache
from autoscaler.kube.client import Client
from autoscaler.kube.resources import AUTOSCALERS, NODES, ObjectKey, Resource
from autoscaler.platforms.agones import AGONES_AUTOSCALERS, GAMESERVERS
from autoscaler.platforms.registry import PLATFORMS
from crds.fleetautoscaler import TargetId
from policies.census import Census
from policies.conflicts import Claim
from policies.servers import Server
from policies.snapshot import Snapshot, Target, snapshot_of

T = TypeVar("T")


class ClusterView:
    """Controllers subscribe by appending to the `on_...` lists. Indexes are up to date when they are called."""

    def __init__(self, client: Client, namespace: str | None) -> None:
        self.on_fresh: list[Callable[[], object]] = []
        self.on_autoscaler: list[Callable[[AutoscalerRecord | None, AutoscalerRecord | None], object]] = []
        self.on_target: list[Callable[[TargetRecord | None, TargetRecord | None], object]] = []
        # Something that a decision about this target depends on has changed.
        self.on_stirred: list[Callable[[TargetId], object]] = []
        # Something other than our own write has changed a server.
        self.on_server: list[Callable[[Server, Server | None], object]] = []
        self.on_nodes: list[Callable[[], object]] = []

        self.census = Census()
        self._sees_all_namespaces = namespace is None
        self._claimants: dict[TargetId, set[Claimant]] = {}
        self.caches: list[WatchCache[Any]] = []

        def cache(
            resource: Resource,
            decode: Callable[[msgspec.Raw], Decoded[T]],
            on_change: Callable[[T | None, T | None], object],
            *empty_on: int,
        ) -> WatchCache[T]:
            scope = None if resource == NODES else namespace
            made = WatchCache(
                client,
                resource,
                decode,
                on_change=on_change,
                on_fresh=self._cache_freshened,
                namespace=scope,
                empty_on=empty_on,
            )
            self.caches.append(made)
            return made

        self.autoscalers = cache(AUTOSCALERS, decode_autoscaler, self._autoscaler)
        self._targets = {
            kind: cache(platform.resource, partial(decode_target, platform), self._target, 404)
            for kind, platform in PLATFORMS.items()
        }
        self.servers = cache(GAMESERVERS, decode_server, lambda old, new: self.ledger.cache_changed(old, new))
        self.ledger: Ledger = Ledger(self.servers.records, self._server)
        cache(AGONES_AUTOSCALERS, decode_agones_autoscaler, self._claimant, 404)
        # With access to one namespace only, no node is known to be leaving.
        cache(NODES, decode_node, self._node, 403)

    @property
    def fresh(self) -> bool:
        """False until every cache has synced, and while any watch is broken."""
        return all(cache.fresh for cache in self.caches)

    def target(self, target: TargetId) -> TargetRecord | None:
        return self._targets[target.group, target.kind].records.get(ObjectKey(target.namespace, target.name))

    def snapshot(self, target: Target) -> Snapshot:
        name_taken = self.target(TargetId.fleet(target.id.namespace, target.id.name)) is not None
        return snapshot_of(target, self.census, sees_all_namespaces=self._sees_all_namespaces, name_taken=name_taken)

    def acting_on(self, target: TargetId) -> AutoscalerRecord | None:
        """Our autoscaler that has the right of way on a target."""
        first = min(self.claims_on(target), default=None)
        ours = (each for each in self._claimants.get(target, ()) if isinstance(each, AutoscalerRecord))
        return next((each for each in ours if first and each.claim == first), None)

    def claims_on(self, target: TargetId) -> list[Claim]:
        return [each.claim for each in self._claimants.get(target, ()) if each.claim]

    def autoscalers_of(self, target: TargetId) -> list[ObjectKey]:
        return [each.key for each in self._claimants.get(target, ()) if isinstance(each, AutoscalerRecord)]

    def stir(self, targets: set[TargetId | None]) -> None:
        for target in targets:
            if target is not None:
                for listener in self.on_stirred:
                    listener(target)

    def _cache_freshened(self) -> None:
        if self.fresh:
            for listener in self.on_fresh:
                listener()

    def _node(self, old: tuple[str, frozenset[str]] | None, new: tuple[str, frozenset[str]] | None) -> None:
        leaving = self.census.nodes.leaving
        was_leaving = old and leaving.pop(old[0], None)
        if new and new[1]:
            leaving[new[0]] = new[1]
        if was_leaving or (new and new[1]):
            for listener in self.on_nodes:
                listener()

    def _server(self, old: Server | None, new: Server | None, ours: bool) -> None:
        self.census.replace(old, new)
        if old and old.owner and not ours:
            for listener in self.on_server:
                listener(old, new)
        self.stir({each.owner for each in (old, new) if each})

    def _target(self, old: TargetRecord | None, new: TargetRecord | None) -> None:
        for listener in self.on_target:
            listener(old, new)
        self.stir({each.id for each in (old, new) if each})

    def _claimant(self, old: Claimant | None, new: Claimant | None) -> None:
        if old and old.target:
            self._claimants[old.target].discard(old)
            if not self._claimants[old.target]:
                del self._claimants[old.target]
        if new and new.target:
            self._claimants.setdefault(new.target, set()).add(new)
        self.stir({each.target for each in (old, new) if each})

    def _autoscaler(self, old: AutoscalerRecord | None, new: AutoscalerRecord | None) -> None:
        self._claimant(old, new)
        for listener in self.on_autoscaler:
            listener(old, new)
