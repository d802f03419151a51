"""Names the chart's value that grants a permission which the API server has refused."""

import re

from autoscaler.platforms.registry import platform_of
from crds.fleetautoscaler import TargetId
from policies.targets import Target

# A quota or an admission policy also answers 403, so only the authorizer's own words tell a missing permission.
_NOT_AUTHORIZED = re.compile(r'is forbidden: User ".*" cannot \w+ resource')


def is_not_authorized(refusal: object) -> bool:
    return _NOT_AUTHORIZED.search(str(refusal)) is not None


def with_remedy(refusal: str, setting: str) -> str:
    """Puts the chart's setting, such as "readNodes: true", before a refusal, if that is for a missing permission."""
    return f"Set the chart's {setting}. {refusal}" if is_not_authorized(refusal) else refusal


def setting_for(target_id: TargetId, target: Target | None) -> str:
    """Returns the chart's setting that lets the controller act on a target."""
    return platform_of(target_id).switch_for(target).setting
