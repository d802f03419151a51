"""Callouts, schedules and history, through the real controller process on a real API server."""

import asyncio
import signal
import time

import aiohttp
import pytest

from autoscaler.sandbox.agones_stand_in import FLEETS
from crds.conditions import to_timestamp
from tests.support.cluster import eventually, sizes_of, steadily
from tests.support.manifests import (
    autoscaler,
    buffer,
    chain,
    every,
    fleet,
    game_set,
    largest,
    schedule,
    server,
    servers,
    set_autoscaler,
    webhook,
)
from tests.support.proxy import refusal

NEVER = every(3600)
# A callout with this timeout outlasts each wait of a test.
PATIENT = {"timeoutSeconds": 60}


@pytest.fixture
async def running(start):
    async with start() as controller:
        yield controller


async def test_the_request_is_agones_own_and_the_answer_is_bounded(space, responder, start):
    target = fleet(2, capacity=10)
    target["metadata"] |= {"labels": {"mode": "duel"}, "annotations": {"note": "a"}}
    responder.reply = 99
    await space.create(target, server("a", "Allocated", count=3, capacity=10))
    await space.create(autoscaler(webhook(responder.url), maxReplicas=40, sync=NEVER))
    async with start():
        await eventually(space.replicas, 40)
        await space.create(server("b", "Allocated"))
        await steadily(space.replicas, 40, seconds=0.5)
    (review,) = responder.reviews  # Events make no callouts.
    totals = {"players": {"allocatedCount": 3, "allocatedCapacity": 10, "count": 3, "capacity": 10}}
    status = {"replicas": 1, "readyReplicas": 0, "reservedReplicas": 0, "allocatedReplicas": 1, "allocations": 0}
    assert review["request"].pop("uid")
    request = target["metadata"] | {"namespace": space.name, "status": status | {"counters": totals, "lists": totals}}
    assert review == {"request": request, "response": None}


async def test_cases_6_and_16_a_bad_reply_holds_then_falls_through_and_harms_no_other(space, responder, running):
    sizes_when_asked = []
    has_fallen_through = asyncio.Event()

    async def bad_reply(_):
        """The fifth is kept back, so that the test can take its time to see what the fourth did."""
        sizes_when_asked.append(await space.replicas())
        if len(sizes_when_asked) > 4:
            await has_fallen_through.wait()
        return b"{}"

    responder.reply = 500
    chained = autoscaler(chain(hook=webhook(responder.url, **PATIENT), fallback=buffer(10)), sync=every(1))
    await space.create(fleet(1), chained)
    await eventually(lambda: space.status(chained, "lastAppliedPolicy"), "Chain:hook:Webhook")
    responder.reply = bad_reply
    await eventually(space.replicas, 10)
    assert sizes_when_asked[:4] == [500] * 4
    has_fallen_through.set()
    await eventually(lambda: space.status(chained, "lastAppliedPolicy"), "Chain:fallback:Buffer")
    assert 'no "response"' in (await space.condition(chained, "Degraded"))["message"]
    await space.create(fleet(7, "other"), alone := autoscaler(webhook(responder.url), "alone", fleetName="other"))
    await eventually(lambda: space.reason(alone), "PolicyFailed")
    assert await space.replicas("other") == 7


async def test_case_30_a_slow_answer_delays_nobody_and_is_dropped_once_outdated_agones_4665(space, responder, running):
    release = asyncio.Event()

    async def slow_for_the_first_fleet(_):
        if responder.reviews[-1]["request"]["name"] == "game":
            await release.wait()
            return 0
        return 6

    responder.reply = slow_for_the_first_fleet
    scaler = autoscaler(largest(hook=webhook(responder.url, **PATIENT), floor=buffer(1)), sync=NEVER)
    await space.create(fleet(5), fleet(5, "y"), fleet(0, "z"), scaler)
    await eventually(lambda: len(responder.reviews), 1)
    await space.create(autoscaler(buffer(2), "third", fleetName="z"), *servers(5, "Allocated"))
    await eventually(lambda: space.replicas("z"), 2)
    await eventually(space.replicas, 6)  # Nor does it delay its own autoscaler's growth.
    await space.patch(scaler, {"spec": {"fleetName": "y"}})
    await eventually(lambda: space.replicas("y"), 6)
    release.set()
    await steadily(lambda: asyncio.gather(space.replicas(), space.replicas("y")), [6, 6])


async def test_a_later_entry_is_not_asked_while_an_earlier_one_answers(space, responder, running):
    responder.reply = lambda request: 3 if request.path == "/scale" else 9
    await space.create(
        fleet(1), autoscaler(chain(a=webhook(responder.url), b=webhook(responder.url + "2")), sync=NEVER)
    )
    await eventually(space.replicas, 3)
    assert len(responder.reviews) == 1


