"""What a page's text and links hold, on STAND-INS for the controller and the API server."""

import os
import re
from html import unescape

import aiohttp
import pytest
from yarl import URL

from autoscaler.history.answers import Gap, MarkThen, Trouble, Withheld
from autoscaler.history.client import Controllers, Shard
from autoscaler.history.reader import Reader
from autoscaler.web.dashboard import visitors
from autoscaler.web.dashboard.server import serving
from autoscaler.web.dashboard.steps import next_steps
from tests.support.api_stand_in import ApiStandIn
from tests.support.dashboard import RoutesStandIn, dashboard_of, row, shortage


async def page_of(url, path="/fleets/ns/game"):
    async with aiohttp.ClientSession(headers={"X-Update": "1"}) as session:
        return unescape(await (await session.get(url + path)).text())


@pytest.mark.parametrize("query", ["", "?since=30m", "?since=14d", "?from=2026-12-31T12:00:00Z"])
async def test_every_link_to_a_stretch_has_both_its_ends_in_utc(query):
    routes = RoutesStandIn()
    routes.story.shortages = [shortage(100, ongoing=True)]
    async with dashboard_of(routes) as url:
        page = await page_of(url, f"/fleets/ns/game{query}")
    stretches = [URL(link).query for link in re.findall(r'href="(\?from=[^"]*)', page)]
    assert len(stretches) >= 4
    assert {(stretch["from"][-1], stretch.get("to", " ")[-1]) for stretch in stretches} == {("Z", "Z")}


async def test_the_key_explains_every_mark_that_is_drawn():
    routes = RoutesStandIn()
    routes.unit = "players"
    routes.rows = [row("game", max_replicas=1, max_capacity=1)]
    at = shortage(600)["start"]
    routes.story.shortages = [shortage(100)]
    routes.story.marks = [MarkThen(at, "Release", "A release."), MarkThen(at, "Hold", "A hold.")]
    routes.story.unobserved = [Gap(shortage(900)["start"], at)]
    routes.has_optional_series = True
    async with dashboard_of(routes) as url:
        charts, _, key = (await page_of(url)).partition('<div id="key">')
    drawn = set(re.findall(r'(?:<path class="|class="band )([\w-]+)"', charts)) - {"grid"}
    explained = re.findall(r'<dt>.*?<(?:path|i) class="([\w-]+)".*?</dt><dd>[^<]{15,}</dd>', key)
    assert len(drawn) >= 15
    assert drawn == set(explained)


@pytest.mark.parametrize(
    ("reasons", "fields", "words"),
    [
        (["NothingFree", "AtMaximum"], {}, "--for 2h --force`"),
        (["PolicyFailed"], {}, "--for 2h`"),
        (["NothingFree", "Starved", "AtMaximum"], {}, "kubectl get events -n ns"),
        (["ServersFailing"], {}, "kubectl get events -n ns"),
        (["RanOut", "Recovered"], {}, "Events of what has passed"),
        (["NothingFree", "Paused"], {}, "fleetscale.dev/paused-"),
        (["NothingFree"], {"mode": "Advise"}, "what-if ns/game"),
    ],
)
def test_a_trouble_has_one_next_step_and_a_hold_is_advised_only_where_it_helps(reasons, fields, words):
    (step,) = next_steps(row("game", troubles=[Trouble(2, reason) for reason in reasons], **fields))
    assert words in step


@pytest.mark.parametrize(("size", "floor"), [(6, 9), (9, 10), (1, 2), (0, 1), (None, 1)])
def test_a_hold_can_be_pasted_as_it_is(size, floor):
    (step,) = next_steps(
        row("game", troubles=[Trouble(2, "PolicyFailed")], current_replicas=size, desired_replicas=0, max_replicas=10)
    )
    assert step.endswith(f"`fleetscale hold ns/game --min {floor} --for 2h`")


@pytest.mark.parametrize("path", ["/", "/fleets/ns/game"])
async def test_control_characters_are_spelt_out_as_in_a_terminal(path):
    text = "one\u202eowt\x1b[2J"
    routes = RoutesStandIn()
    hold = {"min": 3, "until": shortage(0)["start"], "reason": text}
    routes.rows = [row("game", hold=hold, reasons=[text], troubles=[Trouble(2, "Starved", f"`{text}`")])]
    async with dashboard_of(routes) as url:
        page = await page_of(url, path)
    assert (r"one\u202eowt\x1b[2J" in page, "\u202e" in page, "\x1b" in page) == (True, False, False)


async def test_a_range_with_no_shortage_does_not_deny_one_outside_it():
    routes = RoutesStandIn()
    routes.story.shortages = []
    routes.story.is_partial = True
    async with dashboard_of(routes) as url:
        assert "None is on record in this range." in await page_of(url)


def test_a_shortage_that_has_passed_has_no_next_step():
    assert next_steps(row("game", troubles=[Trouble(1, "RanOut")])) == []


@pytest.mark.parametrize("path", ["/", "/fleets/ns/game"])
async def test_another_user_of_this_machine_is_not_shown_a_withheld_message(path, monkeypatch):
    """The connection is in the kernel's own table. Only our idea of who we are is changed."""
    routes = RoutesStandIn()
    withheld = Withheld("FleetAutoscaler", "game", "AbleToScale", "PolicyFailed")
    routes.rows = [row("game", troubles=[Trouble(2, "PolicyFailed", "It is in status.", withheld=withheld)])]
    api = ApiStandIn(None)
    condition = {"type": "AbleToScale", "reason": "PolicyFailed", "message": "The hush hook failed."}
    api.put("fleetautoscalers", {"metadata": {"name": "game"}, "status": {"conditions": [condition]}})

    async def find():
        return [Shard("the stand-in", routes.get)]

    async with serving(Reader(Controllers(find), api, "ns"), 0) as url:
        assert "The hush hook failed." in await page_of(url, path)
        monkeypatch.setattr(visitors, "_trusted_users", lambda: {os.getuid() + 1})
        page = await page_of(url, path)
    is_linux = os.path.exists("/proc/net/tcp")
    assert ("hush" in page, "It is in status. Another user" in page) == (not is_linux, is_linux)
