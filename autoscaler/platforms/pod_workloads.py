"""Reads Deployments, Kruise CloneSets and their pods, and hands victims over by deletion cost or by name."""

from collections.abc import Collection, Sequence
from math import inf

from msgspec.structs import replace

from autoscaler.kube.resources import CLONE_SETS, PODS, Resource
from autoscaler.platforms.adapter import ByCost, ChildSetKind, HandOff, Json, Platform, ServerKind, Write
from autoscaler.platforms.game_exits import read_game_exit
from autoscaler.platforms.pods import is_ready, node_of, state_of, status_of
from autoscaler.platforms.steering import annotation, read_child, strict_cost
from autoscaler.platforms.workloads import workload, workload_server
from crds.external.gameserver import ServerMetadata
from crds.external.workload_servers import Pod
from crds.external.workloads import CloneSet, Deployment
from crds.fields.scale_down import DEFAULT_ORDER
from crds.fleetautoscaler import TargetId
from crds.labels import OUR_SET_LABEL
from policies.servers import EXITED, SHUTDOWN, UNHEALTHY, Server
from policies.snapshot import Workload

POD_COST = "controller.kubernetes.io/pod-deletion-cost"
_LOWEST_COST = -(2**31)
_TEMPLATE_HASH = "pod-template-hash"
_PHASES = {"Unknown": 1, "Running": 2}
_TOP_TIER = 11
_EXCLUDE_PREPARING_DELETE = "apps.kruise.io/cloneset-scaling-exclude-preparing-delete"


class _ByName(HandOff):
    """Hands victims over in a CloneSet's `podsToDelete`. Its controller removes each name once the pod has gone."""

    def commit(self, body: Json, victims: Sequence[Server], replicas: int, holes: Collection[int] = ()) -> Json | None:
        named = (body["spec"].get("scaleStrategy") or {}).get("podsToDelete") or []
        names = [*named, *(each.name for each in victims if each.name not in named)]
        return {"spec": {"replicas": replicas, "scaleStrategy": {"podsToDelete": names}}} if victims else None


class _ByPodCost(ByCost):
    settle_seconds = inf  # Any pod can be probed, so the commit always waits for the probe's answer.

    def fence_and_probe(self, server: Server) -> list[Write]:
        """Fence the pod and clear its owner's `controller` flag, which the ReplicaSet sets again by adopting it."""
        patch = self.fence(server)
        patch["metadata"]["ownerReferences"] = [{"uid": server.child.owner_uid, "controller": False}]
        return [Write(patch, strategic=True)]


_BY_COST, _BY_NAME = _ByPodCost(POD_COST, _LOWEST_COST), _ByName()


def _owner(metadata: ServerMetadata, default_namespace: str) -> TargetId | None:
    """Return the Deployment or CloneSet that a pod belongs to, if any.

    A ReplicaSet is named after its Deployment and the template's hash, so it does not have to be looked up.
    """
    # A pod that is being probed has no controller, only an owner.
    owners = (each for each in metadata.owner_references or () if each.kind == "ReplicaSet")
    controller, namespace = metadata.controller or next(owners, None), metadata.namespace or default_namespace
    if controller is None:
        return None
    group, suffix = controller.api_version.partition("/")[0], f"-{(metadata.labels or {}).get(_TEMPLATE_HASH)}"
    if (group, controller.kind) == ("apps", "ReplicaSet") and controller.name.endswith(suffix):
        return TargetId("apps", "Deployment", namespace, controller.name.removesuffix(suffix))
    if (group, controller.kind) == ("apps.kruise.io", "CloneSet"):
        return TargetId(group, "CloneSet", namespace, controller.name)
    return None


def _tier(pod: Pod) -> int:
    """Rank a pod as a ReplicaSet does before it compares costs: by being scheduled, then phase, then readiness."""
    return 6 * bool(node_of(pod)) + 2 * _PHASES.get(status_of(pod).phase, 0) + is_ready(pod)


def read_pod(pod: Pod, default_namespace: str = "default") -> Server | None:
    metadata, state = pod.metadata, state_of(pod)
    owner, labels = _owner(metadata, default_namespace), metadata.labels or {}
    if owner is None:
        return None
    written, draining = annotation(metadata, POD_COST), False
    if owner.kind == "Deployment":
        standing = _BY_COST.standing(metadata, written)
        cost = strict_cost(standing.original, 32) or 0
        # A pod that already has the lowest cost, as from a leftover fence, ties with our victims even if it is in use.
        heeds_cost = strict_cost(written, 32) != _LOWEST_COST
        standing = replace(standing, heeds_cost=heeds_cost, can_probe=metadata.controller is not None)
    else:
        standing, cost = _BY_NAME.standing(metadata, None), strict_cost(written, 32) or 0
        # Kruise goes on counting a pod that waits for its pre-delete hook, which can take as long as a match.
        draining = labels.get("lifecycle.apps.kruise.io/state") == "PreparingDelete"
        if "apps.kruise.io/specified-delete" in labels and not draining:
            state = SHUTDOWN
    child = read_child(metadata, default_cost=cost)
    game_exit, doubts = read_game_exit(pod)
    return workload_server(
        metadata,
        owner,
        # Neither controller counts a pod that has ended.
        SHUTDOWN if state in (EXITED, UNHEALTHY) else state,
        node_of(pod),
        labels.get(_TEMPLATE_HASH),
        replace(child, draining=draining, complaints=child.complaints + doubts, game_exit=game_exit),
        replace(standing, tier=(tier := _tier(pod)), goes_first=tier < _TOP_TIER),
    )


def read_pod_workload(model: Deployment | CloneSet) -> Workload:
    spec, rules = model.spec, {}
    if isinstance(model, CloneSet):
        scaling = model.spec.scale_strategy
        excludes = scaling.exclude_preparing_delete or model.metadata.labels.get(_EXCLUDE_PREPARING_DELETE) == "true"
        rules = {"exact": True, "named": frozenset(scaling.pods_to_delete), "counts_draining": not excludes}
    return workload(
        model,
        1 if spec.replicas is None else spec.replicas,
        spec.template.metadata.annotations,
        selector=str(spec.selector),
        default_order=DEFAULT_ORDER,
        **rules,
    )


WORKLOAD_PODS = ServerKind(PODS, "Pod", Pod, _owner, read_pod, selector=f"!{OUR_SET_LABEL}")
REPLICA_SETS = ChildSetKind(Resource("apps/v1", "replicasets"), "ReplicaSet")
DEPLOYMENT = Platform(
    resource=Resource("apps/v1", "deployments"),
    model=Deployment,
    read=read_pod_workload,
    servers=WORKLOAD_PODS,
    hand_off=_BY_COST,
    child_sets=REPLICA_SETS,
)
CLONE_SET = Platform(
    resource=CLONE_SETS, model=CloneSet, read=read_pod_workload, servers=WORKLOAD_PODS, hand_off=_BY_NAME
)
