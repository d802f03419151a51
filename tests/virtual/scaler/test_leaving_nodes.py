"""Servers leave their nodes new before old, and stay when replacing them does not help. In virtual time."""

import asyncio
from itertools import count, cycle

import pytest

from tests.support.cordons import cordon_of
from tests.support.manifests import autoscaler, buffer, counter, every, fleet, game_set, node, set_autoscaler, webhook
from tests.support.record import story_of
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time

on_both = pytest.mark.parametrize("kind", ["Fleet", "set"])
CORDONED = {"unschedulable": True}
DISRUPTED = {"taints": [{"key": "karpenter.sh/disrupted"}]}
LOST = {"taints": [{"key": "node.kubernetes.io/unreachable"}]}
DRAIN = {"metadata": {"labels": {"fleetscale.dev/drain-requested": "true"}}}


def cluster_of(kind, policy, answer=None, **spec):
    target, scaler = (fleet, autoscaler) if kind == "Fleet" else (game_set, set_autoscaler)
    return virtual_cluster(target(4, capacity=10), scaler(policy, sync=every(30), **spec), answer=answer)


def names(servers):
    return {server["metadata"]["name"] for server in servers}


def allocatable(cluster, *states):
    return [server for server in cluster.servers(*states) if "agones.dev/fleet" in server["metadata"]["labels"]]


def nodes_of(servers):
    return {server["status"].get("nodeName") for server in servers}


async def watch(cluster, seconds):
    """Returns the fewest Ready servers within the matchmaker's reach, and the names of all that there were."""
    fewest, seen = len(allocatable(cluster, "Ready")), set()
    for _ in range(seconds):
        await asyncio.sleep(1)
        fewest = min(fewest, len(allocatable(cluster, "Ready")))
        seen |= names(cluster.servers())
    return fewest, seen


@on_both
@pytest.mark.parametrize("leaving", [CORDONED, DISRUPTED, LOST], ids=["cordoned", "being removed", "lost"])
@in_virtual_time
async def test_replacing_stops_while_new_servers_land_on_leaving_nodes_and_goes_on_afterwards(kind, leaving):
    async with cluster_of(kind, counter(30), retire={"leavingNodes": True}) as cluster:
        for _ in range(11):
            cluster.join()
        await asyncio.sleep(60)
        size = cluster.replicas()
        cluster.place = cycle(["n1", "n2"]).__next__
        for name in ("n1", "n2"):
            cluster.api.put("nodes", node(name, **leaving))
        _, seen = await watch(cluster, 300)
        assert len(seen) <= 2 * size
        assert (cluster.replicas(), len(allocatable(cluster))) == (size, size)
        for kind_of_condition in ("Retiring", "Degraded"):
            found = cluster.condition(kind_of_condition)
            assert (found["status"], found["reason"]) == ("True", "ReplacementsLeaving")
            assert "New servers land on nodes that are leaving too, such as n" in found["message"]

        cluster.place = lambda: "n3"
        for _ in range(30):
            cluster.join()
        await asyncio.sleep(300)
        assert nodes_of(allocatable(cluster, "Ready")) == {"n3"}
        assert cluster.condition("Degraded")["status"] == "False"


@in_virtual_time
async def test_a_set_with_no_autoscaler_stops_replacing_too_and_says_why():
    async with virtual_cluster(game_set(4)) as cluster:
        cluster.api.put("nodes", node("n1", **CORDONED))
        fewest, seen = await watch(cluster, 200)
        assert (fewest, len(cluster.servers())) == (4, 4)
        assert len(seen) <= 8
        reasons = {found["type"]: found["reason"] for found in cluster.target()["status"]["conditions"]}
        assert (reasons["Degraded"], reasons["AbleToCreate"]) == ("ReplacementsLeaving", "Ready")


