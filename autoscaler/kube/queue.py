"""A work queue of keys. Work follows current state, so any number of requests for one key are one."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from autoscaler.kube.backoff import backoff
from autoscaler.kube.resources import ClusterError, NotLeading, Outdated

log = logging.getLogger(__name__)
K = TypeVar("K", bound=Hashable)


class WorkQueue(Generic[K]):
    """Runs `work(key)`, never twice at once for one key.

    `work` returns None when it is done, or the seconds after which to look again. If it raises, the key is
    tried again after a growing delay, which further requests for that key do not cut short.
    """

    def __init__(
        self,
        work: Callable[[K], Awaitable[float | None]],
        *,
        workers: int = 16,
        first_backoff: float = 0.02,
        most_backoff: float = 10.0,
    ) -> None:
        self._work = work
        self._workers = workers
        self._first_backoff = first_backoff
        self._most_backoff = most_backoff
        self._ready: asyncio.Queue[K] = asyncio.Queue()
        self._wanted: set[K] = set()
        self._busy: set[K] = set()
        self._failures: dict[K, int] = {}
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self.errors = 0

    @property
    def depth(self) -> int:
        return self._ready.qsize()

    @property
    def retrying(self) -> int:
        return len(self._failures)

    def has_failed(self, key: K) -> bool:
        return key in self._failures

    def log_failure(self, key: K, error: Exception, delay: float) -> None:
        """Counts and logs an error, unless it is routine. Also for work that handles an error itself."""
        if not isinstance(error, Outdated | NotLeading):
            self.errors += 1
            unexpected = not isinstance(error, ClusterError)
            log.warning("%s: %s; trying again in %.2f s", key, error, delay, exc_info=unexpected)

    def add(self, key: K) -> None:
        if key not in self._wanted:
            self._wanted.add(key)
            if key not in self._busy:
                self._ready.put_nowait(key)

    def add_within(self, key: K, seconds: float) -> None:
        """No later than that. Any work on the key that starts sooner does instead."""
        if key in self._wanted:
            return
        loop, timer = asyncio.get_running_loop(), self._timers.get(key)
        if timer is None or timer.when() > loop.time() + seconds:
            self._stop_timer(key)
            self._timers[key] = loop.call_later(seconds, self.add, key)

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                for _ in range(self._workers):
                    tasks.create_task(self._serve())
        finally:
            for timer in self._timers.values():
                timer.cancel()

    async def _serve(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            key = await self._ready.get()
            self._wanted.discard(key)
            self._busy.add(key)
            self._stop_timer(key)
            try:
                again_in = await self._work(key)
            except Exception as error:
                failures = self._failures[key] = self._failures.get(key, 0) + 1
                delay = backoff(failures, error, first=self._first_backoff, most=self._most_backoff)
                self.log_failure(key, error, delay)
                self._wanted.add(key)
                self._stop_timer(key)
                self._timers[key] = loop.call_later(delay, self._release, key)
            else:
                self._failures.pop(key, None)
                if again_in is not None:
                    self.add_within(key, again_in)
                self._release(key)

    def _stop_timer(self, key: K) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()

    def _release(self, key: K) -> None:
        self._busy.discard(key)
        if key in self._wanted:
            self._ready.put_nowait(key)
