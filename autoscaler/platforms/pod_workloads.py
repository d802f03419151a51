"""Reads what all workloads of plain pods have in common, and lets them share one watch of the pods."""

import dataclasses
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from autoscaler.kube.resources import PODS
from autoscaler.platforms.adapter import Platform, ServerKind
from autoscaler.platforms.game_exits import read_game
from autoscaler.platforms.pods import is_ready, node_of, state_of, status_of
from autoscaler.platforms.steering import read_child
from autoscaler.platforms.workloads import read_workload, workload_server
from crds.external.gameserver import ServerMetadata
from crds.external.pod import Pod
from crds.external.workloads import PodWorkloadModel
from crds.fields.scale_down import DEFAULT_ORDER
from crds.fleetautoscaler import TargetId
from crds.labels import OUR_SET_LABEL
from policies.servers import EXITED, SHUTDOWN, UNHEALTHY, Server, Standing
from policies.targets import Workload

POD_COST = "controller.kubernetes.io/pod-deletion-cost"
TEMPLATE_HASH = "pod-template-hash"
_PHASES = {"Unknown": 1, "Running": 2}
_TOP_TIER = 11


def read_pod_workload(model: PodWorkloadModel) -> Workload:
    spec = model.spec
    workload = read_workload(
        model,
        replicas=1 if spec.replicas is None else spec.replicas,
        template_annotations=spec.template.metadata.annotations,
        selector=str(spec.selector),
    )
    return dataclasses.replace(workload, default_order=DEFAULT_ORDER)


def workload_pod(
    pod: Pod,
    owner: TargetId,
    *,
    standing: Standing,
    cost: int,
    revision: object,
    draining: bool = False,
    is_given_up: bool = False,
) -> Server:
    """Reads a workload's pod. `is_given_up` says that its controller no longer counts it, though it still runs."""
    state = state_of(pod)
    if is_given_up or state in (EXITED, UNHEALTHY):  # No controller counts a pod that has ended.
        state = SHUTDOWN
    child = read_child(pod.metadata, draining=draining, default_cost=cost)
    game, doubts = read_game(pod)
    tier = _tier(pod)
    return workload_server(
        pod.metadata,
        owner,
        state=state,
        node=node_of(pod),
        revision=revision,
        child=replace(child, complaints=child.complaints + doubts),
        game=game,
        standing=replace(standing, tier=tier, goes_first=tier < _TOP_TIER),
    )


def _tier(pod: Pod) -> int:
    """Ranks a pod as a ReplicaSet does before it compares costs: by being scheduled, then phase, then readiness."""
    return 6 * bool(node_of(pod)) + 2 * _PHASES.get(status_of(pod).phase, 0) + is_ready(pod)


def plain_pods(
    owner: Callable[[ServerMetadata, str], TargetId | None], read: Callable[[Pod, str], Server | None]
) -> ServerKind:
    """Describes a workload's pods. Both functions return None for a pod of any other platform."""
    return ServerKind(PODS, "Pod", Pod, owner, read, selector=f"!{OUR_SET_LABEL}")


def sharing_one_watch(platforms: Sequence[Platform]) -> tuple[ServerKind, list[Platform]]:
    """Returns one kind of server that reads the pods of all these platforms, and the platforms with that kind.

    No selector tells their pods apart, so with a kind of its own each would watch every pod of the cluster.
    """
    kinds = [platform.servers for platform in platforms if platform.servers.are_plain_pods]

    def owner(metadata: ServerMetadata, default_namespace: str) -> TargetId | None:
        for kind in kinds:
            if target := kind.owner(metadata, default_namespace):
                return target
        return None

    def read(pod: Pod, default_namespace: str) -> Server | None:
        for kind in kinds:
            if server := kind.read(pod, default_namespace):
                return server
        return None

    shared = plain_pods(owner, read)
    return shared, [
        dataclasses.replace(platform, servers=shared) if platform.servers in kinds else platform
        for platform in platforms
    ]
