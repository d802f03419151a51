"""Nothing shrinks on a cache that has fallen behind in silence, on an old reply, or on partial data."""

import asyncio
import json

import aiohttp
import pytest
from aiohttp import web

from autoscaler.kube.resources import SETS
from autoscaler.platforms.agones import FLEETS, GAMESERVERS
from tests.support.cluster import eventually, sizes_of, steadily
from tests.support.installed import installed_controller
from tests.support.manifests import (
    autoscaler,
    buffer,
    chain,
    counter,
    every,
    fleet,
    game_set,
    prometheus,
    schedule,
    server,
    servers,
    set_autoscaler,
    slots,
    webhook,
)
from tests.support.proxy import refusal


def five_over_the_allocated(responder):
    responder.reply = lambda _: responder.reviews[-1]["request"]["status"]["allocatedReplicas"] + 5
    return webhook(responder.url)


async def allocate(space, number):
    for name in sorted(await space.names("Ready"))[:number]:
        await space.set_status(name, state="Allocated")


async def test_a_webhook_that_was_told_stale_counts_is_asked_again(space, proxy, responder, start):
    scaler = autoscaler(buffer(15), sync=every(1))
    await space.create(fleet(15), *servers(15), scaler)
    async with start():
        await eventually(lambda: space.reason(scaler), "Ready")
        proxy.silenced.add("gameservers")
        await allocate(space, 8)
        await space.patch(scaler, {"spec": {"policy": five_over_the_allocated(responder) | {"buffer": None}}})
        await eventually(space.replicas, 13)
        await steadily(space.replicas, 13, seconds=1.5)


async def test_demand_that_comes_while_a_webhook_thinks_is_added_to_its_answer(space, responder, start):
    async def slow_and_outrun(_):
        answer = responder.reviews[-1]["request"]["status"]["allocatedReplicas"] + 5
        await allocate(space, 2)
        return answer

    responder.reply = slow_and_outrun
    await space.create(fleet(15), *servers(15), autoscaler(webhook(responder.url), sync=every(3600)))
    async with start():
        await eventually(lambda: space.event_count("ScaledDown"), 1)
    assert (await space.states())["Allocated"] + 5 == await space.replicas()


async def test_advice_rests_on_a_direct_read_of_the_fleet_and_of_what_the_webhook_was_told(
    space, proxy, responder, start
):
    async def advice(replicas):
        review = {"request": {"uid": "u", "name": "game", "namespace": space.name, "status": {"replicas": replicas}}}
        async with aiohttp.request("POST", f"http://127.0.0.1:{controller.webhook_port}/scale", json=review) as reply:
            return (await reply.json())["response"]["replicas"] if reply.ok else f"HTTP {reply.status}"

    scaler = autoscaler(five_over_the_allocated(responder), mode="Advise", sync=every(3600))
    await space.create(fleet(15), *servers(15), scaler)
    async with start(webhook={"enabled": True}) as controller:
        await eventually(lambda: advice(15), 5)
        await space.patch(fleet(), {"spec": {"replicas": 5}})
        await eventually(lambda: advice(5), 5)
        proxy.silenced |= {"gameservers"}
        await allocate(space, 8)
        assert await advice(15) == 13
        proxy.silenced |= {"fleets"}
        await space.patch(fleet(), {"spec": {"replicas": 15}})
        assert await advice(15) == "HTTP 503"


@pytest.mark.parametrize("first_answer", [2, 30], ids=["a scale-down", "growth"])
async def test_callouts_go_on_while_writes_fail_and_an_old_answer_shrinks_nothing(
    first_answer, space, proxy, responder, start
):
    responder.reply = first_answer
    await space.create(fleet(20), scaler := autoscaler(webhook(responder.url), sync=every(1)))
    proxy.interfere = lambda request: refusal(503) if request.path.endswith("/scale") else None
    async with sizes_of(space, FLEETS) as sizes, start():
        await eventually(lambda: space.reason(scaler), "ScaleFailed")
        responder.reply, asked = 50, len(responder.reviews)
        await eventually(lambda: len(responder.reviews) > asked + 1)
        proxy.interfere = lambda request: None
        await eventually(lambda: sizes[-1], 50)
    assert sizes == [20, 50]


async def test_a_scale_down_that_keeps_failing_does_not_delay_growth(space, proxy, start):
    await space.create(fleet(4), *servers(4), scaler := autoscaler(buffer(3), sync=every(3600)))
    proxy.interfere = lambda request: (
        refusal(429, **{"Retry-After": "60"}) if "game" in request.query.get("labelSelector", "") else None
    )
    async with start():
        await eventually(lambda: space.reason(scaler), "ScaleFailed")
        await allocate(space, 2)
        await eventually(space.replicas, 5, seconds=20)


