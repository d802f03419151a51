"""What a schedule or a hold has added goes again, in the whole controller in virtual time, on stand-ins."""

import json
from datetime import UTC, datetime

import pytest

from tests.support.decisions import decision
from tests.support.holds import annotation, held, hold
from tests.support.manifests import (
    AGONES_KIND,
    SET_REF,
    autoscaler,
    buffer,
    chain,
    counter,
    fleet,
    game_set,
    largest,
    schedule,
    webhook,
)
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import START, in_virtual_time
from webhooks.client.errors import CalloutError

# It is open from 120 s to 300 s, and again an hour later.
EVENT = schedule(buffer(20), "2 * * * *", "3m")
FAILING = counter(5, key="absent")
WEEK = 168 * 3600


def sizes(cluster):
    return [size for _, _, size in cluster.resizes]


@pytest.mark.parametrize("policy", [EVENT, chain(event=EVENT), largest(event=EVENT)], ids=lambda policy: policy["type"])
@pytest.mark.parametrize(("target", "spec"), [(fleet, {}), (game_set, {"scaleTargetRef": SET_REF})])
@in_virtual_time
async def test_a_closed_window_leaves_the_earlier_size(policy, target, spec):
    async with virtual_cluster(target(3), autoscaler(policy, **spec)) as cluster:
        await cluster.clock.until(340)
        assert [(int(at), size) for at, _, size in cluster.resizes] == [(120, 20), (300, 3)]
        assert len(cluster.servers()) == 3
        assert "windDown" not in cluster.status()


@in_virtual_time
async def test_on_the_way_down_it_keeps_as_many_spare_as_it_had():
    async with virtual_cluster(fleet(3), autoscaler(EVENT)) as cluster:
        matches = [cluster.join()]
        await cluster.clock.until(200)
        matches += [cluster.join() for _ in range(7)]
        await cluster.clock.until(310)
        assert cluster.replicas() == 8 + 2
        assert "winds down to its earlier size of 3, keeping 2 spare" in cluster.status()["reason"]
        matches.append(cluster.join())
        await cluster.clock.until(311)
        assert cluster.replicas() == 9 + 2
        for match in matches:
            cluster.leave(match)
        await cluster.clock.until(400)
        assert cluster.replicas() == 3


@pytest.mark.parametrize("back_at", [210, 350])
@in_virtual_time
async def test_the_earlier_size_outlasts_a_restart(back_at):
    async with virtual_cluster(fleet(3), autoscaler(EVENT)) as cluster:
        await cluster.clock.until(200)
        await cluster.stop()
        await cluster.clock.until(back_at)
        await cluster.start()
        await cluster.clock.until(400)
    assert sizes(cluster) == [20, 3]


@pytest.mark.parametrize("by_hand", [50, 15])
@in_virtual_time
async def test_afterwards_a_size_set_by_hand_stays(by_hand):
    async with virtual_cluster(fleet(3), autoscaler(EVENT)) as cluster:
        await cluster.clock.until(310)
        cluster.api.edit("fleets", "game", {"spec": {"replicas": by_hand}})
        await cluster.clock.until(400)
        assert cluster.replicas() == by_hand


@in_virtual_time
async def test_the_rates_of_behavior_apply_on_the_way_down():
    behavior = {"scaleDown": {"policies": [{"type": "Pods", "value": 10, "periodSeconds": 60}]}}
    async with virtual_cluster(fleet(3), autoscaler(EVENT, behavior=behavior)) as cluster:
        await cluster.clock.until(450)
    assert sizes(cluster) == [20, 10, 3]


@in_virtual_time
async def test_a_fallback_that_fails_after_the_window_shrinks_nothing():
    async with virtual_cluster(fleet(3), autoscaler(chain(event=EVENT, otherwise=FAILING))) as cluster:
        await cluster.clock.until(400)
    assert sizes(cluster) == [20]


