"""Reported demand where it meets other features and faulty reporters. The matchmaker and Agones are stand-ins."""

import asyncio

import pytest

from crds.conditions import to_timestamp
from tests.support.manifests import adaptive, autoscaler, buffer, chain, every, fleet, webhook
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import START, in_virtual_time
from tests.support.waiting import Line, report


@pytest.mark.parametrize("is_announced", [True, False])
@in_virtual_time
async def test_a_crowd_at_the_start_of_a_ramp_is_not_taken_for_the_rest_of_it(is_announced):
    crowd = {"at": to_timestamp(START + 60), "requests": 40 if is_announced else 0}
    ramp = {"at": to_timestamp(START + 60), "requests": 50, "over": "150s"}
    async with virtual_cluster(fleet(0), autoscaler(buffer(1), sync=every(5))) as cluster:
        await asyncio.sleep(15)
        report(cluster, "launch", expected=[crowd, ramp])
        await cluster.clock.until(60.2)
        async with Line(cluster, retry=1, every=1, reports=not is_announced).running() as line:
            line.add(40)
            await line.surge(50, 150)
    assert line.waits[55:85] == [0] * 30


@in_virtual_time
async def test_adaptive_learns_its_rate_though_each_report_lapses_before_the_next():
    async with virtual_cluster(fleet(2), autoscaler(adaptive())) as cluster:
        line = Line(cluster)
        line.match_seconds = 20
        await asyncio.sleep(60)
        # They come at 30 a minute, which it has to tell from a burst first.
        for _ in range(50):
            report(cluster, waiting=len(line.tickets), ttlSeconds=1)
            await line.surge(3, 6)
        assert cluster.status()["adaptive"][0]["requestsPerMinute"] > 20


@in_virtual_time
async def test_a_wild_count_that_comes_twice_does_not_teach_adaptive_a_buffer_at_its_maximum():
    async with virtual_cluster(fleet(2), autoscaler(adaptive(maxReplicas=60))) as cluster:
        line = Line(cluster)
        line.match_seconds = 30
        report(cluster, waiting=0, ttlSeconds=600)
        await line.surge(20, 200)
        for _ in range(2):
            report(cluster, waiting=100_000)
            await asyncio.sleep(2)
            report(cluster, waiting=0, ttlSeconds=600)
            await line.surge(9, 90)
        await line.surge(50, 500)
        assert cluster.replicas() < 50


@in_virtual_time
async def test_a_fleet_that_a_callout_has_woken_sleeps_again_once_its_policy_has_no_callout():
    answers = [2]

    async def answer(node, request):
        return answers[-1]

    sleeps = {"scaleToZero": {"idleSeconds": 30}, "sync": every(5)}
    async with virtual_cluster(fleet(2), autoscaler(webhook(), **sleeps), answer=answer) as cluster:
        await asyncio.sleep(50)
        answers.append(3)
        await asyncio.sleep(6)
        cluster.add(autoscaler(buffer(2), **sleeps))
        await asyncio.sleep(60)
        assert [size for _, _, size in cluster.resizes] == [0, 3, 2, 0]


@in_virtual_time
async def test_a_callout_that_runs_out_has_a_shortage_though_its_fallback_has_no_buffer():
    async def answer(node, request):
        return 2

    policy = chain(first=webhook(), fallback=buffer(0))
    async with virtual_cluster(fleet(2), autoscaler(policy), answer=answer) as cluster:
        await asyncio.sleep(20)
        await Line(cluster).surge(4, 40)
        assert len(cluster.status().get("shortages", [])) == 1
