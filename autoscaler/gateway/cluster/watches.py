"""Keeps what the gateway knows of the cluster. What it has read stays in use for as long as a watch is broken."""

import asyncio
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import Any, Protocol, TypeVar

from autoscaler.gateway.cluster.directory import Directory, Option
from autoscaler.gateway.cluster.matching import NewServer
from autoscaler.gateway.cluster.objects import REPORTER_LABEL, DemandRecord, read_demand
from autoscaler.gateway.cluster.records import AutoscalerRecord, TargetRecord, read_autoscaler, read_target, server_from
from autoscaler.gateway.request import Request
from autoscaler.kube.cache import WatchCache
from autoscaler.kube.client import Client
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import AUTOSCALERS, DEMANDS, REVISIONS, ObjectKey, Resource
from autoscaler.platforms.adapter import Platform
from autoscaler.platforms.agones import AGONES_FLEET
from autoscaler.platforms.gameserverset import OUR_SET
from crds.fleetautoscaler import TargetId

T = TypeVar("T")


class Listener(Protocol):
    def autoscaler_deleted(self, autoscaler: ObjectKey) -> None: ...

    def recount(self, autoscaler: ObjectKey) -> None:
        """Notes a change in something that its `waiting` is worked out from."""

    def servers_came(self, autoscaler: ObjectKey) -> None: ...

    def server_taken(self, autoscaler: ObjectKey) -> None:
        """Notes that more of its servers have just come into use."""

    def demand_changed(self, old: DemandRecord | None, new: DemandRecord | None) -> None: ...


class _Namespace:
    def __init__(self) -> None:
        self.autoscalers: dict[ObjectKey, AutoscalerRecord] = {}
        self.targets: dict[TargetId, TargetRecord] = {}
        # The earlier revision that a set makes servers of, and what those get from its template.
        self.earlier: dict[TargetId, tuple[str, NewServer]] = {}
        # It is made when it is first needed after a change.
        self.directory: Directory | None = None


