"""The cluster as the controllers see it: the watch caches, and the indexes over them."""

from collections.abc import Callable
from typing import Any

from autoscaler.controllers.records import (
    AutoscalerRecord,
    Claimant,
    TargetRecord,
    decode_agones_autoscaler,
    decode_autoscaler,
    decode_fleet,
    decode_server,
)
from autoscaler.kube.cache import WatchCache
from autoscaler.kube.client import Client
from autoscaler.kube.resources import AUTOSCALERS, ObjectKey
from autoscaler.platforms.agones import AGONES_AUTOSCALERS, FLEETS, GAMESERVERS
from crds.fleetautoscaler import TargetId
from policies.census import Census
from policies.conflicts import Claim
from policies.servers import Server
from policies.snapshot import Snapshot, Target


class ClusterView:
    """Controllers subscribe by appending to the `on_...` lists. Indexes are up to date when they are called."""

    def __init__(self, client: Client, namespace: str | None) -> None:
        self.on_fresh: list[Callable[[], object]] = []
        self.on_autoscaler: list[Callable[[AutoscalerRecord | None, AutoscalerRecord | None], object]] = []
        self.on_target: list[Callable[[TargetRecord | None, TargetRecord | None], object]] = []
        # Something that a decision about this target depends on has changed.
        self.on_stirred: list[Callable[[TargetId], object]] = []

        self.census = Census()
        self._sees_all_namespaces = namespace is None
        self._claimants: dict[TargetId, set[Claimant]] = {}
        shared: dict[str, Any] = {"namespace": namespace, "on_fresh": self._cache_freshened}
        self.autoscalers = WatchCache(client, AUTOSCALERS, decode_autoscaler, on_change=self._autoscaler, **shared)
        self.fleets = WatchCache(client, FLEETS, decode_fleet, on_change=self._target, **shared)
        self.servers = WatchCache(client, GAMESERVERS, decode_server, on_change=self._server, **shared)
        agones_autoscalers = WatchCache(
            client,
            AGONES_AUTOSCALERS,
            decode_agones_autoscaler,
            on_change=self._claimant,
            optional=True,
            **shared,
        )
        self.caches: list[WatchCache[Any]] = [self.autoscalers, self.fleets, self.servers, agones_autoscalers]

    @property
    def fresh(self) -> bool:
        """False until every cache has synced, and while any watch is broken."""
        return all(cache.fresh for cache in self.caches)

    def target(self, target: TargetId) -> TargetRecord | None:
        return self.fleets.records.get(ObjectKey(target.namespace, target.name))

    def snapshot(self, target: Target) -> Snapshot:
        return Snapshot(target, self.census.members(target.id), self.census.nodes, self._sees_all_namespaces)

    def claims_on(self, target: TargetId) -> list[Claim]:
        return [each.claim for each in self._claimants.get(target, ()) if each.claim]

    def autoscalers_of(self, target: TargetId) -> list[ObjectKey]:
        return [each.key for each in self._claimants.get(target, ()) if isinstance(each, AutoscalerRecord)]

    def _stir(self, targets: set[TargetId | None]) -> None:
        for target in targets:
            if target is not None:
                for listener in self.on_stirred:
                    listener(target)

    def _cache_freshened(self) -> None:
        if self.fresh:
            for listener in self.on_fresh:
                listener()

    def _server(self, old: Server | None, new: Server | None) -> None:
        self.census.replace(old, new)
        self._stir({each.owner for each in (old, new) if each})

    def _target(self, old: TargetRecord | None, new: TargetRecord | None) -> None:
        for listener in self.on_target:
            listener(old, new)
        self._stir({each.id for each in (old, new) if each})

    def _claimant(self, old: Claimant | None, new: Claimant | None) -> None:
        if old and old.target:
            self._claimants[old.target].discard(old)
            if not self._claimants[old.target]:
                del self._claimants[old.target]
        if new and new.target:
            self._claimants.setdefault(new.target, set()).add(new)
        self._stir({each.target for each in (old, new) if each})

    def _autoscaler(self, old: AutoscalerRecord | None, new: AutoscalerRecord | None) -> None:
        self._claimant(old, new)
        for listener in self.on_autoscaler:
            listener(old, new)
