"""Keeps running totals of what a target's servers hold, and of the room that a request could get on them."""

from collections.abc import Mapping, Sequence

from crds.fields.retire import LabelSelector
from policies.demand.learning import takes_players
from policies.servers import ABSENT, ALLOCATED, READY, RESERVED, Key, Server, Usage
from policies.shortages.units import ANYTHING, SERVERS


class Occupancy:
    """A request takes one of the first of `units`. The target is exhausted when any of them has run out."""

    def __init__(self, units: Sequence[Key], template: Mapping[Key, Usage], allocatable: LabelSelector | None) -> None:
        self.units, self.template, self.allocatable = units, template, allocatable
        # The counter or list that requests fill, or None if each takes a server.
        self.key = units[0] if units[0].name else None
        self._blank = template.get(units[0], ABSENT)
        self.size = self.in_use = self.ready = self.starting = self.cordoned = 0
        # In the first unit: what is taken, and what is free on servers that the matchmaker can't have.
        self.demand = self.withheld = 0
        self._room = [0] * len(units)
        self.nodes: dict[str, int] = {}

    @property
    def spare(self) -> int:
        return self._room[0]

    @property
    def room(self) -> list[tuple[Key, int]]:
        """Each unit, and how much of it a request could get."""
        return list(zip(self.units, self._room, strict=True))

    @property
    def is_exhausted(self) -> bool:
        return 0 in self._room

    @property
    def slots(self) -> int:
        """How many requests one server takes."""
        return max(1, self._blank.free)

    def demand_on(self, server: Server | None) -> int:
        if server is None or server.dying or not server.serving:
            return 0
        if self.key is None:
            return int(server.state in (ALLOCATED, RESERVED))
        return max(0, server.usage.get(self.key, ABSENT).used - self._blank.used)

    def is_reachable(self, server: Server) -> bool:
        return takes_players(server) and (self.allocatable is None or self.allocatable.matches(server.labels))

    def count(self, server: Server, sign: int) -> int:
        """Adds a server if `sign` is +1, or takes away one that was added if it is -1. Returns the demand on it."""
        if server.dying:
            return 0
        demand = self.demand_on(server)
        self.size += sign
        self.demand += sign * demand
        self.in_use += sign * (server.pinned or demand > 0)
        self.ready += sign * (server.state == READY and not demand)
        self.starting += sign * server.starting
        self.cordoned += sign * bool(server.cordon.reason)
        if server.node and (left := self.nodes.pop(server.node, 0) + sign):
            self.nodes[server.node] = left
        if self.is_reachable(server):
            for index, unit in enumerate(self.units):
                self._room[index] += sign * _room_on(server, unit)
        else:
            self.withheld += sign * _room_on(server, self.units[0])
        return demand


def _room_on(server: Server, unit: Key) -> int:
    if unit == SERVERS:
        return int(server.state == READY)
    if server.state not in (READY, ALLOCATED):
        return 0
    if unit == ANYTHING:
        return 1 if server.state == READY else int(any(each.free > 0 for each in server.usage.values()))
    return max(0, server.usage.get(unit, ABSENT).free)
