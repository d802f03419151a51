"""The pages in a real browser, on a STAND-IN for the controller."""

import re
import time
from functools import partial

import pytest
from yarl import URL

from autoscaler.history.answers import DecisionThen, Departure, Gap, History, Holder, MarkThen, NodeNow, Trouble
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
    texts = {"target": text, "unit": text, "reasons": [text], "troubles": [Trouble(2, "Starved", f"{text}.")]}
    hold = {"min": 3, "until": at, "reason": text}
    routes.rows = [row("game", **texts, hold=hold, release=ReleaseNow("Aborted", text)), row(text)]
    departure = Departure(text, [text], 2, {text: 3}, 1, [Holder(text, text, {text: 3}, cordon_reason=text)])
    routes.nodes = [NodeNow(text, True, {"Allocated": 5, "Ready": 4, text: 1}, departure)] * 14
    routes.unit = text
    shortages = [shortage(ago, explanation=text) for ago in range(3000, 0, -500)]
    decisions, marks = [DecisionThen(at, 1, 2, True, text)], [MarkThen(at, "Release", text)]
    routes.story = History(shortages, decisions, marks, [Gap(shortage(900)["start"], at)], [text])


async def least_spare(page):
    (text,) = [text for text in await page.texts("#tooltip tr") if text.startswith("Least spare")]
    return int(text.split()[-1])


async def stretch_shown(page):
    """Waits for an address that names a stretch, and returns its ends. Both must have a zone."""

    async def has_stretch():
        return "from=" in (await page.address() or "")

    await eventually(has_stretch)
    query = URL(await page.address()).query
    return from_timestamp(query["from"]), from_timestamp(query["to"])


async def submit_range(page, **times):
    await page.tab.evaluate("document.querySelector('#custom')?.setAttribute('open', '')")
    for name, text in times.items():
        await page.tab.evaluate(f"document.forms[0].elements[{name!r}].value = {text!r}")
    await page.focus("#range-form button")
    await page.tab.press("Enter")


async def test_names_and_messages_stay_text_through_an_update(page, routes, url):
    await page.open(url + GAME)
    fill_with(routes, MARKUP)
    await page.update()
    await eventually(partial(page.says, "#notes", MARKUP))
    for place in ("#present h2", "#decision", "#hold", "#release", "#shortages", "#changes", "#decisions", "#nodes th"):
        assert await page.says(place, MARKUP), place
    assert await page.says("#leaving summary", MARKUP)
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
    await eventually(page.address, f"{GAME}?since=6h&q=nothingf+gam")
    assert await page.tab.evaluate("document.querySelector('#home').search") == "?since=6h&q=nothingf+gam"
    for _ in range(20):
        await page.tab.press("Tab")
        if await page.texts("#shortages a:focus"):
            break
    await page.tab.press("Enter")
    start = from_timestamp(found["start"])
    stretch = f"from={to_timestamp(start - 60)}&to={to_timestamp(start + 80)}"
    await eventually(page.address, f"{GAME}?{stretch}&q=nothingf+gam")
    await page.focus("#home")
    await page.tab.press("Enter")
    await eventually(partial(page.texts, "#fleets tbody th"), ["ns/game"])
    assert await page.tab.evaluate("document.querySelector('#filter').value") == "nothingf gam"


async def test_an_update_keeps_the_crosshair_the_scroll_and_what_is_unfolded(page, routes, url):
    routes.story.shortages = [shortage(ago) for ago in range(3000, 0, -100)]
    await page.open(url + GAME, height=400)
    await page.focus("#shortages-rest summary")
    await page.tab.press("Enter")
    await page.focus("#requests .plot")
    await page.tab.press("End")
    last = await least_spare(page)
    await page.tab.press("ArrowLeft", "ArrowLeft", "ArrowLeft", "ArrowRight")
    assert await least_spare(page) == 1 + (last - 3) % 999
    moment = await page.texts("#tooltip tr:first-child")
    assert (scrolled := await page.tab.evaluate("scrollY")) > 0
    routes.rows[0].desired_replicas = 12
    routes.story.shortages.append(shortage(30))
    routes.ahead = 100  # The chart moves on by ten intervals.
    await eventually(partial(page.says, "#decision", "Wants 12 servers"))  # By itself.
    assert await page.tab.evaluate("scrollY") == scrolled
    assert len(await page.texts("#shortages li")) == 31
    assert await page.texts("#tooltip tr:first-child") == moment
    await page.tab.press("ArrowRight")
    assert await least_spare(page) == 1 + (last - 2) % 999
    await page.tab.press("Escape")
    assert await page.texts("#tooltip") == []