@pytest.mark.parametrize(("api_version", "desired"), [("fleetscale.dev/v1", 3), (AGONES_KIND, 20)])
def test_what_if_goes_by_the_stored_size_and_agones_keeps_its_own(api_version, desired):
    status = {"windDown": {"beforeSchedule": {"replicas": 3, "spare": 3, "peak": 20}}}
    scaler = autoscaler(EVENT, api_version=api_version) | {"status": status}
    assert decision(scaler, fleet(20), at=datetime.fromtimestamp(START, UTC)).desired_replicas == desired


def test_a_simulation_winds_down_too(cli, write):
    trace = write("time,servers\n2026-01-05T00:00:00Z,0\n2026-01-05T00:50:00Z,0\n", "trace.csv")

    def server_hours(policy):
        run = cli("simulate", "-f", write([autoscaler(policy), fleet(3)]), "--trace", trace, "-o", "json")
        return json.loads(run.stdout)["runs"][0]["serverHours"]

    assert server_hours(EVENT) == pytest.approx(server_hours(chain(event=EVENT, otherwise=buffer(3))))


@pytest.mark.parametrize("policy", [FAILING, schedule(buffer(3), "0 12 * * *", "1h"), largest(a=FAILING, b=buffer(1))])
@pytest.mark.parametrize("ending", ["expires", "is released", "expires after a restart"])
@in_virtual_time
async def test_a_hold_ends_although_the_policy_has_no_answer(policy, ending):
    async with virtual_cluster(fleet(2), held(autoscaler(policy), hold(9, until=200))) as cluster:
        await cluster.clock.until(100)
        if ending == "is released":
            cluster.api.edit("fleetautoscalers", "scaler", annotation("released"))
        elif ending == "expires after a restart":
            await cluster.start()
        await cluster.clock.until(150 if ending == "is released" else 250)
    assert sizes(cluster) == [9, 2]


@pytest.mark.parametrize(("last_answer", "expected"), [(4, [9, 4]), (12, [9, 12])])
@in_virtual_time
async def test_a_hold_that_outlasts_a_webhook_returns_to_its_last_answer(last_answer, expected):
    async def answer(node, request):
        seconds = cluster.clock.now() - START
        if seconds > 100:
            raise CalloutError("it is down")
        return 2 if seconds < 40 else last_answer

    async with virtual_cluster(fleet(2), answer=answer) as cluster:
        cluster.add(held(autoscaler(webhook()), hold(9, until=200)))
        await cluster.clock.until(300)
        assert cluster.condition("AbleToScale")["reason"] == "PolicyFailed"
    assert sizes(cluster) == expected


@in_virtual_time
async def test_a_size_set_by_hand_while_the_policy_fails_outlasts_the_hold():
    async with virtual_cluster(fleet(2), held(autoscaler(FAILING), hold(9, until=200))) as cluster:
        await cluster.clock.until(100)
        cluster.api.edit("fleets", "game", {"spec": {"replicas": 30}})
        await cluster.clock.until(300)
        assert cluster.replicas() == 30


@pytest.mark.parametrize("until", ["9999-01-01T00:00:00Z", hold(9, until=WEEK + 3600)["until"]])
@in_virtual_time
async def test_a_hold_beyond_the_limit_starts_none_and_ends_none(until):
    async with virtual_cluster(fleet(2), held(autoscaler(buffer(2)), hold(5, until=200))) as cluster:
        await cluster.clock.until(100)
        cluster.api.edit("fleetautoscalers", "scaler", annotation({"min": 9, "until": until}))
        await cluster.clock.until(300)
        (warning,) = [event for event in cluster.api.objects["events"].values() if event["type"] == "Warning"]
    assert [(int(at), size) for at, _, size in cluster.resizes] == [(0, 5), (200, 2)]
    assert "more than 168h away" in warning["message"]


@pytest.mark.parametrize(("until", "desired"), [(WEEK, 9), (2 * WEEK, 2)])
def test_the_limit_holds_for_a_stored_hold_too(until, desired):
    scaler = autoscaler(buffer(2)) | {"status": {"hold": hold(9, until=until)}}
    assert decision(scaler, fleet(2), at=datetime.fromtimestamp(START, UTC)).desired_replicas == desired
