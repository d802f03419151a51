"""Waits as the real controller finds them, with a matchmaker that retries every 2 s, in virtual time."""

import asyncio
import zlib
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from functools import partial
from random import Random
from types import SimpleNamespace

import msgspec
import pytest

from autoscaler import load_objects
from autoscaler.cli.output.status import show_status
from autoscaler.cli.output.why import show_why
from autoscaler.history.client import When
from autoscaler.history.copying.excerpts import read_excerpt
from autoscaler.history.copying.merging import merge_excerpt
from autoscaler.history.database import open_database
from autoscaler.history.reading import RecordRange
from autoscaler.simulation.recorded.compare import compare
from autoscaler.simulation.recorded.fetching import fetch_past, fetch_present
from autoscaler.web.dashboard.fleet import FleetReader
from autoscaler.web.dashboard.pages import fleet_page
from autoscaler.web.dashboard.ranges import Range
from policies.shortages.waits import Waits
from tests.support.dashboard import without_cluster
from tests.support.manifests import adaptive, autoscaler, buffer, chain, counter, demand, every, fleet, schedule
from tests.support.record import KEY, controllers_of, play, story_of
from tests.support.tickets import Tickets
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time

PAUSE = {"metadata": {"annotations": {"fleetscale.dev/paused": "true"}}}


@asynccontextmanager
async def matchmaking(policy, reports, *, spec=None, history=None, capacity=None, **settings):
    """Yields a cluster whose servers take 16 to 24 s to start, once the first ones have, and its tickets."""
    manifests = fleet(0, capacity=capacity), autoscaler(policy, **spec or {})
    async with virtual_cluster(*manifests, startup_seconds=20) as cluster:
        cluster.startups = partial(Random(1).uniform, 16, 24)
        if history:
            cluster.history = history
            await cluster.start()
        tickets = Tickets(cluster, reports, **settings)
        await asyncio.sleep(70)
        try:
            yield cluster, tickets
        finally:
            tickets.stop()


async def compared(cluster, *others, no_retries=False, **config):
    past = await fetch_past(controllers_of(cluster), KEY, 3600, no_retries=no_retries)
    present = await fetch_present(cluster.api, KEY)
    scenario = past.recording.scenario()
    scenario = replace(scenario, best_buffer=False, config=replace(scenario.config, **config))
    return compare(past, present, load_objects(others) if others else None, scenario)


async def row_of(cluster):
    return (await controllers_of(cluster).detail(KEY)).autoscaler


def warnings(cluster):
    return [event["reason"] for event in cluster.api.objects["events"].values() if event["type"] == "Warning"]


def figures(*matchmakers):
    served = [(wait, 1) for tickets in matchmakers for wait in tickets.served]
    return Waits.of(served, [(wait, 1) for tickets in matchmakers for wait in tickets.gave_up]).figures().model_dump()


def without_time(waits):
    return {name: value for name, value in waits.items() if name not in ("since", "checkpoint")}


@in_virtual_time
async def test_30_tickets_that_retry_count_as_30_everywhere(capsys):
    async with matchmaking(buffer(10), "totals") as (cluster, tickets):
        coming = asyncio.create_task(tickets.come(30, over=5))
        await asyncio.sleep(12)
        show_status(await controllers_of(cluster).overview(None))
        assert " 20 (10 s) " in capsys.readouterr().out
        await coming
        await asyncio.sleep(40)
        story = await story_of(cluster)
        (shortage,) = story.shortages
        true = figures(tickets)
        assert (true["requests"], true["waited"]) == (30, 20)
        assert story.waits == shortage["waits"] == without_time((await row_of(cluster)).waits) == true
        assert (without_time(cluster.status()["waits"]), cluster.status()["shortages"]) == (true, [shortage])
        assert cluster.manager.recorder.target_recorders[KEY].tracker.waits.figures().model_dump() == true
        show_why(KEY, story, [], None, "1h")
        assert capsys.readouterr().out.splitlines()[1].startswith("Of 30 requests, 20 waited. The median wait was")

        found = await compared(cluster, autoscaler(buffer(30), "roomy"))
        slow = await compared(cluster, startup_times=None, startup_seconds=35)
    actual, replayed, roomy = found.report.runs
    assert [(run.requests, run.missed) for run in found.report.runs] == [(30, 0)] * 3
    assert actual.wait_seconds.max == pytest.approx(max(tickets.served), abs=1)
    assert replayed.wait_seconds.max == pytest.approx(max(tickets.served), abs=4)
    assert (roomy.wait_seconds.max, found.verdicts[0].outcome, found.check_passed) == (0, "TradeOff", True)
    # With slower servers the replay is still close in server-hours, and fails on its waits alone.
    assert abs(slow.error) < 0.05
    assert (slow.check_passed, "don't rely on replays" in slow.answer[0]) == (False, True)


