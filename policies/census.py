"""Keeps running totals over servers. Each change costs the same however many servers there are."""

from collections import Counter, deque
from collections.abc import Hashable, Iterable, Mapping
from typing import TypeVar

from msgspec.structs import replace

from crds.external.node import NodeState
from crds.fleetautoscaler import TargetId
from crds.labels import DRAIN_REQUESTED_LABEL
from policies.model.leaving import Departures, NodeTrouble, Taints, leaving_taints_of, with_node
from policies.servers import (
    ABSENT,
    ALLOCATED,
    NO_CHILD,
    NO_CORDON,
    READY,
    Key,
    Server,
    Usage,
)

K = TypeVar("K", bound=Hashable)


def _bump(counts: Counter[K], key: K, by: int) -> None:
    """Adds to a count, and drops it at zero. Otherwise every node and revision ever seen would stay in memory."""
    total = counts.get(key, 0) + by
    if total:
        counts[key] = total
    else:
        counts.pop(key, None)


def _file(by_name: dict[str, Server], server: Server, sign: int) -> None:
    """Puts a server into an index by name, or takes it out."""
    if sign > 0:
        by_name[server.name] = server
    else:
        del by_name[server.name]


class Members:
    """Holds the live servers of one target, and totals over them. Dying ones are only counted."""

    def __init__(self, servers: Iterable[Server] = ()) -> None:
        self.size = 0
        self.dying = 0
        # Each live server is in one of these two, by name. A deletable one may still be occupied.
        self.deletable: dict[str, Server] = {}
        self.pinned: dict[str, Server] = {}
        self.states: Counter[str] = Counter()
        self.revisions: Counter[str] = Counter()
        # The sums of each counter and list: over all servers, and over the Allocated ones.
        self.used: Counter[Key] = Counter()
        self.capacity: Counter[Key] = Counter()
        self.allocated_used: Counter[Key] = Counter()
        self.allocated_capacity: Counter[Key] = Counter()
        # The part of the other servers' counts that they say they started with, and so is no player.
        self.unallocated_start: Counter[Key] = Counter()
        self.cordoned: dict[str, Server] = {}
        # Of the cordoned: their number by reason and by state, and their free slots.
        self.cordon_reasons: Counter[str] = Counter()
        self.cordoned_states: Counter[str] = Counter()
        self.cordoned_free: Counter[Key] = Counter()
        self.cordoned_allocated_free: Counter[Key] = Counter()
        # A Fleet's servers that have an ops-state.
        self.marked: dict[str, Server] = {}
        # Those that an operator's drain wants replaced.
        self.to_drain: dict[str, Server] = {}
        # The rest applies where we choose the victims. `steered` have an opsState, drain, fence or bad annotation,
        # or no address.
        self.steered: dict[str, Server] = {}
        self.serving: Counter[str] = Counter()  # By revision.
        self.owner_uids: Counter[str] = Counter()
        self.players = ABSENT
        for server in servers:
            self.count(server, +1)

    def live(self) -> list[Server]:
        return [*self.pinned.values(), *self.deletable.values()]

    def named(self, name: str) -> Server | None:
        return self.pinned.get(name) or self.deletable.get(name)

    def most_players_outside_allocated(self, key: Key) -> int:
        """Returns the most players that the servers that are not Allocated can hold, going by the totals."""
        return self.used[key] - self.allocated_used[key] - self.unallocated_start[key]

    def count(self, server: Server, sign: int) -> None:
        """Adds a server if `sign` is +1, or takes away one that was added if it is -1."""
        if server.dying:
            self.dying += sign
            return
        _file(self.pinned if server.pinned else self.deletable, server, sign)
        if server.child is not NO_CHILD:
            self._count_child(server, sign)
        if server.cordon is not NO_CORDON:
            self._count_cordoned(server, sign)
        if server.mark:
            _file(self.marked, server, sign)
        if DRAIN_REQUESTED_LABEL in server.labels:
            _file(self.to_drain, server, sign)
        self.size += sign
        _bump(self.states, server.state, sign)
        _bump(self.revisions, server.revision, sign)
        allocated = server.state == ALLOCATED
        for key, (used, capacity) in server.usage.items():
            self.used[key] += sign * used
            self.capacity[key] += sign * capacity
            if allocated:
                self.allocated_used[key] += sign * used
                self.allocated_capacity[key] += sign * capacity
            elif used and server.start:
                _bump(self.unallocated_start, key, sign * min(used, server.start.get(key, ABSENT).used))

    def recount(self, old: Server, new: Server) -> bool:
        """Applies the commonest change cheaply: new counts on a plain Allocated server. Returns False for any other."""
        if new.state != ALLOCATED or new.terminating or old.usage.keys() != new.usage.keys():
            return False
        name = new.name
        if name in self.cordoned or name in self.steered or name in self.marked or name in self.to_drain:
            return False
        if replace(old, usage=new.usage, version=new.version, last_allocated=new.last_allocated) != new:
            return False
        self.pinned[name] = new
        for key, (used, capacity) in new.usage.items():
            before = old.usage[key]
            self.used[key] += used - before.used
            self.allocated_used[key] += used - before.used
            if capacity != before.capacity:
                self.capacity[key] += capacity - before.capacity
                self.allocated_capacity[key] += capacity - before.capacity
        return True

    def _count_cordoned(self, server: Server, sign: int) -> None:
        _file(self.cordoned, server, sign)
        if server.cordon.reason:
            _bump(self.cordon_reasons, server.cordon.reason, sign)
        _bump(self.cordoned_states, server.state, sign)
        for key, usage in server.usage.items():
            self.cordoned_free[key] += sign * usage.free
            if server.state == ALLOCATED:
                self.cordoned_allocated_free[key] += sign * usage.free

    def _count_child(self, server: Server, sign: int) -> None:
        child = server.child
        _bump(self.owner_uids, child.owner_uid, sign)
        if (
            child.ops_state
            or child.draining
            or child.complaints
            or server.standing.fenced
            or server.standing.unreachable
        ):
            _file(self.steered, server, sign)
        if server.serving:
            _bump(self.serving, server.revision, sign)
            if child.players:
                used, capacity = self.players
                self.players = Usage(used + sign * child.players.used, capacity + sign * child.players.capacity)

    def with_blanks_as(self, template: Mapping[Key, Usage]) -> "Members":
        """Returns the servers with the template's counts on any that has no status yet. Zeros would order more."""
        if not (template and self.states[""]) or all(server.usage for server in self.deletable.values()):
            return self
        filled = Members()
        for server in self.live():
            is_blank = server.state == "" and not server.usage
            filled.count(replace(server, usage=template) if is_blank else server, +1)
        filled.dying = self.dying
        return filled

    def owned_by(self, uid: str) -> "Members":
        """Returns the servers without those of an earlier set of the same name that are about to be collected."""
        if not uid or self.owner_uids.keys() <= {uid, ""}:
            return self
        staying = (
            server for server in self.live() if server.child.outlives_owner or server.child.owner_uid in (uid, "")
        )
        return Members(staying)


