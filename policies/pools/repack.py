"""Empties the nodes that only idle servers keep alive.

The fleets get as many servers again, which the scheduler packs onto fuller nodes. Once those are Ready, an ordinary
scale-down takes the servers on the emptiest nodes. So no spare room is lost, and no server in use is touched.
If the scheduler puts the new servers back, the next try waits until the nodes have changed, and ever longer.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from policies.model.use import is_in_use
from policies.pools.members import Member
from policies.pools.placement import Placement
from policies.pools.preemption import TIMEOUT_SECONDS
from policies.snapshot import Snapshot

_PLAN_SECONDS = 5.0
# A move has to be wanted for this long before it is made.
_SETTLE_SECONDS = 15.0
_MAX_AT_ONCE = 16
# Finding room for a placement takes a pass over the nodes, so one plan tries no more than these.
_MAX_PLACEMENTS = 32
_START_TIMEOUT_SECONDS = 600.0
_SHRINK_TIMEOUT_SECONDS = 120.0
_FIRST_BACKOFF_SECONDS = 300.0
_MAX_BACKOFF_SECONDS = 86_400.0


class NodeUse(NamedTuple):
    # Its game servers, whoever owns them, and by member the Ready ones that a scale-down may take.
    servers: int
    idle: Mapping[str, int]
    # The members that have a server on it, each with the rules by which those are placed.
    residents: Mapping[str, Placement] = {}
    placeholders: int = 0

    @property
    def pods(self) -> int:
        return self.servers + self.placeholders


# The nodes that have a server of the pool, by name.
Layout = Mapping[str, NodeUse]


def layout_of(
    snapshots: Mapping[str, Snapshot], placements: Mapping[str, Placement], placeholders: Mapping[str, int]
) -> Layout:
    """Takes each member's snapshot and placement, and the placeholders by node.

    A node that is leaving is left out, since it is being emptied anyway.
    """
    if not any(placement.anti_affinity for placement in placements.values()):
        # Labels then play no part, and without them most members are placed alike.
        placements = {name: placement._replace(labels=frozenset()) for name, placement in placements.items()}
    layout: dict[str, NodeUse] = {}
    idle: dict[str, Counter[str]] = defaultdict(Counter)
    residents: dict[str, dict[str, Placement]] = defaultdict(dict)
    for name, snapshot in snapshots.items():
        for server in snapshot.members.live():
            node = server.node
            if not node or node in snapshot.leaving_nodes:
                continue
            if node not in layout:
                servers = snapshot.nodes.live[node]
                layout[node] = NodeUse(servers, idle[node], residents[node], placeholders.get(node, 0))
            residents[node][name] = placements[name]
            if server.is_spare and not is_in_use(server, snapshot.target):
                idle[node][name] += 1
    return layout


class RepackMove(NamedTuple):
    nodes: list[str]
    # How many servers each member replaces.
    servers: dict[str, int]


class _Destinations:
    """Works out whether the other nodes can take the servers of a node. Every node is taken to hold `densest` pods."""

    def __init__(self, layout: Layout, densest: int) -> None:
        self._layout = layout
        self._densest = densest
        self._free = sum(self._free_on(node) for node in layout)
        self._has_placeholders = any(use.placeholders for use in layout.values())
        # By placement: the nodes that its servers may go to, and for one that needs a node each, how many are taken.
        self._open: dict[Placement, set[str]] = {}
        self._taken: Counter[Placement] = Counter()

    def take(self, node: str) -> bool:
        """Sets room aside for a node's idle servers, and returns whether there was any."""
        use = self._layout[node]
        # A server preempts no placeholder while its old node has room, and the node's own placeholders must go too.
        if self._has_placeholders and self._free - self._free_on(node) < use.pods:
            return False
        placements = [use.residents[name] for name in use.idle if name in use.residents]
        for placement in placements:
            nodes = self._open_to(placement)
            other_nodes = len(nodes) - 1 if node in nodes else len(nodes)
            if other_nodes <= self._taken[placement]:
                return False
        self._taken.update(placement for placement in placements if placement.conflicts_with(placement))
        return True

    def limit_for(self, placement: Placement | None) -> int:
        """Returns how many servers of this placement may be added at once."""
        return self._taken.get(placement, _MAX_AT_ONCE) if placement else _MAX_AT_ONCE

    def _free_on(self, node: str) -> int:
        return max(0, self._densest - self._layout[node].pods)

    def _open_to(self, placement: Placement) -> set[str]:
        if placement not in self._open:
            if placement.obstacle or len(self._open) >= _MAX_PLACEMENTS:
                return set()
            nodes = {node for node, use in self._layout.items() if _admits(use, placement)}
            if placement.conflicts_with(placement):  # Its replacement can't go back, and would call for a new node.
                nodes = set(filter(self._free_on, nodes))
            self._open[placement] = nodes
        return self._open[placement]


def _admits(use: NodeUse, placement: Placement) -> bool:
    residents = use.residents.values()
    return any(map(placement.can_join, residents)) and not any(map(placement.conflicts_with, residents))


