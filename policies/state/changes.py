"""Tells from a target's running totals alone whether it might have to grow.

Between ticks only growth is acted on, and most events call for none. This tells so without sorting any server.
"""

from collections.abc import Mapping
from enum import Enum, auto

from crds.base import FieldPath
from crds.fleetautoscaler import FleetAutoscalerSpec
from policies.demand import Demand
from policies.replies import Reply
from policies.rules.buffer import clamp
from policies.rules.evaluation import Evaluation, keys_named
from policies.servers import ERROR, EXITED, UNHEALTHY, Server
from policies.snapshot import Snapshot
from policies.state.capacity_view import plain_view


def may_need_scale_up(
    size: int,
    spec: FleetAutoscalerSpec,
    snapshot: Snapshot,
    now: float,
    replies: Mapping[FieldPath, Reply],
    demands: Mapping[str, Demand],
) -> bool:
    """Whether the policy might ask for more than `size`. It is False only if that is ruled out."""
    members, states = snapshot.members, snapshot.members.states
    if members.size > size or members.steered or UNHEALTHY in states or ERROR in states or EXITED in states:
        return True
    # With no server to remove, a policy's answer is the true one if that is growth, and otherwise today's size.
    # Adaptive counts occupied servers as busy, and only a look at each could tell which those are.
    may_be_occupied = demands and (spec.scale_down.occupied_keys or keys_named(spec.policy))
    surely_idle = len(members.deletable) if demands and not may_be_occupied else 0
    view = plain_view(snapshot, (), surely_idle)
    evaluation = Evaluation(view, snapshot.target.replicas, now, replies, spec.failure_threshold, demands)
    answer = evaluation.of(spec.policy.nodes[0]).answer
    return clamp(answer.replicas if answer else size, spec.min_replicas, spec.max_replicas)[0] > size


class Change(Enum):
    """Says what a change to one server can mean for its target."""

    EASED = auto()  # Only the counts of a server in use differ, and no policy wants more servers for it.
    COUNTS = auto()  # The same, but a policy might.
    OTHER = auto()


def change_between(old: Server | None, new: Server | None) -> Change:
    if old is None or new is None or not old.pinned or old.child.ops_state != new.child.ops_state:
        return Change.OTHER
    if (old.state, old.terminating, old.owner) != (new.state, new.terminating, new.owner):
        return Change.OTHER
    for key, (used, capacity) in old.usage.items():
        now = new.usage.get(key)
        if now is None or now.used > used or now.capacity != capacity:
            return Change.COUNTS
    return (
        Change.EASED if len(old.usage) == len(new.usage) and old.child.draining == new.child.draining else Change.COUNTS
    )
