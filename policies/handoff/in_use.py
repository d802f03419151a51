"""Tells which servers are in use on a platform that has no such state."""

from collections.abc import Iterable

from msgspec.structs import replace

from crds.fields.policy import CALLOUT_TYPES
from crds.fields.scale_down import InUse
from crds.fleetautoscaler import FleetAutoscalerSpec
from crds.parsing.problems import shown
from policies.servers import ALLOCATED, READY, RESERVED, UNREADABLE, WAIT_TO_BE_DELETED, Server
from policies.targets import Workload

# The policies that need not know which servers are in use.
_SELF_SUFFICIENT = (*CALLOUT_TYPES, "Chain", "Max", "Schedule")
_NO_OPS_STATE = "None"


def _shows(server: Server, sign: InUse) -> bool:
    if sign.ops_state:
        return (server.standing.original or _NO_OPS_STATE) == sign.ops_state
    if sign.label:
        found = server.child.labels.get(sign.label)
    elif sign.annotation:
        found = server.child.annotations.get(sign.annotation)
    else:
        found = server.standing.conditions.get(sign.condition or "")
    if found is None:
        return False
    if sign.value is None:
        return str(found).lower() not in ("", "false", "0")
    return str(found) == sign.value


def with_use(server: Server, signs: Iterable[InUse]) -> Server:
    """Returns the server as Allocated if it shows any of the `inUse` signs.

    One sign is enough, so where two autoscalers name different signs, the more careful one counts.
    """
    if server.dying or server.state == UNREADABLE:
        return server
    signs = list(signs)
    showing = [sign for sign in signs if _shows(server, sign)]
    if any(sign.ops_state != _NO_OPS_STATE for sign in showing):
        return replace(server, state=ALLOCATED)
    if any(sign.ops_state == _NO_OPS_STATE for sign in signs):
        return _as_probed(server, unmarked=bool(showing))
    return server


def _as_probed(server: Server, *, unmarked: bool) -> Server:
    """Reads a server whose probe sets the opsState to None while players are on, and otherwise to WaitToBeDeleted.

    A new server has None as well, until it is probed. Counting that as use would order servers without end.
    """
    if server.child.ops_state == WAIT_TO_BE_DELETED:
        return replace(server, child=replace(server.child, ops_state=""))
    results = server.standing.conditions.values()
    runs = server.state == READY or server.standing.unreachable
    if not unmarked or not (runs or any(results)):
        return server
    awaits_probe = bool(results) and not any(results)
    return replace(server, state=RESERVED if awaits_probe else ALLOCATED)


def refusal(spec: FleetAutoscalerSpec, target: Workload) -> tuple[str, str] | None:
    """Says why this autoscaler can't size this target, as a condition's reason and message."""
    if target.refusal:
        return "UnsupportedTarget", target.refusal
    if target.idle_probe and not spec.in_use:
        return "InUseUnknown", (
            f"the probe {shown(target.idle_probe)} switches servers to and from WaitToBeDeleted, so the opsState None "
            "may mean that players are on; if it does, set spec.inUse.opsState to None, and if your matchmaker marks "
            "them, to Allocated"
        )
    needy = [node.policy.type for node in spec.policy.nodes if node.policy.type not in _SELF_SUFFICIENT]
    if needy and not (target.shows_use or spec.in_use):
        return "InUseUnknown", (
            f"{needy[0]} must know which servers are in use, and Carrier has no such state; "
            "name a label, annotation or condition in spec.inUse"
        )
    return None
