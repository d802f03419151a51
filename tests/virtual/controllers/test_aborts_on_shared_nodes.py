"""A node that fails with no sign, while it also holds servers that are not the set's."""

import asyncio

import pytest

from tests.support.manifests import servers
from tests.support.virtual_matches import virtual_matches
from tests.support.virtual_time import in_virtual_time


async def break_in_turn(matches, victims, gap):
    for each in victims:
        matches.cluster.api.edit("gameservers", each["metadata"]["name"], {"status": {"state": "Unhealthy"}})
        await asyncio.sleep(gap)
    await asyncio.sleep(5)


async def sharing_a_node(matches, neighbours):
    """Returns the set's four servers, in use on a new revision, and another owner's on the same node."""
    await matches.release("game:2")
    await asyncio.sleep(30)
    matches.cluster.place = lambda: "elsewhere"
    await matches.play(4)
    ours = matches.cluster.servers("Allocated")
    for each in ours:
        matches.cluster.api.edit("gameservers", each["metadata"]["name"], {"status": {"nodeName": "shared"}})
    theirs = servers(neighbours, "Allocated", "shared", owner="other")
    for each in theirs:
        matches.cluster.api.put("gameservers", each)
    await asyncio.sleep(1)
    return ours, theirs


def endless(image, random):
    return 10**6, False


@pytest.mark.parametrize("neighbours", [1, 12])
@in_virtual_time
async def test_a_failed_node_is_one_break_though_the_last_server_to_go_is_a_neighbour(neighbours):
    async with virtual_matches(endless) as m:
        ours, theirs = await sharing_a_node(m, neighbours)
        await break_in_turn(m, ours + theirs, gap=0.02)
        assert (m.phase, m.status["outcomes"]["new"]["broken"]) == ("Complete", 1)


@in_virtual_time
async def test_a_failed_node_is_one_break_though_agones_takes_seconds_to_mark_its_servers():
    async with virtual_matches(endless) as m:
        ours, theirs = await sharing_a_node(m, 8)
        mixed = [each for index, own in enumerate(ours) for each in (own, *theirs[index::4])]
        await break_in_turn(m, mixed, gap=0.2)
        assert (m.phase, m.status["outcomes"]["new"]["broken"]) == ("Complete", 1)


@pytest.mark.parametrize("also_broken", [0, 2])
@in_virtual_time
async def test_servers_that_break_together_beside_a_healthy_neighbour_each_count(also_broken):
    async with virtual_matches(endless) as m:
        ours, theirs = await sharing_a_node(m, 3)
        await break_in_turn(m, ours + theirs[:also_broken], gap=0.02)
        assert m.phase == "Aborted"
