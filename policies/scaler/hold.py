"""Works out the floor that a hold sets: its `min`, within the autoscaler's maximum unless it is forced."""

from collections.abc import Mapping
from typing import NamedTuple

from crds.fields.buffers import CapacityPolicy
from crds.fields.hold import Hold
from crds.fields.policy import Node
from crds.fleetautoscaler import FleetAutoscalerSpec
from policies.servers import ABSENT, Key, Usage


class Maximum(NamedTuple):
    servers: int
    # The setting that it comes from, with its value.
    setting: str


def maximum_of(spec: FleetAutoscalerSpec, template: Mapping[Key, Usage]) -> Maximum | None:
    """Returns the most servers that an autoscaler could ever ask for, or None if nothing limits that.

    Of several policies the largest counts, whether or not it applies now. So no hold is cut when a schedule closes.
    """
    limits = []
    leaves = [_leaf_maximum(node, template) for node in spec.policy.nodes if not node.children()]
    if leaves and all(leaves):
        limits.append(max(filter(None, leaves)))
    if spec.max_replicas is not None:
        limits.append(Maximum(spec.max_replicas, f"spec.maxReplicas {spec.max_replicas}"))
    return min(limits, default=None)


def largest_policy_maximum(spec: FleetAutoscalerSpec, template: Mapping[Key, Usage]) -> int | None:
    """Returns the largest maximum that any part of the policy sets, whether or not that part applies now."""
    maxima = (_leaf_maximum(node, template) for node in spec.policy.nodes if not node.children())
    return max((maximum.servers for maximum in maxima if maximum), default=None)


def _leaf_maximum(node: Node, template: Mapping[Key, Usage]) -> Maximum | None:
    block = node.policy.block
    if isinstance(block, CapacityPolicy):
        per_server = template.get(Key(node.policy.type, block.key), ABSENT).capacity
        if not per_server:
            return None
        setting = f"the policy's maxCapacity {block.max_capacity} at {per_server} a server"
        return Maximum(max(1, block.max_capacity // per_server), setting)
    most = getattr(block, "max_replicas", None)  # Webhook and Wasm have none.
    return None if most is None else Maximum(most, f"the policy's maxReplicas {most}")


def cap_on(hold: Hold, spec: FleetAutoscalerSpec, template: Mapping[Key, Usage]) -> Maximum | None:
    """Returns the maximum that cuts this hold, if one does."""
    maximum = None if hold.forced else maximum_of(spec, template)
    return maximum if maximum and maximum.servers < hold.min else None


def floor_of(hold: Hold, spec: FleetAutoscalerSpec, template: Mapping[Key, Usage]) -> int:
    cap = cap_on(hold, spec, template)
    return cap.servers if cap else hold.min
