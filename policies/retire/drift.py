"""Decides which of Karpenter's drifted nodes are emptied now.

Karpenter passes over a node with a pod that may not be evicted, as Agones's are. It does not even taint it, so new
servers keep landing there. We taint such nodes ourselves, and a NodePool's nodes take turns:

- A node that waits has our taint as PreferNoSchedule. New servers avoid it if they can, and its room stays usable.
- A node whose turn it is has the taint as NoSchedule: it is closed. That makes it a leaving node like any other.

The NodePool's disruption budgets say how many have their turn at once. All that has to be remembered is in the taints.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC
from math import floor, inf
from typing import NamedTuple

from crds.conditions import from_timestamp, to_timestamp
from crds.external.karpenter import DRIFTED, Budget, NodeClaim
from crds.external.node import CORDONED, DRIFT_TAINT, NO_SCHEDULE, PREFER_NO_SCHEDULE, NodeState, Taint
from crds.fleetautoscaler import FleetAutoscaler, TargetId
from crds.parsing.cron import Cron, parse_cron
from crds.parsing.cron_search import nearest_start
from crds.parsing.durations import parse_duration
from policies.servers import Server
from policies.targets import Target

# A closed node with no idle server left gives up its turn after this, so that one endless match can't stop the rest.
_TURN_SECONDS = 3600
# No turn begins while a server has had no node for this long.
_SLOW_SECONDS = 60
# After this long, the closed nodes are opened again.
_NO_ROOM_SECONDS = 600
# How long a pool is left alone after that, and so is a node that was drifted from the start.
_REST_SECONDS = 3600
# A node that drifts this soon after its creation was drifted from the start.
_FROM_THE_START_SECONDS = 120
# The value of the taint on a node that was opened again.
_NO_ROOM = "NoRoom"


class Drift(NamedTuple):
    """Says that a node has drifted."""

    node: str
    # Its turn comes no sooner. If every new node is drifted at once, moving servers to them does not help.
    not_before: float = 0.0


def drift_of(claim: NodeClaim) -> Drift | None:
    if claim.status is None or not claim.status.node_name:
        return None
    for condition in claim.status.conditions or ():
        if condition.type == DRIFTED and condition.status in ("True", True):
            created = from_timestamp(claim.metadata.creation_timestamp) or 0
            since = from_timestamp(condition.last_transition_time) or inf
            is_from_the_start = since < created + _FROM_THE_START_SECONDS
            return Drift(claim.status.node_name, created + _REST_SECONDS if is_from_the_start else 0)
    return None


def follows_drift(target: Target, acting: FleetAutoscaler | None) -> bool:
    """Whether nodes are tainted for a target's sake: we run or size it, and the taint would keep its servers away."""
    if target.deleting or not target.tolerated.isdisjoint(("", DRIFT_TAINT)):
        return False
    if acting is None or acting.is_agones_kind:
        return target.is_managed_by_us
    return not acting.paused_directions


@dataclass
class DriftPlan:
    # Our taint as it should be, for each node where it is not. None takes it off.
    taints: dict[str, Taint | None] = field(default_factory=dict)
    # Why a drifted node with servers on it is not closed, by node.
    waiting: dict[str, str] = field(default_factory=dict)
    # The targets with servers on drifted nodes, and those of them whose pool rests for lack of room.
    affected: set[TargetId] = field(default_factory=set)
    without_room: set[TargetId] = field(default_factory=set)


def plan_drift(
    nodes: Mapping[str, NodeState],
    drifts: Iterable[Drift],
    budgets: Mapping[str, Sequence[Budget]],
    servers: Iterable[Server],
    now: float,
) -> DriftPlan:
    """Plans our taints. `budgets` are by NodePool. `servers` are the live ones of the targets that follow drift."""
    plan = DriftPlan()
    drifted = {drift.node: drift for drift in drifts if drift.node in nodes and not nodes[drift.node].do_not_disrupt}
    pools: dict[str, list[NodeState]] = defaultdict(list)
    for node in nodes.values():
        pools[node.pool].append(node)
        if node.drift_taint and node.name not in drifted:
            plan.taints[node.name] = None
    if not drifted:
        return plan
    on_node: dict[str, list[Server]] = defaultdict(list)
    for server in servers:
        on_node[server.node].append(server)
    for name, members in pools.items():
        pool = _NodePool(name, members, drifted, on_node, now)
        pool.add_to(plan, _allowed(budgets.get(name), len(members), now))
    return plan


