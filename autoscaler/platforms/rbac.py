"""Describes the permissions that a platform needs, from which `make generate` writes that part of the chart."""

from typing import NamedTuple

from autoscaler.kube.resources import EVENTS, PODS, Resource


class Permission(NamedTuple):
    """Describes one RBAC rule."""

    group: str
    resource: str
    verbs: tuple[str, ...]
    # The only objects that it covers. Empty means all.
    names: tuple[str, ...] = ()
    # A comment for the chart, where the need is not obvious.
    why: str = ""


class Switch(NamedTuple):
    """Describes one of the chart's values under `platforms`, and the permissions that it grants."""

    name: str
    # A comment for values.yaml.
    description: str
    permissions: tuple[Permission, ...]
    is_on_by_default: bool = False
    # Another of the chart's values, which withholds these permissions if it is true.
    unless: str = ""

    @property
    def setting(self) -> str:
        """What a user has to set to get these permissions."""
        setting = f"platforms.{self.name}: true"
        return f"{setting} and {self.unless}: false" if self.unless else setting


def allow(
    verbs: str, resource: Resource, subresource: str = "", *, names: tuple[str, ...] = (), why: str = ""
) -> Permission:
    """Returns a permission. `verbs` are separated by spaces."""
    group = resource.api_version.rpartition("/")[0]
    path = f"{resource.plural}/{subresource}" if subresource else resource.plural
    return Permission(group, path, tuple(verbs.split()), names, why)


def read_and_scale(resource: Resource) -> tuple[Permission, ...]:
    """Returns what the controller needs on any target."""
    return allow("get list watch", resource), allow("patch", resource, "scale")


PROBE_KILLS = allow("watch", EVENTS, why="During a release, to see a game killed for failing its liveness probe.")
_BUDGETS = Resource("policy/v1", "poddisruptionbudgets")
# What the controller needs wherever the servers are plain pods.
POD_PERMISSIONS = (
    allow("list watch patch", PODS),
    allow(
        "delete",
        PODS,
        why="To remove a claimed pod whose game has exited. Where owner references are checked, the probe takes this.",
    ),
    allow("list create", _BUDGETS, why="To protect pods in use from eviction."),
    allow("patch delete", _BUDGETS, names=("fleetscale-claimed", "fleetscale-in-use")),
)
