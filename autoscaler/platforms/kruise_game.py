"""Reads OpenKruiseGame's GameServerSets and GameServers, and hands victims over by reserving their ids."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from msgspec.structs import replace

from autoscaler.kube.resources import Resource
from autoscaler.platforms.adapter import ChildSetKind, HandOff, Json, Platform, ServerKind
from autoscaler.platforms.workloads import workload, workload_server
from crds.external.gameserver import ServerMetadata
from crds.external.workload_servers import KruiseServer, KruiseSpec, KruiseStatus
from crds.external.workloads import KruiseGameSet, ServiceQuality, ordinals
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
from policies.snapshot import Workload, WorkloadSnapshot

API_VERSION = KruiseGameSet.API_VERSIONS[0]
OWNER_LABEL = "game.kruise.io/owner-gss"
_NODE_LABEL = "game.kruise.io/node-name"
_STATES = {"Ready": READY, "Updating": UPDATING, "PreUpdate": UPDATING, "Deleting": SHUTDOWN, "PreDelete": SHUTDOWN}


def _reserved(body: Json) -> list[Any]:
    return body["spec"].get("reserveGameServerIds") or []


def _ours(body: Json) -> set[int]:
    """Return the ids that we reserved and that still are. Somebody else, such as a GitOps tool, may remove some."""
    written = (body["metadata"].get("annotations") or {}).get(RESERVED_IDS, "")
    return {int(each) for each in re.findall("[0-9]{1,10}", written)}.intersection(_reserved(body))


def _keeps_ids(body: Json) -> bool:
    """Say whether the set uses ReserveIds, under which removed ordinals stay reserved and we must not free them."""
    return bool((body["spec"].get("scaleStrategy") or {}).get("scaleDownStrategyType") == "ReserveIds")


def _reserving(body: Json, added: Collection[int], removed: Collection[int], **spec: int) -> Json:
    """Return the patch that changes the reserved ids, and the annotation that lists which of them are ours."""
    removed = set(removed)
    ids = [each for each in (*_reserved(body), *added) if each not in removed]
    ours = sorted(_ours(body).union(() if _keeps_ids(body) else added) - removed)
    return {
        "metadata": {"annotations": {RESERVED_IDS: ",".join(map(str, ours)) or None}},
        "spec": spec | {"reserveGameServerIds": ids or None},
    }


class _ByReservedId(HandOff):
    """Hands victims over by reserving their ordinals. That involves no ranking, so lagging pod labels do no harm.

    `policies.handoff.reservations` explains why an ordinal then stays reserved until the set grows.
    """

    mark = WAIT_TO_BE_DELETED
    leaves_traces = True
    growth_can_remove = True

    def field_patch(self, value: str | None) -> Json:
        return {"spec": {"opsState": value}}

    def commit(self, body: Json, victims: Sequence[Server], replicas: int, holes: Collection[int] = ()) -> Json | None:
        return _reserving(body, [*holes, *(each.standing.ordinal for each in victims)], (), replicas=replicas)

    def grow(self, body: Json, replicas: int, holes: Collection[int], fenced: Collection[int]) -> Json | None:
        ours = () if _keeps_ids(body) else (*_ours(body), *holes)
        opened = released(ours, replicas - body["spec"]["replicas"], fenced)
        return _reserving(body, holes, opened, replicas=replicas) if holes or opened else None

    def unfinished(self, body: Json) -> bool:
        return RESERVED_IDS in (body["metadata"].get("annotations") or {})

    def finish(self, body: Json, snapshot: WorkloadSnapshot, *, for_good: bool = True) -> Json | None:
        """Return the patch that frees the reserved ids which are no longer needed.

        An id below a running server's is freed only `for_good`, and then only while every pod exists.
        """
        ours, target = _ours(body), snapshot.target
        if any(map(target.has_given_up, snapshot.members.live())):
            return None
        at_rest = not lagging(target) and has_every_pod(snapshot)
        removed = ours if for_good and at_rest else needless(snapshot, ours)
        return _reserving(body, (), removed) if removed or not ours else None


_HAND_OFF = _ByReservedId()


def _owner(metadata: ServerMetadata, default_namespace: str) -> TargetId | None:
    name = (metadata.labels or {}).get(OWNER_LABEL)
    return (
        TargetId("game.kruise.io", "GameServerSet", metadata.namespace or default_namespace, str(name))
        if name
        else None
    )


def _whole(written: object) -> int | None:
    return int(str(written)) if re.fullmatch("[-+]?[0-9]{1,18}", str(written)) else None


def read_kruise_server(server: KruiseServer, default_namespace: str = "default") -> Server | None:
    metadata, spec, status = server.metadata, server.spec or KruiseSpec(), server.status or KruiseStatus()
    owner, ordinal = _owner(metadata, default_namespace), _whole(metadata.name.rpartition("-")[2])
    if owner is None or ordinal is None:
        return None
    standing = _HAND_OFF.standing(metadata, spec.ops_state)
    ops_state, state = standing.original, _STATES.get(status.current_state, STARTING)
    unreachable = state == READY and status.network_status is not None and status.network_status.is_down
    if unreachable:
        state = STARTING
    node = (metadata.labels or {}).get(_NODE_LABEL) or (status.pod_status.host_ip if status.pod_status else "")
    child = Child(
        deletion_cost=-(_whole(spec.deletion_priority) or 0),
        # Any other value ranks as None does.
        ops_state=ops_state if ops_state in (KILL, WAIT_TO_BE_DELETED, MAINTAINING) else "",
        labels=metadata.labels or {},
        annotations=metadata.annotations or {},
    )
    results = {each.name: each.status for each in status.service_qualities_conditions or ()}
    obstacle = "is marked Kill, for which OpenKruiseGame lowers replicas itself" if ops_state == KILL else ""
    return workload_server(
        metadata,
        owner,
        ALLOCATED if ops_state == ALLOCATED and state != SHUTDOWN else state,
        str(node),
        "",
        child,
        replace(standing, ordinal=ordinal, obstacle=obstacle, conditions=results, unreachable=unreachable),
    )


def _may_tell_use(probe: ServiceQuality) -> bool:
    """Say whether a probe resembles OpenKruiseGame's idle probe, which clears WaitToBeDeleted when players come."""
    states = {each.ops_state for each in probe.service_quality_action} - {"", KILL, MAINTAINING}
    from_the_script = any("{{" in each for each in states)
    return ALLOCATED not in states and (from_the_script or (WAIT_TO_BE_DELETED in states and len(states) > 1))


def read_kruise_set(model: KruiseGameSet) -> Workload:
    spec = model.spec
    return workload(
        model,
        spec.replicas or 0,
        spec.game_server_template.metadata.annotations,
        selector=f"{OWNER_LABEL}={model.metadata.name}",
        exact=True,
        numbered=True,
        reserved=Ordinals.of(map(ordinals, spec.reserve_game_server_ids)),
        idle_probe=next((each.name or "unnamed" for each in spec.service_qualities if _may_tell_use(each)), ""),
        reported=model.status.current_replicas if model.status else 0,
    )


KRUISE_SERVERS = ServerKind(
    Resource(API_VERSION, "gameservers"), "GameServer", KruiseServer, _owner, read_kruise_server
)
STATEFUL_SETS = ChildSetKind(Resource("apps.kruise.io/v1beta1", "statefulsets"), "StatefulSet", namesake=True)
KRUISE_SET = Platform(
    resource=Resource(API_VERSION, "gameserversets"),
    model=KruiseGameSet,
    read=read_kruise_set,
    servers=KRUISE_SERVERS,
    member_label=OWNER_LABEL,
    hand_off=_HAND_OFF,
    child_sets=STATEFUL_SETS,
    shrinks_for_kill=True,
    requires_replicas=True,
)
