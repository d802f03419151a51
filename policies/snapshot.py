"""Everything that a decision about one target may depend on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from crds.fleetautoscaler import TargetId
from policies.census import Members, Nodes
from policies.servers import Key, Usage


class Priority(NamedTuple):
    key: Key
    descending: bool = False


@dataclass(frozen=True)
class Target:
    """Something with a replica count, and its rules for choosing which servers go."""

    id: TargetId
    replicas: int
    template: Mapping[Key, Usage] = field(default_factory=dict)
    packed: bool = True
    priorities: tuple[Priority, ...] = ()
    deleting: bool = False


@dataclass(frozen=True)
class Snapshot:
    """`members` and `nodes` may be the cache's own, so use a snapshot at once and do not keep it."""

    target: Target
    members: Members
    nodes: Nodes = field(default_factory=Nodes)
    sees_all_namespaces: bool = True
