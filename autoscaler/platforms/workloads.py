"""Builds the records of a workload and of its servers, for the adapters of other controllers' workloads."""

from collections.abc import Mapping
from sys import intern
from typing import Any

from msgspec.structs import replace

from autoscaler.platforms.cordons import read_cordon
from autoscaler.platforms.steering import read_usage
from crds.external.gameserver import ServerMetadata
from crds.external.workloads import WorkloadModel, WorkloadStatus
from crds.fleetautoscaler import TargetId
from policies.servers import SHUTDOWN, UNREADABLE, Child, Server, Standing
from policies.snapshot import Workload

# The conditions by which a Deployment and a CloneSet say that they can't create or delete a pod.
_REFUSALS = ("ReplicaFailure", "FailedScale")


def workload(model: WorkloadModel, replicas: int, template_annotations: Mapping[str, Any], **rules: Any) -> Workload:
    metadata, status = model.metadata, model.status or WorkloadStatus()
    rules.setdefault("reported", status.replicas)
    template = read_usage(template_annotations)[0]
    observed = status.observed_generation >= metadata.generation
    revision = status.update_revision.rpartition("-")[2]
    return Workload(
        id=TargetId(model.API_VERSIONS[0].partition("/")[0], model.KIND, metadata.namespace, metadata.name),
        replicas=replicas,
        template=template,
        starts={revision: template} if observed and revision else {},
        rolled_out=observed and status.updated_replicas >= max(1, status.replicas, status.current_replicas),
        deleting=metadata.deletion_timestamp is not None,
        labels=metadata.labels,
        annotations=metadata.annotations,
        observed=observed,
        has_status=model.status is not None,
        generation=metadata.generation,
        observed_generation=status.observed_generation,
        creation_refused=any(each.type in _REFUSALS and each.status == "True" for each in status.conditions),
        uid=metadata.uid,
        **rules,
    )


def workload_server(
    metadata: ServerMetadata, owner: TargetId, state: str, node: str, revision: object, child: Child, standing: Standing
) -> Server:
    usage, complaints = read_usage(metadata.annotations)
    cordon, labels = read_cordon(metadata)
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
        child=replace(child, complaints=child.complaints + complaints) if complaints else child,
        standing=standing,
        cordon=cordon,
        labels=labels,
    )
