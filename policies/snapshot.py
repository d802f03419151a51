"""Everything that a decision about one target may depend on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Generic, NamedTuple, TypeAlias, TypeGuard, TypeVar

from crds.fleetautoscaler import TargetId
from crds.gameserverset import GameServerSetSpec
from crds.release import Release
from policies.census import Census, Members, Nodes
from policies.servers import Key, Server, Usage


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
    labels: Mapping[str, object] = field(default_factory=dict)
    annotations: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class SetTarget(Target):
    """Our own GameServerSet, where we choose the victims."""

    uid: str
    spec: GameServerSetSpec
    release: Release
    approval: str = ""
    undo_request: str = ""
    # Taints that its servers would be scheduled onto regardless; "" stands for all.
    tolerated: frozenset[str] = frozenset()
    # An Agones Fleet has the same name.
    name_taken: bool = False

    @property
    def revision(self) -> str:
        return self.spec.template.revision

    def outdated(self, server: Server) -> bool:
        return server.revision not in (self.revision, "")


T_co = TypeVar("T_co", bound=Target, covariant=True)


@dataclass(frozen=True)
class SnapshotOf(Generic[T_co]):
    """`members` and `nodes` may be the cache's own, so use a snapshot at once and do not keep it."""

    target: T_co
    members: Members
    nodes: Nodes = field(default_factory=Nodes)
    sees_all_namespaces: bool = True


Snapshot: TypeAlias = SnapshotOf[Target]
SetSnapshot: TypeAlias = SnapshotOf[SetTarget]


def is_set(snapshot: Snapshot) -> TypeGuard[SetSnapshot]:
    return isinstance(snapshot.target, SetTarget)


def snapshot_of(target: Target, census: Census, *, sees_all_namespaces: bool, name_taken: bool) -> Snapshot:
    """`name_taken`: whether there is a Fleet of the target's name, which matters only to a set."""
    members = census.members(target.id).with_blanks_as(target.template)
    if isinstance(target, SetTarget):
        target, members = replace(target, name_taken=name_taken), members.owned_by(target.uid)
    return SnapshotOf(target, members, census.nodes, sees_all_namespaces)
