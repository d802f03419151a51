"""Reads OpenKruiseGame's GameServerSets and GameServers, and hands victims over by reserving their ids."""

import dataclasses
import re
from collections.abc import Collection, Sequence
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace
from pydantic import AfterValidator, Field

from autoscaler.kube.resources import Resource
from autoscaler.platforms.adapter import ChildSetKind, HandOff, Json, Platform, ServerKind
from autoscaler.platforms.rbac import Switch, allow, read_and_scale
from autoscaler.platforms.workloads import read_workload, workload_server
from crds.base import ExternalModel
from crds.external.gameserver import ServerMetadata, Struct
from crds.external.workloads import WorkloadModel, WorkloadSpec, WorkloadTemplate, ordinals
from crds.fleetautoscaler import TargetId
from crds.labels import RESERVED_IDS
from policies.handoff.progress import lagging
from policies.handoff.reservations import has_every_pod, needless, released
from policies.model.ordinals import Ordinals
from policies.servers import (
    ALLOCATED,
    KILL,
    MAINTAINING,
    READY,
    SHUTDOWN,
    STARTING,
    UPDATING,
    WAIT_TO_BE_DELETED,
    Child,
    Server,
)
from policies.snapshot import WorkloadSnapshot
from policies.targets import Workload

_GROUP = "game.kruise.io"
_API_VERSION = f"{_GROUP}/v1alpha1"
_SETS = Resource(_API_VERSION, "gameserversets")
_SERVERS = Resource(_API_VERSION, "gameservers")
_STATEFUL_SETS = Resource("apps.kruise.io/v1beta1", "statefulsets")
_MEMBER_LABEL = "game.kruise.io/owner-gss"
_NODE_LABEL = "game.kruise.io/node-name"
_STATES = {"Ready": READY, "Updating": UPDATING, "PreUpdate": UPDATING, "Deleting": SHUTDOWN, "PreDelete": SHUTDOWN}


def _check_ordinals(written: object) -> object:
    ordinals(written)
    return written


class _KruiseScaling(ExternalModel):
    scale_down_strategy_type: str = "General"


class _QualityAction(ExternalModel):
    ops_state: str = ""


class _ServiceQuality(ExternalModel):
    name: str = ""
    service_quality_action: list[_QualityAction] = Field(default_factory=list)


class _KruiseSetSpec(WorkloadSpec):
    service_qualities: list[_ServiceQuality] = Field(default_factory=list)
    game_server_template: WorkloadTemplate = Field(default_factory=WorkloadTemplate)
    reserve_game_server_ids: list[Annotated[Any, AfterValidator(_check_ordinals)]] = Field(default_factory=list)
    scale_strategy: _KruiseScaling = Field(default_factory=_KruiseScaling)


class KruiseGameSet(WorkloadModel):
    KIND = "GameServerSet"
    API_VERSIONS = (_API_VERSION,)
    spec: _KruiseSetSpec


class _KruiseSpec(Struct):
    ops_state: str | None = None
    deletion_priority: int | str | None = None


class _Host(Struct):
    host_ip: str = msgspec.field(default="", name="hostIP")


class _ProbeResult(Struct):
    name: str = ""
    # Empty until the probe has run.
    status: str = ""


class _Network(Struct):
    network_type: str = ""
    desired_network_state: str = ""
    current_network_state: str = ""

    @property
    def is_down(self) -> bool:
        """Whether it is used and not Ready. A server whose set asks for no network has all three fields empty."""
        is_used = self.network_type or self.desired_network_state or self.current_network_state
        return bool(is_used) and self.current_network_state != "Ready"


class _KruiseStatus(Struct):
    network_status: _Network | None = None
    current_state: str = ""
    service_qualities_conditions: list[_ProbeResult] | None = None
    pod_status: _Host | None = None


class KruiseServer(Struct):
    metadata: ServerMetadata
    spec: _KruiseSpec | None = None
    status: _KruiseStatus | None = None


class _ByReservedId(HandOff):
    """Hands victims over by reserving their ordinals. That involves no ranking, so lagging pod labels do no harm.

    `policies.handoff.reservations` explains why an ordinal then stays reserved until the set grows. An annotation on
    the set lists the ids that we reserved, so that we never free one of the user's.
    """

    mark = WAIT_TO_BE_DELETED
    leaves_traces = True
    growth_can_remove = True

    def field_patch(self, value: str | None) -> Json:
        return {"spec": {"opsState": value}}

    def commit(self, body: Json, victims: Sequence[Server], replicas: int, holes: Collection[int] = ()) -> Json | None:
        victim_ids = [server.standing.ordinal for server in victims]
        return _reservation_patch(body, added=[*holes, *victim_ids], removed=(), replicas=replicas)

    def grow(self, body: Json, replicas: int, holes: Collection[int], fenced: Collection[int]) -> Json | None:
        ours = () if _keeps_ids(body) else (*_our_ids(body), *holes)
        opened = released(ours, replicas - body["spec"]["replicas"], fenced)
        if not (holes or opened):
            return None
        return _reservation_patch(body, added=holes, removed=opened, replicas=replicas)

    def unfinished(self, body: Json) -> bool:
        return RESERVED_IDS in (body["metadata"].get("annotations") or {})

    def finish(self, body: Json, snapshot: WorkloadSnapshot, *, for_good: bool = True) -> Json | None:
        """Returns the patch that frees the reserved ids which are no longer needed.

        An id below a running server's is freed only `for_good`, and then only while every pod exists.
        """
        target = snapshot.target
        if any(map(target.has_given_up, snapshot.members.live())):
            return None
        ours = _our_ids(body)
        at_rest = not lagging(target) and has_every_pod(snapshot)
        removed = ours if for_good and at_rest else needless(snapshot, ours)
        if ours and not removed:
            return None
        return _reservation_patch(body, added=(), removed=removed)


