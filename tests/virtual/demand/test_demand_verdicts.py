"""Each FleetDemand is told whether it counts, once for each change of the verdict."""

import asyncio

import pytest

from crds.fleetdemand import MAX_PER_AUTOSCALER
from tests.support.manifests import autoscaler, buffer, demand, every, fleet
from tests.support.reports import accepted, count_writes, keep_reporting, report, series
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import START, in_virtual_time, settle

ONE = fleet(2), autoscaler(buffer(2), sync=every(5))
DEEP = {}
for _ in range(300):
    DEEP = {"more": DEEP}


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"waiting": -1}, "spec.waiting"),
        ({"waiting": 10**30}, "spec.waiting"),
        ({"waiting": "many"}, "spec.waiting"),
        ({"renewTime": "0000-01-01T00:00:00Z"}, "spec.renewTime: must be a time since 1970"),
        ({"renewTime": None}, "waiting needs a renewTime"),
        ({"expected": [{"at": "soon", "requests": 1}]}, "spec.expected[0].at"),
        ({"autoscaler": 7}, "spec.autoscaler"),
        ({"totals": DEEP}, "spec.totals"),
    ],
)
@in_virtual_time
async def test_one_that_a_laxer_crd_has_let_in_is_refused_and_harms_nobody(spec, words):
    bad = demand("bad", at=START, waiting=50)
    bad["spec"] |= spec
    bad["status"] = {"conditions": [7, {}]}
    async with virtual_cluster(*ONE, bad) as cluster:
        await report(cluster, 3)
        await asyncio.sleep(6)
        verdict = accepted(cluster, "bad")
        assert (verdict["status"], verdict["reason"]) == ("False", "InvalidSpec")
        assert words in verdict["message"]
        assert (accepted(cluster)["reason"], cluster.replicas()) == ("Counted", 5)


@in_virtual_time
async def test_one_that_is_dated_ahead_starts_nothing_even_when_its_time_comes():
    async with virtual_cluster(*ONE) as cluster:
        await report(cluster, 50, at=START + 60)
        await asyncio.sleep(70)
        assert (accepted(cluster)["reason"], cluster.resizes) == ("DatedAhead", [])
        assert await series(cluster, "fleetscale_demand_problem") == {("scaler", "ns", "DatedAhead"): 1}
        await report(cluster, 5, at=cluster.clock.now() + 2)
        assert (accepted(cluster)["reason"], cluster.replicas()) == ("Counted", 7)


@in_virtual_time
async def test_the_verdict_follows_the_autoscaler_and_the_reporter_with_one_write_for_each_change():
    async with virtual_cluster(fleet(2)) as cluster:
        writes = count_writes(cluster)
        await keep_reporting(cluster, 1, 20)
        assert accepted(cluster)["reason"] == "AutoscalerNotFound"
        cluster.add(ONE[1])
        await keep_reporting(cluster, 1, 20)
        assert accepted(cluster)["reason"] == "Counted"
        await asyncio.sleep(21)
        assert accepted(cluster)["reason"] == "Lapsed"
        await report(cluster, 0)
        await asyncio.sleep(60)
        assert accepted(cluster)["reason"] == "Counted"
        cluster.api.remove("fleetautoscalers", "scaler")
        await asyncio.sleep(6)
        assert accepted(cluster)["reason"] == "AutoscalerNotFound"
    assert writes["fleetdemands/status"] == 5


@in_virtual_time
async def test_a_verdict_that_flaps_is_written_at_most_every_five_seconds():
    async with virtual_cluster(*ONE) as cluster:
        writes = count_writes(cluster)
        for number in range(80):
            await report(cluster, 1, at=cluster.clock.now() + 3600 * (number % 2))
            await asyncio.sleep(0.25)
    assert 2 <= writes["fleetdemands/status"] <= 5


@in_virtual_time
async def test_a_cache_that_is_behind_writes_no_wrong_verdict():
    async with virtual_cluster(*ONE) as cluster:
        cluster.api.silence_watch("fleetautoscalers")
        cluster.add(autoscaler(buffer(1), "unseen", fleetName="other"))
        await report(cluster, 1, "early", "unseen")
        await keep_reporting(cluster, 1, 2)
        cluster.api.silence_watch("fleetdemands")
        await keep_reporting(cluster, 1, 40)
        assert accepted(cluster)["reason"] == "Counted"
        assert not cluster.api.objects["fleetdemands"]["early"]["status"]


@in_virtual_time
async def test_past_the_limit_one_more_is_refused_until_another_lapses():
    async with virtual_cluster(*ONE, startup_seconds=100) as cluster:
        for number in range(MAX_PER_AUTOSCALER):
            await report(cluster, 0, f"replica-{number}")
        await keep_reporting(cluster, 5, 14)
        assert (accepted(cluster)["reason"], cluster.replicas()) == ("TooMany", 2)
        await keep_reporting(cluster, 5, 8)
        assert (accepted(cluster)["reason"], cluster.replicas()) == ("Counted", 7)
        assert accepted(cluster, "replica-0")["reason"] == "TooMany"

        cluster.api.remove("fleetdemands", "replica-9")
        await settle()
        await asyncio.sleep(11)
        assert accepted(cluster, "replica-0")["reason"] == "Counted"
        assert len(cluster.manager.cluster.states["ns", "scaler"].demands) == MAX_PER_AUTOSCALER
