"""The real controller with a stand-in matchmaker, whose players wait."""

import asyncio
from random import Random

import pytest

from crds.conditions import to_timestamp
from crds.labels import PAUSED
from tests.support import manifests as make
from tests.support.manifests import adaptive, autoscaler, buffer, every, fleet, schedule, webhook
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import START, run_virtually
from tests.support.waiting import Line, report
from webhooks.client.errors import CalloutError

SLEEPS = {"scaleToZero": {"idleSeconds": 30}, "sync": every(5)}


def peak(cluster):
    return max(size for _, _, size in cluster.resizes)


@pytest.mark.parametrize(
    ("policy", "needed", "reporter"),
    [(buffer(10), 90, {"retry": 2, "every": 1, "clock_error": -8}), (adaptive(), 85, {"delay": 0.5})],
)
def test_in_a_surge_everybody_waits_one_start_up_and_the_fleet_does_not_overshoot(policy, needed, reporter):
    async def play():
        async with (
            virtual_cluster(fleet(10), autoscaler(policy)) as cluster,
            Line(cluster, **reporter).running() as line,
        ):
            chance = Random(1)
            cluster.startups = lambda: chance.uniform(16, 24)
            await asyncio.sleep(20)
            await line.surge(80, 20)
            await asyncio.sleep(30)
            assert len(line.waits) == 80
            assert line.percentile(0.95) <= 20 + 3
            assert peak(cluster) <= 1.05 * needed

    run_virtually(play())


@pytest.mark.parametrize("on_set", [False, True])
def test_six_tickets_wake_a_sleeping_fleet_and_are_served_in_one_start_up(on_set):
    async def play():
        scaler = (make.set_autoscaler if on_set else autoscaler)(buffer(1), **SLEEPS)
        async with virtual_cluster((make.game_set if on_set else fleet)(1), scaler) as cluster:
            async with Line(cluster).running() as line:
                await asyncio.sleep(41)
                assert cluster.replicas() == 0
                line.add(6)
                await asyncio.sleep(11)
            assert (len(line.waits), peak(cluster)) == (6, 7)

    run_virtually(play())


@pytest.mark.parametrize("is_expected", [False, True])
def test_a_set_starts_servers_at_once_that_its_replica_count_still_has_room_for(is_expected):
    async def play():
        manifests = make.game_set(0), make.set_autoscaler(buffer(0), sync=every(600))
        async with virtual_cluster(*manifests) as cluster, Line(cluster).running() as line:
            line.match_seconds = 5
            line.add(4)
            await cluster.clock.until(30)
            assert (cluster.replicas(), len(cluster.servers())) == (4, 0)
            if is_expected:
                report(cluster, "launch", expected=[{"at": to_timestamp(START + 50), "requests": 2}])
            await cluster.clock.until(37)
            line.add(0 if is_expected else 2)
            await asyncio.sleep(0.5)
            assert len(cluster.servers()) == 2

    run_virtually(play())


def test_a_pause_keeps_the_size():
    async def play():
        scaler = autoscaler(buffer(2), sync=every(5))
        scaler["metadata"]["annotations"] = {PAUSED: "scale-up"}
        async with virtual_cluster(fleet(2), scaler) as cluster:
            report(cluster, waiting=9)
            await asyncio.sleep(6)
            assert cluster.replicas() == 2
            assert "It would go to 11, but scale-up is paused." in cluster.status()["reason"]

    run_virtually(play())


@pytest.mark.parametrize("trouble", ["lapse", "deletion", "restart"])
def test_starting_servers_outlast_their_report(trouble):
    async def play():
        async with virtual_cluster(fleet(1), autoscaler(buffer(1), sync=every(2)), startup_seconds=30) as cluster:
            report(cluster, waiting=8)
            await asyncio.sleep(17 if trouble == "restart" else 3)
            if trouble == "deletion":
                cluster.api.remove("fleetdemands", "line")
            if trouble == "restart":
                await cluster.start()
            await cluster.clock.until(32)
            assert len(cluster.servers("Ready")) == 9
            await cluster.clock.until(90)
            assert cluster.replicas() == 1

    run_virtually(play())


