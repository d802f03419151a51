"""Builds the records of a workload and of its servers, for any platform whose own controller runs the servers."""

from collections.abc import Mapping
from sys import intern
from typing import Any

from msgspec.structs import replace

from autoscaler.platforms.cordons import read_cordon
from autoscaler.platforms.steering import read_usage
from crds.external.gameserver import ServerMetadata
from crds.external.workloads import WorkloadModel, WorkloadStatus
from crds.fleetautoscaler import TargetId
from policies.servers import NO_GAME, SHUTDOWN, UNREADABLE, Child, Game, Server, Standing
from policies.targets import Workload

# The conditions by which a Deployment and a CloneSet say that they can't create or delete a pod.
_REFUSALS = ("ReplicaFailure", "FailedScale")


def read_workload(
    model: WorkloadModel, *, replicas: int, template_annotations: Mapping[str, Any], selector: str
) -> Workload:
    """Reads what all workloads have in common. A platform then replaces the fields in which it differs."""
    metadata = model.metadata
    status = model.status or WorkloadStatus()
    group = model.API_VERSIONS[0].partition("/")[0]
    template = read_usage(template_annotations)[0]
    observed = status.observed_generation >= metadata.generation
    revision = status.update_revision.rpartition("-")[2]
    is_refused = any(condition.type in _REFUSALS and condition.status == "True" for condition in status.conditions)
    return Workload(
        id=TargetId(group, model.KIND, metadata.namespace, metadata.name),
        uid=metadata.uid,
        replicas=replicas,
        selector=selector,
        template=template,
        starts={revision: template} if observed and revision else {},
        rolled_out=observed and status.updated_replicas >= max(1, status.replicas, status.current_replicas),
        deleting=metadata.deletion_timestamp is not None,
        labels=metadata.labels,
        annotations=metadata.annotations,
        reported=status.replicas,
        observed=observed,
        has_status=model.status is not None,
        generation=metadata.generation,
        observed_generation=status.observed_generation,
        creation_refused=is_refused,
    )


def workload_server(
    metadata: ServerMetadata,
    owner: TargetId,
    *,
    state: str,
    node: str,
    child: Child,
    standing: Standing,
    revision: object = "",
    game: Game = NO_GAME,
) -> Server:
    """Adds what our labels and annotations say to what a platform has read of one of its servers."""
    usage, complaints = read_usage(metadata.annotations)
    cordon, labels = read_cordon(metadata)
    if complaints:
        child = replace(child, complaints=child.complaints + complaints)
    return Server(
        name=metadata.name,
        state=UNREADABLE if complaints and state != SHUTDOWN else state,
        owner=owner,
        node=intern(node),
        created=metadata.created,
        usage=usage,
        terminating=metadata.deletion_timestamp is not None,
        revision=intern(str(revision or "")),
        version=metadata.version,
        child=child,
        standing=standing,
        cordon=cordon,
        labels=labels,
        game=game,
    )
