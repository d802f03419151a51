"""Provides a work queue of keys. Work reads the current state, so repeated requests for one key are merged.

Namespaces take turns, and each may occupy only some of the workers. Background work starts only when nothing else
waits, one key for each turn of the event loop, and leaves half of the workers free.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from autoscaler.kube.backoff import backoff
from autoscaler.kube.resources import ClusterError, NotLeading, Outdated

log = logging.getLogger(__name__)
K = TypeVar("K", bound=Hashable)


def _namespace(key: Hashable) -> str:
    return getattr(key, "namespace", "")


class _Lane(Generic[K]):
    """Holds the keys that wait at one priority. Each namespace has a line, and goes to the back once served."""

    def __init__(self, workers: int, total: int) -> None:
        self._workers = workers
        self._total = total
        self.lines: dict[str, dict[K, None]] = {}

    def push(self, key: K) -> None:
        self.lines.setdefault(_namespace(key), {})[key] = None

    def remove(self, key: K) -> None:
        namespace = _namespace(key)
        line = self.lines.pop(namespace)
        del line[key]
        if line:
            self.lines[namespace] = line

    def first(self, running: Counter[str], total: int) -> K | None:
        """Returns the key whose turn it is, if a worker is free for it."""
        if total < self._total:
            for namespace, line in self.lines.items():
                if running[namespace] < self._workers:
                    return next(iter(line))
        return None


class WorkQueue(Generic[K]):
    """Runs `work(key)`, never twice at once for one key, and at most `workers` times at once for one namespace.

    `work` returns None when it is done, or the seconds after which to run again. If it raises, the key is
    tried again after a growing delay, which further requests for that key do not cut short.
    """

    def __init__(
        self,
        work: Callable[[K], Awaitable[float | None]],
        *,
        workers: int = 16,
        total_workers: int = 128,
        first_backoff: float = 0.02,
        max_backoff: float = 10.0,
    ) -> None:
        self._work = work
        self._first_backoff = first_backoff
        self._max_backoff = max_backoff
        self._urgent: _Lane[K] = _Lane(workers, total_workers)
        self._background: _Lane[K] = _Lane(max(1, workers // 2), max(1, total_workers // 2))
        # The keys that have been asked for, and those that are at work or waiting out a failure, with their lanes.
        self._wanted: dict[K, _Lane[K]] = {}
        self._busy: dict[K, _Lane[K]] = {}
        self._running: Counter[str] = Counter()
        self._tasks: set[asyncio.Task[None]] = set()
        self._failures: dict[K, int] = {}
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._loop: asyncio.AbstractEventLoop | None = None
        self._background_is_due = False
        self.errors = 0

    @property
    def depth(self) -> int:
        return len(self._wanted.keys() - self._busy.keys())

    @property
    def retrying(self) -> int:
        return len(self._failures)

    def has_failed(self, key: K) -> bool:
        return key in self._failures

    def is_busy(self, key: K) -> bool:
        """Whether the key is being worked on, or is waiting out a failure."""
        return key in self._busy

    def is_urgent(self, key: K) -> bool:
        """Whether the work under way on this key was added as urgent, and not as background work."""
        return self._busy.get(key) is self._urgent

    def log_failure(self, key: K, error: Exception, delay: float) -> None:
        """Counts and logs an error, unless it is routine. Work that handles an error itself calls this too."""
        if not isinstance(error, Outdated | NotLeading):
            self.errors += 1
            unexpected = not isinstance(error, ClusterError)
            log.warning("%s: %s; trying again in %.2f s", key, error, delay, exc_info=unexpected)

    def add(self, key: K, *, background: bool = False) -> None:
        """Asks for work on a key. An urgent request moves up a key that waits as background work."""
        lane = self._background if background else self._urgent
        before = self._wanted.get(key)
        if before is lane or before is self._urgent:
            return
        self._wanted[key] = lane
        if key not in self._busy:
            if before:
                before.remove(key)
            lane.push(key)
            self._dispatch()

    def add_within(self, key: K, seconds: float) -> None:
        """Adds the key after at most `seconds`. Any work on it that starts sooner cancels the timer."""
        if key in self._wanted:
            return
        loop = asyncio.get_running_loop()
        timer = self._timers.get(key)
        if timer is None or timer.when() > loop.time() + seconds + 0.001:
            self._stop_timer(key)
            self._timers[key] = loop.call_later(seconds, self.add, key)

    async def run(self) -> None:
        self._loop = asyncio.get_running_loop()
        try:
            self._dispatch()
            await asyncio.Event().wait()
        finally:
            self._loop = None
            for timer in self._timers.values():
                timer.cancel()
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def _dispatch(self) -> None:
        while self._urgent.lines and self._start_first(self._urgent):
            pass
        if self._background.lines and self._loop and not self._background_is_due:
            self._background_is_due = True
            self._loop.call_soon(self._dispatch_background)

    def _dispatch_background(self) -> None:
        self._background_is_due = False
        if self._start_first(self._background):
            self._dispatch()

    def _start_first(self, lane: _Lane[K]) -> bool:
        key = lane.first(self._running, len(self._tasks))
        if key is None or self._loop is None:
            return False
        lane.remove(key)
        self._busy[key] = lane
        self._running[_namespace(key)] += 1
        self._tasks.add(self._loop.create_task(self._serve(key)))
        return True

    async def _serve(self, key: K) -> None:
        # Only now, so that the requests that came before this task's first turn share it.
        lane = self._wanted.pop(key)
        self._busy[key] = lane
        self._stop_timer(key)
        try:
            again_in = await self._work(key)
        except Exception as error:
            self._failures[key] = self._failures.get(key, 0) + 1
            delay = backoff(self._failures[key], error, first=self._first_backoff, most=self._max_backoff)
            self.log_failure(key, error, delay)
            self._wanted.setdefault(key, lane)
            self._stop_timer(key)
            self._timers[key] = asyncio.get_running_loop().call_later(delay, self._release, key)
        else:
            self._failures.pop(key, None)
            if again_in is not None:
                self.add_within(key, again_in)
            self._release(key)
        finally:
            self._tasks.discard(asyncio.current_task())
            namespace = _namespace(key)
            self._running[namespace] -= 1
            if not self._running[namespace]:
                del self._running[namespace]
            self._dispatch()

    def _stop_timer(self, key: K) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()

    def _release(self, key: K) -> None:
        del self._busy[key]
        if lane := self._wanted.get(key):
            lane.push(key)
            self._dispatch()
