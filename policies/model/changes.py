"""Tells from a target's running totals alone whether it might have to grow.

Between ticks only growth is acted on, and most events call for none. This tells so without sorting any server.
"""

from collections.abc import Collection, Mapping
from enum import Enum, auto

from crds.base import FieldPath
from crds.fleetautoscaler import FleetAutoscalerSpec
from policies.decision import Need
from policies.demand import Demand
from policies.model.capacities import agreed_capacities, view_with_capacities
from policies.model.capacity_view import CapacityView, totals_view
from policies.rules.arithmetic import clamp
from policies.rules.evaluation import Evaluation, keys_named
from policies.rules.replies import Reply
from policies.rules.rule import PolicyInputs
from policies.servers import ALLOCATED, ERROR, EXITED, NO_CORDON, READY, RESERVED, SURPLUS, UNHEALTHY, Key, Server
from policies.snapshot import Snapshot


def may_need_scale_up(
    size: int,
    spec: FleetAutoscalerSpec,
    snapshot: Snapshot,
    now: float,
    replies: Mapping[FieldPath, Reply],
    demands: Mapping[str, Demand],
    excluded: Collection[str] = (),
    capacities: Mapping[Key, int] | None = None,
) -> bool:
    """Whether the policy might ask for more than `size`, or for a Surplus server back. False only if that is ruled out.

    `excluded` are the servers that the last decision counted as cordoned although they were not. `capacities` are
    those that it went by in place of the template's. Without them, the servers are looked through.
    """
    members, states = snapshot.members, snapshot.members.states
    if members.size > size or members.steered or UNHEALTHY in states or ERROR in states or EXITED in states:
        return True
    if snapshot.quarantined_but_open():
        return True
    # With no server to remove, a policy's answer is the true one if that is growth, and otherwise today's size.
    # Adaptive counts occupied servers as busy, and only a look at each could tell which those are.
    may_be_occupied = demands and (spec.scale_down.occupied_keys or keys_named(spec.policy))
    surely_idle = len(members.deletable) if demands and not may_be_occupied else 0
    closing = [each for name in excluded if name not in members.cordoned and (each := members.named(name))]
    view = totals_view(snapshot, surely_idle, closing)
    if capacities is None:
        capacities = agreed_capacities(snapshot, keys_named(spec.policy), now)
    if capacities:
        view = view_with_capacities(view, snapshot, capacities, now)
    evaluation = Evaluation(PolicyInputs(view, snapshot.target.replicas, now, replies, demands), spec.failure_threshold)
    answer = evaluation.of(spec.policy.nodes[0]).answer
    if answer and SURPLUS in members.cordon_reasons and any(_may_lack(each, view, snapshot) for each in answer.needs):
        return True
    return clamp(answer.replicas if answer else size, spec.min_replicas, spec.max_replicas)[0] > size


def _may_lack(need: Need, view: CapacityView, snapshot: Snapshot) -> bool:
    """Whether the open servers might be short of a buffer of slots, without those that are still starting."""
    if need.key is None:
        return False
    states = snapshot.members.states
    starting = view.size - states[READY] - states[ALLOCATED] - states[RESERVED]
    return view.total(need.key).free - starting * view.template[need.key].free < need.spare


class Change(Enum):
    """Says what a change to one server can mean for its target."""

    EASED = auto()  # Only the counts of a server in use differ, and no policy wants more servers for it.
    COUNTS = auto()  # The same, but a policy might.
    CORDON = auto()  # Its cordon or its mark differs, or it has a cordon and may now be idle.
    OTHER = auto()


def change_between(old: Server | None, new: Server | None) -> Change:
    if new and (new.cordon is not NO_CORDON or new.child.ops_state or new.mark or new.child.draining):
        if old is None or _marks(old) != _marks(new) or old.state != new.state or not new.pinned:
            return Change.CORDON
    elif old and new and (old.cordon is not NO_CORDON or old.child.ops_state or old.mark or old.child.draining):
        return Change.CORDON
    if old is None or new is None or not old.pinned:
        return Change.OTHER
    if (old.state, old.terminating, old.owner) != (new.state, new.terminating, new.owner):
        return Change.OTHER
    for key, (used, capacity) in old.usage.items():
        now = new.usage.get(key)
        if now is None or now.used > used or now.capacity != capacity:
            return Change.COUNTS
    return Change.EASED if len(old.usage) == len(new.usage) else Change.COUNTS


def _marks(server: Server) -> tuple[object, ...]:
    return server.cordon, server.ops_state, server.child.draining
