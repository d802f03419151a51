"""Whether an adoption has finished goes by fields, and not by its message. The API server is a stand-in."""

import asyncio

import pytest

from tests.support.manifests import fleet, game_set
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time

for_each_name = pytest.mark.parametrize("name", ["game", "old"])


def adopted(cluster):
    conditions = cluster.api.objects["gameserversets"]["game"]["status"]["conditions"]
    return next(condition for condition in conditions if condition["type"] == "Adopted")


async def finish_and_delete(cluster, name):
    await asyncio.sleep(10)
    cluster.api.remove("fleets", name)
    await asyncio.sleep(10)
    assert adopted(cluster)["reason"] == "Adopted"


@for_each_name
@in_virtual_time
async def test_it_stays_finished_after_a_restart_whatever_its_message(name):
    async with virtual_cluster(fleet(0, name), game_set(0, adoptFrom={"fleet": name})) as cluster:
        await finish_and_delete(cluster, name)
        await cluster.stop()
        adopted(cluster)["message"] = "Another version's words."

        await cluster.start()
        await asyncio.sleep(10)

        assert adopted(cluster)["reason"] == "Adopted"
        assert adopted(cluster)["message"] == f"Fleet {name} has no servers left, and can be deleted."


@for_each_name
@pytest.mark.parametrize("is_running", [True, False])
@in_virtual_time
async def test_it_says_nothing_of_another_fleet(name, is_running):
    async with virtual_cluster(fleet(0, name), game_set(0, adoptFrom={"fleet": name})) as cluster:
        await finish_and_delete(cluster, name)
        if not is_running:
            await cluster.stop()

        cluster.api.edit("gameserversets", "game", {"spec": {"adoptFrom": {"fleet": "absent"}}})
        if not is_running:
            await cluster.start()
        await asyncio.sleep(10)

        assert adopted(cluster)["reason"] == "NoFleet"


@pytest.mark.parametrize(("named", "reason"), [("old", "Adopted"), ("gmae", "WaitingForFleet")])
@in_virtual_time
async def test_a_status_of_the_last_release_counts_only_for_the_fleet_in_its_message(named, reason):
    async with virtual_cluster(fleet(0, "old"), game_set(0, adoptFrom={"fleet": "old"})) as cluster:
        await finish_and_delete(cluster, "old")
        await cluster.stop()
        stored = cluster.api.objects["gameserversets"]["game"]["status"]
        stored.pop("fleetLabel")
        stored.pop("adoptedFrom", None)
        cluster.add(fleet(3, "game"))
        cluster.api.edit("gameserversets", "game", {"spec": {"adoptFrom": {"fleet": named}}})

        await cluster.start()
        await asyncio.sleep(10)

        assert adopted(cluster)["reason"] == reason
