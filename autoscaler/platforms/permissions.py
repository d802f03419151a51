"""Names the chart's value that grants a permission which the API server has refused."""

import re

from autoscaler.platforms.agones import AGONES_FLEET
from autoscaler.platforms.carrier import CARRIER_SET, SQUAD
from autoscaler.platforms.kruise_game import KRUISE_SET
from autoscaler.platforms.pod_workloads import CLONE_SET, DEPLOYMENT
from autoscaler.platforms.registry import OUR_SET, platform_of
from crds.fleetautoscaler import TargetId
from policies.snapshot import SetTarget, Target

# A quota or an admission policy also answers 403, so only the authorizer's own words tell a missing permission.
_NOT_AUTHORIZED = re.compile(r'is forbidden: User ".*" cannot \w+ resource')
_SWITCHES = {
    AGONES_FLEET: "platforms.agones",
    DEPLOYMENT: "platforms.deployments",
    CLONE_SET: "platforms.cloneSets",
    KRUISE_SET: "platforms.kruiseGame",
    SQUAD: "platforms.carrier",
    CARRIER_SET: "platforms.carrier",
}


def is_not_authorized(refusal: object) -> bool:
    return _NOT_AUTHORIZED.search(str(refusal)) is not None


def with_remedy(refusal: str, setting: str) -> str:
    """Puts the chart's setting, such as "readNodes: true", before a refusal, if that is for a missing permission."""
    return f"Set the chart's {setting}. {refusal}" if is_not_authorized(refusal) else refusal


def setting_for(target_id: TargetId, target: Target | None) -> str:
    """Returns the chart's setting that lets the controller act on a target. A set's depends on its kind of server."""
    if platform_of(target_id) is not OUR_SET:
        return f"{_SWITCHES[platform_of(target_id)]}: true"
    if isinstance(target, SetTarget) and target.spec.server_kind == "Pod":
        return "platforms.pods: true"
    return "platforms.agones: true and fleetsOnly: false"