@in_virtual_time
async def test_a_starting_server_that_ends_with_its_node_is_no_failure_of_its_revision():
    async with virtual_cluster(game_set(0), startup_seconds=1000) as cluster:
        cluster.api.edit("gameserversets", "game", {"spec": {"replicas": 1}})
        for number in range(3):
            await asyncio.sleep(5)
            (name,) = names(cluster.servers())
            cluster.api.edit("gameservers", name, {"status": {"state": "Scheduled", "nodeName": f"n{number}"}})
            await asyncio.sleep(1)
            cluster.api.put("nodes", node(f"n{number}", **DISRUPTED))
            await asyncio.sleep(1)
            cluster.api.remove("gameservers", name)
        await asyncio.sleep(1)
        assert "ServersFailing" not in {found["reason"] for found in cluster.target()["status"]["conditions"]}


@on_both
@in_virtual_time
async def test_a_server_that_was_on_its_way_before_the_node_began_to_leave_stops_nothing(kind):
    async with cluster_of(kind, buffer(4), retire={"leavingNodes": True}) as cluster:
        cluster.join()
        await asyncio.sleep(5)
        numbers = count()
        cluster.place = lambda: "n2" if next(numbers) else "n1"
        cluster.api.put("nodes", node("n1", **CORDONED))
        await asyncio.sleep(200)
        assert nodes_of(allocatable(cluster)) == {"n2"}


@on_both
@pytest.mark.parametrize("leaving", [CORDONED, DISRUPTED, None], ids=["cordoned", "being removed", "drained"])
@in_virtual_time
async def test_without_any_rule_spares_leave_their_node_new_before_old(kind, leaving):
    async with cluster_of(kind, buffer(4)) as cluster:
        cluster.place = lambda: "n2"
        if leaving:
            cluster.api.put("nodes", node("n1", **leaving))
        else:  # The controller need not see the node.
            for name in names(cluster.servers()):
                cluster.api.edit("gameservers", name, DRAIN)
        fewest, _ = await watch(cluster, 120)
        assert (fewest, nodes_of(cluster.servers()), cluster.replicas()) == (4, {"n2"}, 4)


@on_both
@pytest.mark.parametrize("spec", [{}, {"retire": {"leavingNodes": True}}], ids=["no rule", "leavingNodes"])
@in_virtual_time
async def test_at_the_maximum_every_spare_leaves_a_cordoned_node_and_the_match_stays(kind, spec):
    async with cluster_of(kind, buffer(3, maxReplicas=4), **spec) as cluster:
        match = cluster.join()
        cluster.place = lambda: "n2"
        cluster.api.put("nodes", node("n1", **CORDONED))
        fewest, _ = await watch(cluster, 120)
        assert (nodes_of(cluster.servers("Ready")), names(cluster.servers("Allocated"))) == ({"n2"}, {match})
        assert fewest == (2 if kind == "Fleet" else 3)


@on_both
@in_virtual_time
async def test_a_drained_lobby_keeps_taking_players_until_its_replacement_is_ready(kind):
    async with cluster_of(kind, counter(5)) as cluster:
        lobby = cluster.join()
        await asyncio.sleep(60)
        assert names(cluster.servers()) == {lobby}
        cluster.place = lambda: "n2"
        cluster.api.edit("gameservers", lobby, DRAIN)
        await asyncio.sleep(1)
        assert (names(allocatable(cluster, "Allocated")), len(cluster.servers("Starting"))) == ({lobby}, 1)
        assert cluster.condition("Retiring")["reason"] == "WaitingForReplacement"
        await asyncio.sleep(30)
        assert [cordon_of(server) for server in cluster.servers()] == ["LeavingNode", None]


@in_virtual_time
async def test_under_a_callout_the_buffer_lacks_one_server_at_most():
    async def answer(_node, _request):
        return 4

    async with cluster_of("Fleet", webhook(), answer, retire={"leavingNodes": True}) as cluster:
        cluster.place = lambda: "n2"
        cluster.api.put("nodes", node("n1", **CORDONED))
        fewest, _ = await watch(cluster, 200)
        assert (fewest, nodes_of(cluster.servers())) == (3, {"n2"})


@on_both
@in_virtual_time
async def test_without_any_rule_servers_on_a_lost_node_get_no_player_and_are_not_spare(kind):
    async with cluster_of(kind, counter(30)) as cluster:
        lobby = cluster.join()
        await asyncio.sleep(60)
        cluster.place = lambda: "n2"
        cluster.api.put("nodes", node("n1", **LOST))
        await asyncio.sleep(1)
        assert allocatable(cluster, "Ready", "Allocated") == []
        await asyncio.sleep(60)
        assert (len(allocatable(cluster, "Ready")), names(cluster.servers("Allocated"))) == (3, {lobby})

        cluster.api.put("nodes", node("n1"))
        await asyncio.sleep(1)
        assert names(allocatable(cluster, "Allocated")) == {lobby}