async def test_a_set_follows_a_webhook(space, responder, running, agones_stand_in):
    responder.reply = 3
    await space.create(game_set(), set_autoscaler(webhook(responder.url), sync=NEVER))
    await eventually(space.states, {"Ready": 3})


async def test_the_operator_restricts_hosts(space, responder, start):
    await space.create(fleet(1), scaler := autoscaler(webhook(responder.url)))
    async with start(callouts={"allowedHosts": ["*.games.svc"]}):
        await eventually(lambda: space.reason(scaler), "PolicyFailed")
    assert "does not allow callouts to 127.0.0.1" in await space.status(scaler, "reason")
    assert not responder.connections


async def test_it_wakes_at_both_edges_of_a_window(space, running):
    def with_a_window_in(seconds):
        window = {"start": to_timestamp(time.time() + seconds), "end": to_timestamp(time.time() + seconds + 3)}
        return autoscaler(chain(event=schedule(buffer(9), between=window), rest=buffer(1)), sync=NEVER)

    await space.create(fleet(0), scaler := with_a_window_in(3600))
    await eventually(space.replicas, 1)
    async with sizes_of(space, FLEETS) as sizes:
        await space.patch(scaler, {"spec": with_a_window_in(3)["spec"]})
        await eventually(lambda: sizes, [1, 9, 1])


async def test_a_bad_cron_line_is_a_condition(space, running):
    await space.create(fleet(4), scaler := autoscaler(schedule(buffer(1), "every day", "1h")))
    await eventually(lambda: space.reason(scaler), "InvalidSpec")
    assert "startCron" in await space.status(scaler, "reason")
    assert await space.replicas() == 4


async def test_a_restart_does_not_cut_a_window_short(space, start):
    scaler = autoscaler(buffer(1), sync=every(1), behavior={"scaleDown": {"stabilizationWindowSeconds": 5}})
    await space.create(fleet(0), server("a", "Allocated"), scaler)
    async with start() as controller:
        await eventually(space.replicas, 2)
        controller.stop(signal.SIGKILL)
    await space.set_status("a", state="Shutdown")
    async with start():
        await steadily(space.replicas, 2, seconds=1.5)
        await eventually(space.replicas, 1)


async def test_it_sleeps_through_a_restart_and_wakes_by_annotation_or_by_scaling(space, start):
    await space.create(fleet(0), scaler := autoscaler(buffer(2), sync=every(1), scaleToZero={"idleSeconds": 1}))
    async with start():
        await eventually(lambda: space.status(scaler, "asleep"), True)
    async with start():
        await steadily(space.replicas, 0)
        async with sizes_of(space, FLEETS) as sizes:
            await space.patch(scaler, {"metadata": {"annotations": {"fleetscale.dev/wake": "1"}}})
            await eventually(lambda: sizes, [0, 2, 0])
            await space.patch(fleet(), {"spec": {"replicas": 1}}, "scale")
            await eventually(lambda: sizes[3:5], [1, 2])
        assert await space.reason(scaler, "Conflict") == "NoConflict"


async def test_pausing_and_resuming(space, running):
    scaler = autoscaler(buffer(2), sync=NEVER)
    scaler["metadata"]["annotations"] = {"fleetscale.dev/paused": "true"}
    await space.create(fleet(9), scaler)
    await eventually(lambda: space.reason(scaler), "Paused")
    await space.patch(fleet(), {"spec": {"replicas": 8}}, "scale")
    await steadily(space.replicas, 8, seconds=0.5)
    await space.patch(scaler, {"metadata": {"annotations": None}})
    await eventually(space.replicas, 2)
    assert await space.reason(scaler, "Conflict") == "NoConflict"


async def test_the_server_gives_the_advice_or_an_error_status(space, proxy, start):
    async def advice():
        review = {"request": {"uid": "u", "name": "game", "namespace": space.name}}
        async with aiohttp.request("POST", f"http://127.0.0.1:{controller.webhook_port}/scale", json=review) as reply:
            return (await reply.json())["response"]["replicas"] if reply.ok else f"HTTP {reply.status}"

    await space.create(fleet(9), *servers(2))
    async with start(webhook={"enabled": True}) as controller:
        assert await advice() == "HTTP 404"
        await space.create(autoscaler(buffer(3), mode="Advise", sync=NEVER))
        await eventually(advice, 3)
        proxy.silenced.add("gameservers")
        await space.set_status("ready-n1-000", state="Allocated")
        assert await advice() == 4  # Not the stale cache's 3.
        proxy.interfere = lambda request: refusal(503) if "watch" in request.query else None
        proxy.cut_watches()
        await eventually(advice, "HTTP 503")
    assert await space.replicas() == 9
