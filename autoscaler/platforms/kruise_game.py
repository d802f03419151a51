"""OpenKruiseGame's GameServerSets and GameServers."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from autoscaler.kube.resources import Resource
from autoscaler.platforms.adapter import HandOff, Json, Platform, ServerKind
from autoscaler.platforms.workloads import workload, workload_server
from crds.fleetautoscaler import TargetId
from crds.gameserver import ServerMetadata
from crds.labels import RESERVED_IDS
from crds.workload_servers import KruiseServer, KruiseSpec, KruiseStatus
from crds.workloads import KruiseGameSet, ordinals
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


def _ours(body: Json) -> list[int]:
    written = (body["metadata"].get("annotations") or {}).get(RESERVED_IDS, "")
    return [int(each) for each in re.findall("[0-9]{1,10}", written)]


class _ByReservedId(HandOff):
    """Reserving an ordinal removes its pod with no ranking, so it doesn't matter how far the pods' labels lag."""

    mark = WAIT_TO_BE_DELETED
    leaves_traces = True

    def field_patch(self, value: str | None) -> Json:
        return {"spec": {"opsState": value}}

    def commit(self, body: Json, victims: Sequence[Server], replicas: int) -> Json | None:
        spec, ids = body["spec"], [each.standing.ordinal for each in victims]
        patch: Json = {
            "spec": {"replicas": replicas, "reserveGameServerIds": [*spec.get("reserveGameServerIds", ()), *ids]}
        }
        # Under ReserveIds the user wants removed ordinals to stay reserved, and the controller would write them back.
        if spec.get("scaleStrategy", {}).get("scaleDownStrategyType") != "ReserveIds":
            patch["metadata"] = {"annotations": {RESERVED_IDS: ",".join(map(str, [*_ours(body), *ids]))}}
        return patch

    def unfinished(self, body: Json) -> bool:
        return RESERVED_IDS in (body["metadata"].get("annotations") or {})

    def finish(self, body: Json, snapshot: WorkloadSnapshot) -> Json | None:
        """Any change to the list makes the controller choose ordinals anew, which is harmless only at rest."""
        target, members, ours = snapshot.target, snapshot.members, _ours(body)
        at_rest = target.observed and not members.dying and members.size == target.replicas == target.reported
        if not at_rest or any(map(target.has_given_up, members.live())):
            return None
        theirs = [each for each in body["spec"].get("reserveGameServerIds", ()) if each not in ours]
        return {"metadata": {"annotations": {RESERVED_IDS: None}}, "spec": {"reserveGameServerIds": theirs or None}}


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
    node = (metadata.labels or {}).get(_NODE_LABEL) or (status.pod_status.host_ip if status.pod_status else "")
    child = Child(
        deletion_cost=-(_whole(spec.deletion_priority) or 0),
        # Any other value ranks as None does.
        ops_state=ops_state if ops_state in (KILL, WAIT_TO_BE_DELETED, MAINTAINING) else "",
    )
    obstacle = "is marked Kill, for which OpenKruiseGame lowers replicas itself" if ops_state == KILL else ""
    return workload_server(
        metadata,
        owner,
        ALLOCATED if ops_state == ALLOCATED and state != SHUTDOWN else state,
        str(node),
        "",
        child,
        replace(standing, ordinal=ordinal, obstacle=obstacle),
    )


def read_kruise_set(model: KruiseGameSet) -> Workload:
    spec = model.spec
    return workload(
        model,
        spec.replicas or 0,
        spec.game_server_template.metadata.annotations,
        selector=f"{OWNER_LABEL}={model.metadata.name}",
        exact=True,
        numbered=True,
        reserved=tuple(map(ordinals, spec.reserve_game_server_ids)),
        reported=model.status.current_replicas if model.status else 0,
    )


KRUISE_SERVERS = ServerKind(
    Resource(API_VERSION, "gameservers"), "GameServer", KruiseServer, _owner, read_kruise_server
)
KRUISE_SET = Platform(
    Resource(API_VERSION, "gameserversets"), KruiseGameSet, read_kruise_set, OWNER_LABEL, KRUISE_SERVERS, _HAND_OFF
)
