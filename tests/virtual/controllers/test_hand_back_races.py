"""A hand-back while Agones is slow, or deletes a set at the wrong moment. It and the API server are stand-ins."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from crds.labels import AGONES_SET_LABEL
from tests.support.manifests import game_set, template
from tests.support.virtual_moves import (
    FLEET_SETS,
    HAND_BACK,
    add_fleet,
    add_fleet_set,
    cluster_for_moves,
    delete_fleet_set,
)
from tests.support.virtual_time import in_virtual_time


def handed_back(cluster):
    conditions = cluster.api.objects["gameserversets"]["game"]["status"]["conditions"]
    return next(condition["reason"] for condition in conditions if condition["type"] == "HandedBack")


def is_held(cluster, name):
    return bool(cluster.api.objects[FLEET_SETS][name]["metadata"].get("finalizers"))


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.005)


@asynccontextmanager
async def set_and_fleet():
    async with cluster_for_moves(game_set(0)) as cluster:
        cluster.api.edit("gameserversets", "game", {"spec": {"replicas": 3}})
        await asyncio.sleep(5)
        add_fleet(cluster, "game:1")
        yield cluster


def hand_back(cluster):
    cluster.api.edit("gameserversets", "game", {"spec": HAND_BACK})


@pytest.mark.parametrize(("is_template_new", "deletion_seconds"), [(True, 0.01), (True, 4), (False, 0.9)])
@in_virtual_time
async def test_no_match_goes_to_a_set_whose_deletion_began_before_the_hold(is_template_new, deletion_seconds):
    """The API server looks for finalizers only as a deletion begins, and so then removes a set that has got one."""
    async with set_and_fleet() as cluster:
        match = cluster.join()
        hand_back(cluster)
        await until(lambda: is_held(cluster, "game-abcde"))
        image = "game:2" if is_template_new else "game:1"
        cluster.api.edit("fleets", "theirs", {"spec": {"template": template(image)}})
        await asyncio.sleep(deletion_seconds)
        cluster.api.remove(FLEET_SETS, "game-abcde")
        add_fleet_set(cluster, "game-fghij", image)
        await asyncio.sleep(10)

        owner = cluster.api.objects["gameservers"][match]["metadata"]["labels"][AGONES_SET_LABEL]
        assert owner == ("game-older" if is_template_new else "game-fghij")


@asynccontextmanager
async def hand_back_with_a_deleted_set(*, lag, is_watching=True):
    """The Fleet has deleted a set that the move had held, as it does with an empty one for old servers."""
    async with set_and_fleet() as cluster:
        cluster.agones.lag = lag
        cluster.agones.is_watching = is_watching
        add_fleet_set(cluster, "game-older", "game:0")
        marks = {"labels": {"fleetscale.dev/moving": "game"}, "finalizers": ["fleetscale.dev/moving"]}
        cluster.api.edit(FLEET_SETS, "game-older", {"metadata": marks})
        delete_fleet_set(cluster.api, "game-older")
        hand_back(cluster)
        yield cluster


@pytest.mark.parametrize("lag", [0.01, 1.5, 6])
@in_virtual_time
async def test_a_slow_agones_delays_a_hand_back_by_its_lag_only(lag):
    async with hand_back_with_a_deleted_set(lag=lag) as cluster:
        await asyncio.sleep(lag + 6)
        assert handed_back(cluster) == "HandedBack"
        assert list(cluster.api.objects[FLEET_SETS]) == ["game-abcde"]


@in_virtual_time
async def test_the_set_stays_for_90_seconds_if_agones_does_not_answer_and_the_servers_move_meanwhile():
    async with hand_back_with_a_deleted_set(lag=0, is_watching=False) as cluster:
        await asyncio.sleep(6)
        assert cluster.api.objects["gameserversets"]["game"]["status"]["replicas"] == 0
        await asyncio.sleep(83)
        assert "game-older" in cluster.api.objects[FLEET_SETS]
        await asyncio.sleep(15)
        assert handed_back(cluster) == "HandedBack"


@in_virtual_time
async def test_an_answer_from_before_an_outage_lets_no_set_go():
    async with hand_back_with_a_deleted_set(lag=0.5) as cluster:
        await until(lambda: cluster.api.objects[FLEET_SETS]["game-older"]["spec"]["replicas"])
        await asyncio.sleep(0.4)
        cluster.agones.is_watching = False
        cluster.api.delays["ns"] = 5
        await asyncio.sleep(5)
        cluster.api.delays["ns"] = 0.01
        await asyncio.sleep(30)
        assert "game-older" in cluster.api.objects[FLEET_SETS]
