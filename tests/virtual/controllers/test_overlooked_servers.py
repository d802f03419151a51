"""Ready servers that stay unused while requests wait are changed, so that the allocator sees them again.

The API server is a stand-in. tests/agones/test_kills.py has the real allocator.
"""

import asyncio

import pytest

from autoscaler.controllers.overlooked import REMINDED_LABEL
from crds.fleetdemand import to_micro_timestamp
from crds.labels import PAUSED
from tests.support.manifests import autoscaler, buffer, fleet
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time


def report(cluster, waiting, ttl=600):
    spec = {"autoscaler": "scaler", "waiting": waiting, "ttlSeconds": ttl}
    spec["renewTime"] = to_micro_timestamp(cluster.clock.now())
    body = {"apiVersion": "fleetscale.dev/v1", "kind": "FleetDemand", "metadata": {"name": "line"}, "spec": spec}
    cluster.api.put("fleetdemands", body)


def reminders(cluster):
    labels = [server["metadata"]["labels"] for server in cluster.servers()]
    return [own[REMINDED_LABEL] for own in labels if REMINDED_LABEL in own]


def full_fleet(size, **spec):
    return virtual_cluster(fleet(size), autoscaler(buffer(size, maxReplicas=size), **spec))


@in_virtual_time
async def test_an_unused_server_is_changed_after_5_seconds_and_then_ever_more_rarely():
    async with full_fleet(2) as cluster:
        cluster.join()
        began = cluster.clock.now()
        report(cluster, 3)
        seen = set()
        for _ in range(400):
            await asyncio.sleep(1)
            seen.update(reminders(cluster))
        assert sorted(int(value) - int(began) for value in seen) == [5, 25, 105]
        assert len(reminders(cluster)) == 1


@pytest.mark.parametrize(("waiting", "changed"), [(3, 3), (1000, 50)])
@in_virtual_time
async def test_one_look_changes_no_more_servers_than_are_waited_for(waiting, changed):
    async with full_fleet(60) as cluster:
        report(cluster, waiting)
        await asyncio.sleep(6)
        assert len(reminders(cluster)) == changed


@pytest.mark.parametrize(
    "case", ["the line is served", "the report lapses", "the autoscaler only advises", "it is paused"]
)
@in_virtual_time
async def test_nothing_is_changed_if(case):
    async with full_fleet(2, **({"mode": "Advise"} if "advises" in case else {})) as cluster:
        if "paused" in case:
            cluster.api.edit("fleetautoscalers", "scaler", {"metadata": {"annotations": {PAUSED: "true"}}})
        report(cluster, 3, ttl=3 if "lapses" in case else 600)
        await asyncio.sleep(3)
        if "served" in case:
            report(cluster, 0)
        await asyncio.sleep(60)
        assert reminders(cluster) == []
