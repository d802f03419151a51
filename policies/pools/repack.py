"""Empties the nodes that only idle servers keep alive.

The fleets get as many servers again, which the scheduler packs onto fuller nodes. Once those are Ready, an ordinary
scale-down takes the servers on the emptiest nodes. So no spare room is lost, and no server in use is touched.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from policies.pools.giving_way import PATIENCE_SECONDS
from policies.pools.members import Member
from policies.servers import READY
from policies.snapshot import Snapshot

_LOOK_SECONDS, _SETTLE_SECONDS = 5.0, 15.0
_MOST_AT_ONCE = 16
_START_SECONDS, _SHRINK_SECONDS = 600.0, 120.0
_FIRST_REST_SECONDS, _MOST_REST_SECONDS = 300.0, 86_400.0


class NodeUse(NamedTuple):
    # Its game servers, whoever owns them, and by member the Ready ones that a scale-down may take.
    servers: int
    idle: Mapping[str, int]


# The nodes that have a server of the pool, by name.
Layout = Mapping[str, NodeUse]


def layout_of(snapshots: Mapping[str, Snapshot]) -> Layout:
    """Takes each member's snapshot. A node that is leaving is left out, since it is being emptied anyway."""
    layout: dict[str, NodeUse] = {}
    idle: dict[str, Counter[str]] = {}
    for name, snapshot in snapshots.items():
        for server in snapshot.members.live():
            if (node := server.node) and node not in snapshot.nodes.leaving:
                if node not in layout:
                    layout[node] = NodeUse(snapshot.nodes.live[node], idle.setdefault(node, Counter()))
                template = snapshot.target.template
                is_empty = all(used <= template[key].used for key, (used, _) in server.usage.items() if key in template)
                if server.state == READY and server.is_open and is_empty:
                    idle[node][name] += 1
    return layout


class Move(NamedTuple):
    nodes: list[str]
    # How many servers each member replaces.
    servers: dict[str, int]


def plan_move(layout: Layout, members: Mapping[str, Member], densest: int, headroom: int) -> Move | None:
    """Returns the servers to replace, so that the emptiest node with only idle ones can go.

    Every node is taken to hold `densest` servers. No more are added than then fit, so no new node is called for.
    """
    may_add = {name: each.claim.may_add for name, each in members.items() if each.claim and each.claim.may_add}
    *others, _ = sorted(layout, key=lambda node: (layout[node].servers, node)) or [""]
    pinned = [
        node for node in others if sum(layout[node].idle.get(name, 0) for name in may_add) == layout[node].servers
    ]
    if not pinned:
        return None
    level = layout[pinned[0]].servers
    room = min(_MOST_AT_ONCE, sum(max(0, densest - each.servers) for each in layout.values()) - headroom)
    # A scale-down goes by how full a node is, so it first takes the idle servers of any emptier one.
    idle = sum((Counter(layout[node].idle) for node in others if layout[node].servers <= level), Counter[str]())
    servers = {}
    for name in sorted(may_add):
        if number := max(0, min(idle[name], may_add[name], room)):
            servers[name], room = number, room - number
    return Move([node for node in pinned if layout[node].servers == level], servers) if servers else None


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
    # The most servers that any node has been seen with.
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
        self.densest = max([self.densest, *fullness])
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
            if have_started or now >= min(attempt.until, attempt.missing_since + PATIENCE_SECONDS):
                self.spares, attempt.until = {}, now + _SHRINK_SECONDS
        elif now >= attempt.until or all(max(e.holding, e.in_use + e.placed) <= e.wanted for e in movers.values()):
            self._judge(attempt, layout(), now)

    def _judge(self, attempt: _Try, layout: Layout, now: float) -> None:
        self._try = None
        if _waste(layout) < attempt.waste:
            self._in_vain, self._rest_seconds = None, max(_FIRST_REST_SECONDS, self._rest_seconds / 2)
        else:
            self._in_vain, self._next_look = sorted(each.servers for each in layout.values()), now + self._rest_seconds
            self._rest_seconds = min(2 * self._rest_seconds, _MOST_REST_SECONDS)
