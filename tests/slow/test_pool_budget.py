"""A pool's budget in the whole controller, in virtual time, on stand-ins for the API server and for Agones."""

import asyncio
import json
from collections import Counter
from random import Random

import pytest

from autoscaler import load_objects, validate, what_if
from autoscaler.kube.resources import ObjectKey
from crds.conditions import to_timestamp
from tests.support.manifests import SET_REF, autoscaler, buffer, fleet, game_set, pool, server, webhook
from tests.support.record import controllers_of, story_of
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import START, in_virtual_time, run_virtually


def game(name, spare, replicas=0, **spec):
    return fleet(replicas, name), autoscaler(buffer(spare), name, fleetName=name, **spec)


def sizes(cluster, *names):
    return [cluster.replicas(each) for each in names]


def status(cluster, name="eu"):
    found = cluster.api.objects["fleetpools"][name]["status"]
    return found | {each["type"]: each for each in found["conditions"]}


@in_virtual_time
async def test_spare_servers_are_shared_by_need_and_status_says_who_is_short():
    async with virtual_cluster(pool(maxServers=12), *game("a", 16), *game("b", 8)) as cluster:
        await cluster.clock.until(40)
        assert sizes(cluster, "a", "b") == [8, 4]
        assert [(each["name"], each["lacks"]) for each in status(cluster)["short"]] == [("a", 8), ("b", 4)]
        assert cluster.condition("AtMaximum", "a")["reason"] == "PoolLimit"
        row = (await controllers_of(cluster).detail(ObjectKey("ns", "a"))).autoscaler
        assert "The pool eu has 12 servers in 2 fleets." in row.pool
        assert "maxServers of 12, which leaves it 8 servers" in row.reasons[-1]
        cluster.api.remove("fleetpools", "eu")
        await asyncio.sleep(1)
        assert (sizes(cluster, "a", "b"), "pool" in cluster.status("a")) == ([16, 8], False)


@in_virtual_time
async def test_a_fleet_that_runs_out_gets_a_server_without_waiting_for_the_others_tick():
    async with virtual_cluster(pool(maxServers=6), *game("a", 2, 2), *game("b", 4, 4)) as cluster:
        await cluster.clock.until(2)
        cluster.join("a"), cluster.join("a")
        await asyncio.sleep(2)
        assert sizes(cluster, "a", "b") == [3, 3]


@in_virtual_time
async def test_why_names_the_pool():
    async with virtual_cluster(pool(maxServers=2), fleet(2), autoscaler(buffer(2))) as cluster:
        await cluster.clock.until(5)
        cluster.join(), cluster.join()
        await cluster.clock.until(60)
        (shortage,) = (await story_of(cluster, 60)).shortages
        assert (shortage["cause"], "pool eu is at its maxServers of 2" in shortage["explanation"]) == (
            "AtMaximum",
            True,
        )


@pytest.mark.parametrize("seed", range(4))
def test_under_any_play_the_budget_holds_and_no_fleet_has_none_while_another_has_two(seed):
    async def play():
        chance, names, matches = Random(seed), "abc", []
        on_a_set = game_set(0, "c"), autoscaler(buffer(5), "c", scaleTargetRef=SET_REF | {"name": "c"})
        async with virtual_cluster(pool(maxServers=14), *game("a", 2), *game("b", 6), *on_a_set) as cluster:
            for _ in range(120):
                if matches and chance.random() < len(matches) / 18:
                    cluster.leave(matches.pop(chance.randrange(len(matches))))
                elif chance.random() < 0.05:
                    await cluster.start()
                else:
                    matches += filter(None, (cluster.join(each) for each in chance.choices(names, k=2)))
                await asyncio.sleep(4)
                spare = [len(cluster.servers("Ready", "Starting", owner=each)) for each in names]
                assert min(spare) > 0 or max(spare) < 2, spare
                assert all(each in cluster.api.objects["gameservers"] for each in matches)
            now = Counter()
            for _, name, size in cluster.resizes:
                now[name] = size
                assert now.total() <= 14
            assert len(cluster.resizes) > 30

    run_virtually(play())


