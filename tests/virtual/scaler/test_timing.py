"""When the controller acts, to the second, in virtual time."""

import asyncio
import logging
from itertools import pairwise
from types import SimpleNamespace

import pytest

from tests.support.manifests import autoscaler, buffer, chain, every, fleet, schedule, webhook
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time, settle


def lower_buffer(cluster, size):
    cluster.api.edit("fleetautoscalers", "scaler", {"spec": {"policy": buffer(size)}})


@in_virtual_time
async def test_it_grows_on_the_event_and_shrinks_only_on_a_tick():
    async with virtual_cluster(fleet(2), autoscaler(buffer(2), sync=every(30))) as cluster:
        await cluster.clock.until(100)
        match = cluster.join()
        await cluster.clock.until(115)
        cluster.leave(match)
        await cluster.clock.until(200)
    (grew_at, _, grown), (shrank_at, _, shrunk) = cluster.resizes
    assert (grew_at, grown, shrunk) == (100, 3, 2)
    assert 115.5 < shrank_at <= 145.1


@in_virtual_time
async def test_ticks_keep_their_period_and_are_spread_over_it():
    asked = {}

    async def answer(node, request):
        asked.setdefault(request.name, []).append(asyncio.get_running_loop().time())
        return 1

    names = [f"fleet-{number}" for number in range(60)]
    scalers = (autoscaler(webhook(), name, fleetName=name, sync=every(30)) for name in names)
    async with virtual_cluster(*(fleet(1, name) for name in names), *scalers, answer=answer) as cluster:
        await cluster.clock.until(200)
    assert {round(later - sooner, 3) for times in asked.values() for sooner, later in pairwise(times[2:])} == {30}
    assert max(later - sooner for times in asked.values() for sooner, later in pairwise(times)) < 30.001
    assert {int(times[-1] % 30 // 5) for times in asked.values()} == set(range(6))


@in_virtual_time
async def test_a_schedule_opens_and_closes_on_the_second_between_ticks():
    policy = chain(event=schedule(buffer(9), "7 0 * * *", "90s"), usual=buffer(2))
    async with virtual_cluster(fleet(2), autoscaler(policy, sync=every(3600))) as cluster:
        await cluster.clock.until(900)
    assert [(int(at), size) for at, _, size in cluster.resizes] == [(420, 9), (510, 2)]


@pytest.mark.parametrize("trouble", [None, "restart", "gap"])
@in_virtual_time
async def test_a_window_is_waited_out_and_anew_after_a_time_that_was_not_seen(trouble):
    scaler = autoscaler(buffer(9), sync=every(1), behavior={"scaleDown": {"stabilizationWindowSeconds": 300}})
    async with virtual_cluster(fleet(9), scaler) as cluster:
        await cluster.clock.until(100)
        lower_buffer(cluster, 2)
        await cluster.clock.until(190)
        if trouble == "gap":
            cluster.api.break_watch("gameservers")
            await settle()
            cluster.leave(cluster.join())
        await cluster.clock.until(200)
        cluster.api.mend_watch("gameservers")
        if trouble == "restart":
            await cluster.start()
        await cluster.clock.until(600)
    ((at, _, size),) = cluster.resizes
    assert size == 2
    assert -0.1 < at - (500 if trouble else 400) < 2.1


@in_virtual_time
async def test_growth_that_a_rate_limit_holds_back_does_not_wait_for_a_tick():
    limit = {"scaleUp": {"policies": [{"type": "Pods", "value": 4, "periodSeconds": 20}]}}
    async with virtual_cluster(fleet(1), autoscaler(buffer(12), sync=every(3600), behavior=limit)) as cluster:
        await cluster.clock.until(100)
    assert [(int(at), size) for at, _, size in cluster.resizes] == [(0, 5), (20, 9), (40, 12)]


@in_virtual_time
async def test_a_tick_that_falls_in_an_outage_is_made_up_for():
    async with virtual_cluster(fleet(2), autoscaler(buffer(2), sync=every(1000))) as cluster:
        match = cluster.join()
        await cluster.clock.until(20)
        cluster.leave(match)
        await settle()
        cluster.api.break_watch("gameservers")
        await cluster.clock.until(1010)
        cluster.api.mend_watch("gameservers")
        await cluster.clock.until(1100)
    assert [(int(at), size) for at, _, size in cluster.resizes] == [(0, 3), (1010, 2)]


@in_virtual_time
async def test_a_reply_that_has_grown_old_shrinks_nothing():
    async def answer(node, request):
        return 2 if asyncio.get_running_loop().time() < 5 else 9

    async with virtual_cluster(fleet(9), autoscaler(webhook(), sync=every(3600)), answer=answer) as cluster:
        cluster.api.delays["ns"] = 4  # The live read takes three requests.
        await cluster.clock.until(100)
        assert (cluster.resizes, cluster.status()["desiredReplicas"]) == ([], 9)


@in_virtual_time
async def test_a_standby_writes_nothing_and_takes_over_with_its_window_running():
    lease = SimpleNamespace(term=0, on_change=[], run=lambda _: asyncio.Event().wait())
    scaler = autoscaler(buffer(2), sync=every(1), behavior={"scaleDown": {"stabilizationWindowSeconds": 300}})
    async with virtual_cluster(fleet(9), scaler, leadership=lease) as cluster:
        await cluster.clock.until(250)
        assert cluster.api.writes == 0
        lease.term = 1
        lease.on_change[0]()
        await cluster.clock.until(600)
    assert [(int(at), size) for at, _, size in cluster.resizes] == [(300, 2)]


@in_virtual_time
async def test_debug_lines_follow_one_autoscaler_from_the_event_to_the_write(caplog):
    others = fleet(1, "other"), autoscaler(buffer(1), "neighbour", fleetName="other")
    async with virtual_cluster(fleet(1), autoscaler(buffer(1), sync=every(3600)), *others) as cluster:
        await cluster.clock.until(10)
        caplog.set_level(logging.DEBUG, "autoscaler")
        name = cluster.join()
        cluster.join("other")
        await settle()
    ours = [each.removeprefix("FleetAutoscaler ns/scaler: ") for each in caplog.messages if "ns/scaler" in each]
    assert ours[:3] == [
        f"server {name} was Ready, and is Allocated",
        "a step between ticks: 1 to 2. 1 Allocated + a buffer of 1 = 2.",
        "Fleet ns/game went from 1 to 2 replicas",
    ]