@dataclass
class _NodePool:
    """Plans the turns of one NodePool's nodes."""

    name: str
    nodes: Sequence[NodeState]
    drifts: Mapping[str, Drift]
    # The servers that have no node are under "".
    servers: Mapping[str, Sequence[Server]]
    now: float

    def add_to(self, plan: DriftPlan, allowed: float) -> None:
        drifted = [node for node in self.nodes if node.name in self.drifts]
        owners = {server.owner for node in drifted for server in self._servers_on(node) if server.owner}
        if not owners:
            return
        plan.affected |= owners
        waited = self._longest_wait(owners)
        reopened = [
            node for node in drifted if node.is_closed_for_drift and min(waited, self._age(node)) >= _NO_ROOM_SECONDS
        ]
        for node in reopened:
            plan.taints[node.name] = self._taint(PREFER_NO_SCHEDULE, _NO_ROOM)
        why_wait = ""
        if reopened or any(map(self._is_resting, drifted)):
            plan.without_room |= owners
            why_wait = "new servers found no room elsewhere within the last hour"
        elif waited >= _SLOW_SECONDS:
            why_wait = "some servers are still waiting for a node"
        self._give_turns(plan, [node for node in drifted if not node.removal_taints], allowed, why_wait)
        for node in drifted:
            # While a budget forbids any disruption, the owner may not want the new nodes to be preferred either.
            if allowed and not (node.drift_taint or node.removal_taints):
                plan.taints.setdefault(node.name, self._taint(PREFER_NO_SCHEDULE))

    def _give_turns(self, plan: DriftPlan, candidates: Iterable[NodeState], allowed: float, why_wait: str) -> None:
        """Closes as many nodes as the budget has room for. One with none of our servers is left to Karpenter."""
        free = allowed - sum(map(self._uses_budget, self.nodes))
        for node in sorted(filter(self._servers_on, candidates), key=self._cost):
            if why_wait:
                plan.waiting[node.name] = why_wait
            elif self.now < self.drifts[node.name].not_before:
                plan.waiting[node.name] = "it was drifted from the start, and is less than an hour old"
            elif free <= 0:
                plan.waiting[node.name] = f"the disruption budgets of the NodePool {self.name} allow no more now"
            else:
                plan.taints[node.name] = self._taint(NO_SCHEDULE)
                free -= 1

    def _uses_budget(self, node: NodeState) -> bool:
        if node.removal_taints - {CORDONED, DRIFT_TAINT}:  # Karpenter counts these too: not Ready, or being removed.
            return True
        if not node.is_closed_for_drift:
            return False
        has_spares = any(not server.pinned and server.is_open for server in self._servers_on(node))
        return has_spares or self._age(node) < _TURN_SECONDS

    def _is_resting(self, node: NodeState) -> bool:
        return node.drift_taint is not None and node.drift_taint.value == _NO_ROOM and self._age(node) < _REST_SECONDS

    def _longest_wait(self, owners: Collection[TargetId]) -> float:
        """Returns the age of the oldest server of these targets that has no node."""
        unplaced = (server for server in self.servers.get("", ()) if server.starting and server.owner in owners)
        return max((self.now - server.created for server in unplaced if server.created), default=0)

    def _servers_on(self, node: NodeState) -> Sequence[Server]:
        return self.servers.get(node.name, ())

    def _cost(self, node: NodeState) -> tuple[int, int, str]:
        """Returns a sort key. The node with the fewest servers in use is likely to be empty soonest."""
        servers = self._servers_on(node)
        return sum(server.pinned for server in servers), len(servers), node.name

    def _age(self, node: NodeState) -> float:
        """Returns how long the node has had our taint as it is."""
        added = from_timestamp(node.drift_taint.time_added) if node.drift_taint else None
        return self.now - (added or 0)

    def _taint(self, effect: str, value: str = "") -> Taint:
        return Taint(DRIFT_TAINT, value, effect, to_timestamp(self.now))


def _allowed(budgets: Sequence[Budget] | None, nodes: int, now: float) -> float:
    """Returns how many of a pool's nodes may go for drift. As in Karpenter, an unreadable budget allows none."""
    if budgets is None:
        return 0
    for_drift = (budget for budget in budgets if budget.reasons is None or DRIFTED in budget.reasons)
    try:
        return min((_size(budget, nodes) for budget in for_drift if _is_active(budget, now)), default=inf)
    except ValueError:
        return 0


def _size(budget: Budget, nodes: int) -> int:
    text = str(budget.nodes)
    if text.endswith("%"):
        return (int(text.removesuffix("%")) * nodes + 99) // 100
    return int(text)


def _is_active(budget: Budget, now: float) -> bool:
    if budget.schedule is None and budget.duration is None:
        return True
    cron = parse_cron(budget.schedule or "")
    if not isinstance(cron, Cron):
        raise ValueError(f"{budget.schedule} names no time of day")
    return nearest_start(cron, UTC, floor(now), -1) + parse_duration(budget.duration or "") > now
