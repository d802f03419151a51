"""What an autoscaler's status and metrics say about those who wait."""

import asyncio

import pytest

from crds.conditions import to_timestamp
from crds.labels import PAUSED
from tests.support.manifests import adaptive, autoscaler, buffer, every, fleet, pool
from tests.support.reports import event_reasons, keep_reporting, report, series
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import START, in_virtual_time


def state(cluster, kind):
    condition = cluster.condition(kind)
    return condition["status"], condition["reason"]


@in_virtual_time
async def test_with_no_demand_nothing_is_said_of_it():
    async with virtual_cluster(fleet(2), autoscaler(buffer(2))) as cluster:
        await asyncio.sleep(40)
        assert not {"waiting", "expected", "waits", "startup"} & set(cluster.status())
        assert not {"DemandReported", "WaitingBlocked"} & {entry["type"] for entry in cluster.status()["conditions"]}
        assert await series(cluster, "fleetscale_waiting_requests") == {}
        assert await series(cluster, "fleetscale_wait_seconds_count") == {}


@in_virtual_time
async def test_status_and_metrics_give_the_same_figures():
    def totals(served, gave_up):
        lists = {"served": served, "gaveUp": gave_up}
        rows = {name: [{"seconds": s, "requests": n} for s, n in pairs.items()] for name, pairs in lists.items()}
        return {"since": to_timestamp(START)} | rows

    async with virtual_cluster(fleet(2), autoscaler(buffer(2), sync=every(5))) as cluster:
        await report(cluster, 0, totals=totals({}, {}))
        await asyncio.sleep(2)
        await keep_reporting(cluster, 4, 7, totals=totals({0: 90, 17: 8}, {50: 2}))
        waits = cluster.status()["waits"]
        assert cluster.status()["waiting"] == 4
        figures = "requests", "medianSeconds", "p95Seconds", "longestSeconds", "gaveUp"
        assert [waits[name] for name in figures] == [100, 0, 17, 50, 2]
        assert await series(cluster, "fleetscale_waiting_requests") == {("scaler", "ns"): 4}
        requests = await series(cluster, "fleetscale_requests_total")
        assert requests == {("scaler", "ns", "served"): 98, ("scaler", "ns", "gave_up"): 2}
        buckets = await series(cluster, "fleetscale_wait_seconds_bucket")
        assert [buckets[limit, "scaler", "ns"] for limit in ("0.0", "15.0", "20.0", "60.0")] == [90, 90, 98, 100]
        assert await series(cluster, "fleetscale_wait_seconds_sum") == {("scaler", "ns"): 8 * 17 + 2 * 50}


@pytest.mark.parametrize(
    ("policy", "reason", "is_trouble"),
    [(buffer(2), "Lapsed", False), (adaptive(maxWait="45s"), "KeepingBuffer", True), (buffer(0), "NoBuffer", True)],
)
@in_virtual_time
async def test_reports_that_stop_are_trouble_only_where_the_policy_relies_on_them(policy, reason, is_trouble):
    async with virtual_cluster(fleet(2), autoscaler(policy, sync=every(3600))) as cluster:
        await keep_reporting(cluster, 0, 7)
        assert (state(cluster, "DemandReported"), cluster.status()["waiting"]) == (("True", "Reported"), 0)
        warnings = event_reasons(cluster)[reason]
        await asyncio.sleep(20)
        assert state(cluster, "DemandReported") == ("False", reason)
        assert "waiting" not in cluster.status()
        assert event_reasons(cluster)[reason] == warnings + is_trouble
        assert bool(await series(cluster, "fleetscale_autoscaler_problem")) == is_trouble


def paused(manifest):
    return manifest | {"metadata": manifest["metadata"] | {"annotations": {PAUSED: "true"}}}


@pytest.mark.parametrize(
    ("manifests", "reason"),
    [
        ([autoscaler(buffer(2, maxReplicas=6))], "MaximumReached"),
        ([autoscaler(buffer(2)), pool(maxServers=6, headroom={"servers": 0})], "PoolLimit"),
        ([paused(autoscaler(buffer(2)))], "Paused"),
    ],
)
@in_virtual_time
async def test_players_who_are_held_back_are_trouble_until_half_a_minute_after(manifests, reason):
    async with virtual_cluster(fleet(2), *manifests, startup_seconds=100) as cluster:
        await keep_reporting(cluster, 2, 7)
        assert state(cluster, "WaitingBlocked") == ("False", "NotBlocked")
        await keep_reporting(cluster, 20, 7)
        assert state(cluster, "WaitingBlocked") == ("True", reason)
        await keep_reporting(cluster, 0, 20)
        assert state(cluster, "WaitingBlocked") == ("True", reason)
        await keep_reporting(cluster, 0, 17)
        assert state(cluster, "WaitingBlocked") == ("False", "NotBlocked")


@in_virtual_time
async def test_a_maximum_that_cuts_only_the_buffer_holds_no_player_back():
    async with virtual_cluster(fleet(2), autoscaler(buffer(2, maxReplicas=6)), startup_seconds=100) as cluster:
        await keep_reporting(cluster, 6, 7)
        assert (state(cluster, "AtMaximum")[0], state(cluster, "WaitingBlocked")[0]) == ("True", "False")