@pytest.mark.parametrize("reports", ["totals", "waiting"])
@in_virtual_time
async def test_a_surge_is_called_one_and_its_remedy_is_enough_and_no_more(reports):
    async def surge(spare):
        async with matchmaking(buffer(spare), reports) as (cluster, tickets):
            cluster.startups = None
            await tickets.come(40, over=30, seed=3)
            await asyncio.sleep(6)
            return (await story_of(cluster)).shortages, sum(wait > 0 for wait in tickets.served)

    (shortage,), _ = await surge(5)
    more = int(shortage["explanation"].split("About ")[1].split()[0])
    assert (shortage["cause"], shortage["waits"]["requests"]) == ("Surge", 40)
    assert ("derived from the line's length" in shortage["explanation"]) == (reports == "waiting")
    assert (await surge(5 + more + 1))[1] == 0 < (await surge(5 + more - 3))[1]


@in_virtual_time
async def test_bursts_that_keep_coming_are_no_surge_from_the_third_on():
    async with matchmaking(buffer(2), "totals", stay=30) as (cluster, tickets):
        for _ in range(3):
            await tickets.come(12)
            await asyncio.sleep(80)
        assert [each["cause"] for each in (await story_of(cluster)).shortages] == ["Surge", "Surge", "BufferTooSmall"]


@pytest.mark.parametrize("reports", ["totals", "waiting"])
@in_virtual_time
async def test_those_who_give_up_are_the_misses_and_are_replayed(reports):
    async with matchmaking(buffer(5), reports, patience=10) as (cluster, tickets):
        await tickets.come(25, over=5)
        await asyncio.sleep(30)
        story = await story_of(cluster)
        actual, replayed = (await compared(cluster)).report.runs
    assert (story.waits["gaveUp"], story.shortages[0]["estimatedMisses"], story.waits["longestSeconds"]) == (20, 20, 10)
    assert (actual.requests, actual.missed, replayed.missed) == (25, 20, 20)


@pytest.mark.parametrize(
    ("number", "over", "spare", "seed"), [(30, 0, 10, None), (30, 20, 10, None), (3, 1, 2, None), (40, 10, 10, 2)]
)
@in_virtual_time
async def test_without_reports_no_request_is_invented(number, over, spare, seed):
    async with matchmaking(buffer(spare), None) as (cluster, tickets):
        if seed is None:  # With even start-ups too, no timing tells the retries from new requests.
            cluster.startups = None
        await tickets.come(number, over, seed)
        await asyncio.sleep(50)
        (shortage,) = (await story_of(cluster)).shortages
        found = await compared(cluster, autoscaler(buffer(40), "roomy"))
        assert cluster.manager.recorder.target_recorders[KEY].tracker.totals[1] == 0
        assert cluster.status()["shortages"] == [shortage]
    assert (shortage["estimatedMisses"], shortage["basis"], shortage["drained"]) == (0, "LowerBound", number - spare)
    assert (shortage["cause"] == "Surge", "turned away" in shortage["explanation"]) == (number > 3, False)
    assert [(run.requests, run.missed) for run in found.report.runs] == [(number, 0)] * 3
    assert (found.verdicts[0].outcome, "can't be told" in found.verdicts[0].sentence) == ("TradeOff", True)


@pytest.mark.parametrize("retries", [True, False])
@in_virtual_time
async def test_steady_players_who_wait_out_a_pause_are_told_from_those_who_leave(retries):
    async with matchmaking(buffer(22), None, patience=600 if retries else 0) as (cluster, tickets):
        coming = asyncio.create_task(tickets.come(130, over=260))
        await asyncio.sleep(50)
        cluster.api.edit("fleetautoscalers", "scaler", PAUSE)
        await asyncio.sleep(60)
        cluster.api.edit("fleetautoscalers", "scaler", {"metadata": {"annotations": {"fleetscale.dev/paused": None}}})
        await coming
        shortages = (await story_of(cluster)).shortages
        actual, _ = (await compared(cluster, no_retries=not retries)).report.runs
    projected = sum(each["missesWithoutRetries"] for each in shortages if each["basis"] == "Projected")
    assert projected == pytest.approx(len(tickets.gave_up), rel=0.2)
    assert actual.requests == pytest.approx(130, abs=0 if retries else 4)
    assert (sum(each.get("drained", 0) for each in shortages) > 10, len(tickets.gave_up) > 10) == (retries, not retries)


