"""Models the parts that we read of a pod, and of OpenKruiseGame's and Carrier's GameServers, as msgspec structs."""

import msgspec

from crds.external.gameserver import ServerMetadata


class _Part(msgspec.Struct, rename="camel", gc=False):
    pass


class _Condition(_Part):
    type: str = ""
    status: str = ""


class ContainerStatus(_Part):
    name: str = ""
    ready: bool = False
    container_id: str = msgspec.field(default="", name="containerID")


class PodStatus(_Part):
    phase: str = ""
    conditions: list[_Condition] | None = None
    container_statuses: list[ContainerStatus] | None = None


class _PodSpec(_Part):
    node_name: str | None = None


class Pod(_Part):
    metadata: ServerMetadata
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


class KruiseStatus(_Part):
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
