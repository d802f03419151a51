"""FleetDemands reach the right Scaler, at once, and a watch that is behind never lets a target shrink."""

import asyncio
from types import SimpleNamespace

import pytest

from autoscaler.kube.resources import ApiError
from tests.support.manifests import (
    adaptive,
    autoscaler,
    buffer,
    demand,
    every,
    fleet,
    game_set,
    schedule,
    set_autoscaler,
)
from tests.support.reports import count_writes, event_reasons, keep_reporting, report
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time, settle
from webhooks import NoAnswer, ScaleRequest

ONE = fleet(2), autoscaler(buffer(2), sync=every(5))
TWO = *ONE, fleet(2, "other"), autoscaler(buffer(2), "second", fleetName="other", sync=every(5))
REVIEW = ScaleRequest("uid", "game", "ns")


@in_virtual_time
async def test_reports_add_up_on_the_event_and_only_for_the_autoscaler_beside_them():
    async with virtual_cluster(*TWO) as cluster:
        await cluster.clock.until(1.5)
        await report(cluster, 30)
        await report(cluster, 10, "replica-2")
        await report(cluster, 500, "stranger", namespace="elsewhere")
        await asyncio.sleep(4)
    assert cluster.resizes == [(1.5, "game", 32), (1.5, "game", 42)]


@in_virtual_time
async def test_a_set_whose_matches_have_ended_starts_servers_at_once_although_its_size_stays():
    async with virtual_cluster(game_set(0), set_autoscaler(buffer(0), sync=every(3600))) as cluster:
        await report(cluster, 4)
        await asyncio.sleep(11)
        matches = [cluster.join() for _ in range(4)]
        await keep_reporting(cluster, 0, 30)
        for name in matches:
            cluster.leave(name)
        await keep_reporting(cluster, 0, 10)
        assert (cluster.replicas(), cluster.servers()) == (4, [])

        await report(cluster, 2)
        await asyncio.sleep(0.2)
        assert (cluster.replicas(), len(cluster.servers())) == (4, 2)


@pytest.mark.parametrize("again", [False, True], ids=["created", "deleted and created again"])
@in_virtual_time
async def test_an_autoscaler_that_comes_after_its_demand_gets_it(again):
    async with virtual_cluster(*ONE[: 1 + again]) as cluster:
        await report(cluster, 6)
        if again:
            cluster.api.remove("fleetautoscalers", "scaler")
        cluster.add(autoscaler(buffer(3)))
        await settle()
        assert cluster.replicas() == 9


def repoint(api):
    api.edit("fleetdemands", "line", {"spec": {"autoscaler": "second"}})


def delete(api):
    api.remove("fleetdemands", "line")


def terminate(api):
    api.edit("fleetdemands", "line", {"metadata": {"deletionTimestamp": "2026-01-05T00:00:01Z"}})


def spoil(api):
    api.edit("fleetdemands", "line", {"spec": {"waiting": -5}})


@pytest.mark.parametrize(("change", "other"), [(repoint, 8), (delete, 2), (terminate, 2), (spoil, 2)])
@in_virtual_time
async def test_a_demand_stops_counting(change, other):
    async with virtual_cluster(*TWO, startup_seconds=100) as cluster:
        await report(cluster, 6, ttlSeconds=60)
        assert cluster.replicas() == 8
        change(cluster.api)
        await asyncio.sleep(6)
        assert ("waiting" in cluster.status(), cluster.replicas("other")) == (False, other)
        await asyncio.sleep(200)
        assert cluster.replicas() == 2


@in_virtual_time
async def test_a_standby_writes_nothing_and_takes_over_knowing_who_waits():
    lease = SimpleNamespace(term=0, on_change=[], run=lambda _: asyncio.Event().wait())
    async with virtual_cluster(*ONE, leadership=lease) as cluster:
        await report(cluster, 6)
        await report(cluster, 6, "lost", "nobody")
        await asyncio.sleep(7)
        assert cluster.api.writes == 0
        lease.term = 1
        for tell in lease.on_change:
            tell()
        await settle()
        assert cluster.replicas() == 8


@in_virtual_time
async def test_a_restart_does_not_take_a_slow_first_list_for_reports_that_have_stopped():
    async with virtual_cluster(fleet(2), autoscaler(adaptive(maxWait="45s"))) as cluster:
        await keep_reporting(cluster, 0, 10)
        before = event_reasons(cluster)["KeepingBuffer"]
        scan = cluster.api.scan

        async def slow(path, each, selector=""):
            await asyncio.sleep(2 * path.endswith("fleetdemands"))
            return await scan(path, each, selector)

        cluster.api.scan = slow
        await cluster.start()
        await asyncio.sleep(4)
        assert event_reasons(cluster)["KeepingBuffer"] == before
        assert cluster.condition("DemandReported")["status"] == "True"