@pytest.mark.parametrize("state", ["Maintaining", "WaitToBeDeleted"])
@pytest.mark.parametrize(
    "manifests",
    [[fleet(2), autoscaler(buffer(2))], [game_set(2), set_autoscaler(buffer(2))], [game_set(2)]],
    ids=["Fleet", "set", "set alone"],
)
@in_virtual_time
async def test_without_any_rule_a_marked_server_is_out_of_reach_until_the_mark_goes(manifests, state):
    async with virtual_cluster(*manifests) as cluster:
        name = cluster.join()
        for mark in (state, None):
            cluster.api.edit("gameservers", name, {"metadata": {"annotations": {"fleetscale.dev/ops-state": mark}}})
            await asyncio.sleep(1)
            assert names(allocatable(cluster, "Allocated")) == (set() if mark else {name})


@in_virtual_time
async def test_without_any_rule_a_server_that_waits_for_its_drain_gates_is_out_of_reach():
    async with virtual_cluster(game_set(2, drain={"gates": ["saved"], "timeoutSeconds": 300})) as cluster:
        for replicas in (1, 2):
            cluster.api.edit("gameserversets", "game", {"spec": {"replicas": replicas}})
            await asyncio.sleep(5)
            assert (len(cluster.servers("Ready")), len(allocatable(cluster))) == (2, replicas)


@on_both
@in_virtual_time
async def test_the_shortage_after_a_lost_node_blames_the_node_and_not_the_cordons(kind):
    async with cluster_of(kind, buffer(4)) as cluster:
        await asyncio.sleep(60)
        cluster.join()
        await asyncio.sleep(60)
        cluster.place = lambda: "n2"
        cluster.api.put("nodes", node("n1", **LOST))
        await asyncio.sleep(120)
        (shortage,) = (await story_of(cluster)).shortages
        assert shortage["cause"] == "ServersFailing"
        assert "4 servers with room were on a node that was lost" in shortage["explanation"]


@on_both
@in_virtual_time
async def test_an_idle_server_leaves_a_target_so_busy_that_two_thirds_of_its_buffer_are_always_starting(kind):
    target, scaler = (fleet, autoscaler) if kind == "Fleet" else (game_set, set_autoscaler)
    async with virtual_cluster(target(90), scaler(buffer(90)), startup_seconds=30) as cluster:
        await asyncio.sleep(35)
        leaving = min(names(cluster.servers("Ready")))
        for tick in range(160):
            taken = max(names(allocatable(cluster, "Ready")) - {leaving})
            cluster.api.edit("gameservers", taken, {"status": {"state": "Allocated"}})
            if tick == 70:
                cluster.api.edit("gameservers", leaving, DRAIN)
            await asyncio.sleep(0.5)
            assert tick > 120 or leaving in names(allocatable(cluster, "Ready"))  # New comes before old.
        assert leaving not in names(allocatable(cluster))


@in_virtual_time
async def test_under_a_callout_idle_servers_leave_a_busy_fleet_a_start_up_apart():
    async def answer(_node, _request):
        return len(cluster.servers("Allocated")) + 12

    async with virtual_cluster(
        fleet(12), autoscaler(webhook(), sync=every(30)), startup_seconds=45, answer=answer
    ) as cluster:
        await asyncio.sleep(50)
        leaving = set(sorted(names(cluster.servers("Ready")))[:3])
        staying = []
        for tick in range(50):
            taken = max(names(allocatable(cluster, "Ready")) - leaving)
            cluster.api.edit("gameservers", taken, {"status": {"state": "Allocated"}})
            for name in leaving if tick == 5 else ():
                cluster.api.edit("gameservers", name, DRAIN)
            await asyncio.sleep(10)
            staying.append(len(leaving & names(allocatable(cluster))))
        assert min(map(staying.count, (3, 2, 1, 0))) >= 4
