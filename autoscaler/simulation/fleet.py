"""Servers in virtual time. Servers are plain numbers here, and become records only for a decision."""

from bisect import insort
from functools import cache

from autoscaler.simulation.matchmaker import Matchmaker, OpenServers
from autoscaler.simulation.nodes import STEP, VirtualNodes
from autoscaler.simulation.workload import StartupTimes
from policies.census import Members, Nodes
from policies.scaler.reuse import LazySnapshot
from policies.servers import ALLOCATED, READY, STARTING, Server
from policies.snapshot import Snapshot, SnapshotOf
from policies.targets import Target

_FIRST_NAME = 9_999_999_999
_NO_NODES = Nodes()


def name_of(server: int) -> str:
    """Returns a server's name. Later servers get names that sort earlier."""
    return str(_FIRST_NAME - server)


def number_of(name: str) -> int:
    return _FIRST_NAME - int(name)


@cache
def node_name(node: int) -> str:
    return f"node-{node:05}"


class VirtualFleet:
    """Holds one fleet's servers. As with Agones, a request takes one on the node with the most Allocated servers."""

    def __init__(
        self,
        *,
        slots: int,
        startup_seconds: float,
        servers_per_node: int = 16,
        matchmaker: Matchmaker = Matchmaker.pack,
        startup_times: StartupTimes | None = None,
        nodes: VirtualNodes | None = None,
        packed: bool = True,
    ) -> None:
        self._slots = slots
        self._matchmaker = matchmaker
        self._packed = packed
        self._ready_first = matchmaker == Matchmaker.spread or slots == 1
        self._startup_seconds = startup_seconds
        self._startup_times = startup_times
        self._nodes = nodes or VirtualNodes(servers_per_node)
        # Its place among the fleets that share the nodes.
        self.index = 0

        # Its servers now, of which `waiting` have no node, and its players.
        self.size = self.ready = self.allocated = self.waiting = self.playing = 0
        # Counts over the run. The last is of players.
        self.created = self.removed = self.cordons = self.uncordons = self.dropped = 0
        # Of the server that last became Ready: how long it took on its node, and how long it had waited for that.
        self.last_startup = startup_seconds
        self.last_wait = 0.0
        # Whether the last change is known to call for no growth: a player left a server that goes on.
        self.eased = False

        self._node_of: dict[int, int] = {}
        self._idle: dict[int, float] = {}  # When each was created.
        self._starting: dict[int, float] = {}  # How long each has waited for its node.
        # The Ready servers by node, oldest first.
        self.ready_on: dict[int, list[int]] = {}
        self._players: dict[int, int] = {}
        self._open = OpenServers(matchmaker)

    @property
    def exhausted(self) -> bool:
        """Whether a request would be refused."""
        return not self.ready and self.playing == self.allocated * self._slots

    def create(self, now: float) -> None:
        nodes = self._nodes
        self.size += 1
        self.created += 1
        self.waiting += 1
        server = nodes.last_server = nodes.last_server + 1
        self._idle[server] = now
        node = nodes.take_slot(now)
        if node is None:
            nodes.waiting[server] = self
        else:
            self.start(server, node, now)

    def start(self, server: int, node: int, now: float) -> None:
        self.waiting -= 1
        self._node_of[server] = node
        self._starting[server] = now - self._idle[server]
        if self._startup_times is None:
            self._nodes.due.append((now + self._startup_seconds, server, self, self._startup_seconds))
        else:
            seconds = self._startup_times(now, server)
            insort(self._nodes.due, (now + seconds, server, self, seconds))

    def finish_start(self) -> bool:
        """Makes the server that is next due Ready, which must be this fleet's. Returns False if it has been removed."""
        _, server, _, self.last_startup = self._nodes.due.popleft()
        if server not in self._starting:
            return False
        self.last_wait = self._starting.pop(server)
        node = self._node_of[server]
        self.ready += 1
        self._nodes.rank[node] += 1
        if node in self.ready_on:
            self.ready_on[node].append(server)
        else:
            self.ready_on[node] = [server]
        return True

    def join(self) -> int | None:
        """Seats a player on the server that the matchmaker chooses, and returns it."""
        if self.ready and (self._ready_first or not self._open):
            ready_on = self.ready_on
            rank = self._nodes.rank
            has_choice = self._packed and len(ready_on) > 1
            node = max(ready_on, key=rank.__getitem__) if has_choice else next(iter(ready_on))
            server = ready_on[node].pop(0)
            if not ready_on[node]:
                del ready_on[node]
            del self._idle[server]
            rank[node] += STEP - 1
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
        others = self._open
        self._open = OpenServers(self._matchmaker)
        (server,) = {self.join() or 0 for _ in range(players)}
        self._open = others
        if players < self._slots:
            others.add(server, players)
        return server

    def leave(self, server: int, now: float = 0.0) -> int:
        """Takes a player off a server, which ends with its last player. Returns the change in free slots."""
        self.playing -= 1
        players = self._players[server] = self._players[server] - 1
        if players + 1 < self._slots:
            self._open.discard(server, players + 1)
        if not players:
            del self._players[server]
            self.allocated -= 1
            self.size -= 1
            node = self._node_of.pop(server)
            self._nodes.rank[node] -= STEP
            self._nodes.free_slot(node, now)
            return 1 - self._slots
        self._open.add(server, players)
        return 1

    def remove(self, victim: Server, now: float) -> None:
        """Removes an idle server."""
        server = number_of(victim.name)
        del self._idle[server]
        self.size -= 1
        self.removed += 1
        node = self._node_of.pop(server, None)
        if node is None:
            del self._nodes.waiting[server]
            self.waiting -= 1
            return
        if self._starting.pop(server, None) is None:
            self.ready -= 1
            self._nodes.rank[node] -= 1
            self.ready_on[node].remove(server)
            if not self.ready_on[node]:
                del self.ready_on[node]
        self._nodes.free_slot(node, now)

    def live_snapshot(self, target: Target) -> Snapshot | LazySnapshot:
        """Returns what a Scaler steps on. It follows the fleet as that changes."""
        return _LazyFleet(self, target)

    def count_nodes(self) -> None:
        """Brings the servers on each node up to date in the live snapshot, if that shows them."""

    def in_use_only(self, target: Target) -> Snapshot:
        """Returns the totals of the servers in use. Idle ones are like the template, so a policy needs no more."""
        return SnapshotOf(target, self._totals_in_use(target), _NO_NODES)

    def snapshot(self, target: Target) -> Snapshot:
        """Returns the totals with the idle servers and their nodes, which is enough to choose victims.

        A starting server is shown as not yet scheduled, and later servers get names that sort earlier. So both
        orders give up the servers that are furthest from Ready first, which is the best case for Agones's.
        """
        members = self._totals_in_use(target)
        nodes = Nodes()
        hides_starting = self._nodes.is_instant
        for server, created in self._idle.items():
            name = name_of(server)
            index = self._node_of.get(server)
            is_starting = server in self._starting
            if index is None or (is_starting and hides_starting):
                members.deletable[name] = Server(name, STARTING, None, "", created, target.template)
                continue
            node = node_name(index)
            state = "Scheduled" if is_starting else READY
            members.deletable[name] = Server(name, state, None, node, created, target.template)
            if node not in nodes.live:
                allocated, ready = divmod(self._nodes.rank[index], STEP)
                nodes.live[node] = self._nodes.servers[index]
                nodes.busy[node] = allocated
                nodes.fullness[node] = allocated + ready
        members.size = members.revisions[""] = self.size
        members.serving[""] += self.ready
        if self.ready:
            members.states[READY] = self.ready
        for key, usage in target.template.items():
            members.used[key] += len(self._idle) * usage.used
            members.capacity[key] += len(self._idle) * usage.capacity
        return SnapshotOf(target, members, nodes)

    def _totals_in_use(self, target: Target) -> Members:
        members = Members()
        members.size = members.states[ALLOCATED] = members.revisions[""] = members.serving[""] = self.allocated
        for key, usage in target.template.items():
            players = min(self.playing, self.allocated * usage.free)
            members.used[key] = members.allocated_used[key] = self.allocated * usage.used + players
            members.capacity[key] = members.allocated_capacity[key] = self.allocated * usage.capacity
        return members


class _LazyFleet:
    """Is a fleet's `LazySnapshot`."""

    __slots__ = ("_fleet", "_target", "replicas")

    def __init__(self, fleet: VirtualFleet, target: Target) -> None:
        self._fleet = fleet
        self._target = target
        self.replicas = target.replicas

    def usage(self) -> tuple[int, int]:
        return self._fleet.allocated, self._fleet.playing

    def in_use_only(self) -> Snapshot:
        return self._fleet.in_use_only(self._target)

    def whole(self) -> Snapshot:
        return self._fleet.snapshot(self._target)
