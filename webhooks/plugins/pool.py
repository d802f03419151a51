"""Shares a total of memory, and one core, among the plugins of all namespaces.

Plugins run one at a time, in short turns, and are paused in between. Only the running one can grow, and no further than
its own limit, so that much of the total is kept free. The rest is for what plugins hold, which is measured after every
turn. When they hold too much, the namespace that holds the most loses a plugin.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Protocol
from weakref import WeakValueDictionary

DEFAULT_TOTAL_MIB = 352
MIN_TOTAL_MIB = 256
_PLUGIN_MIB = 160
# Sizes are compared in these steps. Among equals the newest loses, or they would keep evicting each other.
_STEP_BYTES = 32 * 2**20


class Evictable(Protocol):
    """Describes what the pool needs of a plugin."""

    namespace: str

    def evict(self, needed_bytes: int) -> None:
        """Free all memory at once, because the pool has no room for `needed_bytes`."""


class NamespaceLocks:
    """Gives each namespace a lock, which exists while it is held or waited for."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def of(self, namespace: str) -> asyncio.Lock:
        return self._locks.setdefault(namespace, asyncio.Lock())


class PluginPool:
    """Decides which plugin may compile, which may run, and which must go when memory is short."""

    def __init__(self, total_mib: int = DEFAULT_TOTAL_MIB) -> None:
        if total_mib < MIN_TOTAL_MIB:
            raise ValueError(f"Wasm plugins need at least {MIN_TOTAL_MIB} MiB, not {total_mib}")
        self.total_mib = total_mib
        self.max_plugin_bytes = max(_PLUGIN_MIB, total_mib // 3) << 20
        # A namespace starts one plugin at a time, so at most one of its plugins waits to compile.
        self.starting = NamespaceLocks()
        # Compiling takes several times the memory that running does, so modules compile one at a time.
        self.compiling = asyncio.Lock()
        self._next_to_run = NamespaceLocks()
        self._running = asyncio.Lock()
        self._room = (total_mib << 20) - self.max_plugin_bytes
        # The bytes that each member holds, with the oldest member first.
        self._held: dict[Evictable, int] = {}

    @asynccontextmanager
    async def turn(self, namespace: str) -> AsyncIterator[None]:
        """Wait for the right to run. Namespaces alternate, however many plugins each has."""
        async with self._next_to_run.of(namespace), self._running:
            yield

    def would_keep(self, member: Evictable, size: int) -> bool:
        """Return whether `member` could hold `size` bytes without being evicted."""
        return member not in self._victims(self._held | {member: size})

    def record(self, member: Evictable, size: int) -> bool:
        """Note that `member` holds `size` bytes, evict members until the rest fit, and return whether it is kept."""
        self._held[member] = size
        for victim in self._victims(self._held):
            victim.evict(self._held.pop(victim))
        return member in self._held

    def release(self, member: Evictable) -> None:
        self._held.pop(member, None)

    def close(self) -> None:
        """End every plugin that is left."""
        for member in list(self._held):
            member.evict(0)

    def _victims(self, held: Mapping[Evictable, int]) -> list[Evictable]:
        left = dict(held)
        victims = []
        while sum(left.values()) > self._room:
            victim = _first_to_go(left)
            victims.append(victim)
            del left[victim]
        return victims


def _first_to_go(held: Mapping[Evictable, int]) -> Evictable:
    """Return the largest member of the namespace that holds the most, or the newest of several such."""
    by_namespace: Counter[str] = Counter()
    for member, size in held.items():
        by_namespace[member.namespace] += size

    def sizes(member: Evictable) -> tuple[int, int]:
        return by_namespace[member.namespace] // _STEP_BYTES, held[member] // _STEP_BYTES

    newest_first = reversed(list(held))
    return max(newest_first, key=sizes)
