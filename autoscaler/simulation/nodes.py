"""Nodes in virtual time, with a scheduler and a node autoscaler. Nodes are plain numbers, which are used again."""

from bisect import bisect_left, insort
from collections import deque
from collections.abc import Callable
from heapq import heappop, heappush
from typing import TYPE_CHECKING

from policies.rules.arithmetic import divide_up

if TYPE_CHECKING:
    from autoscaler.simulation.fleet import VirtualFleet

SCAN_SECONDS = 10.0
# One Allocated server outranks any number of Ready ones, and one more server any node's number.
STEP = 1 << 24


def node_of(key: int) -> int:
    """Returns the node of an entry in the list of those with room, which is sorted by servers and then by node."""
    return STEP - 1 - key % STEP


class VirtualNodes:
    """A server goes to the fullest node with room, or with `spreads` to the emptiest, or else waits.

    All nodes are alike, and hold nothing but these servers. The node autoscaler removes one that has had no server for
    `idle_seconds` and is not needed for headroom. It moves no server, and never runs out of nodes. Headroom is room
    that has to be free on any of the nodes, as with a CapacityBuffer.

    Call `scan` every `SCAN_SECONDS`, unless `is_instant`.
    """

    def __init__(
        self, slots: int, startup_seconds: float = 0, idle_seconds: float = 0, *, spreads: bool = False
    ) -> None:
        self._slots = slots
        self._startup_seconds = startup_seconds
        self._idle_seconds = idle_seconds
        # The end of `_with_room` from which a server's node is taken.
        self._pick = 0 if spreads else -1
        # Nodes that are paid for, which includes those that boot, and the free slots on the others.
        self.count = self.free = self.headroom = 0
        # By node: its servers, and its rank for an allocation, which counts the Allocated and then the Ready ones.
        self.servers: list[int] = []
        self.rank: list[int] = []
        # The node-seconds paid for so far.
        self.seconds = 0.0
        self._counted_until = 0.0
        # While it is set, a node is there the moment that it is needed.
        self.on_demand = True
        # Servers that are starting, the next to be Ready first: when, the server, its fleet and its start-up time.
        self.due: deque[tuple[float, int, VirtualFleet, float]] = deque()
        self.waiting: dict[int, VirtualFleet] = {}
        self.last_server = 0
        # Called with the time, and the longest that a server or a placeholder has waited for a node that has come.
        self.on_wait: Callable[[float, float], object] = lambda *_: None
        # The nodes that have room, sorted, each as one number that `node_of` reads.
        self._with_room: list[int] = []
        # The numbers of removed nodes, and when each booting one is due.
        self._unused: list[int] = []
        self._booting: deque[float] = deque()
        self._unneeded_since: dict[int, float] = {}
        self._empty: dict[int, None] = {}
        # Since when each slot that is lacking has been so, oldest first.
        self._lacking: deque[float] = deque()

    @property
    def is_instant(self) -> bool:
        return not (self._startup_seconds or self._idle_seconds)

    def begin(self, now: float) -> None:
        """Ends the warm start, with the headroom in place."""
        while self.free < self.headroom:
            self.count += 1
            self._add()
        self.on_demand = not self._startup_seconds
        self.seconds = 0.0
        self._counted_until = now

    def pay_until(self, now: float) -> None:
        self.seconds += (now - self._counted_until) * self.count
        self._counted_until = now

    def take_slot(self, now: float) -> int | None:
        """Returns the node for a new server, or None if it has to wait."""
        if not self._with_room:
            if not self.on_demand:
                return None
            self.pay_until(now)
            self.count += 1
            self._add()
        key = self._take_key()
        used = key // STEP
        node = STEP - 1 - key % STEP
        if not used:
            del self._empty[node]
            self._unneeded_since.pop(node, None)
        self.servers[node] = used + 1
        self.free -= 1
        if used + 1 < self._slots:
            insort(self._with_room, key + STEP)
        return node

    def _take_key(self) -> int:
        """Takes the node for the next server out of the list of those with room."""
        return self._with_room.pop(self._pick)

    def _removable(self) -> list[int]:
        """Returns the nodes that the node autoscaler may remove, if the others have room for the headroom."""
        return list(self._empty)

    def free_slot(self, node: int, now: float) -> None:
        used = self.servers[node]
        with_room = self._with_room
        key = used * STEP + STEP - 1 - node
        if used < self._slots:
            del with_room[bisect_left(with_room, key)]
        insort(with_room, key - STEP)
        self.servers[node] = used - 1
        self.free += 1
        if used == 1:
            self._empty[node] = None
            is_unneeded = not self.waiting and self.free - self._slots >= self.headroom
            if is_unneeded and not self._idle_seconds and node in self._removable():
                self._remove(node, now)

    def scan(self, now: float) -> None:
        """Does a round of the node autoscaler. A node that it asks for is there at the first round after its boot."""
        booting = self._booting
        lacking = self._lacking
        to_come = len(self.waiting) + self.headroom - self.free - self._slots * len(booting)
        if to_come > 0:
            self.pay_until(now)
            number = divide_up(to_come, self._slots)
            self.count += number
            booting += [now + self._startup_seconds] * number
        if booting and booting[0] <= now + 1e-6:
            if lacking:
                self.on_wait(now - lacking[0], now)
            while booting and booting[0] <= now + 1e-6:
                booting.popleft()
                self._add()
        self.place_waiting(now)
        short = max(0, len(self.waiting) + self.headroom - self.free)
        lacking += [now] * (short - len(lacking))
        while len(lacking) > short:
            lacking.pop()
        if self._empty:
            self._remove_unneeded(now)

    def _remove_unneeded(self, now: float) -> None:
        unneeded = self._removable()[: max(0, (self.free - self.headroom) // self._slots)]
        self._unneeded_since = {node: self._unneeded_since.get(node, now) for node in unneeded}
        for node in unneeded:
            if now >= self._unneeded_since[node] + self._idle_seconds:
                self._remove(node, now)

    def place_waiting(self, now: float) -> None:
        """The newest goes first. So it does with kube-scheduler, which backs off longer from a pod with each try."""
        while self.waiting:
            node = self.take_slot(now)
            if node is None:
                return
            server, fleet = self.waiting.popitem()
            fleet.start(server, node, now)

    def _add(self) -> None:
        if not self._unused:
            self._unused.append(len(self.servers))
            self.servers.append(0)
            self.rank.append(0)
        node = heappop(self._unused)
        self._empty[node] = None
        self.free += self._slots
        insort(self._with_room, STEP - 1 - node)

    def _remove(self, node: int, now: float) -> None:
        self.pay_until(now)
        del self._with_room[bisect_left(self._with_room, STEP - 1 - node)]
        del self._empty[node]
        self._unneeded_since.pop(node, None)
        heappush(self._unused, node)
        self.count -= 1
        self.free -= self._slots
