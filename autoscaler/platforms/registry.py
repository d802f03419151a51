"""Lists the kinds that can be scaled, and finds the adapter for a target."""

from autoscaler.platforms.adapter import Platform, ServerKind
from autoscaler.platforms.agones import AGONES_FLEET
from autoscaler.platforms.carrier import CARRIER_SET, SQUAD
from autoscaler.platforms.gameserverset import OUR_SET
from autoscaler.platforms.kruise_game import KRUISE_SET
from autoscaler.platforms.pod_children import CHILD_PODS
from autoscaler.platforms.pod_workloads import CLONE_SET, DEPLOYMENT, WORKLOAD_PODS
from crds.fleetautoscaler import TargetId
from policies.snapshot import Target, Workload

__all__ = [
    "AGONES_FLEET", "CORDONED_KINDS", "OUR_SET", "PLATFORMS", "SERVER_KINDS", "WORKLOAD_PLATFORMS", "WORKLOAD_PODS",
    "Platform", "find_platform", "is_managed_by_us", "member_selector", "platform_of", "servers_of",
    "simulated_as", "unsupported",
]  # fmt: skip

PLATFORMS = {
    platform.target_id("", "")[:2]: platform
    for platform in (AGONES_FLEET, OUR_SET, KRUISE_SET, SQUAD, CARRIER_SET, DEPLOYMENT, CLONE_SET)
}
WORKLOAD_PLATFORMS = [platform for platform in PLATFORMS.values() if platform.hand_off]
SERVER_KINDS = list(dict.fromkeys([*(platform.servers for platform in PLATFORMS.values()), CHILD_PODS]))
# The kinds of server that the controller cordons.
CORDONED_KINDS = tuple(kind for kind in SERVER_KINDS if kind.can_cordon)


def platform_of(target: TargetId) -> Platform:
    return PLATFORMS[target.group, target.kind]


def find_platform(target: TargetId) -> Platform | None:
    """Returns None for a kind that can't be scaled, which an autoscaler may still name."""
    return PLATFORMS.get((target.group, target.kind))


def is_managed_by_us(target: TargetId) -> bool:
    """Whether our controller runs the target's servers. It does not for a kind that can't be scaled."""
    platform = PLATFORMS.get((target.group, target.kind))
    return platform is not None and platform.is_managed_by_us


def simulated_as(platform: Platform) -> Platform:
    """Returns the platform whose rules the simulator follows. It has no model of a hand-off, and takes a Fleet's."""
    return AGONES_FLEET if platform.hand_off else platform


def servers_of(target: Target) -> ServerKind:
    return platform_of(target.id).servers_of(target)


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
