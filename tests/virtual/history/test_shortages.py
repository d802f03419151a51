"""Shortages as the real controller finds them, in virtual time."""

import asyncio

import pytest

from tests.support.manifests import (
    AGONES_KIND,
    autoscaler,
    buffer,
    chain,
    counter,
    every,
    fleet,
    schedule,
    server,
    webhook,
)
from tests.support.record import KEY, controllers_of, play, story_of
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time, settle
from webhooks.client.errors import CalloutError


def names(cluster, *states):
    return [each["metadata"]["name"] for each in cluster.servers(*states)]


def ran_out(cluster):
    return [each["message"] for each in cluster.api.objects["events"].values() if each["reason"] == "RanOut"]


async def only_shortage(cluster):
    await asyncio.sleep(2)
    (shortage,) = (await story_of(cluster)).shortages
    return shortage


async def take_all(cluster):
    while cluster.join():
        await asyncio.sleep(0.01)


@in_virtual_time
async def test_a_fleet_with_room_has_no_shortage_and_nor_has_a_new_one():
    async with virtual_cluster(fleet(0), autoscaler(buffer(15))) as cluster:
        await asyncio.sleep(20)
        assert await play(cluster, 300, stay=60) == 0
        story = await story_of(cluster)
        assert (story.shortages, story.unobserved, story.notes) == ([], [], [])
        assert story.decisions[0].reason == "0 Allocated + a buffer of 15 = 15."
        assert "shortages" not in cluster.status()
        assert cluster.condition("Starved")["status"] == "False"


@pytest.mark.parametrize("seconds", [0.2, 3, 100])
@in_virtual_time
async def test_a_shortage_has_its_true_length_in_the_record_in_status_and_in_an_event(seconds):
    async with virtual_cluster(fleet(0), autoscaler(buffer(1)), startup_seconds=seconds) as cluster:
        await asyncio.sleep(200.3)
        cluster.join()
        await asyncio.sleep(seconds + 2)
        shortage = await only_shortage(cluster)
        assert (shortage["seconds"], shortage["ongoing"]) == (pytest.approx(seconds, abs=0.05), False)
        assert cluster.status()["shortages"] == [shortage]
        assert len(ran_out(cluster)) == 1


@in_virtual_time
async def test_the_maximum_is_named_with_one_that_would_have_served_everybody():
    async def run(most):
        async with virtual_cluster(fleet(12), autoscaler(buffer(12, maxReplicas=most)), startup_seconds=5) as cluster:
            refused = await play(cluster, 78.5)
            return refused, (await story_of(cluster)).shortages

    refused, (shortage,) = await run(70)
    assert (refused, shortage["cause"], shortage["ongoing"]) == (8, "AtMaximum", True)
    assert (shortage["estimatedMisses"], shortage["missesWithoutRetries"]) == (0, pytest.approx(8, abs=0.6))
    assert "came meanwhile, if the rate held. Whether any left for good is not known" in shortage["explanation"]
    assert shortage["explanation"].endswith("It was at its maximum of 70; 78 may have served them, at a rough guess.")
    assert (await run(78))[0] == 0


@in_virtual_time
async def test_a_long_time_at_the_maximum_is_one_shortage_and_its_advice_counts_the_matches_that_end():
    async with virtual_cluster(fleet(10), autoscaler(buffer(10, maxReplicas=40)), startup_seconds=2) as cluster:
        refused = await play(cluster, 900, stay=60)
        shortage = await only_shortage(cluster)
    assert shortage["cause"] == "AtMaximum"
    assert 55 <= int(shortage["explanation"].split("; ")[1].split()[0]) <= 75  # 60 are in use, and 2 starting.
    assert shortage["missesWithoutRetries"] == pytest.approx(refused, rel=0.3)


@pytest.mark.parametrize(
    ("load", "spare"),
    [({}, 4), ({"gap": 0.4}, 8), ({"at_random": True}, 6), ({"gap": 0.2, "at_random": True, "seed": 2}, 20)],
)
@in_virtual_time
async def test_a_buffer_that_keeps_running_out_is_too_small_and_its_misses_are_estimated(load, spare):
    async with virtual_cluster(fleet(0), autoscaler(buffer(spare)), startup_seconds=10.3) as cluster:
        await asyncio.sleep(100)
        refused = await play(cluster, 400, stay=30, **load)
        shortages = (await story_of(cluster)).shortages
    assert shortages[-1]["cause"] == "BufferTooSmall"
    assert sum(each["missesWithoutRetries"] for each in shortages) == pytest.approx(refused, rel=0.25)