_HAND_OFF = _ByReservedId()


def _reserved_ids(body: Json) -> list[Any]:
    return body["spec"].get("reserveGameServerIds") or []


def _our_ids(body: Json) -> set[int]:
    """Returns the ids that we reserved and that still are. Somebody else, such as a GitOps tool, may remove some."""
    written = (body["metadata"].get("annotations") or {}).get(RESERVED_IDS, "")
    return {int(digits) for digits in re.findall("[0-9]{1,10}", written)}.intersection(_reserved_ids(body))


def _keeps_ids(body: Json) -> bool:
    """Whether the set uses ReserveIds, under which removed ordinals stay reserved and we must not free them."""
    return bool((body["spec"].get("scaleStrategy") or {}).get("scaleDownStrategyType") == "ReserveIds")


def _reservation_patch(body: Json, *, added: Collection[int], removed: Collection[int], **spec: int) -> Json:
    """Returns the patch that changes the reserved ids, and the annotation that lists which of them are ours."""
    removed = set(removed)
    ids = [entry for entry in (*_reserved_ids(body), *added) if entry not in removed]
    ours = _our_ids(body)
    if not _keeps_ids(body):
        ours.update(added)
    return {
        "metadata": {"annotations": {RESERVED_IDS: ",".join(map(str, sorted(ours - removed))) or None}},
        "spec": spec | {"reserveGameServerIds": ids or None},
    }


def _owner(metadata: ServerMetadata, default_namespace: str) -> TargetId | None:
    name = (metadata.labels or {}).get(_MEMBER_LABEL)
    if not name:
        return None
    return TargetId(_GROUP, KruiseGameSet.KIND, metadata.namespace or default_namespace, str(name))


def _whole_number(written: object) -> int | None:
    return int(str(written)) if re.fullmatch("[-+]?[0-9]{1,18}", str(written)) else None


def _read_server(server: KruiseServer, default_namespace: str) -> Server | None:
    metadata = server.metadata
    owner = _owner(metadata, default_namespace)
    ordinal = _whole_number(metadata.name.rpartition("-")[2])
    if owner is None or ordinal is None:
        return None
    spec = server.spec or _KruiseSpec()
    status = server.status or _KruiseStatus()
    standing = _HAND_OFF.standing(metadata, spec.ops_state)
    ops_state = standing.original

    state = _STATES.get(status.current_state, STARTING)
    unreachable = state == READY and status.network_status is not None and status.network_status.is_down
    if ops_state == ALLOCATED and state != SHUTDOWN:
        state = ALLOCATED
    elif unreachable:
        state = STARTING

    child = Child(
        deletion_cost=-(_whole_number(spec.deletion_priority) or 0),
        # Any other value ranks as None does.
        ops_state=ops_state if ops_state in (KILL, WAIT_TO_BE_DELETED, MAINTAINING) else "",
        labels=metadata.labels or {},
        annotations=metadata.annotations or {},
    )
    standing = replace(
        standing,
        ordinal=ordinal,
        obstacle="is marked Kill, for which OpenKruiseGame lowers replicas itself" if ops_state == KILL else "",
        conditions={result.name: result.status for result in status.service_qualities_conditions or ()},
        unreachable=unreachable,
    )
    node = (metadata.labels or {}).get(_NODE_LABEL) or (status.pod_status.host_ip if status.pod_status else "")
    return workload_server(metadata, owner, state=state, node=str(node), child=child, standing=standing)


def _may_tell_use(probe: _ServiceQuality) -> bool:
    """Whether a probe resembles OpenKruiseGame's idle probe, which clears WaitToBeDeleted when players come."""
    states = {action.ops_state for action in probe.service_quality_action} - {"", KILL, MAINTAINING}
    if ALLOCATED in states:
        return False
    is_set_by_script = any("{{" in state for state in states)
    return is_set_by_script or (WAIT_TO_BE_DELETED in states and len(states) > 1)


def _read_set(model: KruiseGameSet) -> Workload:
    spec = model.spec
    workload = read_workload(
        model,
        replicas=spec.replicas or 0,
        template_annotations=spec.game_server_template.metadata.annotations,
        selector=f"{_MEMBER_LABEL}={model.metadata.name}",
    )
    return dataclasses.replace(
        workload,
        exact=True,
        numbered=True,
        reserved=Ordinals.of(map(ordinals, spec.reserve_game_server_ids)),
        idle_probe=next((probe.name or "unnamed" for probe in spec.service_qualities if _may_tell_use(probe)), ""),
        reported=model.status.current_replicas if model.status else 0,
    )


_PERMISSIONS = (
    *read_and_scale(_SETS),
    allow("patch", _SETS),
    allow("list watch patch", _SERVERS),
    allow("get list watch", _STATEFUL_SETS),
)
KRUISE_SET = Platform(
    resource=_SETS,
    model=KruiseGameSet,
    read=_read_set,
    servers=ServerKind(_SERVERS, "GameServer", KruiseServer, _owner, _read_server),
    member_label=_MEMBER_LABEL,
    hand_off=_HAND_OFF,
    child_sets=ChildSetKind(_STATEFUL_SETS, "StatefulSet", namesake=True),
    switches=(Switch("kruiseGame", "OpenKruiseGame's GameServerSets.", _PERMISSIONS),),
    shrinks_for_kill=True,
    requires_replicas=True,
)
