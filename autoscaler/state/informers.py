"""Runs a platform's watches only while something is scaled on it, so that the others cost nothing."""

import asyncio
from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import Any

from autoscaler.kube.cache import WatchCache
from autoscaler.kube.clock import monotonic

# An autoscaler that is deleted and applied again should not cost a list of every server.
LINGER_SECONDS = 60.0


class InformerManager:
    """Starts a cache when somebody needs it, and stops it a while after nobody does."""

    def __init__(self) -> None:
        self._needs: dict[Hashable, Sequence[WatchCache[Any]]] = {}
        self._users: Counter[WatchCache[Any]] = Counter()
        self._unwanted_since: dict[WatchCache[Any], float] = {}
        self._changed = asyncio.Event()

    @property
    def wanted(self) -> list[WatchCache[Any]]:
        return list(self._users)

    def need(self, user: Hashable, caches: Sequence[WatchCache[Any]]) -> None:
        """Sets the caches that `user` needs, in place of those that it needed before."""
        before = self._needs.pop(user, ())
        if caches:
            self._needs[user] = caches
        if before != caches:
            self._users = self._users + Counter(caches) - Counter(before)
            self._unwanted_since |= dict.fromkeys(before, monotonic())
            self._changed.set()

    async def run(self) -> None:
        running: dict[WatchCache[Any], asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as tasks:
            while True:
                self._changed.clear()
                for cache in self._users.keys() - running.keys():
                    running[cache] = tasks.create_task(cache.run())
                waits = []
                for cache in running.keys() - self._users.keys():
                    wait = self._unwanted_since[cache] + LINGER_SECONDS - monotonic()
                    if wait > 0:
                        waits.append(wait)
                    else:
                        running.pop(cache).cancel()
                        cache.reset()
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(waits, default=None)):
                        await self._changed.wait()
