"""Reads a plain pod as a game server, by the conventions that Deployments, CloneSets and our own set share."""

from crds.external.gameserver import ServerMetadata
from crds.external.workload_servers import Pod, PodStatus
from crds.labels import STATE_LABEL
from policies.servers import ALLOCATED, EXITED, READY, RESERVED, STARTING, UNHEALTHY

_NO_STATUS = PodStatus()
_ENDINGS = {"Succeeded": EXITED, "Failed": UNHEALTHY}


def status_of(pod: Pod) -> PodStatus:
    return pod.status or _NO_STATUS


def node_of(pod: Pod) -> str:
    return pod.spec.node_name or "" if pod.spec else ""


def is_ready(pod: Pod) -> bool:
    return any(each.type == "Ready" and each.status == "True" for each in status_of(pod).conditions or ())


def claimed_as(metadata: ServerMetadata) -> str | None:
    """Return Allocated or Reserved if the state label says so. Case is ignored, so `allocated` protects a match too."""
    return {"allocated": ALLOCATED, "reserved": RESERVED}.get(str((metadata.labels or {}).get(STATE_LABEL)).lower())


def state_of(pod: Pod) -> str:
    return _ENDINGS.get(status_of(pod).phase) or claimed_as(pod.metadata) or (READY if is_ready(pod) else STARTING)
