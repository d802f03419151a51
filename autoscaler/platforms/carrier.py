"""Reads Carrier's Squads, GameServerSets and GameServers, and hands victims over by deletion cost."""

import dataclasses

from msgspec.structs import replace
from pydantic import Field

from autoscaler.kube.resources import Resource
from autoscaler.platforms.adapter import ByCost, ChildSetKind, Platform, ServerKind, Write
from autoscaler.platforms.rbac import Switch, allow, read_and_scale
from autoscaler.platforms.steering import annotation, read_child, strict_cost
from autoscaler.platforms.workloads import read_workload, workload_server
from crds.base import INT64_MAX
from crds.external.gameserver import ServerCondition, ServerMetadata, Struct
from crds.external.workloads import WorkloadModel, WorkloadSpec, WorkloadTemplate
from crds.fleetautoscaler import TargetId
from crds.parsing.problems import shown
from policies.servers import READY, SHUTDOWN, STARTING, Server
from policies.targets import Workload

_GROUP = "carrier.ocgi.dev"
_API_VERSION = f"{_GROUP}/v1alpha1"
_SQUADS = Resource(_API_VERSION, "squads")
_SETS = Resource(_API_VERSION, "gameserversets")
_SERVERS = Resource(_API_VERSION, "gameservers")
_COST = "carrier.ocgi.dev/gs-deletion-cost"
_MEMBER_LABELS = {"Squad": "carrier.ocgi.dev/squad", "GameServerSet": "carrier.ocgi.dev/gameserverset"}
_LOWEST_COST = -INT64_MAX - 1
# Carrier removes servers in the order of these tiers. Deletion costs count only within the last.
_NOT_RUNNING, _DRAINING, _IN_SERVICE = range(3)


class _SquadSpec(WorkloadSpec):
    template: WorkloadTemplate = Field(default_factory=WorkloadTemplate)
    scheduling: str = ""
    exclude_constraints: bool = False


class Squad(WorkloadModel):
    KIND = "Squad"
    API_VERSIONS = (_API_VERSION,)
    spec: _SquadSpec


class CarrierSet(Squad):
    KIND = "GameServerSet"


class _Constraint(Struct):
    type: str = ""
    effective: bool | None = None


class _ServerSpec(Struct):
    constraints: list[_Constraint] | None = None
    readiness_gates: list[str] | None = None
    deletable_gates: list[str] | None = None


class _ServerStatus(Struct):
    state: str = ""
    address: str | None = None
    node_name: str | None = None
    conditions: list[ServerCondition] | None = None


class CarrierServer(Struct):
    metadata: ServerMetadata
    spec: _ServerSpec | None = None
    status: _ServerStatus | None = None


class _ByCarrierCost(ByCost):
    def fence_and_probe(self, server: Server) -> list[Write]:
        """Fences the server and clears its address, which Carrier fills in again from the server's pod."""
        return [Write(self.fence(server)), Write({"status": {"address": None}}, "status")]


_HAND_OFF = _ByCarrierCost(_COST, _LOWEST_COST)


def _owner(metadata: ServerMetadata, default_namespace: str) -> TargetId | None:
    for kind, label in _MEMBER_LABELS.items():
        if name := (metadata.labels or {}).get(label):
            return TargetId(_GROUP, kind, metadata.namespace or default_namespace, str(name))
    return None


