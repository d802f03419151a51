"""Tells in what unit a policy keeps room spare, which is what a request takes."""

from collections.abc import Iterable, Mapping

from crds.fields.adaptive import AdaptivePolicy
from crds.fields.buffers import BufferPolicy, CapacityPolicy
from crds.fields.policy import Node, Policy
from policies.model.room import ANYTHING, SERVERS
from policies.rules.adaptive import key_in
from policies.rules.schedule import applies
from policies.servers import Key, Usage


def units_of(policies: Iterable[Policy], template: Mapping[Key, Usage], now: float) -> list[Key]:
    """Returns the units that the policies keep spare at this time: counters and lists first, and at least one."""
    return sorted({unit for policy in policies for unit in _units(policy.nodes[0], template, now)}) or [ANYTHING]


def _units(node: Node, template: Mapping[Key, Usage], now: float) -> list[Key]:
    """Returns the units of the parts of a policy that apply now. A callout has none, so a Chain's fallback tells."""
    kind = node.policy.type
    block = node.policy.block
    if isinstance(block, BufferPolicy):
        return [SERVERS]
    if isinstance(block, CapacityPolicy | AdaptivePolicy):
        key = Key(kind, block.key) if isinstance(block, CapacityPolicy) else key_in(block, template)
        if key is None:
            return [SERVERS]
        return [key] if key in template else []
    if kind == "Schedule" and not applies(block, now):
        return []
    of_children = [_units(child, template, now) for child in node.children()]
    if kind == "Chain":
        return next(filter(None, of_children), [])
    return [unit for units in of_children for unit in units]