@pytest.fixture
def in_tokyo():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


async def test_the_form_keeps_a_mistake_and_leads_to_the_typed_range_in_utc(page, url, in_tokyo):
    await page.open(f"{url}{GAME}?q=gam")
    await submit_range(page, **{"from": "2026-01-05T02:10", "to": "2026-01-05T02:05"})
    await eventually(partial(page.says, "#error", "from 1 second to 14 days after"))
    await submit_range(page, to="2026-01-05T02:15")
    await eventually(page.address, f"{GAME}?from=2026-01-04T17:10:00Z&to=2026-01-04T17:15:00Z&q=gam")
    assert await page.texts("#period") == ["Jan 05 02:10:00 to 02:15:00"]


async def test_the_form_takes_the_fourteen_days_that_it_offers(page, url):
    await page.open(f"{url}{GAME}?since=14d")
    await submit_range(page)
    start, end = await stretch_shown(page)
    assert (end - start, await page.texts("#error")) == (14 * 86_400, [])


async def test_dragging_zooms_in_either_direction_and_a_click_does_not(page, url):
    start = from_timestamp("2026-01-05T02:00:00Z")
    await page.open(f"{url}{GAME}?from=2026-01-05T02:00:00Z&to=2026-01-05T03:00:00Z")
    await page.tab.evaluate("history.replaceState(null, '', '?q=gam')")
    await page.tab.drag("#spare .plot", 0.9, 0.9)
    await page.tab.drag("#spare .plot", 0.5, 0.25)
    assert await stretch_shown(page) == pytest.approx((start + 900, start + 1800), abs=6)
    assert (await page.address()).endswith("&q=gam")


async def test_the_filter_finds_names_troubles_and_causes_and_nothing_else(page, routes, url):
    routes.rows = [
        row("us-east"),
        row("stored", live=False),
        row("stopped", troubles=[Trouble(1, "Paused", "As usual.")]),
        row("arena", troubles=[Trouble(2, "NothingFree", "", ["AtMaximum"])]),
        row("lobby", leaving_nodes=1, leaving_node_names=["pool-7"]),
    ]
    await page.open(url)
    await page.tab.press("/")
    wanted = {
        "us": ["us-east"],
        "trouble": ["arena", "stopped"],
        "in trouble": ["arena"],
        "AtMaximum": ["arena"],
        "max": ["arena"],
        "not seen": ["stored"],
        "pool-7": ["lobby"],
    }
    for text, names in wanted.items():
        await page.tab.evaluate("document.activeElement.select()")
        await page.tab.call("Input.insertText", text=text)
        assert await page.texts("#fleets tbody th") == [f"ns/{name}" for name in names], text


# Lists the words that lie on two lines. A name may wrap at its hyphens.
BROKEN_WORDS = """{
  const broken = [];
  const walker = document.createTreeWalker(document.querySelector("#page"), NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    for (const word of walker.currentNode.data.matchAll(/[A-Za-z0-9,]+/g)) {
      const range = document.createRange();
      range.setStart(walker.currentNode, word.index);
      range.setEnd(walker.currentNode, word.index + word[0].length);
      if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) broken.push(word[0]);
    }
  }
  const boxes = [...document.querySelectorAll("section")].filter((box) => box.scrollWidth > box.clientWidth);
  [broken, boxes.map((box) => box.id), document.documentElement.scrollWidth > innerWidth];
}"""


