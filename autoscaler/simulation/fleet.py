"""Servers and nodes in virtual time. Servers are plain numbers here, and become records only for a decision."""

from bisect import insort
from collections import Counter, deque
from heapq import heappop, heappush
from math import inf

from autoscaler.simulation.matchmaker import Matchmaker, OpenServers
from autoscaler.simulation.workload import StartupTimes
from policies.servers import ALLOCATED, READY, Server
from policies.snapshot import Snapshot, SnapshotOf, Target
from policies.state.index import Nodes, TargetServers

_FIRST_NAME = 9_999_999_999


def name_of(server: int) -> str:
    """Returns a server's name. Later servers get names that sort earlier."""
    return str(_FIRST_NAME - server)


def number_of(name: str) -> int:
    return _FIRST_NAME - int(name)


class VirtualFleet:
    """New servers go to the first node with room, and Ready ones are taken from the first node, which packs both."""

    def __init__(
        self,
        *,
        slots: int,
        startup_seconds: float,
        servers_per_node: int,
        matchmaker: Matchmaker = Matchmaker.pack,
        startup_times: StartupTimes | None = None,
    ) -> None:
        self._slots, self._matchmaker = slots, matchmaker
        self._ready_first = matchmaker == Matchmaker.spread
        self._startup_seconds, self._startup_times = startup_seconds, startup_times
        # How long the server that last became Ready took.
        self.last_startup = startup_seconds
        self._servers_per_node = servers_per_node
        self.size = self.ready = self.allocated = self.playing = self.nodes = self.created = self.removed = 0
        self._node_of: dict[int, int] = {}
        self._on_node: list[int] = []
        self._nodes_with_room: list[int] = []
        self._idle: dict[int, float] = {}  # When each was created.
        self._starting: set[int] = set()
        self._due: deque[tuple[float, int, float]] = deque()
        self._ready_by_node: list[tuple[int, int]] = []
        self._players: dict[int, int] = {}
        self._open = OpenServers(matchmaker)

    @property
    def exhausted(self) -> bool:
        return not self.ready and self.playing == self.allocated * self._slots

    @property
    def next_ready_at(self) -> float:
        return self._due[0][0] if self._due else inf

    def create(self, now: float) -> None:
        if not self._nodes_with_room:
            self._nodes_with_room.append(len(self._on_node))
            self._on_node.append(0)
        node = self._nodes_with_room[0]
        self.nodes += not self._on_node[node]
        self._on_node[node] += 1
        if self._on_node[node] == self._servers_per_node:
            heappop(self._nodes_with_room)
        self.size += 1
        self.created += 1
        server = self.created
        self._node_of[server], self._idle[server] = node, now
        self._starting.add(server)
        if self._startup_times is None:
            self._due.append((now + self._startup_seconds, server, self._startup_seconds))
        else:
            seconds = self._startup_times(now, server)
            insort(self._due, (now + seconds, server, seconds))

    def finish_start(self) -> bool:
        """Makes the server that is next due Ready. Returns False if it was removed meanwhile."""
        _, server, self.last_startup = self._due.popleft()
        if server not in self._starting:
            return False
        self._starting.remove(server)
        self.ready += 1
        heappush(self._ready_by_node, (self._node_of[server], server))
        return True

    def join(self) -> int | None:
        """Seats a player on the server that the matchmaker chooses, and returns it."""
        if self.ready and (self._ready_first or self._slots == 1 or not self._open):
            while (server := heappop(self._ready_by_node)[1]) not in self._idle:
                pass
            del self._idle[server]
            self.ready -= 1
            self.allocated += 1
        elif self._open:
            server = self._open.take()
        else:
            return None
        self.playing += 1
        players = self._players[server] = self._players.get(server, 0) + 1
        if players < self._slots:
            self._open.add(server, players)
        return server

    def seat(self, players: int) -> int:
        """Seats so many players on the only Ready server, whatever room the others have, and returns it."""
        others, self._open = self._open, OpenServers(self._matchmaker)
        (server,) = {self.join() or 0 for _ in range(players)}
        self._open = others
        if players < self._slots:
            others.add(server, players)
        return server

    def leave(self, server: int) -> int:
        """Takes a player off a server, which ends with its last player. Returns the change in free slots."""
        self.playing -= 1
        players = self._players[server] = self._players[server] - 1
        if players + 1 < self._slots:
            self._open.discard(server, players + 1)
        if not players:
            del self._players[server]
            self.allocated -= 1
            self._vacate(server)
            return 1 - self._slots
        self._open.add(server, players)
        return 1

    def remove(self, victim: Server) -> None:
        server = number_of(victim.name)
        del self._idle[server]
        self.ready -= server not in self._starting
        self._starting.discard(server)
        self.removed += 1
        self._vacate(server)

    def _vacate(self, server: int) -> None:
        node = self._node_of.pop(server)
        if self._on_node[node] == self._servers_per_node:
            heappush(self._nodes_with_room, node)
        self._on_node[node] -= 1
        self.nodes -= not self._on_node[node]
        self.size -= 1

    def in_use_only(self, target: Target) -> Snapshot:
        """Returns the totals of the servers in use. Idle ones are like the template, so a policy needs no more."""
        members = TargetServers()
        members.size = members.states[ALLOCATED] = members.revisions[""] = members.serving[""] = self.allocated
        for key, usage in target.template.items():
            played = min(self.playing, self.allocated * usage.free)
            members.used[key] = members.allocated_used[key] = self.allocated * usage.used + played
            members.capacity[key] = members.allocated_capacity[key] = self.allocated * usage.capacity
        return SnapshotOf(target, members)

    def snapshot(self, target: Target) -> Snapshot:
        """Returns the totals with the idle servers and their nodes, which is enough to choose victims.

        A starting server is shown as not yet scheduled, and later servers get names that sort earlier. So both
        orders give up the servers that are furthest from Ready first, which is the best case for Agones's.
        """
        members, nodes = self.in_use_only(target).members, Nodes()
        starting = Counter(self._node_of[server] for server in self._starting)
        for server, created in self._idle.items():
            name = name_of(server)
            if server in self._starting:
                members.deletable[name] = Server(name, "Starting", None, "", created, target.template)
            else:
                node = f"node-{(index := self._node_of[server]):05}"
                members.deletable[name] = Server(name, READY, None, node, created, target.template)
                nodes.live[node] = self._on_node[index]
                nodes.fullness[node] = self._on_node[index] - starting[index]
        members.size = members.revisions[""] = self.size
        members.serving[""] += self.ready
        if self.ready:
            members.states[READY] = self.ready
        for key, usage in target.template.items():
            members.used[key] += len(self._idle) * usage.used
            members.capacity[key] += len(self._idle) * usage.capacity
        return SnapshotOf(target, members, nodes)