class Nodes:
    """Counts the game servers on each node, whoever owns them, and knows which nodes are leaving."""

    def __init__(self) -> None:
        # Agones's measure of how full a node is: Ready plus Allocated, terminating or not.
        self.fullness: Counter[str] = Counter()
        self.live: Counter[str] = Counter()
        # The servers that keep a node from being emptied.
        self.busy: Counter[str] = Counter()
        self.by_name: dict[str, NodeState] = {}
        self._karpenter_nodes = 0
        # The taints of the nodes that are leaving for every target: cordoned, drifted, about to be removed, or lost.
        self.leaving: Mapping[str, Taints] = {}
        # The signs that targets name in leaveNodesWith, and the leaving nodes for each such set of signs.
        self.named: dict[TargetId, Taints] = {}
        self._leaving_by_signs: dict[Taints, Mapping[str, Taints]] = {}
        self.departures = Departures(self.leaving_for)
        # What keeps the controller from seeing or tainting the nodes that a target should leave.
        self.troubles: dict[TargetId, NodeTrouble] = {}
        # The nodes that were deleted last. Their servers break only afterwards.
        self.deleted: deque[str] = deque(maxlen=1000)

    @property
    def has_karpenter(self) -> bool:
        return self._karpenter_nodes > 0

    def leaving_for(self, target: TargetId | None) -> Mapping[str, Taints]:
        """Returns why each node is leaving for this target, whatever its template tolerates."""
        signs = self.named.get(target) if self.named and target else None
        return self._leaving_by_signs[signs] if signs else self.leaving

    def set_node(self, name: str, node: NodeState | None) -> bool:
        """Takes a node's new state, or None if it has gone. Returns whether that changes what is leaving."""
        old = self.by_name.pop(name, None)
        if node:
            self.by_name[name] = node
        self._karpenter_nodes += bool(node and node.pool) - bool(old and old.pool)
        every_kind = [frozenset[str](), *self._leaving_by_signs]
        if all(leaving_taints_of(old, signs) == leaving_taints_of(node, signs) for signs in every_kind):
            return False
        self.leaving = with_node(self.leaving, name, leaving_taints_of(node, ()))
        for signs, leaving in self._leaving_by_signs.items():
            self._leaving_by_signs[signs] = with_node(leaving, name, leaving_taints_of(node, signs))
        self.departures.forget_ended_waivers()
        return True

    def name_signs(self, target: TargetId, signs: Taints) -> None:
        """Sets the taints and labels that a target names, in place of any that it named before."""
        if signs == self.named.get(target, frozenset()):
            return
        self.named.pop(target, None)
        if signs:
            self.named[target] = signs
        if signs and signs not in self._leaving_by_signs:
            found = {name: leaving_taints_of(node, signs) for name, node in self.by_name.items()}
            self._leaving_by_signs[signs] = {name: taints for name, taints in found.items() if taints}
        for unused in self._leaving_by_signs.keys() - self.named.values():
            del self._leaving_by_signs[unused]

    def count(self, server: Server, sign: int) -> None:
        if not server.node:
            return
        if server.state in (READY, ALLOCATED):
            _bump(self.fullness, server.node, sign)
        if not server.dying:
            _bump(self.live, server.node, sign)
            if server.pinned or server.is_kept:
                _bump(self.busy, server.node, sign)

    def freed_by(self, leaving: Iterable[Server]) -> list[str]:
        """Returns the nodes that hold no live game server once these have gone."""
        counts = Counter(server.node for server in leaving if server.node)
        return sorted(node for node, count in counts.items() if count == self.live[node])


