"""The pages in a real browser, on a STAND-IN for the controller."""

import re
from functools import partial

import pytest

from autoscaler.history.answers import DecisionThen, Gap, History, MarkThen, NodeNow, Trouble
from autoscaler.history.releases.view import ReleaseNow
from crds.conditions import from_timestamp, to_timestamp
from tests.support.cluster import eventually
from tests.support.dashboard import RoutesStandIn, dashboard_of, row, shortage

GAME = "/fleets/ns/game"
MARKUP = "\"'></td></svg><script>window.ran=1</script><img src=x onerror=window.ran=1><!--&amp;{{1+1}}"
OUT = [Trouble(2, "NothingFree", "It is at its maximum.")]


@pytest.fixture
def routes():
    return RoutesStandIn()


@pytest.fixture
async def url(routes):
    async with dashboard_of(routes) as url:
        yield url


def fill_with(routes, text):
    """Puts a text everywhere that a controller's answers can have one."""
    at = shortage(600)["start"]
    texts = {"target": text, "unit": text, "reasons": [text], "troubles": [Trouble(2, "Starved", text)]}
    hold = {"min": 3, "until": at, "reason": text}
    routes.rows = [row("game", **texts, hold=hold, release=ReleaseNow("Aborted", text)), row(text)]
    routes.nodes, routes.unit = [NodeNow(text, True, {"Allocated": 5, "Ready": 4, text: 1})] * 14, text
    shortages = [shortage(ago, explanation=text) for ago in range(3000, 0, -500)]
    decisions, marks = [DecisionThen(at, 1, 2, True, text)], [MarkThen(at, "Release", text)]
    routes.story = History(shortages, decisions, marks, [Gap(shortage(900)["start"], at)], [text])


async def test_names_and_messages_stay_text_through_an_update(page, routes, url):
    await page.open(url + GAME)
    fill_with(routes, MARKUP)
    await page.update()
    await eventually(partial(page.says, "#notes", MARKUP))
    for place in ("#present h2", "#decision", "#hold", "#release", "#shortages", "#changes", "#decisions", "#nodes th"):
        assert await page.says(place, MARKUP), place
    await page.tab.hover("#size .plot", 0.832)
    assert await page.says("#tooltip", MARKUP)
    intact = "[window.ran ?? 0, document.scripts.length, document.images.length]"
    assert await page.tab.evaluate(intact) == [0, 1, 0]
    await page.open(url)
    assert [await page.says(f"#fleets {cell}", MARKUP) for cell in ("th", "td")] == [True, True]
    assert await page.tab.evaluate(intact) == [0, 1, 0]


@pytest.mark.parametrize("width", [360, 900])
@pytest.mark.parametrize("path", ["/", GAME])
async def test_a_page_fits_a_narrow_window_and_loads_nothing_from_elsewhere(page, routes, url, path, width):
    fill_with(routes, "long" * 60)
    await page.open(url + path, width)
    await page.tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    if path == GAME:
        await page.tab.hover("#size .plot", 0.832)
    assert await page.tab.evaluate("document.documentElement.scrollWidth") <= width
    assert page.tab.events("Runtime.exceptionThrown") + page.tab.events("Log.entryAdded") == []
    loaded = {event["request"]["url"] for event in page.tab.events("Network.requestWillBeSent")}
    ours = {url + each for each in (path, "/dashboard.css", "/dashboard.js")}
    assert {each for each in loaded if not each.startswith("data:")} == ours


async def test_a_long_line_stays_in_its_cell_on_a_phone(page, routes, url):
    routes.rows = [row("game", waiting=1182, waiting_seconds=99)]
    await page.open(url, 360)
    cell = "document.querySelector('[data-title=Waiting]')"
    assert await page.tab.evaluate(f"{cell}.scrollWidth - {cell}.clientWidth") == 0


async def test_the_policy_lets_no_inline_script_run(page, url):
    await page.open(url)
    add = "document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = 1'}))"
    assert await page.tab.evaluate(f"{add}; window.ran ?? 0") == 0


async def test_the_colours_follow_the_system(page, url):
    await page.open(url)
    shades = {}
    for scheme in ("dark", "light"):
        await page.tab.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        style = "getComputedStyle(document.querySelector('section'))"
        colours = await page.tab.evaluate(f"[{style}.color, {style}.backgroundColor]")
        shades[scheme] = [int(re.search(r"\d+", each)[0]) > 128 for each in colours]
    assert shades == {"dark": [True, False], "light": [False, True]}