def _read_server(server: CarrierServer, default_namespace: str) -> Server | None:
    metadata = server.metadata
    owner = _owner(metadata, default_namespace)
    if owner is None:
        return None
    spec = server.spec or _ServerSpec()
    status = server.status or _ServerStatus()
    conditions = {condition.type: condition.status for condition in status.conditions or ()}
    running = status.state == "Running"
    draining = running and any(rule.type == "NotInService" and rule.effective for rule in spec.constraints or ())
    written_cost = annotation(metadata, _COST)
    standing = replace(
        _HAND_OFF.standing(metadata, written_cost),
        tier=_tier(running=running, draining=draining),
        heeds_cost=running and strict_cost(written_cost, 64) != _LOWEST_COST,
        goes_first=not running,
        can_probe=running and bool(status.address),
        obstacle=_obstacle(metadata, spec, written_cost),
        conditions=conditions,
    )
    cost = strict_cost(standing.original, 64)
    if cost is None:
        cost = INT64_MAX
    return workload_server(
        metadata,
        owner,
        state=_state(metadata, spec, status.state, conditions),
        node=status.node_name or "",
        revision=(metadata.labels or {}).get(_MEMBER_LABELS["GameServerSet"]),
        child=read_child(metadata, draining=draining, keep_marks=True, default_cost=cost),
        standing=standing,
    )


def _state(metadata: ServerMetadata, spec: _ServerSpec, state: str, conditions: dict[str, str]) -> str:
    def passes(gates: list[str] | None) -> bool:
        return all(conditions.get(gate) == "True" for gate in gates or ())

    if state in ("", "Unknown", "Starting"):
        return STARTING
    if state != "Running":
        return SHUTDOWN
    if spec.deletable_gates and passes(spec.deletable_gates) and not _is_updating(metadata):
        return SHUTDOWN
    return READY if passes(spec.readiness_gates) else STARTING


def _tier(*, running: bool, draining: bool) -> int:
    if draining:
        return _DRAINING
    return _IN_SERVICE if running else _NOT_RUNNING


def _is_updating(metadata: ServerMetadata) -> bool:
    return annotation(metadata, "carrier.ocgi.dev/inplace-updating") == "true"


def _obstacle(metadata: ServerMetadata, spec: _ServerSpec, cost: str | None) -> str:
    """Says why a server keeps its whole workload from shrinking, or returns ""."""
    if _is_updating(metadata):
        return "is being updated in place"
    if not spec.deletable_gates:
        return "has no deletableGates, so Carrier would ignore costs and remove any server"
    if cost is not None and strict_cost(cost, 64) is None:
        return f"has the deletion cost {shown(cost)}, which Carrier can't read, and which upsets its whole order"
    return ""


def _read_target(model: Squad) -> Workload:
    spec = model.spec
    owners = model.metadata.owner_references
    squad = next((owner.name for owner in owners if owner.controller and owner.kind == "Squad"), None)
    workload = read_workload(
        model,
        replicas=spec.replicas or 0,
        template_annotations=spec.template.metadata.annotations,
        selector=f"{_MEMBER_LABELS[model.KIND]}={model.metadata.name}",
    )
    return dataclasses.replace(
        workload,
        default_order=("DeletionCost", "Packing") if spec.scheduling == "MostAllocated" else ("DeletionCost",),
        counts_draining=not spec.exclude_constraints,
        shows_use=False,
        refusal=f"the Squad {squad} sets this GameServerSet's replicas; scale the Squad" if squad else "",
    )


_PERMISSIONS = (
    *read_and_scale(_SQUADS),
    *read_and_scale(_SETS),
    allow("list watch patch", _SERVERS),
    allow("patch", _SERVERS, "status"),
)
SQUAD = Platform(
    resource=_SQUADS,
    model=Squad,
    read=_read_target,
    servers=ServerKind(_SERVERS, "GameServer", CarrierServer, _owner, _read_server),
    member_label=_MEMBER_LABELS["Squad"],
    hand_off=_HAND_OFF,
    child_sets=ChildSetKind(_SETS, "GameServerSet", revision_of=lambda set_name: set_name),
    switches=(Switch("carrier", "Carrier's Squads and GameServerSets.", _PERMISSIONS),),
    requires_replicas=True,
)
CARRIER_SET = dataclasses.replace(
    SQUAD, resource=_SETS, model=CarrierSet, member_label=_MEMBER_LABELS["GameServerSet"], child_sets=None
)
