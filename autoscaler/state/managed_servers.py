"""Decides which servers of other controllers' workloads count, and in what state."""

from collections.abc import Callable

from crds.fields.scale_down import InUse
from crds.fleetautoscaler import TargetId
from policies.handoff.in_use import with_use
from policies.servers import Server

Signs = frozenset[InUse]


class ManagedServerFilter:
    """Passes on only the servers of targets that have an autoscaler. Any other pod would make its node look busy."""

    def __init__(self, on_change: Callable[[Server | None, Server | None], object]) -> None:
        self._on_change = on_change
        self._servers: dict[TargetId, dict[str, Server]] = {}
        self._signs: dict[TargetId, Signs] = {}

    def cache_changed(self, old: Server | None, new: Server | None) -> None:
        if old and old.owner:
            del self._servers[old.owner][old.name]
            if not self._servers[old.owner]:
                del self._servers[old.owner]
        if new and new.owner:
            self._servers.setdefault(new.owner, {})[new.name] = new
        before = self.as_managed(old)
        after = self.as_managed(new)
        if before or after:
            self._on_change(before, after)

    def as_managed(self, server: Server | None) -> Server | None:
        """Returns the server with its target's `inUse` signs applied, or None if the target has no autoscaler."""
        if server is None or server.owner not in self._signs:
            return None
        return with_use(server, self._signs[server.owner])

    def configure(self, target: TargetId, signs: Signs | None) -> None:
        """Sets a target's `inUse` signs and reports its servers anew. None means that it has no autoscaler."""
        if signs == self._signs.get(target):
            return
        servers = list(self._servers.get(target, {}).values())
        for before in filter(None, map(self.as_managed, servers)):
            self._on_change(before, None)
        if signs is None:
            del self._signs[target]
            return
        self._signs[target] = signs
        for server in servers:
            self._on_change(None, self.as_managed(server))
