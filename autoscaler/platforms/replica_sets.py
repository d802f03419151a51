"""Reads the pods of a workload that runs them through ReplicaSets, and hands victims over by deletion cost."""

from math import inf

from msgspec.structs import replace

from autoscaler.kube.resources import Resource
from autoscaler.platforms.adapter import ByCost, ChildSetKind, Platform, ServerKind, Write
from autoscaler.platforms.pod_workloads import POD_COST, plain_pods, read_pod_workload, workload_pod
from autoscaler.platforms.rbac import POD_PERMISSIONS, Switch, allow, read_and_scale
from autoscaler.platforms.steering import annotation, strict_cost
from crds.external.gameserver import OwnerReference, ServerMetadata
from crds.external.pod import Pod
from crds.external.workloads import PodWorkloadModel
from crds.fleetautoscaler import TargetId
from policies.servers import Server

_LOWEST_COST = -(2**31)


class _ByPodCost(ByCost):
    settle_seconds = inf  # Any pod can be probed, so the commit always waits for the probe's answer.

    def fence_and_probe(self, server: Server) -> list[Write]:
        """Fences the pod and clears its owner's `controller` flag, which the ReplicaSet sets again by adopting it."""
        patch = self.fence(server)
        patch["metadata"]["ownerReferences"] = [{"uid": server.child.owner_uid, "controller": False}]
        return [Write(patch, strategic=True)]


def _hash_in(replica_set_name: str) -> str:
    return replica_set_name.rpartition("-")[2]


_HAND_OFF = _ByPodCost(POD_COST, _LOWEST_COST)
_REPLICA_SETS = ChildSetKind(Resource("apps/v1", "replicasets"), "ReplicaSet", revision_of=_hash_in)


def through_replica_sets(
    resource: Resource, model: type[PodWorkloadModel], *, hash_label: str, switch: str, description: str
) -> Platform:
    """Returns the platform of a workload that names each ReplicaSet after itself and the hash of its template.

    `hash_label` is the label in which each pod has that hash. `switch` and `description` are for the chart.
    """
    permissions = (*read_and_scale(resource), allow("list watch", _REPLICA_SETS.resource), *POD_PERMISSIONS)
    return Platform(
        resource=resource,
        model=model,
        read=read_pod_workload,
        servers=_pods_of(resource.api_version.partition("/")[0], model.KIND, hash_label),
        hand_off=_HAND_OFF,
        child_sets=_REPLICA_SETS,
        switches=(Switch(switch, description, permissions),),
    )


def _pods_of(group: str, kind: str, hash_label: str) -> ServerKind:
    def owner_of(metadata: ServerMetadata, default_namespace: str) -> TargetId | None:
        """Takes the workload's name from the ReplicaSet's, so that the ReplicaSet does not have to be looked up."""
        replica_set = _replica_set_of(metadata)
        suffix = f"-{(metadata.labels or {}).get(hash_label)}"
        if replica_set is None or not replica_set.name.endswith(suffix):
            return None
        return TargetId(group, kind, metadata.namespace or default_namespace, replica_set.name.removesuffix(suffix))

    def read(pod: Pod, default_namespace: str) -> Server | None:
        metadata = pod.metadata
        owner = owner_of(metadata, default_namespace)
        if owner is None:
            return None
        written = annotation(metadata, POD_COST)
        standing = replace(
            _HAND_OFF.standing(metadata, written),
            # A pod that already has the lowest cost, as from a leftover fence, ties with our victims even if in use.
            heeds_cost=strict_cost(written, 32) != _LOWEST_COST,
            can_probe=metadata.controller is not None,
        )
        cost = strict_cost(standing.original, 32) or 0
        return workload_pod(pod, owner, standing=standing, cost=cost, revision=(metadata.labels or {}).get(hash_label))

    return plain_pods(owner_of, read)


def _replica_set_of(metadata: ServerMetadata) -> OwnerReference | None:
    owner = metadata.controller
    if owner is None:  # A pod that is being probed has no controller, only an owner.
        owner = next((other for other in metadata.owner_references or () if other.kind == "ReplicaSet"), None)
    if owner is not None and (owner.group, owner.kind) == ("apps", "ReplicaSet"):
        return owner
    return None
