"""Measures the room that open servers have now against the policy's buffers. Servers that are starting have none."""

from collections.abc import Iterable, Sequence
from math import inf

from policies.decision import Need
from policies.rules.buffer import divide_up
from policies.servers import ABSENT, READY, RESERVED, SURPLUS, Server
from policies.snapshot import Snapshot


def room_on(server: Server, need: Need) -> int:
    if need.key is None:
        return server.state in (READY, RESERVED)
    return max(0, server.usage.get(need.key, ABSENT).free) if server.serving else 0


def players_on(server: Server, need: Need) -> int:
    return server.usage.get(need.key, ABSENT).used if need.key and server.serving else 0


def open_servers(snapshot: Snapshot) -> list[Server]:
    return [each for each in snapshot.members.live() if snapshot.is_open(each) and not each.broken]


class Room:
    """Holds the room on some servers, for each of the policy's needs."""

    def __init__(self, needs: Sequence[Need], servers: Iterable[Server]) -> None:
        servers = list(servers)
        self._free = {need: sum(room_on(each, need) for each in servers) for need in needs}

    def holds(self, *, without: Server | None = None, share: float = 1.0) -> bool:
        """Whether this share of every buffer is free."""
        return all(
            free - (room_on(without, need) if without else 0) >= share * need.spare for need, free in self._free.items()
        )

    def is_helped_by(self, server: Server) -> bool:
        return any(free < need.spare and room_on(server, need) for need, free in self._free.items())

    def count(self, server: Server, sign: int) -> None:
        for need in self._free:
            self._free[need] += sign * room_on(server, need)


def servers_needed(need: Need, snapshot: Snapshot) -> float:
    """Returns how many open servers it takes to seat everybody who is playing, on any server, and keep the buffer."""
    members = snapshot.members
    if need.key is None:
        return len(members.pinned) + need.spare
    each = snapshot.target.template.get(need.key, ABSENT).capacity
    return divide_up(members.used[need.key] + need.spare, each) if each else inf


def to_reopen(snapshot: Snapshot, needs: Sequence[Need] | None) -> list[Server]:
    """Returns the Surplus servers that the buffers need back, fullest first, so that the emptiest can still end.

    Without a buffer to go by, as when the policy fails, that is all of them.
    """
    closed = [
        each
        for each in snapshot.members.cordoned.values()
        if each.cordon.reason == SURPLUS and not (each.cordon.by_user or each.ops_state or each.child.draining)
        if each.name not in snapshot.excluded
    ]
    if not (closed and needs and any(need.key for need in needs)):
        return closed
    room, chosen = Room(needs, open_servers(snapshot)), []
    for server in sorted(closed, key=lambda each: ([-players_on(each, need) for need in needs], each.name)):
        if room.is_helped_by(server):
            room.count(server, +1)
            chosen.append(server)
    return chosen
