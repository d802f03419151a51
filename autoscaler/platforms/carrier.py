"""Reads Carrier's Squads, GameServerSets and GameServers, and hands victims over by deletion cost."""

from msgspec.structs import replace

from autoscaler.kube.resources import Resource
from autoscaler.platforms.adapter import ByCost, ChildSetKind, Platform, ServerKind, Write
from autoscaler.platforms.steering import annotation, read_child, strict_cost
from autoscaler.platforms.workloads import workload, workload_server
from crds.base import INT64_MAX
from crds.external.gameserver import ServerMetadata
from crds.external.workload_servers import CarrierServer, CarrierSpec, CarrierStatus
from crds.external.workloads import CarrierSet, Squad
from crds.fleetautoscaler import TargetId
from crds.parsing.problems import shown
from policies.servers import READY, SHUTDOWN, STARTING, Server
from policies.snapshot import Workload

API_VERSION = Squad.API_VERSIONS[0]
COST = "carrier.ocgi.dev/gs-deletion-cost"
_LABELS = {"Squad": "carrier.ocgi.dev/squad", "GameServerSet": "carrier.ocgi.dev/gameserverset"}
_LOWEST_COST = -INT64_MAX - 1
# Carrier removes servers in the order of these classes. Deletion costs count only within the last.
_NOT_RUNNING, _DRAINING, _IN_SERVICE = range(3)


class _ByCarrierCost(ByCost):
    def fence_and_probe(self, server: Server) -> list[Write]:
        """Fence the server and clear its address, which Carrier fills in again from the server's pod."""
        return [Write(self.fence(server)), Write({"status": {"address": None}}, "status")]


_HAND_OFF = _ByCarrierCost(COST, _LOWEST_COST)


def _owner(metadata: ServerMetadata, default_namespace: str) -> TargetId | None:
    for kind, label in _LABELS.items():
        if name := (metadata.labels or {}).get(label):
            return TargetId("carrier.ocgi.dev", kind, metadata.namespace or default_namespace, str(name))
    return None


def _obstacle(metadata: ServerMetadata, spec: CarrierSpec, cost: str | None) -> str:
    if annotation(metadata, "carrier.ocgi.dev/inplace-updating") == "true":
        return "is being updated in place"
    if not spec.deletable_gates:
        return "has no deletableGates, so Carrier would ignore costs and remove any server"
    if cost is not None and strict_cost(cost, 64) is None:
        return f"has the deletion cost {shown(cost)}, which Carrier can't read, and which upsets its whole order"
    return ""


def read_carrier_server(server: CarrierServer, default_namespace: str = "default") -> Server | None:
    metadata, spec, status = server.metadata, server.spec or CarrierSpec(), server.status or CarrierStatus()
    owner = _owner(metadata, default_namespace)
    if owner is None:
        return None
    conditions = {each.type: each.status for each in status.conditions or ()}

    def passes(gates: list[str] | None) -> bool:
        return all(conditions.get(gate) == "True" for gate in gates or ())

    running, written = status.state == "Running", annotation(metadata, COST)
    draining = running and any(each.type == "NotInService" and each.effective for each in spec.constraints or ())
    updating = annotation(metadata, "carrier.ocgi.dev/inplace-updating") == "true"
    state = READY if running and passes(spec.readiness_gates) else STARTING
    deletable = running and not updating and bool(spec.deletable_gates) and passes(spec.deletable_gates)
    if deletable or status.state not in ("", "Unknown", "Starting", "Running"):
        state = SHUTDOWN
    standing = _HAND_OFF.standing(metadata, written)
    cost = strict_cost(standing.original, 64)
    child = read_child(metadata, keep_marks=True, default_cost=INT64_MAX if cost is None else cost)
    standing = replace(
        standing,
        tier=_DRAINING if draining else _IN_SERVICE if running else _NOT_RUNNING,
        heeds_cost=running and strict_cost(written, 64) != _LOWEST_COST,
        goes_first=not running,
        can_probe=running and bool(status.address),
        obstacle=_obstacle(metadata, spec, written),
        conditions=conditions,
    )
    revision = (metadata.labels or {}).get(_LABELS["GameServerSet"])
    return workload_server(
        metadata, owner, state, status.node_name or "", revision, replace(child, draining=draining), standing
    )


def read_carrier(model: Squad) -> Workload:
    metadata, spec = model.metadata, model.spec
    squad = next((each.name for each in metadata.owner_references if each.controller and each.kind == "Squad"), None)
    return workload(
        model,
        spec.replicas or 0,
        spec.template.metadata.annotations,
        selector=f"{_LABELS[model.KIND]}={metadata.name}",
        default_order=("DeletionCost", "Packing") if spec.scheduling == "MostAllocated" else ("DeletionCost",),
        counts_draining=not spec.exclude_constraints,
        shows_use=False,
        refusal=f"the Squad {squad} sets this GameServerSet's replicas; scale the Squad" if squad else "",
    )


CARRIER_SERVERS = ServerKind(
    Resource(API_VERSION, "gameservers"), "GameServer", CarrierServer, _owner, read_carrier_server
)
_SETS = ChildSetKind(Resource(API_VERSION, "gameserversets"), "GameServerSet")
SQUAD = Platform(
    resource=Resource(API_VERSION, "squads"),
    model=Squad,
    read=read_carrier,
    servers=CARRIER_SERVERS,
    member_label=_LABELS["Squad"],
    hand_off=_HAND_OFF,
    child_sets=_SETS,
    requires_replicas=True,
)
CARRIER_SET = Platform(
    resource=_SETS.resource,
    model=CarrierSet,
    read=read_carrier,
    servers=CARRIER_SERVERS,
    member_label=_LABELS["GameServerSet"],
    hand_off=_HAND_OFF,
    requires_replicas=True,
)
