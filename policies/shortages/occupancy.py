"""Keeps running totals of what a target's servers hold, and of the room that a request could get on them."""

from collections.abc import Mapping, Sequence

from crds.fields.retire import LabelSelector
from policies.model.room import SpareRoom, is_allocatable, room_on
from policies.model.use import is_in_use
from policies.servers import ABSENT, ALLOCATED, READY, RESERVED, Key, Server, Usage
from policies.targets import Target


class Occupancy:
    """Counts one target's servers. A request takes one of the first of `units`, and needs room in all of them."""

    def __init__(
        self,
        units: Sequence[Key],
        template: Mapping[Key, Usage],
        allocatable: LabelSelector | None,
        protected: Sequence[Key],
        target: Target,
    ) -> None:
        self.units = units
        self.template = template
        self.allocatable = allocatable
        self.protected = protected
        # It is replaced as the target changes, so the names of the servers that only its keys show in use are kept.
        self.target = target
        self._occupied: set[str] = set()
        # The counter or list that requests fill, or None if each takes a server.
        self.key = units[0] if units[0].name else None
        self._blank = template.get(units[0], ABSENT)
        self._room = SpareRoom(units)
        self.size = 0
        self.in_use = 0
        self.ready = 0
        self.starting = 0
        self.cordoned = 0
        # In the first unit: what is taken, and what is free on servers that the matchmaker can't have.
        self.demand = 0
        self.withheld = 0
        # How many of the servers each node has.
        self.nodes: dict[str, int] = {}

    @property
    def spare(self) -> int:
        return self._room.by_unit[self.units[0]]

    @property
    def room(self) -> Mapping[Key, int]:
        """How much of each unit a request could get."""
        return self._room.by_unit

    @property
    def is_exhausted(self) -> bool:
        return 0 in self._room.by_unit.values()

    @property
    def slots(self) -> int:
        """How many requests one server takes."""
        return max(1, self._blank.free)

    def demand_on(self, server: Server | None) -> int:
        """Returns how many requests a server holds."""
        if server is None or server.dying or not server.serving:
            return 0
        if self.key is None:
            return int(server.state in (ALLOCATED, RESERVED))
        return max(0, server.usage.get(self.key, ABSENT).used - self._blank.used)

    def count(self, server: Server, sign: int) -> int:
        """Adds a server if `sign` is +1, or takes away one that was added if it is -1. Returns the demand on it."""
        if server.dying:
            return 0
        demand = self.demand_on(server)
        self.size += sign
        self.demand += sign * demand
        if server.pinned or self._count_occupied(server, sign):
            self.in_use += sign
        elif server.state == READY:
            self.ready += sign
        elif server.starting:
            self.starting += sign
        if server.cordon.reason:
            self.cordoned += sign
        if server.node:
            on_node = self.nodes.pop(server.node, 0) + sign
            if on_node:
                self.nodes[server.node] = on_node
        if is_allocatable(server, self.allocatable):
            self._room.count(server, sign)
        else:
            self.withheld += sign * room_on(server, self.units[0])
        return demand

    def _count_occupied(self, server: Server, sign: int) -> bool:
        """Returns whether a server that is not pinned has players."""
        if sign < 0:
            was_occupied = server.name in self._occupied
            self._occupied.discard(server.name)
            return was_occupied
        may_have_players = server.usage or server.has_tracked_players
        if may_have_players and is_in_use(server, self.target, self.protected, even_unprotected=True):
            self._occupied.add(server.name)
            return True
        return False
