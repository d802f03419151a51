"""Keeps a decision from resting on a cache that has yet to show our own last write.

Without this, a pass that ran before the watch had caught up would create, remove or resize the same thing again. Code
that must not wait, such as growth, reads through `OwnWrites`, which lays each write over the cache until the watch
delivers it. Code that can wait, or whose write moves an object from one index to another, calls `cache_reaches`.
"""

import asyncio
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from math import inf
from typing import Generic, TypeVar

from autoscaler.kube.clock import monotonic
from autoscaler.kube.resources import ObjectKey
from crds.fleetautoscaler import TargetId
from policies.servers import Server

K = TypeVar("K", bound=Hashable)
R = TypeVar("R")
_POLL_SECONDS = 0.02


async def cache_reaches(has_reached: Callable[[int], bool], version: int, *, timeout: float) -> bool:
    """Waits until a cache has seen every change up to this resourceVersion. Returns False if that takes too long."""
    deadline = monotonic() + timeout
    while not has_reached(version):
        if monotonic() > deadline:
            return False
        await asyncio.sleep(_POLL_SECONDS)
    return True


class OwnWrites(Generic[K, R]):
    """Lays the results of our writes over a cache of records. A result of None is an object that has gone.

    `shows(cached, written)` says whether the cached record is at least as new as the one that we wrote.
    `on_change(old, new)` is called when one of our writes changes what readers see.
    """

    def __init__(
        self,
        cached: Callable[[K], R | None],
        shows: Callable[[R, R], bool],
        on_change: Callable[[R | None, R | None], object] = lambda old, new: None,
    ) -> None:
        self._cached = cached
        self._shows = shows
        self._on_change = on_change
        self.unseen: dict[K, R | None] = {}

    def get(self, key: K) -> R | None:
        return self.unseen[key] if key in self.unseen else self._cached(key)

    def put(self, key: K, record: R | None) -> None:
        """Shows readers this record, whatever the cache has."""
        before = self.get(key)
        self.unseen[key] = record
        self._on_change(before, record)

    def learn(self, key: K, record: R | None) -> None:
        """Takes the API server's answer to a request. The watch may have delivered that state, or a later one."""
        cached = self._cached(key)
        if cached is None:
            # Unless we are still waiting for its creation, the watch has shown the object go.
            is_seen = record is None or key not in self.unseen
        else:
            is_seen = record is not None and self._shows(cached, record)
        if not is_seen:
            self.put(key, record)
        elif key in self.unseen:
            self._on_change(self.unseen.pop(key), cached)

    def is_shown_by(self, key: K, new: R | None) -> bool:
        """Whether an event of the watch ends the wait for the unseen write to this key."""
        written = self.unseen[key]
        return new is None or (written is not None and self._shows(new, written))

    def forget(self, key: K) -> None:
        self.unseen.pop(key, None)


@dataclass
class _Check:
    """Says when to read a server directly, should the cache still not have shown our write to it."""

    owner: TargetId
    at: float


class Expectations:
    """Holds the `OwnWrites` of our sets' servers, and when each is due to be read because its outcome is in doubt.

    It stands between the cache and the indexes: `on_change(old, new, ours)` reports what readers should see.
    """

    def __init__(
        self, cached: Mapping[ObjectKey, Server], on_change: Callable[[Server | None, Server | None, bool], object]
    ) -> None:
        self._cached = cached
        self._on_change = on_change
        self._writes: OwnWrites[ObjectKey, Server] = OwnWrites(
            cached.get,
            shows=lambda cached, written: cached.version >= written.version,
            on_change=lambda old, new: on_change(old, new, True),
        )
        # It has the same keys as the unseen writes.
        self._checks: dict[ObjectKey, _Check] = {}

    def cache_changed(self, old: Server | None, new: Server | None) -> None:
        key = self._awaited_key(old, new) if self._checks else None
        if key is None:
            self._on_change(old, new, False)
            return
        has_left_our_sets = new is not None and not new.version
        if has_left_our_sets or self._writes.is_shown_by(key, new):
            del self._checks[key]
            self._on_change(self._writes.unseen.pop(key), new, False)

    def _awaited_key(self, old: Server | None, new: Server | None) -> ObjectKey | None:
        server = new if new and new.owner else old
        if server is None or server.owner is None:
            return None
        key = ObjectKey(server.owner.namespace, server.name)
        return key if key in self._checks else None

    def expect(self, placeholder: Server) -> None:
        """Counts a server whose creation is about to be sent. It is due for a check until `learn` has the outcome."""
        key = self._schedule_check(placeholder, at=0)
        self._writes.put(key, placeholder)

    def mark_unknown(self, server: Server) -> None:
        """Makes a server due for a check, after a write to it got no answer or found it changed."""
        if self.knows(_key(server)):
            key = self._schedule_check(server, at=0)
            if key not in self._writes.unseen:
                self._writes.put(key, self._cached[key])

    def learn(self, server: Server, record: Server | None, check_at: float) -> None:
        """Takes the API server's answer that `server` is now `record`, or gone if that is None."""
        key = self._schedule_check(server, at=check_at)
        self._writes.learn(key, record)
        if key not in self._writes.unseen:
            del self._checks[key]

    def get(self, key: ObjectKey) -> Server | None:
        """Returns a server as readers should see it."""
        return self._writes.get(key)

    def knows(self, key: ObjectKey) -> bool:
        return key in self._cached or key in self._checks

    def due_for_check(self, owner: TargetId, now: float) -> list[Server]:
        """Returns the owner's servers whose check is due, as records with only a name and an owner."""
        names = [key.name for key, check in self._checks.items() if check.owner == owner and check.at <= now]
        return [Server(name, "", owner) for name in names]

    def next_check_at(self, owner: TargetId) -> float:
        return min((check.at for check in self._checks.values() if check.owner == owner), default=inf)

    def _schedule_check(self, server: Server, at: float) -> ObjectKey:
        assert server.owner is not None
        key = _key(server)
        self._checks[key] = _Check(server.owner, at)
        return key


def _key(server: Server) -> ObjectKey:
    assert server.owner is not None
    return ObjectKey(server.owner.namespace, server.name)
