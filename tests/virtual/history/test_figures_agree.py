"""The heading, the list, the charts, `why`, `status` and the metrics give the same figures, over any range."""

import asyncio
import json
import re
from functools import partial
from html import unescape
from random import Random

import pytest

from autoscaler.cli.output.why import show_why
from autoscaler.history import queries
from autoscaler.history.client import When
from autoscaler.history.store import Store
from autoscaler.history.summary import count_of, total_of
from autoscaler.web.dashboard.fleet import FleetReader
from autoscaler.web.dashboard.pages import fleet_page
from autoscaler.web.dashboard.ranges import Range
from crds.conditions import from_timestamp
from policies.shortages.figures import figures_of
from tests.support import batches
from tests.support.dashboard import without_cluster
from tests.support.manifests import autoscaler, buffer, counter, fleet
from tests.support.record import KEY, controllers_of, story_of
from tests.support.tickets import Tickets
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import START, in_virtual_time
from tests.virtual.history.test_rushes import RESUME, events
from tests.virtual.history.test_waits import PAUSE, row_of

# Who reports, how long a request waits, the slots of a server, and whether the record outlasts a restart.
HISTORIES = [
    (None, 0, None, True),
    (None, 30, None, False),
    ("totals", 8, None, True),
    ("waiting", 12, None, False),
    ("totals", 6, 3, False),
    (None, 0, 3, True),
]


def numbers_in(text):
    """Returns the requests that a heading or a line of its list calls affected, and those that it says left."""
    found = (re.search(pattern, text) for pattern in (r"(\d+) requests? affected", r"(\d+) (turned away|gave up)"))
    return [int(match[1]) if match else 0 for match in found]


def total(values):
    return sum(filter(None, values))


def metrics_of(cluster):
    return {name.removeprefix("fleetscale_"): value for name, _, value in cluster.manager.exporter._objects()}


async def play_act(cluster, tickets, random, act):
    coming = asyncio.create_task(tickets.come(60 if act == "outage" else 25, random.uniform(20, 90), random.random()))
    if act == "outage":
        await asyncio.sleep(10)
        cluster.api.edit("fleetautoscalers", "scaler", PAUSE)
        await asyncio.sleep(random.uniform(20, 60))
        cluster.api.edit("fleetautoscalers", "scaler", RESUME)
    elif act == "restart":
        await asyncio.sleep(random.uniform(10, 40))
        await cluster.stop()
        await asyncio.sleep(random.uniform(5, 30))
        await cluster.start()
    await coming
    await asyncio.sleep(random.choice([5, 50, 200]))


async def check_range(cluster, capsys, start, end):
    """Returns the range's figures, once every place that shows them has the same."""
    shown = Range("", start, end)
    view = await FleetReader(without_cluster(controllers_of(cluster))).read(KEY, shown)
    history = view.history
    figures = total_of(history)
    page = fleet_page(view, shown)
    section = unescape(re.search(r'<section id="shortages">.*?</section>', page, re.DOTALL)[0])
    heading = re.search(r"<h2>(.*?)</h2>", section, re.DOTALL)[1]
    show_why(KEY, history, [], None, "while")
    headline, why = capsys.readouterr().out.split("\n", 1)

    expected = [figures.affected, figures.misses]
    assert numbers_in(heading) == numbers_in(headline) == expected
    assert int(re.match(r"\d*", heading)[0] or 0) == section.count("<li ") == len(history.shortages)
    for text in (section.split("</h2>")[1], why):
        lines = [numbers_in(line) for line in re.findall(r"with nothing free[^.]*", text)]
        assert len(lines) == len(history.shortages) or len(history.shortages) == 1
        assert not lines or [sum(column) for column in zip(*lines, strict=True)] == expected

    when = When(view.axis.end - view.axis.start, view.axis.end)
    for charts in (view.timeline, await controllers_of(cluster).timeline(KEY, when, 5)):
        assert [total(charts.affected), total(charts.estimated_misses)] == pytest.approx(expected, abs=0.02)
        gaps = [(from_timestamp(gap.start) - 1, from_timestamp(gap.end) + 1) for gap in history.unobserved]
        for index, point in enumerate(zip(charts.least_spare, charts.affected, charts.estimated_misses, strict=True)):
            at = charts.start + index * charts.step
            if not any(since < at + charts.step and at < until for since, until in gaps):
                assert not (point[0] and any(point[1:])), f"it had room at {at - START}"
        if 0 in charts.least_spare or history.unobserved:
            assert "always had room" not in section + headline
    return figures, history


