"""Models the parts that we read of a pod, and of OpenKruiseGame's and Carrier's GameServers, as msgspec structs."""

from typing import Any

import msgspec

from crds.external.gameserver import ServerMetadata
from crds.labels import STATE_LABEL


class _Part(msgspec.Struct, rename="camel", gc=False):
    pass


class _Condition(_Part):
    type: str = ""
    status: str = ""


class _PodCondition(_Condition):
    last_transition_time: Any = None


class Termination(_Part):
    exit_code: int = 0
    finished_at: Any = None


class _ContainerState(_Part):
    running: _Part | None = None
    terminated: Termination | None = None


class ContainerStatus(_Part):
    name: str = ""
    ready: bool = False
    container_id: str = msgspec.field(default="", name="containerID")
    restart_count: int = 0
    state: _ContainerState | None = None
    last_state: _ContainerState | None = None


class PodStatus(_Part):
    phase: str = ""
    conditions: list[_PodCondition] | None = None
    container_statuses: list[ContainerStatus] | None = None


class _Container(_Part):
    name: str = ""


class _PodSpec(_Part):
    node_name: str | None = None
    containers: list[_Container] | None = None


class _WrittenLabels(_Part):
    state: _Part | None = msgspec.field(default=None, name=f"f:{STATE_LABEL}")


class _WrittenMetadata(_Part):
    labels: _WrittenLabels | None = msgspec.field(default=None, name="f:labels")
    annotations: dict[str, _Part] | None = msgspec.field(default=None, name="f:annotations")


class _WrittenFields(_Part):
    metadata: _WrittenMetadata | None = msgspec.field(default=None, name="f:metadata")


class FieldManager(_Part):
    """One entry of managedFields: what a client has written, and when, by the API server's clock, it last wrote."""

    time: Any = None
    subresource: str = ""
    fields_v1: _WrittenFields | None = None


class _PodMetadata(ServerMetadata):
    managed_fields: list[FieldManager] | None = None


class Pod(_Part):
    metadata: _PodMetadata
    spec: _PodSpec | None = None
    status: PodStatus | None = None


class KruiseSpec(_Part):
    ops_state: str | None = None
    deletion_priority: int | str | None = None


class _Host(_Part):
    host_ip: str = msgspec.field(default="", name="hostIP")


class _ProbeResult(_Part):
    name: str = ""
    # Empty until the probe has run.
    status: str = ""


class _Network(_Part):
    network_type: str = ""
    desired_network_state: str = ""
    current_network_state: str = ""

    @property
    def is_down(self) -> bool:
        """A server whose set asks for no network has all three empty."""
        is_used = self.network_type or self.desired_network_state or self.current_network_state
        return bool(is_used) and self.current_network_state != "Ready"


class KruiseStatus(_Part):
    network_status: _Network | None = None
    current_state: str = ""
    service_qualities_conditions: list[_ProbeResult] | None = None
    pod_status: _Host | None = None


class KruiseServer(_Part):
    metadata: ServerMetadata
    spec: KruiseSpec | None = None
    status: KruiseStatus | None = None


class _Constraint(_Part):
    type: str = ""
    effective: bool | None = None


class CarrierSpec(_Part):
    constraints: list[_Constraint] | None = None
    readiness_gates: list[str] | None = None
    deletable_gates: list[str] | None = None


class CarrierStatus(_Part):
    state: str = ""
    address: str | None = None
    node_name: str | None = None
    conditions: list[_Condition] | None = None


class CarrierServer(_Part):
    metadata: ServerMetadata
    spec: CarrierSpec | None = None
    status: CarrierStatus | None = None
