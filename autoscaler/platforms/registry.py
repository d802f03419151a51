"""Lists the kinds that can be scaled, and finds the adapter for a target."""

from autoscaler.platforms.adapter import Platform, ServerKind
from autoscaler.platforms.agones import AGONES_FLEET
from autoscaler.platforms.carrier import CARRIER_SET, SQUAD
from autoscaler.platforms.gameserverset import OUR_SET
from autoscaler.platforms.kruise_game import KRUISE_SET
from autoscaler.platforms.pod_children import CHILD_PODS
from autoscaler.platforms.pod_workloads import CLONE_SET, DEPLOYMENT
from crds.fleetautoscaler import TargetId
from policies.snapshot import SetTarget, Target, Workload

__all__ = [
    "AGONES_FLEET", "CORDONED_KINDS", "OUR_SET", "PLATFORMS", "SERVER_KINDS", "WORKLOAD_PLATFORMS", "Platform",
    "member_selector", "platform_of", "servers_of", "unsupported",
]  # fmt: skip

PLATFORMS = {
    platform.target_id("", "")[:2]: platform
    for platform in (AGONES_FLEET, OUR_SET, KRUISE_SET, SQUAD, CARRIER_SET, DEPLOYMENT, CLONE_SET)
}
WORKLOAD_PLATFORMS = [platform for platform in PLATFORMS.values() if platform.hand_off]
SERVER_KINDS = list(dict.fromkeys([*(platform.servers for platform in PLATFORMS.values()), CHILD_PODS]))
# The kinds of server that the controller cordons.
CORDONED_KINDS = (AGONES_FLEET.servers, CHILD_PODS)


def platform_of(target: TargetId) -> Platform:
    return PLATFORMS[target.group, target.kind]


def servers_of(target: Target) -> ServerKind:
    has_pods = isinstance(target, SetTarget) and target.spec.server_kind == "Pod"
    return CHILD_PODS if has_pods else platform_of(target.id).servers


def member_selector(target: Target) -> str:
    return (
        target.selector if isinstance(target, Workload) else f"{platform_of(target.id).member_label}={target.id.name}"
    )


def unsupported(target: TargetId) -> str | None:
    """Return the reason why this kind of target can't be scaled, or None if it can."""
    if (target.group, target.kind) in PLATFORMS:
        return None
    known = ", ".join(f"{each.resource.api_version} {each.kind}" for each in PLATFORMS.values())
    return f"{target.kind} in API group {target.group!r} can't be scaled; the target must be one of {known}"
