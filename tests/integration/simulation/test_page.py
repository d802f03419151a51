from datetime import UTC, datetime

import pytest

from autoscaler.simulation.figures import run_labels, success
from autoscaler.simulation.results import Run, Series, SimulationReport
from autoscaler.web.charts.axes import time_ticks, value_ticks
from autoscaler.web.simulation.page import render_page
from crds.parsing.problems import Problem
from tests.support.browser import NO_BROWSER

START = datetime(2026, 3, 2, tzinfo=UTC).timestamp()
YEAR = 365 * 86_400
HOSTILE = "\"'></script></svg><script>window.ran=1</script><img src=x onerror=window.ran=1><!--&amp;"


def run(name, count=10, scale=1, namespace="default", **fields):
    values = [scale * index for index in range(count)]
    series = None if "error" in fields else Series([2 * each for each in values], [each / 2 for each in values], values)
    return Run("fleetscale.dev/v1", "FleetAutoscaler", namespace, name, series=series, **fields)


def report(runs, count=10, span=600, scale=1, **fields):
    times = [START + index * span / count for index in range(count)]
    return SimulationReport(runs, times=times, demand=[scale * index for index in range(count)], **fields)


@pytest.fixture
def show(tab, tmp_path):
    async def show(report, width=1200):
        if tab is None:
            pytest.skip(NO_BROWSER)  # Here and not in a fixture, so that pytest sums up all the skips in one line.
        path = tmp_path / f"{width}.html"
        path.write_text(render_page(report), "utf-8")
        await tab.open(path, width)

    return show


async def rows(tab, selector):
    cells = "row => [...row.cells].map(cell => cell.innerText)"
    return await tab.evaluate(f"[...document.querySelectorAll('{selector} tr')].map({cells})")


async def test_hovering_shows_every_runs_values(tab, show):
    await show(report([run("small"), run("broken", error="no such fleet"), run("large", scale=100)]))
    await tab.hover("#spare .plot", 0.75)
    assert await rows(tab, "#tooltip") == [
        ["2026-03-02 00:07 UTC", "Servers", "Spare", "Missed"],
        ["Demand", "7", "", ""],
        ["small", "14", "3.5", "7"],
        ["large", "1,400", "350", "700"],
    ]
    visible = "[...document.querySelectorAll('.crosshair, #tooltip')].filter(each => each.checkVisibility()).length"
    assert await tab.evaluate(visible) == 4
    await tab.hover("h1")
    assert await tab.evaluate(visible) == 0


async def test_hostile_text_stays_text(tab, show):
    runs = [run(HOSTILE, policy=HOSTILE, warnings=[HOSTILE]), run("broken", error=HOSTILE)]
    await show(report(runs, notes=[HOSTILE], errors=[Problem(HOSTILE)]))
    await tab.hover("#size .plot")
    assert await tab.evaluate("[window.ran ?? 0, document.scripts.length, document.images.length]") == [0, 1, 0]
    places = {".comparison": 3, ".legend": 1, "#tooltip": 1, ".warnings": 2, ".notes": 1, ".errors": 1}
    for selector, count in places.items():
        assert (await tab.evaluate(f"document.querySelector('{selector}').innerText")).count(HOSTILE) == count


SHAPES = {
    "two minutes": report([run("one")], span=120),
    "eight runs, three years": report([run(f"run-{n}" * 9, 720, n) for n in range(8)], 720, 3 * YEAR),
    "all zero": report([run("idle", scale=0)], scale=0),
    "one interval": report([run("one", 1)], 1),
    "all failed": report([run("broken", error="no such fleet")]),
    "no trace": SimulationReport([], errors=[Problem("unreadable")]),
}


@pytest.mark.parametrize("shape", SHAPES)
async def test_a_page_fits_a_phone_and_loads_nothing_else(tab, show, shape):
    await show(SHAPES[shape], width=375)
    if SHAPES[shape].times:
        await tab.hover("#size .plot", 0.6)
        assert await rows(tab, "#tooltip")
    assert await tab.evaluate("document.documentElement.scrollWidth") <= 375
    assert tab.events("Runtime.exceptionThrown") + tab.events("Log.entryAdded") == []
    urls = [event["request"]["url"] for event in tab.events("Network.requestWillBeSent")]
    assert [url.split(":")[0] for url in urls if not url.startswith("data:")] == ["file"]


def test_cost_is_shown_only_with_a_price():
    assert "<th>Cost</th>" not in render_page(report([run("free")]))
    assert ">1,234.50</td>" in render_page(report([run("priced", cost=1234.5)]))


def test_one_miss_is_not_full_success():
    assert success(run("a", requests=10**7, missed=1)) == "99.99%"


def test_runs_of_one_name_are_told_apart():
    assert run_labels([run("a"), run("a"), run("a", namespace="eu")]) == ["default/a #1", "default/a #2", "eu/a"]


@pytest.mark.parametrize(
    ("highest", "ticks"), [(0, [0, 1]), (7, [0, 2, 4, 6, 8]), (1234, [0, 500, 1000, 1500]), (2.5, [0, 1, 2, 3])]
)
def test_value_ticks_are_round(highest, ticks):
    assert value_ticks(highest) == ticks


@pytest.mark.parametrize(
    ("span", "first"),
    [(120, ["00:00:15", "00:00:30"]), (7 * 86_400, ["Mar 03", "Mar 04"]), (3 * YEAR, ["Jul 2026", "Jan 2027"])],
)
def test_time_ticks_are_round(span, first):
    assert [text for _, text in time_ticks(START + 7, START + span)][:2] == first
