"""Provides the watch cache of a STAND-IN, which shows each change late, as a busy controller's informer does."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import msgspec

from autoscaler.kube.client import Client, Json, WatchEvent
from autoscaler.kube.resources import ApiError, ClusterError

_RETRY_SECONDS = 0.25
_MAX_SLEEP_SECONDS = 0.05


class _Arrival(NamedTuple):
    """A list, or an event of the watch, that the cache has received and does not show yet."""

    at: float
    version: int
    # A watch event's type, or LISTED.
    kind: str
    bodies: list[Json]


def version_of(body: Json) -> int:
    """Return the resourceVersion as a number. In the sandbox it is etcd's revision, so versions can be compared."""
    return int(body["metadata"].get("resourceVersion") or 0)


class LaggingCache:
    """Holds the objects under one path, as they were `lag()` seconds ago.

    `objects` has them by name, or by `namespace/name` if the path spans namespaces. `on_change` gets that key
    whenever one is added, changed or removed.
    """

    def __init__(
        self,
        client: Client,
        path: str,
        on_change: Callable[[str], object],
        lag: Callable[[], float] = lambda: 0.0,
    ) -> None:
        self.objects: dict[str, Json] = {}
        self._client = client
        self._path = path
        self._on_change = on_change
        self._lag = lag
        # The newest version that has come from the API server, and the newest that `objects` has.
        self._received = 0
        self._shown = 0
        self._advanced = asyncio.Event()
        self._backlog: asyncio.Queue[_Arrival] = asyncio.Queue()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._receive())
            tasks.create_task(self._show())

    async def reaches(self, version: int = 1) -> None:
        """Wait until the cache shows this version. By default, wait for its first list."""
        while self._shown < version:
            self._advanced.clear()
            await self._advanced.wait()

    def _key(self, body: Json) -> str:
        metadata = body["metadata"]
        spans_namespaces = "namespace" in metadata and "/namespaces/" not in self._path
        return f"{metadata['namespace']}/{metadata['name']}" if spans_namespaces else str(metadata["name"])

    async def _receive(self) -> None:
        while True:
            with suppress(ClusterError):
                if not self._received:
                    await self._list()
                await self._watch()
            await asyncio.sleep(_RETRY_SECONDS)

    async def _list(self) -> None:
        found: list[Json] = []
        self._received = int(await self._client.scan(self._path, lambda raw: found.append(msgspec.json.decode(raw))))
        self._backlog.put_nowait(_Arrival(time.monotonic(), self._received, "LISTED", found))

    async def _watch(self) -> None:
        def note(event: WatchEvent) -> None:
            body = msgspec.json.decode(event.object)
            self._received = version_of(body)
            bodies = [] if event.type == "BOOKMARK" else [body]
            self._backlog.put_nowait(_Arrival(time.monotonic(), self._received, event.type, bodies))

        try:
            await self._client.watch(self._path, str(self._received), on_open=lambda: None, on_event=note)
        except ApiError:
            self._received = 0  # After a restart, the API server no longer knows our version.
            raise

    async def _show(self) -> None:
        while True:
            arrival = await self._backlog.get()
            # Sleep in short steps, so that a change of the lag also applies to events that are already waiting.
            while (wait := arrival.at + self._lag() - time.monotonic()) > 0:
                await asyncio.sleep(min(wait, _MAX_SLEEP_SECONDS))
            self._apply(arrival)

    def _apply(self, arrival: _Arrival) -> None:
        changed = {self._key(body): body for body in arrival.bodies}
        gone: set[str] = set()
        if arrival.kind == "LISTED":
            gone = self.objects.keys() - changed
        elif arrival.kind == "DELETED":
            gone = set(changed)
        self.objects.update(changed)
        for name in gone:
            del self.objects[name]
        self._shown = arrival.version
        self._advanced.set()
        for name in dict.fromkeys([*changed, *gone]):
            self._on_change(name)
