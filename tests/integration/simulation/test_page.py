import pytest

from autoscaler.simulation.results import SimulationReport
from autoscaler.web.simulation.page import render_page
from crds.parsing.problems import Problem
from tests.support.browser import NO_BROWSER
from tests.support.simulation_reports import YEAR, report, run

HOSTILE = "\"'></script></svg><script>window.ran=1</script><img src=x onerror=window.ran=1><!--&amp;"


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