@in_virtual_time
async def test_batches_are_no_surge_once_they_are_usual_and_do_not_inflate_the_estimate():
    async with virtual_cluster(fleet(0), autoscaler(buffer(5)), startup_seconds=8) as cluster:
        await asyncio.sleep(60)
        refused = await play(cluster, 500, gap=45, batch=8, stay=30)
        shortages = (await story_of(cluster)).shortages
    assert [each["cause"] for each in shortages[:3]] == ["Surge", "BufferTooSmall", "BufferTooSmall"]
    projected = sum(each["missesWithoutRetries"] for each in shortages if each["basis"] == "Projected")
    assert (projected <= 1.5 * refused, sum(each["estimatedMisses"] for each in shortages) <= refused) == (True, True)


@in_virtual_time
async def test_a_sudden_rise_is_a_surge_and_is_estimated_at_its_own_rate():
    async with virtual_cluster(fleet(0), autoscaler(buffer(10))) as cluster:
        await asyncio.sleep(20)
        assert await play(cluster, 600, gap=5, stay=100) == 0
        refused = await play(cluster, 30, gap=0.33, stay=100)
        shortage = await only_shortage(cluster)
    assert shortage["cause"] == "Surge"
    # Fewer tickets that retried would have taken the same servers at the same moments, so no miss is claimed.
    assert (shortage["estimatedMisses"], shortage["basis"]) == (0, "LowerBound")
    assert shortage["missesWithoutRetries"] == pytest.approx(refused, rel=0.3)
    assert shortage["affected"] == pytest.approx(refused, rel=0.3)
    assert f"About {shortage['affected']} requests came meanwhile" in shortage["explanation"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"metadata": {"annotations": {"fleetscale.dev/paused": "true"}}}, "Scale-up was paused at 3"),
        ({"spec": {"behavior": {"scaleUp": {"stabilizationWindowSeconds": 300}}}}, "behavior.scaleUp held it at 3"),
    ],
)
@in_virtual_time
async def test_growth_that_is_held_back_is_named(change, words):
    async with virtual_cluster(fleet(3), autoscaler(buffer(3))) as cluster:
        cluster.api.edit("fleetautoscalers", "scaler", change)
        await play(cluster, 20)
        shortage = await only_shortage(cluster)
    assert shortage["cause"] == "Paused"
    assert words in shortage["explanation"]


@in_virtual_time
async def test_servers_that_break_are_named_but_one_among_many_requests_is_not():
    for broken, cause in ((5, "ServersFailing"), (1, "Surge")):
        async with virtual_cluster(fleet(0), autoscaler(buffer(6))) as cluster:
            await asyncio.sleep(100)
            for name in names(cluster, "Ready")[:broken]:
                cluster.api.edit("gameservers", name, {"status": {"state": "Unhealthy"}})
            await take_all(cluster)
            assert (await story_of(cluster, 50)).shortages[-1]["cause"] == cause


@in_virtual_time
async def test_ready_servers_that_the_matchmaker_cannot_have_are_no_room():
    async with virtual_cluster(fleet(0), autoscaler(buffer(3))) as cluster:
        await asyncio.sleep(100)
        for name in names(cluster, "Ready"):
            cluster.api.edit("gameservers", name, {"metadata": {"labels": {"fleetscale.dev/cordoned": "Manual"}}})
        await asyncio.sleep(20)
        shortage = await only_shortage(cluster)
        assert (shortage["cause"], shortage["seconds"]) == ("Cordoned", pytest.approx(10, abs=0.5))

        await asyncio.sleep(100)  # Those cordons are still there, and have nothing to do with the next one.
        for name in names(cluster, "Ready")[3:]:
            cluster.api.edit("gameservers", name, {"status": {"state": "Allocated"}})
        await asyncio.sleep(20)
        assert [each["cause"] for each in (await story_of(cluster)).shortages] == ["Cordoned", "Surge"]


