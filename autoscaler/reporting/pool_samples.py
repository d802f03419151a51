"""Gives a FleetPool's metrics, from its status."""

from collections.abc import Iterator

from autoscaler.kube.resources import ObjectKey
from autoscaler.reporting.conditions import Status
from autoscaler.reporting.series import Sample
from policies.pools.pool import Pool

PROBLEMS = {("Active", "False"), ("Short", "True"), ("Conflict", "True"), ("HeadroomReady", "False")}
_FIGURES = {"all": "servers", "in_use": "inUse", "headroom": "headroom", "headroom_ready": "headroomReady"}


def pool_samples(key: ObjectKey, pool: Pool | None, status: Status) -> Iterator[Sample]:
    for kind, field in _FIGURES.items():
        if field in status:
            yield "fleetscale_pool_servers", (*key, kind), status[field]
    if pool and pool.model.spec.max_servers:
        yield "fleetscale_pool_servers", (*key, "maximum"), pool.model.spec.max_servers
    for each in status.get("conditions", ()):
        if (each["type"], each["status"]) in PROBLEMS:
            yield "fleetscale_pool_problem", (*key, each["type"], each["reason"]), 1