@pytest.mark.parametrize("seed", range(len(HISTORIES)))
@in_virtual_time
async def test_every_place_has_the_same_figures_for_any_range(tmp_path, capsys, seed):
    random = Random(seed)
    reports, patience, slots, has_file = HISTORIES[seed % len(HISTORIES)]
    policy = counter(4, maxCapacity=12) if slots else buffer(4, maxReplicas=12)
    async with virtual_cluster(fleet(0, capacity=slots), autoscaler(policy)) as cluster:
        cluster.startups = partial(random.uniform, 3, 7)
        cluster.history = tmp_path / "record" if has_file else None
        await cluster.start()
        tickets = Tickets(cluster, reports, patience=patience, stay=40)
        await asyncio.sleep(40)
        for act in random.sample(["outage", "rush", "restart"], 3):
            await play_act(cluster, tickets, random, act)
            if act == "restart":  # The counters have begun again.
                await asyncio.sleep(200)
                before, since = metrics_of(cluster), cluster.clock.now()
        await play_act(cluster, tickets, random, "rush")
        await asyncio.sleep(260)
        tickets.stop()
        now = cluster.clock.now()

        whole, history = await check_range(cluster, capsys, START - 50, now)
        assert whole.affected > 10
        row = await row_of(cluster)
        assert (row.shortages_last_hour, row.last_shortage) == (count_of(history), history.shortages[-1])
        assert row.worst_shortage in history.shortages
        # The controller that was stopped had last written status up to a tick before its record ended.
        if row.worst_shortage in cluster.status()["shortages"]:
            assert metrics_of(cluster)["worst_shortage_requests"] == row.worst_shortage["affected"]
        assert cluster.status()["shortages"][-1] == history.shortages[-1]
        assert events(cluster, "ShortageEnded")[-1].split(": ", 1)[1] == row.last_shortage["explanation"]
        counted = total_of(await story_of(cluster, now - since))
        grown = [
            metrics_of(cluster)[name] - before[name] for name in ("exhausted_seconds_total", "estimated_misses_total")
        ]
        assert grown == pytest.approx([counted.seconds, counted.misses], abs=0.05)

        cuts = 0
        for shortage in random.sample(history.shortages, 2):
            middle = random.uniform(from_timestamp(shortage["start"]), from_timestamp(shortage["end"]))
            _, cut = await check_range(cluster, capsys, middle - random.choice([5, 40, 300]), middle)
            await check_range(cluster, capsys, middle, middle + random.choice([5, 40, 300]))
            cuts += any("inRange" in each for each in cut.shortages)
            sides = [When(2000, middle), When(2000, middle + 2000)]
            parts = [total_of(await controllers_of(cluster).history(KEY, side)) for side in sides]
            assert sum(part.seconds for part in parts) == pytest.approx(whole.seconds, abs=0.05)
            assert sum(part.misses for part in parts) == pytest.approx(whole.misses, abs=1)
        assert cuts


