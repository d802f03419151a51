"""Remembers our own writes to servers until the cache shows them.

Without this, a pass that runs before the watch has caught up would create, or remove, the same servers again.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from autoscaler.kube.resources import ObjectKey
from crds.fleetautoscaler import TargetId
from policies.servers import Server


@dataclass
class _Entry:
    record: Server | None  # None: we know that it is gone.
    owner: TargetId
    # When to ask the API server, should the cache still not have shown it.
    check_at: float


class Expectations:
    """Overlays our writes on the server cache. `on_change(old, new, ours)` reports what readers should see."""

    def __init__(
        self, cached: Mapping[ObjectKey, Server], on_change: Callable[[Server | None, Server | None, bool], object]
    ) -> None:
        self._cached = cached
        self._on_change = on_change
        self._entries: dict[ObjectKey, _Entry] = {}

    def cache_changed(self, old: Server | None, new: Server | None) -> None:
        key = _key(new) or _key(old) if self._entries else None
        entry = self._entries.get(key) if key else None
        if key is None or entry is None:
            self._on_change(old, new, False)
        elif new is None or new.version == 0 or (entry.record and new.version >= entry.record.version):
            del self._entries[key]
            self._on_change(entry.record, new, False)

    def expect(self, placeholder: Server) -> None:
        """Counts a server whose creation is about to be sent. It is due for a check until `learn` has the outcome."""
        key = _key(placeholder)
        assert key is not None
        self._put(key, placeholder, placeholder, check_at=0)

    def mark_unknown(self, server: Server) -> None:
        """Makes a server due for a check, after a write to it got no answer or found it changed."""
        key = _key(server)
        assert key is not None
        if key in self._entries:
            self._entries[key].check_at = 0
        elif key in self._cached:
            self._put(key, server, self._cached[key], check_at=0)

    def learn(self, server: Server, record: Server | None, check_at: float) -> None:
        """Records the API server's answer that `server` is now `record`, or gone if that is None."""
        key = _key(server)
        assert key is not None
        cached, entry = self._cached.get(key), self._entries.get(key)
        cache_is_ahead = record is None if cached is None else record is not None and cached.version >= record.version
        if entry and cache_is_ahead:
            del self._entries[key]
            self._on_change(entry.record, cached, True)
        elif (entry or cached) and not cache_is_ahead:
            self._put(key, server, record, check_at)

    def knows(self, key: ObjectKey) -> bool:
        return key in self._cached or key in self._entries

    def to_check(self, owner: TargetId, now: float) -> tuple[list[Server], float | None]:
        """Returns the owner's servers that are due for a check by `now`, and the earliest time that any is due."""
        entries = [(key, entry) for key, entry in self._entries.items() if entry.owner == owner]
        due = [Server(key.name, "", owner) for key, entry in entries if entry.check_at <= now]
        return due, min((entry.check_at for _, entry in entries), default=None)

    def _put(self, key: ObjectKey, server: Server, record: Server | None, check_at: float) -> None:
        assert server.owner is not None
        before = self._entries[key].record if key in self._entries else self._cached.get(key)
        self._entries[key] = _Entry(record, server.owner, check_at)
        self._on_change(before, record, True)


def _key(server: Server | None) -> ObjectKey | None:
    return ObjectKey(server.owner.namespace, server.name) if server and server.owner else None