class Watches:
    """With no `namespaces`, it watches all."""

    def __init__(self, client: Client, namespaces: Sequence[str]) -> None:
        self.listener: Listener | None = None
        self._client = client
        self._namespaces: dict[str, _Namespace] = {}
        self._by_target: dict[TargetId, set[ObjectKey]] = {}
        self._demands: dict[ObjectKey, dict[ObjectKey, DemandRecord]] = {}
        self._revisions: WorkQueue[TargetId] = WorkQueue(self._read_earlier, workers=2, first_backoff=1, max_backoff=60)
        self._caches: dict[tuple[str | None, Resource], WatchCache[Any]] = {}
        self._unread: set[tuple[str | None, Resource]] = set()
        self._is_confined = bool(namespaces)
        scopes: list[str | None] = list(dict.fromkeys(namespaces))
        for scope in scopes or [None]:
            self._watch(scope, AUTOSCALERS, read_autoscaler, self._autoscaler_changed)
            self._watch(scope, DEMANDS, lambda _, raw: read_demand(raw), self._demand_changed, selector=REPORTER_LABEL)
            for platform in (AGONES_FLEET, OUR_SET):
                self._watch_targets(scope, platform)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._revisions.run())
            for cache in self._caches.values():
                tasks.create_task(cache.run())

    def covers(self, namespace: str) -> bool:
        return (self._scope(namespace), AUTOSCALERS) in self._caches

    def has_read(self, namespace: str, *resources: Resource) -> bool:
        """Whether these kinds have been listed at least once."""
        return not any((self._scope(namespace), resource) in self._unread for resource in resources)

    def is_fresh(self, namespace: str, *resources: Resource) -> bool:
        return all(self._caches[self._scope(namespace), resource].fresh for resource in resources)

    @property
    def are_all_fresh(self) -> bool:
        return all(cache.fresh for cache in self._caches.values())

    def autoscaler(self, key: ObjectKey) -> AutoscalerRecord | None:
        cache = self._caches.get((self._scope(key.namespace), AUTOSCALERS))
        return cache.records.get(key) if cache else None

    def demands_for(self, autoscaler: ObjectKey) -> Collection[DemandRecord]:
        return self._demands.get(autoscaler, {}).values()

    def demands(self) -> list[DemandRecord]:
        return [record for records in self._demands.values() for record in records.values()]

    def options(self, request: Request) -> Iterator[Option]:
        directory = self._directory(request.namespace)
        return directory.options(request) if directory else iter(())

    def has_unscaled_match(self, request: Request) -> bool:
        directory = self._directory(request.namespace)
        return directory is not None and directory.has_unscaled_match(request)

    def servers_left(self, option: Option) -> int | None:
        """Returns how many servers that are not in use a target can have, or None unless it is at its maximum."""
        space = self._namespaces[option.autoscaler.namespace]
        ceiling = space.autoscalers[option.autoscaler].ceiling
        return None if ceiling is None else max(0, ceiling - space.targets[option.target].in_use)

    def _scope(self, namespace: str) -> str | None:
        return namespace if self._is_confined else None

    def _directory(self, namespace: str) -> Directory | None:
        space = self._namespaces.get(namespace)
        if space and space.directory is None:
            supplies = [record.supply for record in space.targets.values() if record.supply]
            sizers = [record.sizer for record in space.autoscalers.values()]
            space.directory = Directory(supplies, sizers, {key: server for key, (_, server) in space.earlier.items()})
        return space.directory if space else None

    def _watch(
        self,
        scope: str | None,
        resource: Resource,
        read: Callable[..., Any],
        on_change: Callable[[T | None, T | None], object],
        **options: Any,
    ) -> None:
        cache: WatchCache[T] = WatchCache(
            self._client,
            resource,
            lambda raw: read(cache.records, raw),
            on_change=on_change,
            on_fresh=lambda: self._unread.discard((scope, resource)),
            namespace=scope,
            **options,
        )
        self._caches[scope, resource] = cache
        self._unread.add((scope, resource))

    def _watch_targets(self, scope: str | None, platform: Platform) -> None:
        # A cluster without Agones can still use PUT /demand.
        self._watch(scope, platform.resource, partial(read_target, platform), self._target_changed, empty_on=(404,))

    def _changed(self, namespace: str) -> None:
        space = self._namespaces[namespace]
        space.directory = None
        if not (space.autoscalers or space.targets):
            del self._namespaces[namespace]

    def _autoscaler_changed(self, old: AutoscalerRecord | None, new: AutoscalerRecord | None) -> None:
        either = old or new
        assert either
        assert self.listener
        key = either.sizer.key
        space = self._namespaces.setdefault(key.namespace, _Namespace())
        if old and old.sizer.target:
            self._by_target[old.sizer.target].discard(key)
            if not self._by_target[old.sizer.target]:
                del self._by_target[old.sizer.target]
        if new and new.sizer.target:
            self._by_target.setdefault(new.sizer.target, set()).add(key)
        if new:
            space.autoscalers[key] = new
        else:
            del space.autoscalers[key]
        if not (old and new and old.sizer == new.sizer):
            self._changed(key.namespace)
        if old and not (new and new.sizer.uid == old.sizer.uid):
            self.listener.autoscaler_deleted(key)
        if new:
            self.listener.recount(key)

    def _target_changed(self, old: TargetRecord | None, new: TargetRecord | None) -> None:
        before = old.supply if old else None
        after = new.supply if new else None
        either = before or after
        if either is None:
            return
        assert self.listener
        target = either.id
        space = self._namespaces.setdefault(target.namespace, _Namespace())
        if new and after:
            space.targets[target] = new
        else:
            del space.targets[target]
        if before != after:
            wanted = after.earlier_revision if after else ""
            if space.earlier.get(target, ("",))[0] != wanted:
                space.earlier.pop(target, None)
                self._revisions.add(target)
            self._changed(target.namespace)
        for autoscaler in self._by_target.get(target, ()):
            if old and new and new.ready > old.ready:
                self.listener.servers_came(autoscaler)
            if old and new and new.in_use > old.in_use and not self._is_catching_up(target.namespace):
                self.listener.server_taken(autoscaler)
            self.listener.recount(autoscaler)

    def _is_catching_up(self, namespace: str) -> bool:
        """Whether a change to a target may have been made long ago, while its watch was broken."""
        scope = self._scope(namespace)
        return any(self._caches[scope, platform.resource].late for platform in (AGONES_FLEET, OUR_SET))

    def _demand_changed(self, old: DemandRecord | None, new: DemandRecord | None) -> None:
        assert self.listener
        if old:
            del self._demands[old.autoscaler][old.key]
            if not self._demands[old.autoscaler]:
                del self._demands[old.autoscaler]
        if new:
            self._demands.setdefault(new.autoscaler, {})[new.key] = new
        self.listener.demand_changed(old, new)

    def _earlier_revision(self, target: TargetId) -> str:
        space = self._namespaces.get(target.namespace)
        record = space.targets.get(target) if space else None
        return record.supply.earlier_revision if record and record.supply else ""

    async def _read_earlier(self, target: TargetId) -> None:
        """Reads the template of a set's earlier revision, which the set itself no longer has."""
        revision = self._earlier_revision(target)
        if not revision:
            return
        stored = await self._client.get(REVISIONS.path(target.namespace, f"{target.name}-{revision}"))
        if self._earlier_revision(target) == revision:
            self._namespaces[target.namespace].earlier[target] = (revision, server_from(stored.get("data")))
            self._changed(target.namespace)
