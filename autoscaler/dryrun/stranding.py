"""Warns of settings that leave players waiting for a server."""

from collections.abc import Iterator

from autoscaler.dryrun.demands import counting_for, has_reporter
from autoscaler.dryrun.inputs.inventory import Inventory
from crds.base import FieldPath
from crds.fields.adaptive import AdaptivePolicy
from crds.fields.behavior import ScalingRules
from crds.fields.buffers import Buffered
from crds.fields.policy import CALLOUT_TYPES, Node
from crds.fleetautoscaler import FleetAutoscaler


def waiting_cautions(
    inventory: Inventory, autoscaler: FleetAutoscaler, *, is_reported: bool = False
) -> Iterator[tuple[FieldPath, str]]:
    """Yields each field with what is doubtful about it. `is_reported` supposes that something says who waits."""
    if autoscaler.is_agones_kind:
        return
    policy = autoscaler.spec.policy
    on_demand = list(_on_demand_settings(policy.nodes[0], is_alone=True))
    if not (is_reported or inventory.manifests.demands_refusal or has_reporter(inventory, autoscaler)):
        where = "no fresh FleetDemand" if inventory.live else "no FleetDemand in the input"
        for path, effect in on_demand:
            yield path, f"{effect}, and {where} does; run `fleetscale gateway`, or have your matchmaker write one"

    rules = autoscaler.spec.behavior.scale_up if autoscaler.spec.behavior else None
    slowing = _slowing(rules) if rules else None
    if slowing and (on_demand or is_reported or counting_for(inventory, autoscaler)):
        yield ("spec", "behavior", "scaleUp"), f"{slowing}, also for players who wait or are expected"


def _on_demand_settings(node: Node, *, is_alone: bool) -> Iterator[tuple[FieldPath, str]]:
    """Yields the settings that count on reports. Beside other entries of a Max, a buffer of 0 strands nobody."""
    children = node.children()
    for child in children:
        has_company = node.policy.type == "Max" and any(
            other is not child and _keeps_spare(other) for other in children
        )
        yield from _on_demand_settings(child, is_alone=is_alone and not has_company)
    block = node.policy.block
    path = ("spec", "policy", *node.path, node.policy.type.lower())
    if isinstance(block, AdaptivePolicy) and block.max_wait:
        yield (*path, "maxWait"), "is ignored, and a whole buffer is kept, unless something reports who waits"
    elif is_alone and _has_no_buffer(node):
        yield (*path, "bufferSize"), "0 starts no server for a player unless something reports who waits"


def _has_no_buffer(node: Node) -> bool:
    """A callout's own answer may bring spare servers."""
    block = node.policy.block
    return isinstance(block, Buffered) and block.buffer_size == 0 and node.policy.type not in CALLOUT_TYPES


def _keeps_spare(node: Node) -> bool:
    """Whether it is a leaf, and so always applies, that may ask for spare servers."""
    return not (node.children() or _has_no_buffer(node))


def _slowing(rules: ScalingRules) -> str | None:
    if rules.select_policy == "Disabled":
        return "is Disabled, so no server is added"
    if rules.stabilization_window_seconds:
        return f"delays each new server by {rules.stabilization_window_seconds} s"
    return "limits how fast servers are added" if rules.policies else None
