"""Lists the kinds that can be scaled, and finds the platform of a target."""

from autoscaler.platforms import agones, carrier, clone_set, deployment, gameserverset, kruise_game
from autoscaler.platforms.adapter import Platform, ServerKind
from autoscaler.platforms.pod_children import CHILD_PODS
from autoscaler.platforms.pod_workloads import sharing_one_watch
from crds.fleetautoscaler import TargetId
from policies.targets import Target, Workload

_REGISTERED = (
    agones.AGONES_FLEET,
    gameserverset.OUR_SET,
    kruise_game.KRUISE_SET,
    carrier.SQUAD,
    carrier.CARRIER_SET,
    deployment.DEPLOYMENT,
    clone_set.CLONE_SET,
)

# The pods of every workload that runs plain pods.
WORKLOAD_PODS, _PLATFORMS = sharing_one_watch(_REGISTERED)
PLATFORMS = {(platform.group, platform.kind): platform for platform in _PLATFORMS}
WORKLOAD_PLATFORMS = [platform for platform in _PLATFORMS if platform.hand_off]
SERVER_KINDS = list(dict.fromkeys([*(platform.servers for platform in _PLATFORMS), CHILD_PODS]))
CORDONED_KINDS = tuple(kind for kind in SERVER_KINDS if kind.can_cordon)
AGONES_FLEET = agones.AGONES_FLEET
OUR_SET = gameserverset.OUR_SET


def platform_of(target: TargetId) -> Platform:
    return PLATFORMS[target.group, target.kind]


def find_platform(target: TargetId) -> Platform | None:
    """Returns None for a kind that can't be scaled, which an autoscaler may still name."""
    return PLATFORMS.get((target.group, target.kind))


def unsupported(target: TargetId) -> str | None:
    """Returns the reason why this kind of target can't be scaled, or None if it can."""
    if (target.group, target.kind) in PLATFORMS:
        return None
    known = ", ".join(f"{platform.resource.api_version} {platform.kind}" for platform in _PLATFORMS)
    return f"{target.kind} in API group {target.group!r} can't be scaled; the target must be one of {known}"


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
    """Returns the label selector that lists a target's servers."""
    if isinstance(target, Workload):
        return target.selector
    return f"{platform_of(target.id).member_label}={target.id.name}"
