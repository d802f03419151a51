"""Provides the base of every STAND-IN for a controller, which is late and rate-limited as a real controller is.

A pass decides from caches that lag. Its writes then wait their turn in a rate limiter, and are all sent even if the
reason for them has gone meanwhile. A pass that fails, as during a restart of the API server, is made again.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import partial

from autoscaler.kube.client import Client, Json
from autoscaler.kube.resources import NODES, PODS, ApiError, ClusterError, Resource
from autoscaler.sandbox.stand_in_cache import LaggingCache, version_of

# Identifies an object to reconcile, by its resource and its name.
Key = tuple[Resource, str]
_PARALLEL_REQUESTS = 8


@dataclass(frozen=True)
class Pace:
    """Sets how slow a stand-in is. Times are in seconds, and the defaults are quick enough for ordinary tests."""

    lag: float = 0.02
    # Writes a second, for each verb and resource, once `burst` of them have gone at once.
    rate: float = 300
    burst: int = 30
    # How long a server takes to start, and to terminate.
    startup: float = 0.03
    termination: float = 0.03


QUICK = Pace()


def name_of(body: Json) -> str:
    return str(body["metadata"]["name"])


def is_terminating(body: Json) -> bool:
    return "deletionTimestamp" in body["metadata"]


def _path(resource: Resource, body: Json, sub: str | None = None) -> str:
    return resource.path(body["metadata"]["namespace"], name_of(body), sub)


async def all_of(writes: Iterable[Awaitable[object]]) -> None:
    """Carry out every write, and only then raise the first failure. An object that has gone is no failure."""
    for result in await asyncio.gather(*writes, return_exceptions=True):
        has_gone = isinstance(result, ApiError) and result.status == 404
        if isinstance(result, BaseException) and not has_gone:
            raise result


class _TokenBucket:
    """Lets writes go in turn, at the rate and burst of a pace that may change meanwhile."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._tokens = float("inf")
        self._counted_at = time.monotonic()

    async def take(self, pace: Callable[[], Pace]) -> None:
        async with self._turn:
            while True:
                now = time.monotonic()
                rate = pace().rate
                self._tokens = min(pace().burst, self._tokens + (now - self._counted_at) * rate)
                self._counted_at = now
                if self._tokens >= 1:
                    self._tokens -= 1
                    return
                await asyncio.sleep(min((1 - self._tokens) / rate, 0.05))


class StandIn:
    """Watches some resources of one namespace or of all, and reconciles objects of the first.

    These can be changed while it runs: `pace`, `lags` to give the cache of one resource a lag of its own, and
    `paused`, which also halts a pass between two writes.
    """

    def __init__(self, client: Client, namespace: str | None, *resources: Resource, pace: Pace = QUICK) -> None:
        self.client = client
        self.namespace = namespace
        self.resources = resources
        self.pace = pace
        self.paused = False
        self.lags: dict[Resource, float] = {}
        self._caches = {resource: self._new_cache(resource) for resource in resources}
        self._buckets: dict[object, _TokenBucket] = defaultdict(_TokenBucket)
        self._requests = asyncio.Semaphore(_PARALLEL_REQUESTS)
        # The version that our last write to each resource gave.
        self._written: dict[Resource, int] = defaultdict(int)
        self._wanted: set[Key] = set()
        self._busy: set[Key] = set()
        self._new_work: asyncio.Queue[Key] = asyncio.Queue()

    def _new_cache(self, resource: Resource) -> LaggingCache:
        path = resource.path(None if resource == NODES else self.namespace)
        return LaggingCache(self.client, path, partial(self._changed, resource), partial(self._lag, resource))

    def work_for(self, resource: Resource, name: str) -> Iterable[Key]:
        """Return the objects to reconcile when this one changes. By default, that is the object of the same name."""
        return [(self.resources[0], name)]

    async def reconcile(self, resource: Resource, name: str) -> None:
        """Bring one object in line with its spec. The object may have been deleted."""
        raise NotImplementedError

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for cache in self._caches.values():
                tasks.create_task(cache.run())
            for cache in self._caches.values():
                await cache.reaches()
            while True:
                tasks.create_task(self._serve(await self._new_work.get()))

    def cached(self, resource: Resource) -> dict[str, Json]:
        return self._caches[resource].objects

    def is_schedulable(self, node: str) -> bool:
        """Say whether a node takes new servers, for a stand-in that watches nodes. One with no object does."""
        spec = self.cached(NODES).get(node, {}).get("spec", {})
        return not (spec.get("unschedulable") or spec.get("taints"))

    async def catch_up(self, resource: Resource) -> None:
        """Wait until the cache shows our own writes, as a controller with expectations does."""
        await self._caches[resource].reaches(self._written[resource])

    async def create(self, resource: Resource, body: Json) -> None:
        await self._write(resource, ("create", None), lambda: self.client.create(resource.path(self.namespace), body))

    async def bind(self, pod: Json, node: str) -> None:
        binding = {"metadata": {"name": name_of(pod)}, "target": {"kind": "Node", "name": node}}
        await self._write(PODS, ("create", "binding"), lambda: self.client.create(_path(PODS, pod, "binding"), binding))

    async def patch(self, resource: Resource, body: Json, patch: Json, sub: str | None = None) -> None:
        """Patch whatever has this object's name now."""
        path = _path(resource, body, sub)
        await self._write(resource, ("patch", sub), lambda: self.client.patch(path, patch))

    async def update(self, resource: Resource, body: Json, patch: Json, sub: str | None = None) -> None:
        """Patch an object only if it is still at the version of `body`."""
        metadata = patch.get("metadata", {}) | {"resourceVersion": body["metadata"]["resourceVersion"]}
        await self.patch(resource, body, patch | {"metadata": metadata}, sub)

    async def delete(self, resource: Resource, body: Json, options: Json | None = None) -> None:
        """Delete whatever has this object's name now, unless `options` has preconditions."""
        path = _path(resource, body)
        await self._write(resource, ("delete", None), lambda: self.client.delete(path, options))

    async def _write(self, resource: Resource, verb: object, send: Callable[[], Awaitable[Json]]) -> None:
        await self._buckets[resource, verb].take(lambda: self.pace)
        async with self._requests:
            await self._unpaused()
            version = version_of(await send())
            self._written[resource] = max(version, self._written[resource])

    def _lag(self, resource: Resource) -> float:
        return self.lags.get(resource, self.pace.lag)

    def _changed(self, resource: Resource, name: str) -> None:
        for key in self.work_for(resource, name):
            self._wanted.add(key)
            if key not in self._busy:
                self._busy.add(key)
                self._new_work.put_nowait(key)

    async def _serve(self, key: Key) -> None:
        """Reconcile one object until no change or failure asks for another pass."""
        while key in self._wanted:
            await self._unpaused()
            self._wanted.discard(key)
            try:
                await self.reconcile(*key)
            except ClusterError as error:
                if isinstance(error, ApiError) and error.status in (400, 422):
                    raise  # The write was invalid, so a retry would fail too.
                self._wanted.add(key)
                await asyncio.sleep(0.02 + self.pace.lag)
        self._busy.discard(key)

    async def _unpaused(self) -> None:
        while self.paused:
            await asyncio.sleep(0.02)