@in_virtual_time
async def test_a_hold_outranks_the_budget_and_a_paused_fleet_is_only_counted():
    held, paused = game("held", 1), game("paused", 1, 4)
    paused[1]["metadata"]["annotations"] = {"fleetscale.dev/paused": "true"}
    held[1]["metadata"]["annotations"] = {
        "fleetscale.dev/hold": json.dumps({"min": 5, "until": to_timestamp(START + 3600)})
    }
    async with virtual_cluster(pool(maxServers=11), *held, *paused, *game("rest", 8, 8)) as cluster:
        await cluster.clock.until(70)
        assert sizes(cluster, "held", "paused", "rest") == [5, 4, 2]


@pytest.mark.parametrize("fault", ["the pools' watch", "another member", "an invalid spec", "an error of ours"])
def test_a_pools_failure_shrinks_nobody(fault, monkeypatch):
    async def play():
        async with virtual_cluster(pool(maxServers=20), *game("a", 8, 8), *game("b", 8, 8)) as cluster:
            await cluster.clock.until(3)
            spec = {"maxServers": 4}
            if fault == "another member":
                cluster.api.edit("fleets", "b", {"spec": {"scheduling": 5}})
            elif fault == "an invalid spec":
                spec["repack"] = "perhaps"
            elif fault == "an error of ours":
                monkeypatch.setattr("policies.pools.pool.Pool.reconcile", None)
                await asyncio.sleep(2)
            cluster.api.edit("fleetpools", "eu", {"spec": spec})
            if fault == "the pools' watch":
                await asyncio.sleep(0.01)
                cluster.api.break_watch("fleetpools")
            await cluster.clock.until(100)
            assert sizes(cluster, "a", "b") == [8, 8]

    run_virtually(play())


@in_virtual_time
async def test_a_member_whose_policy_fails_keeps_its_size():
    async def down(*_):
        raise TimeoutError

    failing = fleet(6, "a"), autoscaler(webhook(), "a", fleetName="a")
    async with virtual_cluster(pool(maxServers=8), *failing, *game("b", 5), answer=down) as cluster:
        await cluster.clock.until(70)
        assert sizes(cluster, "a", "b") == [6, 2]


@in_virtual_time
async def test_an_autoscaler_in_two_pools_is_in_the_older_and_follows_its_labels():
    older, newer = pool("older", maxServers=3, selector={"matchLabels": {"tier": "x"}}), pool("a-newer", maxServers=5)
    older["metadata"]["creationTimestamp"] = "2020-01-01T00:00:00Z"
    newer["metadata"]["creationTimestamp"] = "2021-01-01T00:00:00Z"
    target, scaler = game("a", 9)
    scaler["metadata"]["labels"] = {"tier": "x"}
    async with virtual_cluster(older, newer, target, scaler) as cluster:
        await cluster.clock.until(5)
        assert (cluster.replicas("a"), status(cluster, "a-newer")["Conflict"]["reason"]) == (3, "SecondPool")
        cluster.api.edit("fleetautoscalers", "a", {"metadata": {"labels": {"tier": "y"}}})
        await asyncio.sleep(3)
        assert (cluster.replicas("a"), status(cluster, "older")["Active"]["reason"]) == (5, "NoAutoscaler")
    (warning,) = validate(load_objects([older, newer, target, scaler])).results[-1].warnings
    assert "a is in older" in warning


def test_what_if_shows_the_budget_the_headroom_and_the_repack():
    report = what_if(load_objects([pool(maxServers=12, headroom={"servers": 4}), *game("a", 16, 9), *game("b", 8, 3)]))
    assert [each.desired_replicas for each in report.decisions] == [8, 3]  # The second waits for the first.
    assert (report.pools[0].short, report.pools[0].headroom) == ({"a": 8, "b": 4}, 0)
    servers = [server(f"s{each}", "Allocated", "n0", owner="a") for each in range(4)]
    servers += [server(f"r{each}", "Ready", f"n{each}", owner="a") for each in (1, 2)]
    (row,) = what_if(load_objects([pool(repack=True, headroom={"servers": "50%"}), *game("a", 2, 6), *servers])).pools
    assert (row.headroom, row.repack, row.emptied_nodes) == (3, {"a": 2}, ["n1", "n2"])


def test_what_if_says_when_it_lacks_an_autoscalers_pool():
    target, scaler = game("a", 9)
    objects = [target, scaler | {"status": {"pool": {"name": "eu"}}}]
    warnings = [" ".join(what_if(load_objects(objects + more)).decisions[0].warnings) for more in ([], [pool()])]
    assert ["FleetPool eu" in each for each in warnings] == [True, False]