@in_virtual_time
async def test_a_start_that_takes_much_longer_than_usual_is_named():
    async with virtual_cluster(fleet(0), autoscaler(buffer(3))) as cluster:
        await asyncio.sleep(100)
        cluster._startup_seconds = 60
        await take_all(cluster)
        await asyncio.sleep(70)
        shortage = await only_shortage(cluster)
    assert shortage["cause"] == "SlowStart"
    assert "where 10 s is usual" in shortage["explanation"]


@in_virtual_time
async def test_a_fleet_whose_first_pods_have_no_node_is_starved_until_they_have():
    async with virtual_cluster(fleet(0), autoscaler(buffer(2)), startup_seconds=40) as cluster:
        await asyncio.sleep(1)
        said = {
            "type": "PodScheduled",
            "reason": "Unschedulable",
            "message": "0/3 nodes \x1b[2J are free. preemption: no",
        }
        for name in names(cluster):
            cluster.api.put("pods", {"metadata": {"name": name}, "status": {"conditions": [said]}})
        await asyncio.sleep(10)
        starved = cluster.condition("Starved")
        assert (starved["status"], starved["reason"]) == ("True", "Unschedulable")
        assert '"0/3 nodes \\x1b[2J are free."' in starved["message"]
        await asyncio.sleep(35)
        assert cluster.condition("Starved")["status"] == "False"
        shortage = await only_shortage(cluster)
    assert (shortage["cause"], shortage["seconds"]) == ("Unschedulable", pytest.approx(40, abs=1))
    assert "no earlier request to estimate the misses from" in shortage["explanation"]


@in_virtual_time
async def test_a_fleet_whose_controller_creates_nothing_is_starved():
    async with virtual_cluster(fleet(2), autoscaler(buffer(2))) as cluster:
        cluster._fill = lambda _: None
        await play(cluster, 30)
        assert cluster.condition("Starved")["reason"] == (await only_shortage(cluster))["cause"] == "CreationRefused"


@in_virtual_time
async def test_a_lobby_fleet_runs_out_of_slots_and_not_of_ready_servers():
    async with virtual_cluster(
        fleet(3, capacity=10), autoscaler(counter(10, maxCapacity=30)), startup_seconds=2
    ) as cluster:
        await play(cluster, 28.5)
        assert (names(cluster, "Ready"), (await story_of(cluster)).shortages) == ([], [])
        await play(cluster, 15.5)
        shortage = await only_shortage(cluster)
        assert "its maximum of 3 servers; 5 may have served them, at a rough guess" in shortage["explanation"]
        row = (await controllers_of(cluster).detail(KEY)).autoscaler
        assert (row.in_use, row.spare, row.unit, row.troubles[0].reason) == (3, 0, "players", "NothingFree")


@in_virtual_time
async def test_a_fleet_that_sleeps_or_wakes_has_no_shortage():
    async with virtual_cluster(
        fleet(2), autoscaler(buffer(2), scaleToZero={"idleSeconds": 30}, sync=every(5))
    ) as cluster:
        await asyncio.sleep(100)
        assert cluster.replicas() == 0
        cluster.api.edit("fleetautoscalers", "scaler", {"metadata": {"annotations": {"fleetscale.dev/wake": "1"}}})
        await asyncio.sleep(20)
        assert (len(names(cluster, "Ready")), (await story_of(cluster)).shortages) == (2, [])


@in_virtual_time
async def test_an_adviser_says_when_the_autoscaler_that_acts_was_slower():
    async with virtual_cluster(fleet(3), autoscaler(buffer(3), mode="Advise")) as cluster:
        cluster.api.put("rivals", autoscaler(buffer(3), api_version=AGONES_KIND))
        await play(cluster, 20)
        shortage = await only_shortage(cluster)
        assert shortage["explanation"].endswith("was slower to grow it than fleetscale would have been.")
        assert not any(each.applied for each in (await story_of(cluster)).decisions)


