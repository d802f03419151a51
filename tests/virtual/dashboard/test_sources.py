"""What a page shows, and how soon, while the controller or the API server is slow, hangs or is down."""

import asyncio

import pytest

from autoscaler.history.answers import ENDED
from autoscaler.history.client import Controllers, Shard, Unknown, Unreachable, When
from autoscaler.kube.clock import monotonic
from autoscaler.web.dashboard.sources import OPENING, UPDATING, Sources
from tests.support.record import KEY
from tests.support.virtual_time import in_virtual_time


class SourceStandIn:
    """Answers with its name after `seconds`, or raises `failure`. Like the real clients, it gives up after 15 s."""

    def __init__(self, name, seconds=0.01):
        self.name = name
        self.seconds = seconds
        self.failure = None
        self.asked = 0

    async def __call__(self):
        self.asked += 1
        seconds = self.seconds
        await asyncio.sleep(min(seconds, 15))
        if self.failure or seconds > 15:
            raise self.failure or Unreachable("no answer in 15 s")
        return self.name


class Browser:
    def __init__(self):
        self.sources = Sources()
        self.controller = SourceStandIn("live")
        self.status = SourceStandIn("stored")

    async def open(self, page="list"):
        began = monotonic()
        shown = await self.sources.read(page, self.controller, self.status, OPENING)
        assert monotonic() - began < 1
        return shown

    async def watch(self, seconds, page="list"):
        """Updates as the script does, and returns all that was shown."""
        end = monotonic() + seconds
        seen = []
        while monotonic() < end:
            seen.append(await self.sources.read(page, self.controller, self.status, UPDATING))
            await asyncio.sleep(0.05 if seen[-1].outage and seen[-1].outage.is_waiting else 3)
        return seen


@in_virtual_time
async def test_while_the_controller_hangs_every_page_opens_on_status_and_then_recovers():
    browser = Browser()
    assert (await browser.open("seen before")).outage is None
    browser.controller.seconds = 3600
    first = await browser.open()
    assert (first.answer, first.outage.is_waiting) == ("stored", True)

    await browser.watch(5)
    for page in ("list", "seen before", "new"):
        began = monotonic()
        shown = await browser.open(page)
        assert (shown.answer, shown.outage.controller[:13]) == ("stored", "no answer for"), page
        assert monotonic() - began < 0.2

    asked = browser.controller.asked
    seen = await browser.watch(120)
    assert {(shown.answer, shown.outage.is_waiting) for shown in seen} == {("stored", False)}
    assert browser.controller.asked - asked <= 8, "questions pile up"

    browser.controller.seconds = 0.01
    assert (await browser.watch(22))[-1].outage is None
    await browser.sources.close()


@pytest.mark.parametrize("seconds", [0.7, 3, 7])
@in_virtual_time
async def test_a_slow_controller_is_shown_once_it_has_answered_and_does_not_flicker(seconds):
    browser = Browser()
    browser.controller.seconds = seconds
    assert (await browser.open()).answer == "stored"
    await browser.watch(seconds + 3)
    seen = await browser.watch(120)
    assert {shown.answer for shown in seen} == {"live"}
    assert len(seen) < 80, "the page asks without a pause"
    await browser.sources.close()


@in_virtual_time
async def test_an_answer_that_just_missed_a_page_is_not_asked_for_again():
    browser = Browser()
    browser.controller.seconds = 0.7
    await browser.open()
    await asyncio.sleep(0.3)
    assert ((await browser.open()).answer, browser.controller.asked) == ("live", 1)


@in_virtual_time
async def test_with_both_silent_the_last_answer_is_shown_with_its_age():
    browser = Browser()
    await browser.open()
    await asyncio.sleep(10)
    browser.controller.seconds = browser.status.seconds = 3600
    recent = (await browser.open()).outage
    assert (recent.shows, round(recent.age), recent.is_waiting) == ("recent", 11, True)

    await browser.watch(60)
    shown = await browser.open()
    assert (shown.answer, shown.outage.shows, shown.outage.age > 70) == ("live", "earlier", True)
    assert shown.outage.controller == shown.outage.status == "no answer in 15 s"
    assert (await browser.open("new")).outage.shows == "nothing"
    await browser.sources.close()


@in_virtual_time
async def test_status_calls_a_fleet_unknown_only_once_the_controller_has_failed():
    browser = Browser()
    browser.status.failure = Unknown("it was deleted")
    browser.controller.seconds = 2
    assert (await browser.open()).outage.is_waiting
    assert (await browser.watch(1))[-1].answer == "live"
    browser.controller.failure = Unreachable("it is down")
    with pytest.raises(Unknown):
        await browser.watch(10)


@in_virtual_time
async def test_a_shard_that_hangs_does_not_hold_up_the_others():
    def shard(name, seconds, **fields):
        async def get(_):
            await asyncio.sleep(seconds)
            return {"now": 0, "autoscalers": [], "notes": [name], **fields}

        return Shard(name, get)

    async def find():
        return [shard("former", 0.1, problem=ENDED), shard("owner", 0.2), shard("hanging", 3600)]

    assert (await Controllers(find).history(KEY, When(60))).notes == ["owner"]
    assert monotonic() < 1
    assert (await Controllers(find).overview(None)).notes[-1] == "Can't reach hanging: no answer in time."
    assert monotonic() < 7


@in_virtual_time
async def test_the_search_for_controllers_ends_when_the_api_server_hangs():
    with pytest.raises(Unreachable, match="the API server gave no answer in 15 s"):
        await Controllers(lambda: asyncio.sleep(3600)).overview(None)
