"""Models the parts that we read of a pod, as msgspec structs."""

from typing import Any

import msgspec

from crds.external.gameserver import ServerCondition, ServerMetadata, Struct
from crds.labels import STATE_LABEL


class _PodCondition(ServerCondition):
    last_transition_time: Any = None


class Termination(Struct):
    exit_code: int = 0
    reason: str = ""
    finished_at: Any = None


class _ContainerState(Struct):
    running: Struct | None = None
    terminated: Termination | None = None


class ContainerStatus(Struct):
    name: str = ""
    ready: bool = False
    container_id: str = msgspec.field(default="", name="containerID")
    restart_count: int = 0
    state: _ContainerState | None = None
    last_state: _ContainerState | None = None


class PodStatus(Struct):
    phase: str = ""
    conditions: list[_PodCondition] | None = None
    container_statuses: list[ContainerStatus] | None = None


class _Container(Struct):
    name: str = ""


class _PodSpec(Struct):
    node_name: str | None = None
    containers: list[_Container] | None = None
    restart_policy: str = "Always"


class _WrittenLabels(Struct):
    state: Struct | None = msgspec.field(default=None, name=f"f:{STATE_LABEL}")


class _WrittenMetadata(Struct):
    labels: _WrittenLabels | None = msgspec.field(default=None, name="f:labels")
    annotations: dict[str, Struct] | None = msgspec.field(default=None, name="f:annotations")


class _WrittenFields(Struct):
    metadata: _WrittenMetadata | None = msgspec.field(default=None, name="f:metadata")


class FieldManager(Struct):
    """One entry of managedFields: what a client has written, and when, by the API server's clock, it last wrote."""

    time: Any = None
    subresource: str = ""
    fields_v1: _WrittenFields | None = None


class _PodMetadata(ServerMetadata):
    managed_fields: list[FieldManager] | None = None


class Pod(Struct):
    metadata: _PodMetadata
    spec: _PodSpec | None = None
    status: PodStatus | None = None
