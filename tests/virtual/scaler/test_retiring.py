"""The whole controller cordons, reopens and removes servers, in virtual time."""

import asyncio

import pytest

from tests.support.lobbies import CORDONED
from tests.support.manifests import autoscaler, counter, every, fleet, game_set, set_autoscaler
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time, settle

on_both = pytest.mark.parametrize("kind", ["Fleet", "set"])


def lobby_cluster(kind, replicas, buffer_size, retire, **spec):
    target, scaler = (fleet, autoscaler) if kind == "Fleet" else (game_set, set_autoscaler)
    policy = counter(buffer_size, maxCapacity=1000)
    return virtual_cluster(target(replicas, capacity=10), scaler(policy, retire=retire, sync=every(30), **spec))


def names(cluster):
    return [each["metadata"]["name"] for each in cluster.servers()]


def cordons(cluster):
    """Returns the reasons by name, and checks that exactly the cordoned servers are out of the matchmaker's reach."""
    labels = {each["metadata"]["name"]: each["metadata"]["labels"] for each in cluster.servers()}
    assert all((CORDONED in each) != ("agones.dev/fleet" in each) for each in labels.values())
    return {name: each[CORDONED] for name, each in labels.items() if CORDONED in each}


def seat(cluster, name, players):
    cluster.api.edit(
        "gameservers", name, {"status": {"state": "Allocated", "counters": {"players": {"count": players}}}}
    )


async def with_surplus(cluster):
    """Leaves four servers with 1 to 4 players, and waits for the tick that cordons the emptiest two."""
    for players, name in enumerate(names(cluster), 1):
        seat(cluster, name, players)
    cluster.api.edit("fleetautoscalers", "scaler", {"spec": {"policy": {"counter": {"bufferSize": 5}}}})
    await asyncio.sleep(31)
    first, second, *rest = names(cluster)
    assert cordons(cluster) == {first: "Surplus", second: "Surplus"}
    return first, second, *rest


@on_both
@in_virtual_time
async def test_demand_reopens_a_surplus_server_on_the_event_and_starts_none(kind):
    async with lobby_cluster(kind, 4, 40, {"surplus": True}) as cluster:
        first, _, third, fourth = await with_surplus(cluster)
        assert cluster.status()["cordoned"] == {"Surplus": 2}
        cluster.resizes.clear()
        seat(cluster, third, 8)
        seat(cluster, fourth, 8)
        await asyncio.sleep(0.1)
        assert cordons(cluster) == {first: "Surplus"}
        assert (cluster.resizes, len(names(cluster))) == ([], 4)


@in_virtual_time
async def test_while_an_uncordon_is_refused_a_new_server_brings_the_room():
    async with lobby_cluster("Fleet", 4, 40, {"surplus": True}) as cluster:
        _, _, third, fourth = await with_surplus(cluster)
        cluster.api.refused = "gameservers"
        seat(cluster, third, 8)
        seat(cluster, fourth, 8)
        await asyncio.sleep(1)
        assert cluster.replicas() == 5


@on_both
@pytest.mark.parametrize("how", ["rule", "autoscaler", "Advise", "rival"])
@pytest.mark.parametrize("crashed", [False, True])
@in_virtual_time
async def test_labels_come_back_when_the_rule_or_the_autoscaler_goes(kind, how, crashed):
    async with lobby_cluster(kind, 4, 40, {"surplus": True}) as cluster:
        before = [each["metadata"]["labels"] for each in cluster.servers()]
        await with_surplus(cluster)
        if crashed:
            await cluster.stop()
        if how == "rival" and kind == "Fleet":
            cluster.api.put("rivals", {"metadata": {"name": "theirs"}, "spec": {"fleetName": "game"}})
        elif how in ("autoscaler", "rival"):
            cluster.api.remove("fleetautoscalers", "scaler")
        else:
            cluster.api.edit(
                "fleetautoscalers", "scaler", {"spec": {"retire": None} if how == "rule" else {"mode": how}}
            )
        if crashed:
            await cluster.start()
        await asyncio.sleep(3)
        assert [each["metadata"]["labels"] for each in cluster.servers()][:4] == before


@in_virtual_time
async def test_nothing_is_cordoned_on_a_watch_that_has_died_in_silence():
    async with lobby_cluster("Fleet", 4, 40, {"surplus": True}) as cluster:
        for name in names(cluster):
            seat(cluster, name, 1)
        cluster.api.edit("fleetautoscalers", "scaler", {"spec": {"retire": {"surplus": False}, "policy": counter(5)}})
        await asyncio.sleep(60)
        cluster.api.silence_watch("gameservers")
        for name in names(cluster):
            seat(cluster, name, 8)
        cluster.api.edit("fleetautoscalers", "scaler", {"spec": {"retire": {"surplus": True}}})
        await asyncio.sleep(120)
        assert cordons(cluster) == {}
        for name in names(cluster):
            seat(cluster, name, 1)
        await asyncio.sleep(31)
        assert len(cordons(cluster)) == 3


@in_virtual_time
async def test_a_live_read_counts_a_fleets_servers_that_have_lost_its_label():
    async with lobby_cluster("Fleet", 4, 40, {"surplus": True}) as cluster:
        await with_surplus(cluster)
        target = cluster.manager.cluster.autoscalers.records["ns", "scaler"].target
        live = await cluster.manager.context.reader.target(target)
        assert live.snapshot.members.size == 4