@pytest.mark.parametrize("trouble", ["silence_watch", "break_watch"])
@in_virtual_time
async def test_a_target_does_not_shrink_on_a_watch_that_has_missed_its_demand_and_others_do(trouble):
    async with virtual_cluster(*TWO, startup_seconds=100) as cluster:
        await report(cluster, 6)
        getattr(cluster.api, trouble)("fleetdemands")
        cluster.api.edit("fleets", "other", {"spec": {"replicas": 8}})
        await keep_reporting(cluster, 6, 200)
        assert (cluster.replicas(), cluster.replicas("other")) == (8, 2)
        assert "the watch of FleetDemands is behind" in cluster.status()["reason"]

        cluster.api.mend_watch("fleetdemands")
        await keep_reporting(cluster, 0, 40)
        assert cluster.replicas() == 2


@in_virtual_time
async def test_a_first_demand_that_a_silent_watch_hides_also_holds_advice():
    async with virtual_cluster(fleet(8), autoscaler(buffer(2), mode="Advise")) as cluster:
        assert await cluster.manager.adviser.advise(REVIEW) == 2
        cluster.api.silence_watch("fleetdemands")
        await report(cluster, 6)
        assert await cluster.manager.adviser.advise(REVIEW) == 8


@in_virtual_time
async def test_advice_covers_those_who_wait_and_writes_to_no_target():
    async with virtual_cluster(fleet(2), autoscaler(buffer(2), mode="Advise")) as cluster:
        await report(cluster, 6)
        assert await cluster.manager.adviser.advise(REVIEW) == 8
        await asyncio.sleep(1)
        assert (cluster.status()["desiredReplicas"], cluster.resizes) == (8, [])


@in_virtual_time
async def test_the_webhook_answers_for_those_who_wait_where_it_would_have_no_answer():
    closed = schedule(buffer(2), "0 12 * * *", "1h")
    async with virtual_cluster(fleet(0), autoscaler(closed, mode="Advise")) as cluster:
        with pytest.raises(NoAnswer):
            await cluster.manager.adviser.advise(REVIEW)
        await report(cluster, 6)
        assert await cluster.manager.adviser.advise(REVIEW) == 6


@pytest.mark.parametrize(("status", "remedy"), [(404, "Apply this version's CRDs"), (403, "Upgrade the chart")])
@in_virtual_time
async def test_without_the_crd_or_the_right_it_scales_as_before_and_says_so_where_it_matters(status, remedy):
    relying = fleet(1, "other"), autoscaler(buffer(0), "second", fleetName="other")
    async with virtual_cluster() as cluster:
        scan = cluster.api.scan

        async def refusing(path, each, selector=""):
            if path.endswith("fleetdemands"):
                raise ApiError(status, "no")
            return await scan(path, each, selector)

        cluster.api.scan = refusing
        cluster.add(fleet(8), ONE[1], *relying)
        await cluster.start()
        await asyncio.sleep(10)
        assert cluster.replicas() == 2
        assert "DemandReported" not in str(cluster.status())
        assert remedy in cluster.condition("DemandReported", "second")["message"]

        cluster.api.scan = scan
        await keep_reporting(cluster, 4, 7, autoscaler="second")
        assert cluster.replicas("other") == 4
        assert cluster.condition("DemandReported", "second")["status"] == "True"


# With a window, the Scaler takes a whole step each second.
@pytest.mark.parametrize("spec", [{}, {"behavior": {"scaleDown": {"stabilizationWindowSeconds": 60}}}])
@in_virtual_time
async def test_a_line_that_changes_four_times_a_second_costs_no_write_for_each_report(spec):
    async with virtual_cluster(fleet(9), autoscaler(buffer(2, maxReplicas=9), **spec), startup_seconds=0) as cluster:
        for _ in range(9):
            cluster.join()
        await keep_reporting(cluster, 3, 10)
        writes = count_writes(cluster)
        events = event_reasons(cluster)
        for number in range(240):
            await report(cluster, number % 7)
            await asyncio.sleep(0.25)
        await report(cluster, 33)
        await asyncio.sleep(5.5)
        assert cluster.status()["waiting"] == 33, "the last figure is written although nothing follows it"
    assert set(writes) == {"fleetautoscalers/status"}
    assert writes.total() <= 18
    assert event_reasons(cluster) == events


@in_virtual_time
async def test_an_expected_that_is_past_is_accepted_and_starts_nothing():
    launch = demand(expected=[{"at": "2025-01-01T00:00:00Z", "requests": 400, "over": "10m"}])
    async with virtual_cluster(*ONE, launch) as cluster:
        await asyncio.sleep(10)
        assert cluster.api.objects["fleetdemands"]["line"]["status"]["conditions"][0]["reason"] == "Counted"
        assert "DemandReported" not in str(cluster.status())
    assert cluster.resizes == []
