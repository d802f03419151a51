"""Whether a target might have to grow, from its running totals alone.

Between ticks only growth is acted on, and most events call for none. This tells so without sorting any server.
"""

from collections.abc import Mapping

from crds.base import FieldPath
from crds.fleetautoscaler import FleetAutoscalerSpec
from policies.buffer import clamp
from policies.demand import Demand
from policies.evaluation import Evaluation, keys_named
from policies.lineup import plain_count
from policies.replies import Reply
from policies.servers import ERROR, EXITED, UNHEALTHY
from policies.snapshot import Snapshot


def could_exceed(
    size: int,
    spec: FleetAutoscalerSpec,
    snapshot: Snapshot,
    now: float,
    replies: Mapping[FieldPath, Reply],
    demands: Mapping[str, Demand],
) -> bool:
    """False only if the policy's answer is sure to be at most `size`."""
    members, states = snapshot.members, snapshot.members.states
    if members.size > size or members.steered or UNHEALTHY in states or ERROR in states or EXITED in states:
        return True
    # With no server to remove, a policy's answer is the true one if that is growth, and otherwise today's size.
    # Adaptive counts occupied servers as busy, and only a look at each could tell which those are.
    surely_idle = len(members.deletable) if demands and not keys_named(spec.policy) else 0
    lineup = plain_count(snapshot, (), surely_idle)
    evaluation = Evaluation(lineup, snapshot.target.replicas, now, replies, spec.failure_threshold, demands)
    answer = evaluation.of(spec.policy.nodes[0]).answer
    return clamp(answer.replicas if answer else size, spec.min_replicas, spec.max_replicas)[0] > size
