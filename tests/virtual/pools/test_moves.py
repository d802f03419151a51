"""A set in a move takes only the part of its pool's budget that it uses."""

import asyncio

import pytest

from autoscaler import load_objects, what_if
from crds.labels import OUR_SET_LABEL
from tests.support.manifests import SET_REF, autoscaler, buffer, child, fleet, game_set, pool, server
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import run_virtually

HANDS_BACK = {"handBackTo": {"fleet": "old"}}
ADOPTS = {"adoptFrom": {"fleet": "old"}}
OF_THE_SET = autoscaler(buffer(8), "new", scaleTargetRef=SET_REF | {"name": "new"})
OF_THE_FLEET = autoscaler(buffer(8), "old", fleetName="old")


def moving_set(move, replicas, reason=None):
    manifest = game_set(replicas, "new")
    manifest["spec"] |= move
    if reason:
        kind = "HandedBack" if move is HANDS_BACK else "Adopted"
        manifest["status"] = {"conditions": [{"type": kind, "status": str(reason == kind), "reason": reason}]}
    return manifest


def sizes(*objects):
    return {row.name: row.desired_replicas for row in what_if(load_objects(objects)).decisions}


@pytest.mark.parametrize(
    ("move", "reason", "in_use", "idle"),
    [
        (HANDS_BACK, "HandedBack", 0, 0),
        (HANDS_BACK, "HandingBack", 2, 3),
        (HANDS_BACK, "FillingFleet", 0, 8),
        (HANDS_BACK, None, 0, 8),
        (ADOPTS, "WaitingForAutoscaler", 0, 0),
        (ADOPTS, None, 0, 0),
    ],
)
def test_the_fleet_gets_all_that_the_sets_matches_leave(move, reason, in_use, idle):
    states = ["Allocated"] * in_use + ["Ready"] * idle
    servers = [child(f"s{index}", state, labels={OUR_SET_LABEL: "new"}) for index, state in enumerate(states)]
    servers += [server("first", "Ready", owner="old")]
    objects = moving_set(move, 8, reason), OF_THE_SET, fleet(1, "old"), OF_THE_FLEET, *servers
    assert sizes(pool(maxServers=8), *objects)["old"] == 8 - in_use


def test_a_set_whose_fleet_has_yet_to_come_serves_and_keeps_to_the_budget():
    assert sizes(pool(maxServers=5), moving_set(HANDS_BACK, 0, "WaitingForFleet"), OF_THE_SET) == {"new": 5}


def test_in_the_controller_a_set_that_waits_to_adopt_takes_no_budget_and_is_not_short():
    """The API server and Agones are stand-ins."""

    async def play():
        objects = moving_set(ADOPTS, 0), OF_THE_SET, fleet(2, "old"), OF_THE_FLEET
        async with virtual_cluster(pool(maxServers=8), *objects) as cluster:
            await asyncio.sleep(70)
            status = cluster.api.objects["fleetpools"]["eu"]["status"]
            assert (cluster.replicas("old"), status["servers"], status.get("short")) == (8, 8, None)

    run_virtually(play())
