"""A hold's life in the controller, in virtual time."""

import asyncio

import pytest

from autoscaler import load_objects
from autoscaler.state.records import autoscaler_record
from policies.scaler.events import SpecChanged
from policies.scaler.scaler import Scaler
from tests.support.holds import annotation, held, hold
from tests.support.manifests import (
    AGONES_KIND,
    SET_REF,
    autoscaler,
    buffer,
    counter,
    every,
    fleet,
    game_set,
    schedule,
    webhook,
)
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import START, in_virtual_time, settle
from webhooks import NoAnswer, ScaleRequest

# No tick falls within a test, so whatever happens is the hold's doing.
RARELY = every(36000)
CLOSED = schedule(buffer(3), "0 12 * * *", "1h")
FAILING = counter(5, key="absent")


async def annotate(cluster, at, value):
    await cluster.clock.until(at)
    cluster.api.edit("fleetautoscalers", "scaler", annotation(value))
    await settle()


def resizes(cluster):
    return [(int(at), size) for at, _, size in cluster.resizes]


def events(cluster, prefix="Hold"):
    return [each for each in cluster.api.objects["events"].values() if each["reason"].startswith(prefix)]


def endings(cluster):
    return [each["message"].rpartition("Z ")[2] for each in events(cluster)]


async def metric(cluster):
    lines = (await cluster.manager.exporter.page()).decode().splitlines()
    return [float(each.split()[-1]) for each in lines if each.startswith("fleetscale_hold_replicas")]


@in_virtual_time
async def test_it_grows_at_once_and_falls_back_when_it_expires():
    async with virtual_cluster(fleet(2), autoscaler(buffer(2), sync=RARELY)) as cluster:
        await annotate(cluster, 100, hold(9, until=400, reason="launch"))
        await cluster.clock.until(399)
        assert cluster.status()["hold"] == hold(9, until=400, reason="launch", forced=False)
        assert await metric(cluster) == [9]
        await cluster.clock.until(500)
        assert ("hold" in cluster.status(), await metric(cluster)) == (False, [0])
    assert resizes(cluster) == [(100, 9), (400, 2)]
    assert [each["message"] for each in events(cluster)] == [
        "A hold of 9 until 2026-01-05T00:06:40Z (launch) has begun.",
        "The hold of 9 until 2026-01-05T00:06:40Z (launch) has expired.",
    ]


@pytest.mark.parametrize("value", [None, "nonsense", "released 2026-01-01T00:00:00Z", hold(1, until=5, since=1)])
@in_virtual_time
async def test_it_outlasts_whatever_a_sync_leaves_and_a_restart(value):
    async with virtual_cluster(fleet(2), autoscaler(buffer(2))) as cluster:
        await annotate(cluster, 100, hold(9, until=400, since=100))
        await annotate(cluster, 150, value)
        await cluster.clock.until(250)
        warnings = [(each["reason"], each["type"]) for each in events(cluster, "HoldUnreadable")]
        await cluster.start()
        await cluster.clock.until(500)
    assert resizes(cluster) == [(100, 9), (400, 2)]
    assert warnings == [("HoldUnreadable", "Warning")] * (value == "nonsense")
    assert len(events(cluster, "HoldStarted")) == 1


@in_virtual_time
async def test_a_wipe_before_the_status_is_stored_undoes_neither_a_hold_nor_its_release():
    async with virtual_cluster(fleet(2), autoscaler(buffer(2))) as cluster:
        for at, value in ((100, hold(9)), (200, "released")):
            await cluster.clock.until(at - 1)
            cluster.api.refused = "fleetautoscalers"
            await annotate(cluster, at, value)
            await annotate(cluster, at + 2, None)
            await cluster.clock.until(at + 40)
            cluster.api.refused = None
        await cluster.clock.until(400)
    assert (resizes(cluster), "hold" in cluster.status()) == ([(100, 9), (200, 2)], False)


def test_a_standby_that_missed_a_release_follows_the_status():
    def model(**status):
        return autoscaler_record(autoscaler(buffer(2)) | {"status": status}).model

    scaler = Scaler(model(hold=hold(9)), START)
    assert scaler.status.hold.min == 9
    scaler.observe(SpecChanged(START, model()))
    assert scaler.status.hold is None


@in_virtual_time
async def test_it_can_be_replaced_and_released():
    async with virtual_cluster(fleet(2), autoscaler(buffer(2), sync=RARELY)) as cluster:
        for at, value in ((100, hold(9)), (200, hold(5)), (300, "released"), (350, None)):
            await annotate(cluster, at, value)
        await cluster.start()
        await cluster.clock.until(400)
    assert resizes(cluster) == [(100, 9), (200, 5), (300, 2)]
    assert endings(cluster) == ["has begun.", "was replaced.", "has begun.", "was released."]


@in_virtual_time
async def test_it_outlasts_a_spec_that_is_not_valid():
    async with virtual_cluster(fleet(2), held(autoscaler(buffer(2)), hold(9))) as cluster:
        await annotate(cluster, 10, None)
        for at, size in ((20, 0), (100, 2)):
            await cluster.clock.until(at)
            cluster.api.edit("fleetautoscalers", "scaler", {"spec": {"policy": buffer(size)}})
        await cluster.clock.until(200)
    assert (resizes(cluster), endings(cluster)) == ([(0, 9)], ["has begun."])


