"""Lets callers that need the same kind of list at about the same time share one request.

To select by label, the API server may have to load every object of the namespace. So one list for thirty fleets costs
it little more than a list for one.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")
# How long a request waits for more callers to join it.
_GATHER_SECONDS = 0.05
# After a request that served several, the next waits this much longer.
_BUSY_SECONDS = 0.5


class SharedReads(Generic[T]):
    """Merges reads. A caller joins only a request that is not sent yet, so the answer is as fresh as its own read."""

    def __init__(self, gather_seconds: float = _GATHER_SECONDS) -> None:
        self._gather_seconds = gather_seconds
        self._unsent: dict[Hashable, tuple[set[str], asyncio.Task[T]]] = {}
        self._turns: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    async def read(self, key: Hashable, name: str, fetch: Callable[[set[str]], Awaitable[T]]) -> T:
        """Returns what `fetch` gives for the names of all the callers that share this `key`."""
        if key not in self._unsent:
            task = asyncio.create_task(self._send(key, fetch))
            task.add_done_callback(_retrieve_error)
            self._unsent[key] = set(), task
        names, task = self._unsent[key]
        names.add(name)
        return await asyncio.shield(task)

    async def _send(self, key: Hashable, fetch: Callable[[set[str]], Awaitable[T]]) -> T:
        turn = self._turns.setdefault(key, asyncio.Lock())
        await turn.acquire()
        names = self._unsent[key][0]
        try:
            await asyncio.sleep(self._gather_seconds)
            del self._unsent[key]
            return await fetch(names)
        finally:
            pause = _BUSY_SECONDS if len(names) > 1 else 0
            asyncio.get_running_loop().call_later(pause, turn.release)


def _retrieve_error(task: asyncio.Task[Any]) -> None:
    """Keeps asyncio from logging the error of a request whose callers have all been cancelled."""
    if not task.cancelled():
        task.exception()