class Census:
    """Indexes every server that we can see, by owner and by node."""

    def __init__(self, servers: Iterable[Server] = ()) -> None:
        self.nodes = Nodes()
        self._members: dict[TargetId, Members] = {}
        for server in servers:
            self.replace(None, server)

    def members(self, owner: TargetId) -> Members:
        return self._members.get(owner) or Members()

    def owners(self) -> list[TargetId]:
        return list(self._members)

    def with_marks(self) -> list[TargetId]:
        """Returns the targets that have a server with a cordon, an ops-state or a drain."""
        return [
            owner for owner, members in self._members.items() if members.cordoned or members.steered or members.marked
        ]

    def replace(self, old: Server | None, new: Server | None) -> None:
        """Applies one change. `old` is None for a new server, and `new` is None for one that has gone."""
        if old is None or not old.node:
            self.nodes.departures.follow(old, new)
        elif new and old.owner in self._members and self._members[old.owner].recount(old, new):
            return
        for server, sign in ((old, -1), (new, +1)):
            if server is None:
                continue
            self.nodes.count(server, sign)
            if server.owner is not None:
                members = self._members.get(server.owner)
                if members is None:
                    members = self._members[server.owner] = Members()
                members.count(server, sign)
                if not (members.size or members.dying):
                    del self._members[server.owner]