async def test_among_a_thousand_fleets_trouble_rises_and_the_reader_keeps_their_place(page, routes, url):
    routes.rows = [row(f"fleet-{number:03}") for number in range(1000)]
    await page.open(url)
    assert await page.texts("#counts") == ["1,000 fine"]
    await page.focus("a[href$='fleet-500']")
    place = "[document.activeElement.innerText, Math.round(document.activeElement.getBoundingClientRect().top)]"
    name, top = await page.tab.evaluate(place)
    routes.rows[900].troubles, routes.rows[3].live = OUT, False
    await page.update()
    await eventually(partial(page.texts, "#counts"), ["1 in trouble 1 not seen 998 fine"])
    assert await page.tab.evaluate(place) == [name, pytest.approx(top, abs=2)]
    routes.rows[500].troubles = OUT
    await page.update()
    await eventually(partial(page.texts, "tbody tr:nth-child(-n+3) th"), [f"ns/fleet-{n}" for n in (500, 900, "000")])
    assert (await page.tab.evaluate(place))[0] == "ns/fleet-500"


async def test_the_filter_outlasts_updates_and_the_keyboard_leads_to_a_shortage(page, routes, url):
    routes.rows += [row("lobby"), row("arena", troubles=OUT)]
    routes.story.shortages = [found := shortage(7200)]
    await page.open(f"{url}/?since=6h")
    await page.tab.press("/", *"nothingf")
    assert await page.texts("tbody th") == ["ns/arena"]
    routes.rows[0].troubles = OUT
    await page.update()
    await eventually(partial(page.texts, "tbody th"), ["ns/arena", "ns/game"])
    await page.tab.press(*" gam")
    assert await page.address() == "/?since=6h&q=nothingf+gam"
    await page.tab.press("Enter")
    await eventually(page.address, f"{GAME}?since=6h")
    assert await page.tab.evaluate("document.querySelector('#home').search") == "?since=6h"
    for _ in range(20):
        await page.tab.press("Tab")
        if await page.texts("#shortages a:focus"):
            break
    await page.tab.press("Enter")
    start = from_timestamp(found["start"])
    await eventually(page.address, f"{GAME}?from={to_timestamp(start - 60)}&to={to_timestamp(start + 80)}")


async def test_an_update_keeps_the_crosshair_the_scroll_and_what_is_unfolded(page, routes, url):
    routes.story.shortages = [shortage(ago) for ago in range(3000, 0, -100)]
    await page.open(url + GAME, height=400)
    await page.focus("#shortages-rest summary")
    await page.tab.press("Enter")
    await page.focus("#requests .plot")
    await page.tab.press("Home", "ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft")
    assert await page.says("#tooltip tr", "Least spare 2")
    assert (scrolled := await page.tab.evaluate("scrollY")) > 0
    routes.rows[0].desired_replicas = 12
    routes.story.shortages.append(shortage(30))
    await eventually(partial(page.says, "#decision", "Wants 12 servers"))  # By itself.
    assert await page.tab.evaluate("scrollY") == scrolled
    assert len(await page.texts("#shortages li")) == 31
    assert await page.says("#tooltip tr", "Least spare 2")
    await page.tab.press("ArrowRight")
    assert await page.says("#tooltip tr", "Least spare 3")
    await page.tab.press("Escape")
    assert await page.texts("#tooltip") == []


async def test_the_form_shows_the_range_that_was_typed(page, url):
    await page.open(url + GAME)
    await page.tab.evaluate("document.querySelector('#custom').open = true")
    await page.tab.evaluate("Object.entries({from: '02:10', to: '02:15'}).forEach(([name, time]) => "
                            "document.forms[0].elements[name].value = `2026-01-05T${time}`)")  # fmt: skip
    await page.focus("#custom button")
    await page.tab.press("Enter")
    await eventually(partial(page.texts, "#period"), ["Jan 05 02:10:00 to 02:15:00"])


async def test_a_page_says_that_it_is_stale_for_as_long_as_it_is(page, routes, url):
    await page.open(url + GAME)
    routes.is_down = True
    await page.update()
    await eventually(partial(page.says, "#stale", "Can't reach the controller: the stand-in: it is down"))
    assert await page.says("#stale", "Stale: this is how it was at")
    assert await page.says("#decision", "Wants 9 servers")
    routes.is_down = False
    await page.update()
    await eventually(partial(page.texts, "#stale"), [])
    routes.answering.clear()
    await page.tab.evaluate("{ const now = Date.now; Date.now = () => now() + 10000 }")
    await eventually(partial(page.says, "#stale", "No update has come"))


async def test_a_page_that_opens_on_an_error_recovers(page, routes, url):
    routes.is_down = True
    await page.open(url + GAME)
    assert await page.says("#error", "nor can status be read")
    routes.is_down = False
    await page.update()
    await eventually(partial(page.says, "#decision", "Wants 9 servers"))
    await page.tab.hover("#size .plot")
    assert await page.says("#tooltip", "Least spare")
