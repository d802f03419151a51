"""Waiting and expected players in a pool, under the whole controller. The API server and Agones are stand-ins."""

import asyncio
from copy import deepcopy
from itertools import pairwise

import pytest

from autoscaler.kube.background import in_background
from crds.conditions import to_timestamp
from tests.support.manifests import autoscaler, buffer, chain, demand, every, fleet, largest, pool, schedule, webhook
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import START, in_virtual_time

LEARNED = {"learned": {"nodeStartupSeconds": 120, "nodeStartups": 5, "variability": 1, "observedSeconds": 3600}}


def game(name, spare, replicas=None, **spec):
    policy = buffer(spare) if isinstance(spare, int) else spare
    return fleet(spare if replicas is None else replicas, name), autoscaler(policy, name, fleetName=name, **spec)


def sizes(cluster, *names):
    return [cluster.replicas(name) for name in names]


def status(cluster):
    return cluster.api.objects["fleetpools"]["eu"]["status"]


def turns(cluster, name):
    """Returns how often a fleet's size has changed direction."""
    written = [size for _, target, size in cluster.resizes if target == name]
    rises = [after > before for before, after in pairwise(written)]
    return sum(before != after for before, after in pairwise(rises))


async def serve(cluster, name, waiting, seconds):
    """Plays a matchmaker that reports its line twice a second. Returns each served request's wait."""
    began, waits = cluster.clock.now(), []
    for _ in range(2 * seconds):
        while waiting and cluster.join(name):
            waiting -= 1
            waits.append(cluster.clock.now() - began)
        await asyncio.sleep(0.01)
        cluster.api.put("fleetdemands", demand("line", name, at=cluster.clock.now(), waiting=waiting))
        await asyncio.sleep(0.49)
    return waits


async def schedule_onto(cluster, slots, first=""):
    """Stands in for a scheduler with so many slots. It places the servers of `first` first, and else the newest."""
    cluster.startups = lambda: 10**6
    loop = asyncio.get_running_loop()

    def make_ready(name):
        if name in cluster.api.objects["gameservers"]:
            cluster.api.edit("gameservers", name, {"status": {"state": "Ready"}})

    while True:
        everyone = list(cluster.api.objects["gameservers"].values())
        pending = [server for server in everyone if server["status"]["state"] == "Starting"]
        free = slots - len(everyone) + len(pending)
        pending.sort(key=lambda server: server in cluster.servers(owner=first))
        for server in pending[::-1][:free]:
            name = server["metadata"]["name"]
            cluster.api.edit("gameservers", name, {"status": {"state": "Scheduled", "nodeName": "n1"}})
            loop.call_later(10, make_ready, name)
        await asyncio.sleep(0.25)


@in_virtual_time
async def test_the_budget_goes_to_a_line_at_once_and_back_when_its_matches_end():
    objects = pool(maxServers=16, headroom={"servers": 0}), *game("duel", 2), *game("raid", 12, sync=every(300))
    async with virtual_cluster(*objects) as cluster:
        await cluster.clock.until(2.2)
        playing = [cluster.join("raid"), cluster.join("raid")]
        await cluster.clock.until(15.05)
        cluster.resizes.clear()
        waits = await serve(cluster, "duel", 14, 60)
        assert (len(waits), sizes(cluster, "duel", "raid")) == (14, [14, 2])
        assert max(waits) <= 11  # A start takes 10 s.
        assert (turns(cluster, "duel"), turns(cluster, "raid")) == (0, 0)
        assert all(name in cluster.api.objects["gameservers"] for name in playing)
        for server in cluster.servers("Allocated", owner="duel"):
            cluster.leave(server["metadata"]["name"])
        await asyncio.sleep(40)
        assert sizes(cluster, "duel", "raid") == [2, 14]


@pytest.mark.parametrize("reported_at", [5.2, 5.7])
@in_virtual_time
async def test_the_others_make_way_on_the_report_and_not_at_the_pools_next_pass(reported_at):
    async with virtual_cluster(
        pool(maxServers=9, headroom={"servers": 0}), *game("duel", 0), *game("raid", 9)
    ) as cluster:
        await cluster.clock.until(reported_at)
        cluster.add(demand("line", "duel", at=cluster.clock.now(), waiting=6))
        await asyncio.sleep(0.3)
        assert sizes(cluster, "duel", "raid") == [6, 3]


@in_virtual_time
async def test_a_line_gets_the_budget_while_its_own_webhook_is_down():
    async def down(*_):
        raise TimeoutError

    objects = pool(maxServers=10, headroom={"servers": 0}), *game("duel", webhook(), 1), *game("raid", 9)
    async with virtual_cluster(*objects, answer=down) as cluster:
        await cluster.clock.until(3)
        waits = await serve(cluster, "duel", 30, 15)
        assert (len(waits), sizes(cluster, "duel", "raid")) == (10, [10, 0])


