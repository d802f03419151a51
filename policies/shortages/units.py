"""Tells in what unit a policy keeps room spare, which is what a request takes, and whether it keeps none on purpose."""

from collections.abc import Iterable, Mapping

from crds.fields.adaptive import AdaptivePolicy
from crds.fields.buffers import BufferPolicy, CapacityPolicy
from crds.fields.policy import CALLOUT_TYPES, Node, Policy
from policies.model.room import ANYTHING, SERVERS
from policies.rules.adaptive import key_in
from policies.rules.schedule import applies
from policies.servers import Key, Usage
from policies.shortages.plan import ONE_STARTUP

_Block = BufferPolicy | CapacityPolicy | AdaptivePolicy


def units_of(policies: Iterable[Policy], template: Mapping[Key, Usage], now: float) -> list[Key]:
    """Returns the units that the policies keep spare at this time: counters and lists first, and at least one."""
    parts = (part for policy in policies for part in _parts(policy.nodes[0], template, now))
    return sorted({unit for unit, _ in parts}) or [ANYTHING]


def planned_wait(policy: Policy, template: Mapping[Key, Usage], now: float) -> float | None:
    """Returns how long the policy lets a request wait at this time, or None if any part of it keeps a buffer."""
    waits = []
    for _, block in _parts(policy.nodes[0], template, now):
        if isinstance(block, AdaptivePolicy):
            wait = block.max_wait_seconds
        else:
            wait = ONE_STARTUP if block.buffer_size == 0 else None
        if wait is None:
            return None
        waits.append(wait)
    # A buffer of 0 needs no reports to count as the plan, so it would hide the shortages of a callout beside it.
    calls_out = any(node.policy.type in CALLOUT_TYPES for node in policy.nodes)
    return min(filter(None, waits), default=None if calls_out else ONE_STARTUP) if waits else None


def _parts(node: Node, template: Mapping[Key, Usage], now: float) -> list[tuple[Key, _Block]]:
    """Returns the parts of a policy that apply now, with their units. A callout has none, so a fallback tells."""
    kind = node.policy.type
    block = node.policy.block
    if isinstance(block, BufferPolicy):
        return [(SERVERS, block)]
    if isinstance(block, CapacityPolicy | AdaptivePolicy):
        key = Key(kind, block.key) if isinstance(block, CapacityPolicy) else key_in(block, template)
        if key is None:
            return [(SERVERS, block)]
        return [(key, block)] if key in template else []
    if kind == "Schedule" and not applies(block, now):
        return []
    of_children = [_parts(child, template, now) for child in node.children()]
    if kind == "Chain":
        return next(filter(None, of_children), [])
    return [part for parts in of_children for part in parts]
