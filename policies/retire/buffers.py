"""Checks the room that open servers have now against the policy's buffers. Servers that are starting have none."""

from collections.abc import Iterable, Sequence
from math import inf

from policies.decision import Need
from policies.model.room import SERVERS, SpareRoom, room_on
from policies.rules.arithmetic import divide_up
from policies.servers import ABSENT, SURPLUS, Server
from policies.snapshot import Snapshot


def share_of_buffer(server: Server, need: Need) -> int:
    """Returns how much a server adds to a buffer while it is open."""
    return room_on(server, need.key or SERVERS, counts_reserved=True)


def players_on(server: Server, need: Need) -> int:
    return server.usage.get(need.key, ABSENT).used if need.key and server.serving else 0


def open_servers(snapshot: Snapshot) -> list[Server]:
    """Returns the servers that take players or will once they have started, after the planned cordons and uncordons."""
    return [server for server in snapshot.members.live() if snapshot.is_open(server) and not server.broken]


class Buffers:
    """Compares the room on some servers with each of the policy's needs."""

    def __init__(self, needs: Sequence[Need], servers: Iterable[Server]) -> None:
        self._needs = needs
        self.room = SpareRoom([need.key or SERVERS for need in needs], servers, counts_reserved=True)

    def are_kept_without(self, server: Server, *, share: float = 1.0) -> bool:
        """Whether this share of every buffer is free on the other servers."""
        return all(self._free(need) - share_of_buffer(server, need) >= share * need.spare for need in self._needs)

    def are_helped_by(self, server: Server) -> bool:
        """Whether one more server has room in a buffer that is short."""
        return any(self._free(need) < need.spare and share_of_buffer(server, need) for need in self._needs)

    def _free(self, need: Need) -> int:
        return self.room.by_unit[need.key or SERVERS]


def servers_needed(need: Need, snapshot: Snapshot) -> float:
    """Returns how many open servers it takes to seat everybody who is playing, on any server, and keep the buffer."""
    members = snapshot.members
    if need.key is None:
        return len(members.pinned) + need.spare
    capacity = snapshot.target.template.get(need.key, ABSENT).capacity
    return divide_up(members.used[need.key] + need.spare, capacity) if capacity else inf


def buffer_in_servers(need: Need, snapshot: Snapshot) -> float:
    """Returns how many empty servers would hold a buffer, or 0 if the template does not say."""
    capacity = snapshot.target.template.get(need.key, ABSENT).capacity if need.key else 1
    return need.spare / capacity if capacity else 0


def to_reopen(snapshot: Snapshot, needs: Sequence[Need] | None) -> list[Server]:
    """Returns the Surplus servers that the buffers need back, fullest first, so that the emptiest can still end.

    Without a buffer to go by, as when the policy fails, that is all of them.
    """
    closed = [server for server in snapshot.members.cordoned.values() if _is_only_surplus(server, snapshot)]
    if not (closed and needs and any(need.key for need in needs)):
        return closed
    closed.sort(key=lambda server: ([-players_on(server, need) for need in needs], server.name))
    buffers = Buffers(needs, open_servers(snapshot))
    chosen = []
    for server in closed:
        if buffers.are_helped_by(server):
            buffers.room.count(server, +1)
            chosen.append(server)
    return chosen


def _is_only_surplus(server: Server, snapshot: Snapshot) -> bool:
    """Whether a server is cordoned as Surplus, and nothing else would keep it closed."""
    if server.cordon.reason != SURPLUS or server.name in snapshot.excluded:
        return False
    return not (server.cordon.by_user or server.ops_state or server.child.draining)