@pytest.mark.parametrize("policy", [buffer(0), adaptive(maxWait="45s")], ids=["no buffer", "maxWait"])
@in_virtual_time
async def test_a_planned_wait_is_no_shortage_until_it_is_too_long(policy):
    async with matchmaking(policy, "totals", stay=40) as (cluster, tickets):
        cluster.api.objects["events"].clear()  # The controller started before the reporter, and warned of that.
        await tickets.come(10, over=160, seed=1)
        await tickets.come(12, over=2)
        assert sum(wait > 10 for wait in tickets.served) > 5
        assert ((await story_of(cluster)).shortages, warnings(cluster), (await row_of(cluster)).troubles) == (
            [],
            [],
            [],
        )

        cluster.api.edit("fleetautoscalers", "scaler", PAUSE)
        coming = asyncio.create_task(tickets.come(25))
        await asyncio.sleep(60)
        (shortage,) = (await story_of(cluster)).shortages
        coming.cancel()
    assert (shortage["cause"], shortage["seconds"], "RanOut" in warnings(cluster)) == (
        "Paused",
        pytest.approx(60, abs=2),
        True,
    )


@in_virtual_time
async def test_a_schedule_that_goes_from_no_buffer_to_one_and_back_makes_no_shortage():
    policy = chain(busy=schedule(buffer(3), "*/2 * * * *", "1m"), quiet=buffer(0))
    async with matchmaking(policy, "totals", spec={"sync": every(5)}) as (cluster, tickets):
        await tickets.come(1)
        await asyncio.sleep(180)
        assert [size for _, _, size in cluster.resizes[-4:]] in ([4, 1, 4, 1], [1, 4, 1, 4])
        assert (await story_of(cluster)).shortages == []


@in_virtual_time
async def test_a_planned_wait_that_players_do_not_sit_out_is_a_shortage():
    async with matchmaking(buffer(0), "totals", patience=6) as (cluster, tickets):
        await tickets.come(4)
        await asyncio.sleep(10)
        (shortage,) = (await story_of(cluster)).shortages
    assert (shortage["estimatedMisses"], shortage["ongoing"]) == (4, False)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({}, "ColdStart"), (PAUSE, "Paused"), ({"spec": {"maxReplicas": 2}}, "AtMaximum")],
    ids=["asleep", "paused", "capped"],
)
@in_virtual_time
async def test_players_who_wait_for_a_sleeping_fleet_are_trouble(change, cause):
    asleep = {"scaleToZero": {"idleSeconds": 30}, "sync": every(5)}
    async with matchmaking(buffer(2), "totals", spec=asleep) as (cluster, tickets):
        cluster.api.edit("fleetautoscalers", "scaler", change)
        await asyncio.sleep(5)
        assert (cluster.replicas(), (await story_of(cluster)).shortages) == (0, [])
        coming = asyncio.create_task(tickets.come(6))
        await asyncio.sleep(10)
        row = await row_of(cluster)
        assert (row.waiting, row.troubles[0].reason, "RanOut" in warnings(cluster)) == (6, "NothingFree", True)
        await asyncio.sleep(40)
        shortage = (await story_of(cluster)).shortages[-1]
        actual, _ = (await compared(cluster)).report.runs
        coming.cancel()
    assert (shortage["cause"], actual.requests) == (cause, 6)
    assert ("maximum of 2; 6 would have served them" in shortage["explanation"]) == (cause == "AtMaximum")


@in_virtual_time
async def test_replicas_add_up_and_nothing_counts_twice_when_one_begins_again_or_its_object_goes():
    async with matchmaking(buffer(3), "totals") as (cluster, first):
        second = Tickets(cluster, "totals", name="second")
        for upset in (first.begin_again, partial(cluster.api.remove, "fleetdemands", "second"), second.stop):
            await asyncio.gather(first.come(5), second.come(4, over=3))
            await asyncio.sleep(6)
            upset()
        await asyncio.sleep(30)
        assert (await story_of(cluster)).waits == figures(first, second)


@in_virtual_time
async def test_a_matchmakers_own_queue_before_a_gateway_counts_once():
    async with matchmaking(buffer(3), "waiting") as (cluster, tickets):
        since = demand(at=cluster.clock.now())["spec"]["renewTime"]

        async def gateway():
            while True:
                totals = {"since": since, "served": [{"seconds": 0, "requests": len(tickets.served)}]}
                cluster.add(demand("gateway", at=cluster.clock.now(), waiting=0, totals=totals))
                await asyncio.sleep(1)

        reporting = asyncio.create_task(gateway())
        await asyncio.sleep(2)
        await tickets.come(12, over=4)
        await asyncio.sleep(5)
        reporting.cancel()
        waits = (await story_of(cluster)).waits
    assert (waits["requests"], waits["waited"], waits["derived"]) == (12, 9, True)