@on_both
@pytest.mark.parametrize("trouble", [None, "a player", "an unseen player", "a restart"])
@in_virtual_time
async def test_an_empty_server_goes_only_once_it_has_been_seen_empty_for_the_whole_time(kind, trouble):
    async with lobby_cluster(kind, 2, 20, {"emptyTimeout": "10m"}) as cluster:
        name = names(cluster)[0]
        seat(cluster, name, 1)
        await cluster.clock.until(100)
        seat(cluster, name, 0)
        await cluster.clock.until(699)
        assert cordons(cluster) == {}
        for _ in range(60):
            await asyncio.sleep(0 if cordons(cluster) else 1)
        assert cordons(cluster) == {name: "Empty"}
        if trouble == "a restart":
            await cluster.start()
        elif trouble:
            if trouble == "an unseen player":
                cluster.api.silence_watch("gameservers")
            seat(cluster, name, 1)
        await asyncio.sleep(60)
        assert (name in names(cluster)) == bool(trouble)
        if trouble == "a player":
            assert cordons(cluster) == {}
        await asyncio.sleep(600)
        assert (name in names(cluster)) == (trouble not in (None, "a restart"))


@on_both
@in_virtual_time
async def test_a_player_who_arrives_between_the_live_read_and_the_removal_keeps_the_server(kind):
    async with lobby_cluster(kind, 2, 20, {"emptyTimeout": "1m"}) as cluster:
        name = names(cluster)[0]
        seat(cluster, name, 0)
        patch = cluster.api.patch

        async def join_first(path, body):
            if path.endswith(name) and "Shutdown" in str(body):
                seat(cluster, name, 1)
            return await patch(path, body)

        cluster.api.patch = join_first
        await asyncio.sleep(300)
        assert [each["metadata"]["name"] for each in cluster.servers("Allocated")] == [name]
        assert cluster.servers("Allocated")[0]["status"]["counters"]["players"]["count"] == 1


@on_both
@in_virtual_time
async def test_an_old_server_is_replaced_cordoned_and_removed_at_its_deadline_and_not_before(kind):
    async with lobby_cluster(kind, 1, 5, {"maxAge": "1h", "deadline": "10m"}) as cluster:
        (name,) = names(cluster)
        seat(cluster, name, 2)
        await cluster.clock.until(3599)
        assert (cordons(cluster), cluster.replicas()) == ({}, 1)
        await cluster.clock.until(3660)
        assert (cordons(cluster), len(cluster.servers("Ready"))) == ({name: "MaxAge"}, 1)
        assert cluster.condition("Retiring")["reason"] == "Emptying"
        await cluster.clock.until(4200)
        assert name in names(cluster)
        await cluster.clock.until(4260)
        assert name not in names(cluster)


@on_both
@in_virtual_time
async def test_an_allocation_of_a_cordoned_server_says_which_selector_is_needed(kind):
    async with lobby_cluster(kind, 4, 40, {"surplus": True}) as cluster:
        first, *_ = await with_surplus(cluster)
        assert cluster.condition("CordonIgnored")["status"] == "False"
        cluster.api.edit("gameservers", first, {"metadata": {"annotations": {"agones.dev/last-allocated": "now"}}})
        await asyncio.sleep(1)
        assert "key: fleetscale.dev/cordoned, operator: DoesNotExist" in cluster.condition("CordonIgnored")["message"]


@in_virtual_time
async def test_a_server_that_leaves_allocatable_is_replaced_on_the_event():
    selector = {"matchExpressions": [{"key": "retired", "operator": "DoesNotExist"}]}
    async with lobby_cluster("Fleet", 1, 5, None, allocatable=selector) as cluster:
        seat(cluster, names(cluster)[0], 1)
        await cluster.clock.until(100)
        cluster.api.edit("gameservers", names(cluster)[0], {"metadata": {"labels": {"retired": "yes"}}})
        await asyncio.sleep(0.1)
        assert cluster.replicas() == 2


@in_virtual_time
async def test_agoness_sets_are_watched_only_while_a_fleet_has_two_revisions():
    def put_set(name, template):
        owner = {"apiVersion": "agones.dev/v1", "kind": "Fleet", "name": "game", "controller": True}
        cluster.api.put(
            "fleetsets", {"metadata": {"name": name, "ownerReferences": [owner]}, "spec": {"template": template}}
        )

    def is_watched():
        return any(str(each.resource) == "gameserversets.agones.dev" for each in cluster.manager.cluster.caches)

    async with lobby_cluster("Fleet", 1, 5, {"oldRevisions": True}) as cluster:
        (name,) = names(cluster)
        seat(cluster, name, 1)
        cluster.api.edit("gameservers", name, {"metadata": {"labels": {"agones.dev/gameserverset": "first"}}})
        put_set("first", cluster.target()["spec"]["template"])
        await asyncio.sleep(300)
        assert not is_watched()
        cluster.api.edit("fleets", "game", {"spec": {"template": {"metadata": {"labels": {"version": "2"}}}}})
        await asyncio.sleep(300)  # Agones is slow to act.
        put_set("second", cluster.target()["spec"]["template"])
        await asyncio.sleep(30)
        assert cordons(cluster) == {name: "OldRevision"}
        cluster.leave(name)
        cluster.api.remove("fleetsets", "first")
        await asyncio.sleep(1)
        assert not is_watched()


@in_virtual_time
async def test_the_metrics_show_no_room_on_servers_that_are_cordoned_or_out_of_reach():
    selector = {"matchExpressions": [{"key": "retired", "operator": "DoesNotExist"}]}
    async with lobby_cluster("Fleet", 4, 40, {"surplus": True}, allocatable=selector) as cluster:
        *_, third, _ = await with_surplus(cluster)
        cluster.api.edit("gameservers", third, {"metadata": {"labels": {"retired": "yes"}}})
        await settle()
        samples = {(name, labels[3:]): value for name, labels, value in cluster.manager.exporter._objects()}
    assert samples["fleetscale_cordoned_servers", ("Surplus",)] == 2
    assert samples["fleetscale_spare_room", ("Counter", "players")] == 6