@pytest.mark.parametrize("first", ["", "raid"], ids=["newest first", "the other fleet first"])
@in_virtual_time
async def test_on_full_nodes_a_line_gets_the_room_of_every_spare_server(first):
    async with virtual_cluster(pool(headroom={"servers": 0}), *game("duel", 1), *game("raid", 9)) as cluster:
        async with in_background(schedule_onto(cluster, 10, first)):
            await cluster.clock.until(2)
            playing = [cluster.join("raid"), cluster.join("raid")]
            waits = await serve(cluster, "duel", 8, 70)
        assert (len(waits), max(waits) < 18) == (8, True)
        assert all(name in cluster.api.objects["gameservers"] for name in playing)
        assert cluster.replicas("raid") == 11  # It asks for a node again.


def expecting(name="duel", **entry):
    return demand("launch", name, expected=[{"at": to_timestamp(START + 600), "requests": 60} | entry])


async def room_and_size(cluster, *moments):
    found = []
    for moment in moments:
        await cluster.clock.until(moment)
        found.append((status(cluster)["headroom"], cluster.replicas("duel")))
    return found


def learned_pool(servers="Auto"):
    return pool(headroom={"servers": servers, "method": "CapacityBuffer"}) | {"status": LEARNED}


@pytest.mark.parametrize(("servers", "usual", "after"), [("Auto", 1, 1), (3, 3, 3), ("10%", 1, 7)])
@in_virtual_time
async def test_expected_requests_get_nodes_a_boot_before_their_servers(servers, usual, after):
    async with virtual_cluster(learned_pool(servers), *game("duel", 2, sync=every(3600)), expecting()) as cluster:
        asked_at, room_at = {}, {}
        for moment in range(300, 600, 5):
            ((room, size),) = await room_and_size(cluster, moment)
            assert (room, size) in ((usual, 2), (usual + 60, 2), (usual + 60, 62), (after, 62))
            room_at.setdefault(room, moment)
            asked_at.setdefault(size, moment)
        assert 120 <= asked_at[62] - room_at[usual + 60] <= 140
        assert (room, size) == (after, 62)


@in_virtual_time
async def test_the_room_follows_a_ramp():
    async with virtual_cluster(learned_pool(1), *game("duel", 2, sync=every(3600)), expecting(over="10m")) as cluster:
        rooms = [room for room, _ in await room_and_size(cluster, 300, 700, 900, 1190)]
        assert rooms[0] == rooms[3] == 1
        assert all(12 <= room - 1 <= 15 for room in rooms[1:3])  # Six come in a minute.


STEP = schedule(buffer(2, minReplicas=400), between={"start": to_timestamp(START + 600)})


@pytest.mark.parametrize(
    ("policy", "spec"),
    [
        (chain(event=STEP, usual=buffer(2)), {}),
        (largest(usual=buffer(2), event=STEP), {}),
        (chain(event=STEP, usual=buffer(2)), {"scaleToZero": {"idleSeconds": 60}}),
        (STEP, {}),
    ],
    ids=["Chain", "Max", "asleep", "alone"],
)
@in_virtual_time
async def test_auto_keeps_room_a_boot_before_a_schedule(policy, spec):
    async with virtual_cluster(learned_pool(), *game("duel", policy, 2, sync=every(100), **spec)) as cluster:
        early, ahead = await room_and_size(cluster, 460, 480)
        assert early[0] <= 1
        assert 400 <= sum(ahead) <= 401
        (buffer_object,) = cluster.api.objects["capacitybuffers"].values()
        assert buffer_object["spec"]["replicas"] == ahead[0]
        assert await room_and_size(cluster, 606) == [(1, 400)]


@in_virtual_time
async def test_a_number_of_servers_does_not_look_at_schedules():
    async with virtual_cluster(learned_pool(3), *game("duel", chain(event=STEP, usual=buffer(2)), 2)) as cluster:
        assert await room_and_size(cluster, 590) == [(3, 2)]


@in_virtual_time
async def test_an_empty_fleet_that_starts_servers_on_demand_has_room_held_for_it():
    async with virtual_cluster(learned_pool(), *game("duel", 0)) as cluster:
        await serve(cluster, "duel", 0, 40)
        (buffer_object,) = cluster.api.objects["capacitybuffers"].values()
        assert (cluster.replicas("duel"), buffer_object["spec"]["replicas"]) == (0, 1)


@in_virtual_time
async def test_the_room_for_a_launch_has_the_shape_of_its_own_servers():
    large, scaler = deepcopy(game("duel", 1))
    large["spec"]["template"]["spec"]["template"]["spec"]["containers"][0]["resources"] = {"limits": {"cpu": "64"}}
    async with virtual_cluster(learned_pool(10), large, scaler, *game("raid", 30), expecting()) as cluster:
        await cluster.clock.until(420)
        templates = cluster.api.objects["podtemplates"]
        buffers = [written["spec"] for written in cluster.api.objects["capacitybuffers"].values()]
        by_size = {"'64'" in str(templates[spec["podTemplateRef"]["name"]]): spec["replicas"] for spec in buffers}
        assert by_size == {True: 61, False: 9}
