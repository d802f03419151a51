"""Sums the room that a target has for new requests.

There are two measures, and they differ on purpose:

- `SpareRoom` is what a request could get at this moment. Cordons, shortages, status and the metrics go by it.
- `counted_room` is what the Counter and List policies go by. As in Agones, it includes servers that are still starting,
  since those need not be ordered again.

They are equal while every server is Ready or Allocated and within its capacity, and only cordons close any.
"""

from collections.abc import Iterable
from math import sqrt

from crds.fields.retire import LabelSelector
from policies.census import Members
from policies.servers import ABSENT, ALLOCATED, READY, RESERVED, Key, Server

# A unit of room is a counter, a list, or one of these. ANYTHING is for a policy that does not say what a request takes.
SERVERS = Key("Server", "")
ANYTHING = Key("Any", "")


def busy_share(servers: float) -> float:
    """Returns how much of a buffer of so many servers has to stay Ready, once those that go have been replaced.

    On a busy target the rest is always starting. What it keeps against chance grows only with the root of its size.
    """
    return min(0.5, 2 / sqrt(max(1, servers)))


def is_allocatable(server: Server, selector: LabelSelector | None = None) -> bool:
    """Whether a matchmaker can give a server new players. `selector` is the autoscaler's `allocatable`."""
    return server.takes_players and (selector is None or selector.matches(server.labels))


def room_on(server: Server, unit: Key, *, counts_reserved: bool = False) -> int:
    """Returns how many requests fit on a server, if it is open to them.

    No request can have a Reserved server. It is part of a policy's buffer all the same, which `counts_reserved` is for.
    """
    is_idle = server.state == READY or (counts_reserved and server.state == RESERVED)
    if unit == SERVERS:
        return int(is_idle)
    if not (is_idle or server.state == ALLOCATED):
        return 0
    if unit == ANYTHING:
        return int(is_idle or any(usage.free > 0 for usage in server.usage.values()))
    return max(0, server.usage.get(unit, ABSENT).free)


class SpareRoom:
    """Keeps a running total of `room_on` in each of some units. The caller gives it only servers that are open."""

    def __init__(self, units: Iterable[Key], servers: Iterable[Server] = (), *, counts_reserved: bool = False) -> None:
        self.by_unit = dict.fromkeys(units, 0)
        self._counts_reserved = counts_reserved
        for server in servers:
            self.count(server, +1)

    def count(self, server: Server, sign: int) -> None:
        """Adds a server if `sign` is +1, or takes away one that was added if it is -1."""
        for unit in self.by_unit:
            self.by_unit[unit] += sign * room_on(server, unit, counts_reserved=self._counts_reserved)


def spare_room(members: Members, units: Iterable[Key], selector: LabelSelector | None = None) -> dict[Key, int]:
    """Returns the room that a request could get on a target's servers, by unit. It looks at every server."""
    return SpareRoom(units, (server for server in members.live() if is_allocatable(server, selector))).by_unit


def counted_room(members: Members, key: Key, *, allocated_only: bool = False) -> int:
    """Returns the free slots of a counter or list on the servers without a cordon, from the running totals."""
    if allocated_only:
        return members.allocated_capacity[key] - members.allocated_used[key] - members.cordoned_allocated_free[key]
    return members.capacity[key] - members.used[key] - members.cordoned_free[key]
