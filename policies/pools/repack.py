"""Empties the nodes that only idle servers keep alive.

The fleets get as many servers again, which the scheduler packs onto fuller nodes. Once those are Ready, an ordinary
scale-down takes the servers on the emptiest nodes. So no spare room is lost, and no server in use is touched.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from policies.pools.members import Member
from policies.pools.placement import Placement
from policies.pools.preemption import TIMEOUT_SECONDS
from policies.servers import READY
from policies.snapshot import Snapshot

_LOOK_SECONDS, _SETTLE_SECONDS = 5.0, 15.0
_MAX_AT_ONCE = 16
# Finding room for a placement takes a pass over the nodes, so one plan tries no more than these.
_MAX_PLACEMENTS = 32
_START_SECONDS, _SHRINK_SECONDS = 600.0, 120.0
_FIRST_REST_SECONDS, _MAX_REST_SECONDS = 300.0, 86_400.0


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
            if (node := server.node) and node not in snapshot.leaving_nodes:
                if node not in layout:
                    servers = snapshot.nodes.live[node]
                    layout[node] = NodeUse(servers, idle[node], residents[node], placeholders.get(node, 0))
                residents[node][name] = placements[name]
                template = snapshot.target.template
                is_empty = all(used <= template[key].used for key, (used, _) in server.usage.items() if key in template)
                if server.state == READY and server.is_open and is_empty:
                    idle[node][name] += 1
    return layout


class Move(NamedTuple):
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
            if len(nodes) - (node in nodes) <= self._taken[placement]:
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


def plan_move(layout: Layout, members: Mapping[str, Member], densest: int, headroom: int) -> Move | None:
    """Returns the servers to replace, so that the emptiest node with only idle ones that fit elsewhere can go.

    Every node is taken to hold `densest` servers. No more are added than then fit, so no new node is called for.
    """
    may_add = {name: member.claim.may_add for name, member in members.items() if member.claim and member.claim.may_add}
    *others, _ = sorted(layout, key=lambda node: (layout[node].servers, node)) or [""]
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
    return Move(nodes, servers) if servers else None


def _waste(layout: Layout) -> tuple[int, int]:
    """Returns the nodes, and the servers that are on nodes with only idle ones. The fullest node stays anyway."""
    *others, _ = sorted(layout.values(), key=lambda each: each.servers) or [NodeUse(0, {})]
    return len(layout), sum(each.servers for each in others if sum(each.idle.values()) == each.servers)


@dataclass
class _Try:
    move: Move
    waste: tuple[int, int]
    # By member: the Ready servers that it will have once the new ones have started.
    goals: dict[str, int]
    until: float
    missing_since: float = inf


@dataclass
class Repacker:
    # By member, while replacements start: the idle servers that it is to have.
    spares: dict[str, int] = field(default_factory=dict)
    # The most servers and placeholders that any node has been seen with.
    densest: int = 0
    _try: _Try | None = None
    _next_look: float = -inf
    _wanted_since: float = inf
    _rest_seconds: float = _FIRST_REST_SECONDS
    # How full the nodes were after a try that did not help. Until that changes, neither would another.
    _in_vain: list[int] | None = None

    @property
    def move(self) -> Move | None:
        return self._try.move if self._try else None

    @property
    def has_failed(self) -> bool:
        return self._in_vain is not None

    def look(self, members: Mapping[str, Member], layout: Callable[[], Layout], headroom: int, now: float) -> None:
        if self._try:
            self._go_on(self._try, members, layout, now)
        elif now >= self._next_look:
            self._next_look = now + _LOOK_SECONDS
            self._consider(members, layout(), headroom, now)

    def _consider(self, members: Mapping[str, Member], layout: Layout, headroom: int, now: float) -> None:
        fullness = sorted(each.servers for each in layout.values())
        self.densest = max([self.densest, *(use.pods for use in layout.values())])
        move = plan_move(layout, members, self.densest, headroom)
        if move is None or fullness == self._in_vain or not all(each.is_known for each in members.values()):
            self._wanted_since, self._in_vain = inf, self._in_vain if move else None
            return
        self._wanted_since = min(self._wanted_since, now)
        if now >= self._wanted_since + _SETTLE_SECONDS and not any(members[name].missing for name in move.servers):
            goals = {name: members[name].ready + number for name, number in move.servers.items()}
            self.spares = {name: members[name].need + number for name, number in move.servers.items()}
            self._try, self._wanted_since = _Try(move, _waste(layout), goals, now + _START_SECONDS), inf

    def _go_on(self, attempt: _Try, members: Mapping[str, Member], layout: Callable[[], Layout], now: float) -> None:
        movers = {name: members[name] for name in attempt.goals if name in members}
        if self.spares:
            is_missing = any(each.missing for each in movers.values())
            attempt.missing_since = min(attempt.missing_since, now) if is_missing else inf
            have_started = all(each.ready >= attempt.goals[name] for name, each in movers.items())
            if have_started or now >= min(attempt.until, attempt.missing_since + TIMEOUT_SECONDS):
                self.spares, attempt.until = {}, now + _SHRINK_SECONDS
        elif now >= attempt.until or all(max(e.holding, e.in_use + e.placed) <= e.wanted for e in movers.values()):
            self._judge(attempt, layout(), now)

    def _judge(self, attempt: _Try, layout: Layout, now: float) -> None:
        self._try = None
        if _waste(layout) < attempt.waste:
            self._in_vain, self._rest_seconds = None, max(_FIRST_REST_SECONDS, self._rest_seconds / 2)
        else:
            self._in_vain, self._next_look = sorted(each.servers for each in layout.values()), now + self._rest_seconds
            self._rest_seconds = min(2 * self._rest_seconds, _MAX_REST_SECONDS)