@pytest.mark.parametrize("has_file", [True, False])
@in_virtual_time
async def test_a_restart_in_a_shortage_keeps_it_and_its_rate_and_shows_the_gap(tmp_path, has_file):
    async with virtual_cluster(
        fleet(5), autoscaler(buffer(5, maxReplicas=20), sync=every(5)), startup_seconds=2
    ) as cluster:
        cluster.history = tmp_path / "history" if has_file else None
        await cluster.start()
        await play(cluster, 61)
        await cluster.stop()
        await asyncio.sleep(60)
        await cluster.start()
        await asyncio.sleep(30)
        story = await story_of(cluster)
        assert [(each["cause"], each["ongoing"]) for each in story.shortages] == [
            ("AtMaximum", False),
            ("AtMaximum", True),
        ]
        assert [each["missesWithoutRetries"] for each in story.shortages] == pytest.approx([40, 30], abs=5)
        (gap,) = story.unobserved
        assert (gap.start[14:19], gap.end[14:19]) == ("01:00" if has_file else "00:00", "02:01")
        assert len(ran_out(cluster)) == 2


@pytest.mark.parametrize("fault", ["break_watch", "silence_watch"])
@in_virtual_time
async def test_a_time_in_which_the_watch_failed_is_unobserved_and_its_backlog_is_no_demand(fault):
    async with virtual_cluster(fleet(10), autoscaler(buffer(10))) as cluster:
        await play(cluster, 30, gap=3)
        getattr(cluster.api, fault)("gameservers")
        await play(cluster, 20, gap=3)
        cluster.api.break_watch("gameservers")
        await asyncio.sleep(0.1)
        cluster.api.mend_watch("gameservers")
        await asyncio.sleep(30)
        (gap,) = (await story_of(cluster)).unobserved
        assert int(gap.start[17:19]) in range(26, 31)
        assert int(gap.end[17:19]) in range(50, 57)
        assert (await controllers_of(cluster).detail(KEY)).autoscaler.in_use == len(names(cluster, "Allocated"))


@in_virtual_time
async def test_a_standby_keeps_its_own_record_and_writes_nothing():
    class Standby:
        term = 0

        def __init__(self):
            self.on_change = []

        async def run(self, _):
            await asyncio.Event().wait()

    async with virtual_cluster(
        fleet(2), autoscaler(buffer(2, maxReplicas=2)), leadership=(lease := Standby())
    ) as cluster:
        await play(cluster, 10)
        story = await story_of(cluster)
        assert ([each["cause"] for each in story.shortages], cluster.status()) == (["AtMaximum"], {})
        assert "standby" in story.notes[0]
        lease.term = 1
        for tell in lease.on_change:
            tell()
        await asyncio.sleep(1)
        assert cluster.status()["shortages"][0]["start"] == story.shortages[0]["start"]


@in_virtual_time
async def test_no_route_gives_a_callouts_address_away():
    def answer(*_):
        raise CalloutError("can't reach http://hook.internal/scale?token=1")

    for policy in (chain(hook=webhook("http://hook.internal"), fallback=buffer(1)), webhook("http://hook.internal")):
        async with virtual_cluster(fleet(3), autoscaler(policy, sync=every(5)), answer=answer) as cluster:
            await play(cluster, 12)
            assert "hook.internal" in str(cluster.status())
            controllers = controllers_of(cluster)
            told = [await controllers.overview(None), await controllers.detail(KEY), await story_of(cluster)]
            assert told[2].decisions
            assert "hook.internal" not in str(told)


@in_virtual_time
async def test_an_error_while_recording_stops_no_scaling(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError

    async with virtual_cluster(fleet(2), autoscaler(buffer(2))) as cluster:
        for method in ("observe", "sync", "episodes"):
            monkeypatch.setattr(f"policies.shortages.tracker.ShortageTracker.{method}", fail)
        monkeypatch.setattr("policies.shortages.causes.Sizing.decided", fail)
        cluster.api.put("gameservers", server("extra", "Allocated"))
        await settle()
        await asyncio.sleep(12)
        assert (cluster.replicas(), cluster.status()["desiredReplicas"]) == (3, 3)


@in_virtual_time
async def test_the_unit_follows_a_schedule_even_if_the_size_stays():
    async def unit():
        return (await controllers_of(cluster).overview(None)).autoscalers[0].unit

    policy = chain(evening=schedule(counter(30), "* * * * *", "30s"), otherwise=buffer(3))
    async with virtual_cluster(fleet(3, capacity=10), autoscaler(policy, sync=every(5))) as cluster:
        units = set()
        for _ in range(8):
            await asyncio.sleep(10)
            units.add(await unit())
        assert (units, len(cluster.servers())) == ({"players", "servers"}, 3)
