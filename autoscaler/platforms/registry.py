"""The kinds that can be scaled."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from autoscaler.kube.resources import SETS, Resource
from autoscaler.platforms.agones import FLEETS, read_fleet
from autoscaler.platforms.gameserverset import read_set
from crds.base import Model
from crds.fleet import Fleet
from crds.fleetautoscaler import TargetId
from crds.gameserverset import GameServerSet
from crds.labels import FLEET_LABEL, OUR_SET_LABEL
from policies.snapshot import Target


@dataclass(frozen=True)
class Platform:
    resource: Resource
    model: type[Model]
    read: Callable[[Any], Target]
    # Its servers have this label, with the target's name.
    member_label: str

    def target_id(self, namespace: str, name: str) -> TargetId:
        return TargetId(self.resource.api_version.partition("/")[0], self.model.__name__, namespace, name)


AGONES_FLEET = Platform(FLEETS, Fleet, read_fleet, FLEET_LABEL)
OUR_SET = Platform(SETS, GameServerSet, read_set, OUR_SET_LABEL)
PLATFORMS = {platform.target_id("", "")[:2]: platform for platform in (AGONES_FLEET, OUR_SET)}


def platform_of(target: TargetId) -> Platform:
    return PLATFORMS[target.group, target.kind]


def unsupported(target: TargetId) -> str | None:
    """Why this kind of target can't be scaled, or None if it can."""
    if (target.group, target.kind) in PLATFORMS:
        return None
    known = " or ".join(f"{each.resource.api_version} {each.model.__name__}" for each in PLATFORMS.values())
    return f"{target.kind} in API group {target.group!r} can't be scaled; the target must be {known}"
