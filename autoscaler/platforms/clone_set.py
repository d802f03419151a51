"""Reads Kruise's CloneSets and their pods, and hands victims over by name."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from pydantic import Field

from autoscaler.kube.resources import CLONE_SETS
from autoscaler.platforms.adapter import HandOff, Json, Platform
from autoscaler.platforms.pod_workloads import POD_COST, TEMPLATE_HASH, plain_pods, read_pod_workload, workload_pod
from autoscaler.platforms.rbac import POD_PERMISSIONS, Switch, allow, read_and_scale
from autoscaler.platforms.steering import annotation, strict_cost
from crds.base import ExternalModel
from crds.external.gameserver import ServerMetadata
from crds.external.pod import Pod
from crds.external.workloads import PodWorkloadModel, PodWorkloadSpec
from crds.fleetautoscaler import TargetId
from policies.servers import Server
from policies.targets import Workload

_GROUP = "apps.kruise.io"
_EXCLUDE_PREPARING_DELETE = "apps.kruise.io/cloneset-scaling-exclude-preparing-delete"


class _ScaleStrategy(ExternalModel):
    pods_to_delete: list[str] = Field(default_factory=list)
    exclude_preparing_delete: bool = False


class _CloneSetSpec(PodWorkloadSpec):
    scale_strategy: _ScaleStrategy = Field(default_factory=_ScaleStrategy)


class CloneSet(PodWorkloadModel):
    KIND = "CloneSet"
    API_VERSIONS = ("apps.kruise.io/v1alpha1", "apps.kruise.io/v1beta1")
    spec: _CloneSetSpec


class _ByName(HandOff):
    """Hands victims over in `podsToDelete`. Kruise removes each name once the pod has gone."""

    def commit(self, body: Json, victims: Sequence[Server], replicas: int, holes: Collection[int] = ()) -> Json | None:
        if not victims:
            return None
        named = (body["spec"].get("scaleStrategy") or {}).get("podsToDelete") or []
        added = [server.name for server in victims if server.name not in named]
        return {"spec": {"replicas": replicas, "scaleStrategy": {"podsToDelete": [*named, *added]}}}


_HAND_OFF = _ByName()


def _owner(metadata: ServerMetadata, default_namespace: str) -> TargetId | None:
    controller = metadata.controller
    if controller is None or (controller.group, controller.kind) != (_GROUP, CloneSet.KIND):
        return None
    return TargetId(_GROUP, CloneSet.KIND, metadata.namespace or default_namespace, controller.name)


def _read_pod(pod: Pod, default_namespace: str) -> Server | None:
    metadata = pod.metadata
    owner = _owner(metadata, default_namespace)
    if owner is None:
        return None
    labels = metadata.labels or {}
    # Kruise goes on counting a pod that waits for its pre-delete hook, which can take as long as a match.
    draining = labels.get("lifecycle.apps.kruise.io/state") == "PreparingDelete"
    return workload_pod(
        pod,
        owner,
        standing=_HAND_OFF.standing(metadata, None),
        cost=strict_cost(annotation(metadata, POD_COST), 32) or 0,
        revision=labels.get(TEMPLATE_HASH),
        draining=draining,
        is_given_up="apps.kruise.io/specified-delete" in labels and not draining,
    )


def _read_clone_set(model: CloneSet) -> Workload:
    scaling = model.spec.scale_strategy
    excludes = scaling.exclude_preparing_delete or model.metadata.labels.get(_EXCLUDE_PREPARING_DELETE) == "true"
    workload = read_pod_workload(model)
    return replace(workload, exact=True, named=frozenset(scaling.pods_to_delete), counts_draining=not excludes)


_PERMISSIONS = (*read_and_scale(CLONE_SETS), allow("patch", CLONE_SETS), *POD_PERMISSIONS)
CLONE_SET = Platform(
    resource=CLONE_SETS,
    model=CloneSet,
    read=_read_clone_set,
    servers=plain_pods(_owner, _read_pod),
    hand_off=_HAND_OFF,
    switches=(Switch("cloneSets", "Kruise's CloneSets.", _PERMISSIONS),),
)