@pytest.mark.parametrize("wrap", [lambda policy: policy, schedule, lambda policy: chain(a=policy, b=buffer(2))])
async def test_a_query_on_partial_data_is_only_a_floor(wrap, space, responder, start):
    def result(players):
        data = {"resultType": "vector", "result": [{"metric": {}, "value": [1, str(players)]}]}
        return json.dumps({"status": "success", "data": data, "warnings": ["store eu is down"]}).encode()

    responder.reply = result(4)
    scaler = autoscaler(wrap(prometheus("players", f"http://{responder.address}")), sync=every(1), failureThreshold=0)
    await space.create(fleet(9), scaler)
    async with start():
        await eventually(lambda: space.reason(scaler, "Degraded"), "EntryFailed")
        assert "store eu is down" in (await space.condition(scaler, "Degraded"))["message"]
        assert await space.replicas() == 9
        responder.reply = result(48)
        await eventually(space.replicas, 12)


async def test_a_set_counts_its_surplus_from_a_direct_read(space, proxy, start, agones_stand_in):
    await space.create(target := game_set(10))
    async with start():
        await eventually(lambda: space.status(target, "readyReplicas"), 10)
        proxy.silenced.add("gameservers")
        for name in sorted(await space.names())[::2]:
            await space.client.delete(GAMESERVERS.path(space.name, name))
        left = await space.names()
        await space.patch(target, {"spec": {"replicas": 5}})
        await steadily(space.names, left, seconds=1.5)


async def test_a_set_spares_what_its_autoscaler_has_only_just_come_to_protect(space, proxy, start, agones_stand_in):
    scaler = set_autoscaler(buffer(2))
    scaler["metadata"]["annotations"] = {"fleetscale.dev/paused": "true"}
    await space.create(target := game_set(2, capacity=10), scaler)
    async with start():
        await eventually(lambda: space.status(target, "readyReplicas"), 2)
        proxy.silenced.add("fleetautoscalers")
        await space.patch(scaler, {"spec": {"scaleDown": {"occupiedKeys": ["players"]}}})
        occupied = min(await space.names())
        await space.set_status(occupied, **slots(3, 10))
        await asyncio.sleep(0.2)
        await space.client.patch(SETS.path(space.name, "game"), {"spec": {"replicas": 0}})
        await eventually(space.names, {occupied})
        await steadily(space.names, {occupied}, seconds=0.5)


async def test_a_fleet_with_an_occupied_server_reads_directly_how_full_the_nodes_are(plane, space, proxy, tmp_path):
    here, there = f"{space.name}-a", f"{space.name}-b"
    ours = [server("empty", node=here, capacity=10), server("occupied", node=there, count=3, capacity=10)]
    scaler = autoscaler(counter(15), sync=every(1))
    await space.create(fleet(2, capacity=10), *ours, scaler)
    async with installed_controller(plane, tmp_path / "log", proxy=proxy):
        await eventually(lambda: space.reason(scaler), "Ready")
        proxy.silenced.add("gameservers")
        await space.create(server("neighbour", node=here, owner="other"))
        await space.patch(scaler, {"spec": {"policy": counter(1)}})
        await eventually(lambda: space.status(scaler, "observedGeneration"), 2)
        await steadily(space.replicas, 2, seconds=1.2)


@pytest.mark.parametrize("outage", ["silent", "empty"])
async def test_a_window_starts_anew_after_time_that_was_not_seen(outage, space, proxy, start):
    scaler = autoscaler(buffer(2), sync=every(1), behavior={"scaleDown": {"stabilizationWindowSeconds": 4}})
    await space.create(fleet(9), *servers(2), scaler)
    async with start():
        await eventually(lambda: space.reason(scaler), "Ready")
        if outage == "silent":
            proxy.silenced.add("gameservers")
        else:
            proxy.interfere = lambda request: web.Response() if "watch" in request.query else None
            proxy.cut_watches()
        for state in ("Allocated", "Ready"):
            await space.set_status("ready-n1-000", state=state)
        await steadily(space.replicas, 9, seconds=5.5)
        proxy.interfere, proxy.silenced = lambda request: None, set()
        proxy.cut_watches()
        await steadily(space.replicas, 9, seconds=2)
        await eventually(space.replicas, 2)
