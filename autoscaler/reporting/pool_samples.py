"""Gives a FleetPool's metrics, from its status."""

from collections.abc import Iterator

from autoscaler.kube.resources import ObjectKey
from autoscaler.reporting.conditions import Status
from autoscaler.reporting.series import Sample
from policies.model.troubles import trouble_in
from policies.pools.pool import Pool

_FIGURES = {"all": "servers", "in_use": "inUse", "headroom": "headroom", "headroom_ready": "headroomReady"}


def pool_samples(key: ObjectKey, pool: Pool | None, status: Status) -> Iterator[Sample]:
    for kind, field in _FIGURES.items():
        if field in status:
            yield "fleetscale_pool_servers", (*key, kind), status[field]
    if pool and pool.model.spec.max_servers:
        yield "fleetscale_pool_servers", (*key, "maximum"), pool.model.spec.max_servers
    for condition in status.get("conditions", ()):
        if trouble_in("FleetPool", condition).has_metric:
            yield "fleetscale_pool_problem", (*key, condition["type"], condition["reason"]), 1
