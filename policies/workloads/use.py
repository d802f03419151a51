"""Tells which servers are in use on a platform that has no such state."""

from collections.abc import Iterable

from msgspec.structs import replace

from crds.fleetautoscaler import FleetAutoscalerSpec
from crds.policy import CALLOUT_TYPES
from crds.scale_down import InUse
from policies.servers import ALLOCATED, UNREADABLE, Server
from policies.snapshot import Target, Workload

_SELF_SUFFICIENT = (*CALLOUT_TYPES, "Chain", "Max", "Schedule")


def _shows(server: Server, sign: InUse) -> bool:
    if sign.label:
        found = server.child.labels.get(sign.label)
    elif sign.annotation:
        found = server.child.annotations.get(sign.annotation)
    else:
        found = server.standing.conditions.get(sign.condition or "")
    if found is None:
        return False
    return str(found).lower() not in ("", "false", "0") if sign.value is None else str(found) == sign.value


def with_use(server: Server, signs: Iterable[InUse]) -> Server:
    """Allocated if it shows any of the signs, so that of two autoscalers the more careful one counts."""
    if server.dying or server.state == UNREADABLE or not any(_shows(server, sign) for sign in signs):
        return server
    return replace(server, state=ALLOCATED)


def refusal(spec: FleetAutoscalerSpec, target: Target) -> tuple[str, str] | None:
    """Why this autoscaler can't size this target, as a condition's reason and message."""
    if not isinstance(target, Workload):
        return None
    if target.refusal:
        return "UnsupportedTarget", target.refusal
    needy = [node.policy.type for node in spec.policy.nodes if node.policy.type not in _SELF_SUFFICIENT]
    if needy and not (target.shows_use or spec.in_use):
        return "InUseUnknown", (
            f"{needy[0]} must know which servers are in use, and Carrier has no such state; "
            "name a label, annotation or condition in spec.inUse"
        )
    return None