@pytest.mark.parametrize("policy", [webhook(), schedule(buffer(5), "0 0 1 6 *", "1m")])
def test_with_no_answer_those_who_wait_get_servers_which_go_again_after_their_matches(policy):
    async def fail(node, request):
        raise CalloutError("it is down")

    async def play():
        async with virtual_cluster(fleet(2), autoscaler(policy, sync=every(5)), answer=fail) as cluster:
            async with Line(cluster).running() as line:
                line.match_seconds = 30
                await asyncio.sleep(1)
                line.add(7)
                await asyncio.sleep(12)
                assert len(line.waits) == 7
                await asyncio.sleep(45)
            assert (peak(cluster) <= 9, cluster.replicas()) == (True, 2)

    run_virtually(play())


def test_a_retargeted_autoscaler_keeps_its_reports():
    async def play():
        async with virtual_cluster(fleet(1), fleet(1, "other"), autoscaler(buffer(1))) as cluster:
            report(cluster, waiting=5)
            await asyncio.sleep(1)
            cluster.add(autoscaler(buffer(1), fleetName="other"))
            await asyncio.sleep(1)
            assert cluster.replicas("other") == 6

    run_virtually(play())


@pytest.mark.parametrize("policy", [buffer(2), adaptive()])
def test_expected_requests_find_servers_and_are_not_counted_again(policy):
    async def play():
        async with virtual_cluster(fleet(0), autoscaler(policy, sync=every(600))) as cluster:
            await asyncio.sleep(15)
            before = cluster.replicas()
            report(cluster, expected=[{"at": to_timestamp(START + 60), "requests": 30, "over": "10s"}])
            await cluster.clock.until(40)
            assert cluster.replicas() == before
            await cluster.clock.until(60.2)
            line = Line(cluster)
            await line.surge(30, 10)
            assert line.waits == [0] * 30
            assert peak(cluster) <= before + 31

    run_virtually(play())


def test_under_max_wait_no_server_is_spare_until_the_reports_stop():
    async def play():
        scaler = autoscaler(adaptive(maxWait="45s"), sync=every(10))
        async with virtual_cluster(fleet(0), scaler) as cluster, Line(cluster).running() as line:
            await asyncio.sleep(25)
            assert cluster.replicas() == 0
            await cluster.start()
            line.add(2)
            await asyncio.sleep(11)
            assert (len(line.waits), cluster.replicas()) == (2, 2)
            line.reports = False
            await asyncio.sleep(15)
            assert cluster.replicas() > 2

    run_virtually(play())


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("usual", [0, 2])
def test_a_callout_wakes_a_fleet_by_asking_for_more_than_usual(usual, restarts):
    answers = [usual]

    async def answer(node, request):
        return answers[-1]

    async def play():
        async with virtual_cluster(fleet(2), autoscaler(webhook(), **SLEEPS), startup_seconds=40, answer=answer) as c:
            await asyncio.sleep(50)
            if restarts:
                await c.start()
                await asyncio.sleep(10)
            assert (c.replicas(), c.status()["asleep"]) == (0, True)
            if restarts:
                await c.stop()
            answers.append(3)
            if restarts:
                await c.start()
            await asyncio.sleep(50)
            assert len(c.servers("Ready")) == 3  # Though they took longer to start than idleSeconds.
            await asyncio.sleep(60)
            assert c.replicas() == 0  # Nobody came, so 3 is what it usually asks.

    run_virtually(play())


def test_a_callout_that_asks_more_of_an_empty_fleet_does_not_keep_it_awake():
    async def answer(node, request):
        return 2 if request.status.replicas else 5

    async def play():
        async with virtual_cluster(fleet(2), autoscaler(webhook(), **SLEEPS), answer=answer) as cluster:
            await asyncio.sleep(200)
            assert [size for _, _, size in cluster.resizes] == [0, 5, 2, 0]

    run_virtually(play())