@in_virtual_time
async def test_a_range_has_those_who_gave_up_in_it_and_one_between_two_stretches_has_no_shortage(capsys):
    async with virtual_cluster(fleet(2), autoscaler(buffer(2, maxReplicas=2)), startup_seconds=2) as cluster:
        tickets = Tickets(cluster, "totals", patience=4, stay=20)
        for number in (12, 3):
            await asyncio.sleep(50)
            await tickets.come(number)
        await asyncio.sleep(40)
        tickets.stop()
        assert len((await story_of(cluster)).shortages) == 1
        figures, history = await check_range(cluster, capsys, START, START + 90)
        assert figures.gave_up == history.waits["gaveUp"] == 10
        assert (await check_range(cluster, capsys, START + 80, START + 100))[1].shortages == []


async def test_a_list_that_is_too_long_keeps_the_worst_and_its_heading_counts_all(monkeypatch):
    monkeypatch.setattr("autoscaler.history.answers.MAX_SHORTAGES", 25)
    store = Store()
    for number in range(40):
        batch = batches.batch(number)
        start, end, text = batch.shortages[0].rows[0]
        if number == 3:
            batch.shortages[0].rows[0] = start, end, json.dumps(json.loads(text) | {"estimatedMisses": 900}).encode()
        assert await store.write(batch)
    history = await batches.story(store, end=START + 200)
    charts = await batches.ask(store, partial(queries.timeline, count=700), end=START + 200)
    assert (len(history.shortages), count_of(history), figures_of(history.shortages[0]).misses) == (25, 40, 900)
    assert total_of(history).misses == pytest.approx(total(charts.estimated_misses)) == 978


@in_virtual_time
async def test_a_range_of_which_nothing_is_known_is_not_said_to_have_had_room(capsys):
    async with virtual_cluster(fleet(2), autoscaler(buffer(2))) as cluster:
        await asyncio.sleep(30)
        for end, had_room in ((START + 20, True), (START + 200, False)):
            show_why(KEY, await controllers_of(cluster).history(KEY, When(10, end)), [], None, "10s")
            assert ("always had room" in capsys.readouterr().out) == had_room


@in_virtual_time
async def test_the_reasons_account_for_the_servers_in_use():
    async def row_after(change):
        cluster.api.edit("gameservers", cluster.servers("Ready")[-1]["metadata"]["name"], change)
        await asyncio.sleep(40)
        return await row_of(cluster)

    async with virtual_cluster(fleet(5, capacity=1), autoscaler(buffer(5)), startup_seconds=1) as cluster:
        taken = [cluster.join() for _ in range(3)]
        await asyncio.sleep(40)
        cluster.leave(taken[0])
        await asyncio.sleep(0.1)
        row = await row_of(cluster)
        assert (row.in_use, row.reasons[0][:11], row.reasons[-1][-14:]) == (2, "3 Allocated", "with 3 in use.")

        await row_after({"status": {"state": "Reserved"}})
        row = await row_after({"status": {"counters": {"players": {"count": 1}}}})
        assert (row.in_use, row.reasons[-1]) == (4, "In use now: 2 Allocated, 1 Reserved, 1 otherwise occupied.")

        row = await row_after({"metadata": {"labels": {"fleetscale.dev/cordoned": "Manual"}}})
        assert "2 Allocated + 1 closed to players + a buffer of 5 = 8." in row.reasons


@pytest.mark.parametrize(("replicas", "is_guess"), [(5, True), (0, False)])
@in_virtual_time
async def test_a_start_up_time_is_called_a_guess_until_a_server_has_been_seen_to_start(replicas, is_guess):
    async with virtual_cluster(fleet(replicas), autoscaler(buffer(5)), startup_seconds=7) as cluster:
        await asyncio.sleep(100)
        coming = asyncio.create_task(Tickets(cluster).come(12))
        await asyncio.sleep(5)
        for text in ((await story_of(cluster)).shortages[0]["explanation"], events(cluster, "RanOut")[0]):
            assert ("is a guess" in text, " s that a server takes to start" in text) == (is_guess, not is_guess)
        await coming
        (shortage,) = (await story_of(cluster)).shortages
    assert "5 requests came in the 7 s that a server takes to start" in shortage["explanation"]