@pytest.mark.parametrize("path", ["/", GAME])
async def test_no_word_breaks_at_any_width_and_commands_are_set_as_code(page, routes, url, path):
    fill_with(routes, "Run `kubectl get events` first")
    troubles = [Trouble(2, "MissingPermission", "Run `kubectl get events` about the unschedulable placeholders.")]
    figures = {"in_use": 12_345, "spare": 10_000, "unit": "players", "max_capacity": 100_000, "waiting": 1182}
    routes.rows[1:] = [row("battleroyale-europe-ranked", troubles=troubles, waiting_seconds=99, **figures)]
    states = dict.fromkeys(("Allocated", "Reserved", "Ready", "Starting", "Cordoned", "Unhealthy"), 100)
    routes.nodes = [NodeNow("ip-10-200-113-204.eu-central-1.compute.internal", True, states)]
    routes.nodes[0].departure = Departure("is cordoned", [], 1, {}, 1, [Holder("game-x7k2p-9fz4q", "Allocated")])
    routes.unit = routes.rows[0].unit = "players"
    routes.rows[0].target = "Fleet/game"
    routes.rows[0].hold = routes.rows[0].release = None
    await page.open(url + path)
    for width in (360, 375, 641, 761, 860, 900, 950, 1001, 1101, 1280):
        await page.resize(width)
        assert await page.tab.evaluate(BROKEN_WORDS) == [[], [], False], width
    assert not await page.says("#page", "`")
    assert "kubectl get events" in await page.texts("code")


async def test_a_leaving_node_shows_above_the_charts_and_stays_folded_once_it_is(page, routes, url):
    departure = Departure("is being drained", [], 1, {"players": 7}, 0, [Holder("game-1", "Allocated", {"players": 7})])
    routes.nodes = [NodeNow("old", True, {"Allocated": 1}, departure)]
    routes.nodes += [NodeNow(f"node-{number}", False, {"Allocated": 9}) for number in range(499)]
    await page.open(url + GAME, width=375)
    assert await page.texts("#leaving summary") == ["old is being drained. 1 server holds it, with 7 players."]
    assert await page.says("#leaving li", "game-1 7 players")
    assert await page.tab.evaluate("document.querySelector('#leaving li').getBoundingClientRect().bottom") < 800
    await page.focus("#leaving summary")
    await page.tab.press("Enter")
    departure.players["players"] = 6
    await page.update()
    await eventually(partial(page.says, "#leaving summary", "6 players"))
    assert await page.texts("#leaving li") == []


async def test_a_page_opens_while_the_controller_hangs_and_fills_in_by_itself(page, routes, url):
    routes.answering.clear()
    await page.open(url + GAME, waits=False)
    assert await page.says("#outage", "Waiting for the controller's answer")
    routes.answering.set()
    await eventually(partial(page.says, "#decision", "Wants 9 servers"))
    assert await page.texts("#outage") == []


async def test_a_page_says_that_it_is_stale_for_as_long_as_it_is(page, routes, url):
    await page.open(url + GAME)
    routes.is_down = True
    await page.update()
    await eventually(partial(page.says, "#outage", "the stand-in: it is down"))
    assert await page.says("#outage", "Stale: this is what was read at")
    assert await page.says("#decision", "Wants 9 servers")
    assert not await page.says("#present h2", "Now")
    assert await page.tab.evaluate("getComputedStyle(document.querySelector('main')).filter") == "grayscale(1)"
    routes.is_down = False
    await page.update()
    await eventually(partial(page.texts, "#outage, #stale"), [])
    routes.answering.clear()
    await page.tab.evaluate("{ const now = Date.now; Date.now = () => now() + 10000 }")
    await eventually(partial(page.says, "#stale", "No update has come"))


async def test_a_page_that_opens_on_an_error_recovers(page, routes, url):
    routes.is_down = True
    await page.open(url + GAME)
    assert await page.says("#outage", "nor can status be read")
    routes.is_down = False
    await page.update()
    await eventually(partial(page.says, "#decision", "Wants 9 servers"))
    await page.tab.hover("#size .plot")
    assert await page.says("#tooltip", "Least spare")
