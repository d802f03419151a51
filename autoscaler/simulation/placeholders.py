"""Virtual nodes whose headroom is held by placeholders, which take slots of their own."""

from collections import Counter

from autoscaler.simulation.nodes import VirtualNodes, node_of
from policies.pools.packing import NodeLoad, PlaceholderPacker

# The Cluster Autoscaler's default: it keeps a node of which more than this share is requested.
_UTILIZATION_THRESHOLD = 0.5


class NodesWithPlaceholders(VirtualNodes):
    """As with kube-scheduler, a server preempts a placeholder only if no node has a free slot.

    Placeholders are made, deleted and moved at each scan, by the controller's rules. `free` includes their slots.
    """

    def __init__(
        self, slots: int, startup_seconds: float = 0, idle_seconds: float = 0, *, spreads: bool = False
    ) -> None:
        super().__init__(slots, startup_seconds, idle_seconds, spreads=spreads)
        # By node, for those that have any. The node that got one last comes last.
        self.placeholders: Counter[int] = Counter()
        self._packer = PlaceholderPacker[int]()

    def begin(self, now: float) -> None:
        super().begin(now)
        self._place_placeholders()

    def scan(self, now: float) -> None:
        super().scan(now)
        self._place_placeholders()
        if self.placeholders and self.placeholders.total() == self.headroom:
            self._pack(now)

    def _take_key(self) -> int:
        with_room = self._with_room
        places = range(len(with_room))
        for index in reversed(places) if self._pick else places:
            if self._free_on(node_of(with_room[index])):
                return with_room.pop(index)
        # Of equal victims, the scheduler preempts the one that started last.
        node = next(reversed(self.placeholders))
        self._delete_placeholder(node)
        return with_room.pop([node_of(key) for key in with_room].index(node))

    def _removable(self) -> list[int]:
        allowed = _UTILIZATION_THRESHOLD * self._slots
        nodes = [node for node in self._empty if self.placeholders[node] <= allowed]
        return sorted(nodes, key=self.placeholders.__getitem__)

    def _remove(self, node: int, now: float) -> None:
        self.placeholders.pop(node, None)
        super()._remove(node, now)

    def _free_on(self, node: int) -> int:
        return self._slots - self.servers[node] - self.placeholders.get(node, 0)

    def _delete_placeholder(self, node: int) -> None:
        self.placeholders[node] -= 1
        if not self.placeholders[node]:
            del self.placeholders[node]

    def _place_placeholders(self) -> None:
        placeholders = self.placeholders
        servers = self.servers
        lacking = self.headroom - placeholders.total()
        for _ in range(-lacking):
            self._delete_placeholder(min(placeholders, key=lambda node: (servers[node], placeholders[node])))
        if lacking <= 0:
            return

        def preference(node: int) -> tuple[int, bool, int]:
            """They join each other, or else go to the emptiest node that has a server, and last to an empty one."""
            return -placeholders[node], not servers[node], servers[node]

        for node in sorted(map(node_of, self._with_room), key=preference):
            number = min(lacking, self._free_on(node))
            if number:
                placeholders[node] = placeholders.pop(node, 0) + number
                lacking -= number

    def _pack(self, now: float) -> None:
        in_use = [node for node, servers in enumerate(self.servers) if servers or node in self.placeholders]
        loads = {node: NodeLoad(self.servers[node], self.placeholders.get(node, 0)) for node in in_use}
        emptied = self._packer.node_to_empty(loads, now)
        if emptied is not None:
            del self.placeholders[emptied]
            self._place_placeholders()