@pytest.mark.parametrize("has_file", [True, False])
@in_virtual_time
async def test_a_restart_counts_those_who_were_served_meanwhile_and_nobody_twice(tmp_path, has_file):
    async with matchmaking(buffer(10), "totals", history=tmp_path / "record" if has_file else None) as (
        cluster,
        tickets,
    ):
        coming = asyncio.create_task(tickets.come(30, over=5))
        await asyncio.sleep(20)
        await cluster.stop()
        served_before = len(tickets.served)
        await asyncio.sleep(7)
        assert len(tickets.served) > served_before + 5
        await cluster.start()
        await coming
        await asyncio.sleep(10)
        await cluster.start()
        await asyncio.sleep(35)
        assert without_time(cluster.status()["waits"]) == figures(tickets)
        if has_file:
            assert (await story_of(cluster)).waits == figures(tickets)
        assert not cluster.manager.recorder.target_recorders[KEY].tracker.waits


@in_virtual_time
async def test_a_standby_that_comes_in_a_surge_and_takes_over_has_every_request_once():
    async with matchmaking(buffer(4), "totals") as (cluster, tickets):
        coming = asyncio.create_task(tickets.come(12, over=3))
        await asyncio.sleep(19)
        lease = SimpleNamespace(term=0, on_change=[], run=lambda _: asyncio.Event().wait())
        await cluster.start(lease)
        await coming
        assert cluster.status()["waits"]["requests"] < 12
        lease.term = 1
        for tell in lease.on_change:
            tell()
        await asyncio.sleep(35)
        assert without_time(cluster.status()["waits"]) == figures(tickets)


@in_virtual_time
async def test_a_reporter_that_dies_leaves_nobody_waiting_and_nobody_who_gave_up():
    async with matchmaking(buffer(2, maxReplicas=2), "waiting") as (cluster, tickets):
        coming = asyncio.create_task(tickets.come(9))
        await asyncio.sleep(3)
        tickets.stop()
        await asyncio.sleep(20)
        coming.cancel()
        story, row = await story_of(cluster), await row_of(cluster)
    assert (row.waiting, story.waits["gaveUp"]) == (None, 0)
    assert "A reporter fell silent" in story.shortages[0]["explanation"]


@in_virtual_time
async def test_players_of_lobbies_are_counted_and_a_long_range_has_them_from_the_blocks_sums(monkeypatch):
    async with matchmaking(counter(8), "totals", capacity=8) as (cluster, tickets):
        await tickets.come(40, over=5)
        tickets.stop()
        tickets.report()
        await asyncio.sleep(1200)
        await play(cluster, 2)
        true = figures(tickets)
        fine = await controllers_of(cluster).timeline(KEY, When(1400), 700)
        actual, _ = (await compared(cluster)).report.runs
        monkeypatch.setattr("autoscaler.history.reading.unpack_rows", None)
        waits, _ = await cluster.manager.recorder.journal.store.read(
            lambda db: RecordRange(db, str(KEY), 0, cluster.clock.now()).waits()
        )
        monkeypatch.undo()
        coarse = await controllers_of(cluster).timeline(KEY, When(86_400), 200)
    assert (waits.figures().model_dump(), actual.wait_seconds.max) == (true, pytest.approx(max(tickets.served), abs=1))
    for charts in (fine, coarse):
        assert max(filter(None, charts.most_waiting)) == 32
        assert max(filter(None, charts.longest_wait_seconds)) == true["longestSeconds"]


@in_virtual_time
async def test_a_new_pod_gets_the_waits_with_the_record_and_a_fleets_page_shows_them():
    async with matchmaking(buffer(4), "totals") as (cluster, tickets):
        await tickets.come(12, over=2)
        await asyncio.sleep(10)
        await cluster.manager.recorder.journal.catch_up(wholly=True)
        now = cluster.clock.now()
        excerpt = await cluster.manager.recorder.journal.store.read(lambda db: read_excerpt(db, now - 600, now))
        coming = asyncio.create_task(tickets.come(7))
        await asyncio.sleep(5.5)
        shown = Range("5m")
        page = fleet_page(await FleetReader(without_cluster(controllers_of(cluster))).read(KEY, shown), shown)
        coming.cancel()
    with closing(open_database(None)) as db:
        merge_excerpt(db, excerpt, now, 1 << 24)
        copied, _ = RecordRange(db, str(KEY), 0, now + 1).waits()
    assert (copied.requests, copied.waited) == (12, 8)
    # The last release reads this column with one call of zlib, and must find only the minutes there.
    (block,) = excerpt.blocks
    assert msgspec.msgpack.decode(zlib.decompress(block.pieces[str(KEY)][1])) == []
    assert "<dt>Waiting</dt><dd>3 <small>for 5 s</small>" in page
    assert ("<dt>Waited</dt><dd>8</dd>" in page, '<figure id="waiting">' in page) == (True, True)
