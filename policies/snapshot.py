"""Defines the snapshot of a target and its servers, on which a decision is made."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Generic, TypeAlias, TypeGuard, TypeVar

from crds.fleetautoscaler import FleetAutoscaler
from policies.census import Census, Members, Nodes
from policies.model.leaving import NodeTrouble, Taints
from policies.servers import ABORTED, DRAINING, NO_CORDON, Server
from policies.targets import ChildSet, SetTarget, Target, Workload

__all__ = [
    "SetSnapshot",
    "Snapshot",
    "SnapshotOf",
    "Target",
    "WorkloadSnapshot",
    "is_set",
    "is_workload",
    "named_signs",
    "snapshot_of",
]

T_co = TypeVar("T_co", bound=Target, covariant=True)


@dataclass(frozen=True)
class SnapshotOf(Generic[T_co]):
    """Holds a target and its servers at one moment. It may share them with the cache, so use it at once and drop it."""

    target: T_co
    members: Members
    nodes: Nodes = field(default_factory=Nodes)
    sees_all_namespaces: bool = True
    # The names of servers that the autoscaler counts as cordoned: they are about to be, or are outside `allocatable`.
    excluded: Collection[str] = ()
    # The names of cordoned servers that it counts as open, since it is about to uncordon them.
    reopening: Collection[str] = ()
    # The servers, by name, that have had no address for so long that they will get none.
    unreachable: Collection[str] = ()

    def is_closed(self, server: Server) -> bool:
        """Whether a server's cordon, or its exclusion, keeps it from counting as spare."""
        if self.target.quarantines(server):
            return True
        if server.cordon is NO_CORDON or (server.cordon.reason == DRAINING and not server.cordon.by_user):
            return server.name in self.excluded  # That cordon only follows a drain, which may have ended.
        return server.name not in self.reopening

    def is_open(self, server: Server) -> bool:
        """Whether a server counts as able to take players, once it is Ready."""
        return not (self.is_closed(server) or server.child.ops_state or server.child.draining)

    def closed(self) -> list[Server]:
        """Returns the servers for which `is_closed` holds, without looking at all the others."""
        cordoned = self.members.cordoned
        excluded = (self.members.named(name) for name in self.excluded if name not in cordoned)
        closed = [server for server in (*cordoned.values(), *excluded) if server and self.is_closed(server)]
        return closed + [server for server in self.quarantined_but_open() if server.name not in self.excluded]

    def quarantined_but_open(self) -> list[Server]:
        """Returns the servers of aborted revisions that have no cordon. Usually the totals show that there is none."""
        members = self.members
        aborted = self.target.quarantined
        if not aborted or sum(members.revisions[revision] for revision in aborted) == members.cordon_reasons[ABORTED]:
            return []
        return [server for server in members.live() if server.revision in aborted and server.cordon is NO_CORDON]

    @property
    def leaving_nodes(self) -> Mapping[str, Taints]:
        return self.nodes.leaving_for(self.target.id)

    def leaving_taints(self, server: Server) -> Taints:
        """Returns why a server has to leave its node. It is empty if the server may stay."""
        return self.nodes.departures.taints_of(server, self.target.id, self.target.tolerated)

    def node_trouble(self) -> NodeTrouble | None:
        """Says why servers stay on nodes that they should leave, if any do."""
        stopped = self.nodes.departures.why_stopped(self.target.id, self.target.tolerated)
        return stopped or self.nodes.troubles.get(self.target.id)


Snapshot: TypeAlias = SnapshotOf[Target]
SetSnapshot: TypeAlias = SnapshotOf[SetTarget]
WorkloadSnapshot: TypeAlias = SnapshotOf[Workload]


def is_set(snapshot: Snapshot) -> TypeGuard[SetSnapshot]:
    return isinstance(snapshot.target, SetTarget)


def is_workload(snapshot: Snapshot) -> TypeGuard[WorkloadSnapshot]:
    return isinstance(snapshot.target, Workload)


def named_signs(target: Target | None, autoscaler: FleetAutoscaler | None) -> Taints:
    """Returns what a target, and the autoscaler that acts on it, name in leaveNodesWith."""
    signs = target.leave_nodes_with if target else frozenset()
    if autoscaler is None or autoscaler.spec.mode != "Apply" or autoscaler.is_agones_kind:
        return signs
    named = autoscaler.spec.leave_nodes_with
    return signs | named.signs if named else signs


def snapshot_of(
    target: Target,
    server_index: Census,
    *,
    sees_all_namespaces: bool,
    name_taken: bool,
    child_sets: Iterable[ChildSet] = (),
) -> Snapshot:
    """Builds a snapshot from an index. `name_taken` says whether there is a Fleet of the target's name."""
    members = server_index.members(target.id)
    target = target.with_surroundings(name_taken=name_taken, child_sets=child_sets).with_capacities_of(members)
    return SnapshotOf(target, target.own_servers(members), server_index.nodes, sees_all_namespaces)
