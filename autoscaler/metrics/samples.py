"""Builds the metric samples that describe one autoscaler or one target."""

from collections import Counter
from collections.abc import Iterable, Iterator

from autoscaler.controllers.fleetautoscaler.reports import RESULTS
from autoscaler.controllers.gameserverset.status import is_held_by_gate
from autoscaler.history.last_hour import of_last_hour
from autoscaler.kube.client import Json
from autoscaler.kube.resources import ObjectKey
from autoscaler.reporting.conditions import Status
from autoscaler.reporting.series import Sample
from autoscaler.state.records import AutoscalerRecord
from crds.conditions import from_timestamp
from crds.fields.buffers import BufferPolicy
from policies.model.room import counted_room
from policies.model.troubles import trouble_in
from policies.servers import ALLOCATED, RESERVED, Key
from policies.shortages.figures import weight, whole_figures
from policies.shortages.tracker import ShortageTracker
from policies.snapshot import Snapshot

_LIMITS = {"AtMinimum": "minimum", "AtMaximum": "maximum"}
_AGGREGATES = {
    "allocated_count": "allocatedCount",
    "allocated_capacity": "allocatedCapacity",
    "total_count": "count",
    "total_capacity": "capacity",
}


def autoscaler_samples(record: AutoscalerRecord, status: Status, decisions: Counter[str]) -> Iterator[Sample]:
    key = record.key
    for result in RESULTS:
        yield "fleetscale_decisions_total", (*key, result), decisions[result]
    for kind in ("current", "desired", "unclamped"):
        yield "fleetscale_autoscaler_replicas", (*key, kind), status.get(f"{kind}Replicas", 0)
    yield "fleetscale_hold_replicas", key, status.get("hold", {}).get("min", 0)
    for condition in status.get("conditions", ()):
        kind = condition["type"]
        if kind in _LIMITS:
            yield "fleetscale_autoscaler_limited", (*key, _LIMITS[kind]), condition["status"] == "True"
        if trouble_in("FleetAutoscaler", condition).has_metric:
            yield "fleetscale_autoscaler_problem", (*key, kind, condition["reason"]), 1
    # One that only advises may have a namesake in Agones's group, whose series these would double.
    if record.claim and record.target:
        for name, labels, value in _as_agones_has_them(record, status):
            yield f"agones_fleet_autoscalers_{name}", (*key, record.target.name, *labels), value


def shortage_samples(
    key: ObjectKey, tracker: ShortageTracker | None, latest: list[Json], now: float
) -> Iterator[Sample]:
    seconds, misses = tracker.totals if tracker else (0, 0)
    yield "fleetscale_exhausted_seconds_total", key, seconds
    yield "fleetscale_estimated_misses_total", key, misses
    worst = max(of_last_hour(latest, now), key=weight, default=None)
    yield "fleetscale_worst_shortage_requests", key, whole_figures(worst).affected if worst else 0
    if latest:
        last = latest[-1]
        yield "fleetscale_last_shortage_timestamp_seconds", (*key, last["cause"]), from_timestamp(last["end"]) or 0


def _as_agones_has_them(record: AutoscalerRecord, status: Status) -> Iterator[Sample]:
    yield "current_replicas_count", (), status.get("currentReplicas", 0)
    yield "desired_replicas_count", (), status.get("desiredReplicas", 0)
    yield "able_to_scale", (), status.get("ableToScale", False)
    yield "limited", (), status.get("scalingLimited", False)
    buffer = record.model.spec.policy.block if record.model else None
    if isinstance(buffer, BufferPolicy):
        yield "buffer_limits", ("min",), buffer.min_replicas
        yield "buffer_limits", ("max",), buffer.max_replicas
        size = buffer.buffer_size
        if isinstance(size, int):
            yield "buffer_size", ("count",), size
        else:
            yield "buffer_size", ("percentage",), int(size.removesuffix("%"))


def target_samples(snapshot: Snapshot, spare_room: Iterable[tuple[Key, int]]) -> Iterator[Sample]:
    """Describes a target's servers. The snapshot's `excluded` are those that the matchmaker can't reach."""
    target = snapshot.target.id
    members = snapshot.members
    idle = members.deletable.values()
    labels = (target.namespace, target.name, target.kind)
    counts = {
        "spare": sum(server.is_spare and server.name not in snapshot.excluded for server in idle),
        "starting": sum(server.starting for server in idle),
        "allocated": members.states[ALLOCATED],
        "reserved": members.states[RESERVED],
    }
    for state, count in counts.items():
        yield "fleetscale_servers", (*labels, state), count
    for reason, count in members.cordon_reasons.items():
        yield "fleetscale_cordoned_servers", (*labels, reason), count
    for key in snapshot.target.template:
        yield "fleetscale_spare_capacity", (*labels, *key), counted_room(members, key)
    for unit, room in spare_room:
        yield "fleetscale_spare_room", (*labels, *unit), room


def set_samples(key: ObjectKey, replicas: int, status: Status) -> Iterator[Sample]:
    fields = {
        "total": "replicas",
        "allocated": "allocatedReplicas",
        "ready": "readyReplicas",
        "reserved": "reservedReplicas",
    }
    for kind, field in fields.items():
        yield "agones_fleets_replicas_count", (*key, kind), status.get(field, 0)
    yield "agones_fleets_replicas_count", (*key, "desired"), replicas
    yield "agones_fleet_rollout_percent", (*key, "current_replicas"), status.get("updatedReplicas", 0)
    yield "agones_fleet_rollout_percent", (*key, "desired_replicas"), replicas
    for plural in ("counters", "lists"):
        for name, totals in status.get(plural, {}).items():
            for kind, field in _AGGREGATES.items():
                yield f"agones_fleet_{plural}", (*key, name, kind), totals.get(field, 0)
    for condition in status.get("conditions", ()):
        if trouble_in("GameServerSet", condition).has_metric:
            yield "fleetscale_set_problem", (*key, condition["reason"]), 1
    if is_held_by_gate(status):
        yield "fleetscale_set_problem", (*key, "GateUnanswered"), 1
