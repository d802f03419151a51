"""A status that is removed or overwritten is written again, for every kind."""

import asyncio
import copy

import pytest

from tests.support.holds import annotation, hold
from tests.support.manifests import buffer, game_set, pool, set_autoscaler
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time

OBJECTS = {"gameserversets": "game", "fleetautoscalers": "scaler", "fleetpools": "eu"}
DAMAGE = {
    "removed": lambda status: {},
    "without its conditions": lambda status: {key: value for key, value in status.items() if key != "conditions"},
    "overwritten": lambda status: status | {"observedGeneration": 77},
}


def everything():
    return virtual_cluster(game_set(2), set_autoscaler(buffer(2)), pool(maxServers=10, headroom={"servers": 0}))


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("plural", OBJECTS)
@in_virtual_time
async def test_a_damaged_status_is_repaired(plural, damage):
    async with everything() as cluster:
        await asyncio.sleep(20)
        body = copy.deepcopy(cluster.api.objects[plural][OBJECTS[plural]])
        assert body["status"]["conditions"]

        cluster.api.put(plural, body | {"status": DAMAGE[damage](body["status"])})
        await asyncio.sleep(3)

        assert cluster.api.objects[plural][OBJECTS[plural]]["status"] == body["status"]


@in_virtual_time
async def test_a_hold_that_only_status_had_outlasts_its_removal_and_a_restart():
    async with everything() as cluster:
        cluster.api.edit("fleetautoscalers", "scaler", annotation(hold(6)))
        await asyncio.sleep(20)
        cluster.api.edit("fleetautoscalers", "scaler", annotation(None))
        await asyncio.sleep(5)

        cluster.api.edit("fleetautoscalers", "scaler", {"status": None})
        await asyncio.sleep(3)
        await cluster.start()
        await asyncio.sleep(60)

        assert (cluster.status()["hold"]["min"], cluster.replicas()) == (6, 6)


@in_virtual_time
async def test_a_watch_that_is_behind_brings_no_repair():
    async with everything() as cluster:
        await asyncio.sleep(20)
        cluster.api.silence_watch("fleetautoscalers")
        cluster.join()
        await asyncio.sleep(60)
        writes = cluster.api.writes

        await asyncio.sleep(60)

        assert cluster.api.writes <= writes + len(OBJECTS), "only each status's time is renewed"