def plan_move(layout: Layout, members: Mapping[str, Member], densest: int, headroom: int) -> RepackMove | None:
    """Returns the servers to replace, so that the emptiest node with only idle ones that fit elsewhere can go.

    Every node is taken to hold `densest` servers. No more are added than then fit, so no new node is called for.
    """
    claims = {name: member.claim for name, member in members.items() if member.claim}
    may_add = {name: claim.may_add for name, claim in claims.items() if claim.may_add and not claim.waiting}
    # The fullest node stays anyway.
    others = sorted(layout, key=lambda node: (layout[node].servers, node))[:-1]
    destinations = _Destinations(layout, densest)
    nodes: list[str] = []
    for node in others:
        use = layout[node]
        if nodes and use.servers > layout[nodes[0]].servers:
            break
        movable = sum(number for name, number in use.idle.items() if name in may_add)
        if movable == use.servers and destinations.take(node):
            nodes.append(node)
    if not nodes:
        return None

    # A scale-down goes by how full a node is, so it first takes the idle servers of any emptier one.
    idle: Counter[str] = Counter()
    for node in others:
        if layout[node].servers <= layout[nodes[0]].servers:
            idle.update(layout[node].idle)
    movers = {name: layout[node].residents.get(name) for node in nodes for name in layout[node].idle}
    room = min(_MAX_AT_ONCE, sum(max(0, densest - use.servers) for use in layout.values()) - headroom)
    servers = {}
    for name in sorted(movers):
        number = min(idle[name], may_add[name], room, destinations.limit_for(movers[name]))
        if number > 0:
            servers[name] = number
            room -= number
    return RepackMove(nodes, servers) if servers else None


def _waste(layout: Layout) -> tuple[int, int]:
    """Returns the nodes, and the servers that are on nodes with only idle ones. The fullest node stays anyway."""
    others = sorted(layout.values(), key=lambda use: use.servers)[:-1]
    return len(layout), sum(use.servers for use in others if sum(use.idle.values()) == use.servers)


def _fullness(layout: Layout) -> list[int]:
    return sorted(use.servers for use in layout.values())


@dataclass
class _Attempt:
    move: RepackMove
    # As it was before.
    waste: tuple[int, int]
    # By member: the Ready servers that it will have once the new ones have started.
    goals: dict[str, int]
    # When the wait for the new servers ends, and after that the wait for the scale-down.
    deadline: float
    missing_since: float = inf


class Repacker:
    """Makes one move at a time: it waits for the new servers, then for the scale-down, and then judges the result."""

    def __init__(self) -> None:
        # By member, while replacements start: the idle servers that it is to have.
        self.spares: dict[str, int] = {}
        # The most servers and placeholders that any node has been seen with.
        self.densest = 0
        self._attempt: _Attempt | None = None
        self._next_plan_at = -inf
        self._wanted_since = inf
        self._backoff_seconds = _FIRST_BACKOFF_SECONDS
        # How full the nodes were after a move that did not help. Until that changes, neither would another.
        self._failed_with: list[int] | None = None

    @property
    def move(self) -> RepackMove | None:
        return self._attempt.move if self._attempt else None

    @property
    def has_failed(self) -> bool:
        return self._failed_with is not None

    def reconcile(self, members: Mapping[str, Member], layout: Callable[[], Layout], headroom: int, now: float) -> None:
        attempt = self._attempt
        if attempt is None:
            if now >= self._next_plan_at:
                self._next_plan_at = now + _PLAN_SECONDS
                self._consider(members, layout(), headroom, now)
            return
        movers = {name: members[name] for name in attempt.goals if name in members}
        if self.spares:
            self._await_new_servers(attempt, movers, now)
        elif now >= attempt.deadline or all(map(_has_shrunk, movers.values())):
            self._judge(attempt, layout(), now)

    def call_off(self) -> None:
        """Ends a move whose new servers are starting. That says nothing about whether it would have helped."""
        if self.spares:
            self.spares = {}
            self._attempt = None

    def _consider(self, members: Mapping[str, Member], layout: Layout, headroom: int, now: float) -> None:
        self.densest = max([self.densest, *(use.pods for use in layout.values())])
        move = plan_move(layout, members, self.densest, headroom)
        if move is None:
            self._failed_with = None
        is_known = all(member.is_known for member in members.values())
        if move is None or not is_known or _fullness(layout) == self._failed_with:
            self._wanted_since = inf
            return
        self._wanted_since = min(self._wanted_since, now)
        if now < self._wanted_since + _SETTLE_SECONDS or any(members[name].missing for name in move.servers):
            return
        goals = {name: members[name].ready + number for name, number in move.servers.items()}
        self.spares = {name: members[name].need + number for name, number in move.servers.items()}
        self._attempt = _Attempt(move, _waste(layout), goals, now + _START_TIMEOUT_SECONDS)
        self._wanted_since = inf

    def _await_new_servers(self, attempt: _Attempt, movers: Mapping[str, Member], now: float) -> None:
        is_missing = any(member.missing for member in movers.values())
        attempt.missing_since = min(attempt.missing_since, now) if is_missing else inf
        have_started = all(member.ready >= attempt.goals[name] for name, member in movers.items())
        if have_started or now >= min(attempt.deadline, attempt.missing_since + TIMEOUT_SECONDS):
            self.spares = {}
            attempt.deadline = now + _SHRINK_TIMEOUT_SECONDS

    def _judge(self, attempt: _Attempt, layout: Layout, now: float) -> None:
        self._attempt = None
        if _waste(layout) < attempt.waste:
            self._failed_with = None
            self._backoff_seconds = max(_FIRST_BACKOFF_SECONDS, self._backoff_seconds / 2)
        else:
            self._failed_with = _fullness(layout)
            self._next_plan_at = now + self._backoff_seconds
            self._backoff_seconds = min(2 * self._backoff_seconds, _MAX_BACKOFF_SECONDS)


def _has_shrunk(member: Member) -> bool:
    return max(member.size, member.in_use + member.placed) <= member.wanted
