"""Every kind's status says how old it is. In virtual time, the API server is a stand-in."""

import asyncio

from crds.conditions import from_timestamp
from tests.support.manifests import autoscaler, buffer, game_set, pool, set_autoscaler
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time

OBJECTS = {"gameserversets": "game", "fleetautoscalers": "scaler", "fleetpools": "eu"}


def ages(cluster):
    statuses = [cluster.api.objects[plural][name]["status"] for plural, name in OBJECTS.items()]
    return [cluster.clock.now() - from_timestamp(status["observedTime"]) for status in statuses]


@in_virtual_time
async def test_an_idle_controller_renews_each_status_once_a_minute():
    async with virtual_cluster(game_set(2), set_autoscaler(buffer(2)), pool(headroom={"servers": 0})) as cluster:
        await asyncio.sleep(100)
        writes = cluster.api.writes
        for _ in range(60):
            await asyncio.sleep(10)
            assert max(ages(cluster)) < 120
        assert cluster.api.writes - writes <= 10 * len(OBJECTS)


@in_virtual_time
async def test_many_objects_cost_at_most_a_write_a_second():
    scalers = [autoscaler(buffer(1), f"scaler-{number}", fleetName=f"absent-{number}") for number in range(120)]
    async with virtual_cluster(*scalers) as cluster:
        await asyncio.sleep(20)
        writes = cluster.api.writes
        await asyncio.sleep(360)
        assert 240 <= cluster.api.writes - writes <= 360