@in_virtual_time
async def test_a_lowered_maximum_caps_it():
    async with virtual_cluster(fleet(2), held(autoscaler(buffer(2)), hold(9))) as cluster:
        await cluster.clock.until(100)
        cluster.api.edit("fleetautoscalers", "scaler", {"spec": {"maxReplicas": 6}})
        await cluster.clock.until(200)
    assert resizes(cluster) == [(0, 9), (100, 6)]
    assert "spec.maxReplicas 6 caps it at 6" in cluster.status()["reason"]


@in_virtual_time
async def test_afterwards_the_rates_apply_and_the_window_has_not_seen_it():
    rules = {"stabilizationWindowSeconds": 600, "policies": [{"type": "Pods", "value": 4, "periodSeconds": 60}]}
    async with virtual_cluster(
        fleet(2), autoscaler(buffer(2), sync=every(1), behavior={"scaleDown": rules})
    ) as cluster:
        await annotate(cluster, 10, hold(9, until=100))
        await cluster.clock.until(200)
    assert [size for _, size in resizes(cluster)] == [9, 5, 2]
    assert resizes(cluster)[1][0] == 100


@in_virtual_time
async def test_it_wakes_a_target_whose_idle_time_then_starts_at_its_end():
    scaler = autoscaler(buffer(2), sync=every(5), scaleToZero={"idleSeconds": 60})
    async with virtual_cluster(fleet(2), scaler) as cluster:
        await annotate(cluster, 100, hold(9, until=300))
        await cluster.clock.until(250)
        assert "asleep" not in cluster.status()
        await cluster.clock.until(400)
    assert [(at // 10 * 10, size) for at, size in resizes(cluster)] == [(60, 0), (100, 9), (300, 2), (360, 0)]


@pytest.mark.parametrize(("policy", "reason"), [(CLOSED, "Inactive"), (FAILING, "PolicyFailed")])
@in_virtual_time
async def test_it_needs_no_answer_from_the_policy(policy, reason):
    async with virtual_cluster(fleet(2), autoscaler(policy, sync=RARELY)) as cluster:
        await annotate(cluster, 100, hold(9))
        await cluster.clock.until(200)
    assert (resizes(cluster), cluster.condition("AbleToScale")["reason"]) == ([(100, 9)], reason)


@in_virtual_time
async def test_it_does_not_wait_for_a_callout():
    async def slowly(node, request):
        await asyncio.sleep(3)
        return 2

    async with virtual_cluster(fleet(2), held(autoscaler(webhook()), hold(9)), answer=slowly) as cluster:
        await cluster.clock.until(1)
        assert (cluster.replicas(), cluster.status()["hold"]["min"], events(cluster, "PolicyFailed")) == (9, 9, [])


@pytest.mark.parametrize("policy", [buffer(2), FAILING])
@in_virtual_time
async def test_an_autoscaler_that_yields_stores_it_and_writes_nothing(policy):
    async with virtual_cluster(fleet(2), autoscaler(policy)) as cluster:
        cluster.api.put("rivals", autoscaler(buffer(2), "theirs", api_version=AGONES_KIND))
        await annotate(cluster, 10, hold(9))
        await cluster.clock.until(100)
    assert (resizes(cluster), cluster.status()["hold"]["min"]) == ([], 9)


@in_virtual_time
async def test_a_set_replaces_a_server_that_ends_within_the_floor():
    scaler = held(autoscaler(buffer(2), scaleTargetRef=SET_REF, sync=RARELY), hold(6))
    async with virtual_cluster(game_set(2), scaler) as cluster:
        await cluster.clock.until(100)
        cluster.leave(cluster.join())
        await cluster.clock.until(100.5)
        assert len(cluster.servers()) == 6


def test_the_totals_call_for_growth_below_the_floor():
    inventory = load_objects([held(autoscaler(buffer(2)), hold(6, until=60)), fleet(2)])
    model = inventory.autoscalers[0].model
    scaler, snapshot = Scaler(model, START), inventory.snapshot(inventory.target(model.target))
    scaler.step(snapshot, START)
    asked = ((5, START), (6, START), (5, START + 60))
    assert [scaler.may_need_more(snapshot, now, than=size) for size, now in asked] == [True, False, False]


@in_virtual_time
async def test_a_scale_down_sees_a_hold_that_the_watch_has_not_brought():
    async with virtual_cluster(fleet(2), autoscaler(buffer(2))) as cluster:
        match = cluster.join()
        await cluster.clock.until(100)
        cluster.api.silence_watch("fleetautoscalers")
        await annotate(cluster, 101, hold(3))
        cluster.leave(match)
        await cluster.clock.until(200)
    assert resizes(cluster) == [(0, 3)]


@pytest.mark.parametrize("policy", [CLOSED, FAILING])
@in_virtual_time
async def test_the_webhook_answers_with_the_floor_where_it_would_have_no_answer(policy):
    async with virtual_cluster(fleet(2), held(autoscaler(policy, mode="Advise"), hold(9, until=100))) as cluster:
        request = ScaleRequest("uid", "game", "ns")
        assert await cluster.manager.adviser.advise(request) == 9
        await cluster.clock.until(101)
        with pytest.raises(NoAnswer):
            await cluster.manager.adviser.advise(request)
    assert resizes(cluster) == []
