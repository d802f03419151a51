"""Reads a plain pod as a game server, by the conventions that workloads and our own set share."""

from crds.external.gameserver import ServerMetadata
from crds.external.pod import Pod, PodStatus
from crds.labels import STATE_LABEL
from policies.servers import ALLOCATED, EXITED, READY, RESERVED, STARTING, UNHEALTHY

_NO_STATUS = PodStatus()
_CLAIMS = {"allocated": ALLOCATED, "reserved": RESERVED}
_ENDINGS = {"Succeeded": EXITED, "Failed": UNHEALTHY}


def status_of(pod: Pod) -> PodStatus:
    return pod.status or _NO_STATUS


def node_of(pod: Pod) -> str:
    return (pod.spec.node_name or "") if pod.spec else ""


def is_ready(pod: Pod) -> bool:
    conditions = status_of(pod).conditions or ()
    return any(condition.type == "Ready" and condition.status == "True" for condition in conditions)


def claimed_as(metadata: ServerMetadata) -> str | None:
    """Returns Allocated or Reserved if the state label says so, in any case: `allocated` protects a match too."""
    written = (metadata.labels or {}).get(STATE_LABEL)
    return _CLAIMS.get(str(written).lower())


def state_of(pod: Pod) -> str:
    return _ENDINGS.get(status_of(pod).phase) or claimed_as(pod.metadata) or (READY if is_ready(pod) else STARTING)
