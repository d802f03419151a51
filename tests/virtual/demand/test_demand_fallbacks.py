"""Demand where the policy has no answer. Agones and the matchmaker are stand-ins."""

import asyncio

import pytest

from crds.conditions import to_timestamp
from tests.support.manifests import AGONES_KIND, autoscaler, buffer, chain, every, fleet, schedule, webhook
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import START, in_virtual_time
from tests.support.waiting import Line, report
from webhooks import NoAnswer, ScaleRequest
from webhooks.client.errors import CalloutError

REVIEW = ScaleRequest("uid", "game", "ns")


async def fail(node, request):
    raise CalloutError("it is down")


def asks_us(fallback):
    return autoscaler(chain(us=webhook(), fallback=fallback), "theirs", api_version=AGONES_KIND)


@pytest.mark.parametrize("policy", [schedule(buffer(2), "0 0 1 6 *", "1m"), webhook()], ids=["closed", "failing"])
@in_virtual_time
async def test_advice_for_demand_alone_is_no_less_than_the_fallback_that_it_displaces(policy):
    async with virtual_cluster(fleet(5), autoscaler(policy, mode="Advise"), answer=fail) as cluster:

        async def advice():
            await asyncio.sleep(1)
            return await cluster.manager.adviser.advise(REVIEW)

        cluster.api.put("rivals", asks_us(buffer(5)))
        with pytest.raises(NoAnswer):
            await advice()
        for _ in range(4):
            cluster.join()
        report(cluster, "launch", expected=[{"at": to_timestamp(START + 100), "requests": 20, "over": "1h"}])
        assert await advice() == 4 + 5
        cluster.api.put("rivals", asks_us(buffer("75%", minReplicas=1)))
        assert await advice() == 16
        report(cluster, waiting=30)
        assert await advice() == 4 + 30 + 1
        cluster.api.put("rivals", asks_us({"type": "Unknown"}))
        assert await advice() == 4 + 30 + 1


@in_virtual_time
async def test_status_says_that_the_policy_fails_before_during_and_after_the_wind_down():
    async with virtual_cluster(fleet(2), autoscaler(webhook(), sync=every(5)), answer=fail) as cluster:
        async with Line(cluster, retry=1, every=1).running() as line:
            line.match_seconds = 30
            await asyncio.sleep(1)
            line.add(7)
            reasons = set()
            for _ in range(70):
                await asyncio.sleep(1)
                conditions = cluster.condition("AbleToScale"), cluster.condition("Degraded")
                reasons |= {each["reason"] for each in conditions if "it is down" in each.get("message", "")}
                assert any("it is down" in each.get("message", "") for each in conditions)
        assert (reasons, cluster.replicas()) == ({"PolicyFailed", "EntryFailed"}, 2)
