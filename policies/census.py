"""Running totals over servers. Each change costs the same however many servers there are."""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import TypeVar

from crds.fleetautoscaler import TargetId
from policies.servers import ALLOCATED, READY, Key, Server

K = TypeVar("K", bound=Hashable)


def _bump(counts: Counter[K], key: K, by: int) -> None:
    """Drop what reaches zero, or every node and revision ever seen would stay in memory."""
    total = counts.get(key, 0) + by
    if total:
        counts[key] = total
    else:
        counts.pop(key, None)


class Members:
    """The live servers of one target. Dying ones play no part."""

    def __init__(self, servers: Iterable[Server] = ()) -> None:
        self.size = 0
        self.deletable: dict[str, Server] = {}
        self.pinned: dict[str, Server] = {}
        self.states: Counter[str] = Counter()
        self.revisions: Counter[str] = Counter()
        self.used: Counter[Key] = Counter()
        self.capacity: Counter[Key] = Counter()
        self.allocated_used: Counter[Key] = Counter()
        self.allocated_capacity: Counter[Key] = Counter()
        for server in servers:
            self.count(server, +1)

    def live(self) -> list[Server]:
        return [*self.pinned.values(), *self.deletable.values()]

    def count(self, server: Server, sign: int) -> None:
        """Add (+1) a server, or take away (-1) one that was added."""
        if server.dying:
            return
        by_name = self.pinned if server.pinned else self.deletable
        if sign > 0:
            by_name[server.name] = server
        else:
            del by_name[server.name]
        self.size += sign
        _bump(self.states, server.state, sign)
        _bump(self.revisions, server.revision, sign)
        for key, (used, capacity) in server.usage.items():
            self.used[key] += sign * used
            self.capacity[key] += sign * capacity
            if server.state == ALLOCATED:
                self.allocated_used[key] += sign * used
                self.allocated_capacity[key] += sign * capacity


class Nodes:
    """What each node holds, of every fleet or none."""

    def __init__(self) -> None:
        # Agones's measure of how full a node is: Ready plus Allocated, terminating or not.
        self.fullness: Counter[str] = Counter()
        self.live: Counter[str] = Counter()

    def count(self, server: Server, sign: int) -> None:
        if not server.node:
            return
        if server.state in (READY, ALLOCATED):
            _bump(self.fullness, server.node, sign)
        if not server.dying:
            _bump(self.live, server.node, sign)

    def freed_by(self, leaving: Iterable[Server]) -> list[str]:
        """The nodes that hold no live game server once these have gone."""
        counts = Counter(server.node for server in leaving if server.node)
        return sorted(node for node, count in counts.items() if count == self.live[node])


class Census:
    """Every server that we can see, by owner and by node."""

    def __init__(self, servers: Iterable[Server] = ()) -> None:
        self.nodes = Nodes()
        self._members: dict[TargetId, Members] = {}
        for server in servers:
            self.replace(None, server)

    def members(self, owner: TargetId) -> Members:
        return self._members.get(owner) or Members()

    def replace(self, old: Server | None, new: Server | None) -> None:
        for server, sign in ((old, -1), (new, +1)):
            if server is None:
                continue
            self.nodes.count(server, sign)
            if server.owner is not None:
                members = self._members[server.owner] = self.members(server.owner)
                members.count(server, sign)
                if not members.size:
                    del self._members[server.owner]
