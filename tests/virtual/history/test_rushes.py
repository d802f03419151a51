"""One trouble is one shortage, with one remedy, which is replayed. On the real controller in virtual time."""

import asyncio
import re
from functools import partial
from random import Random

import pytest

from tests.support.manifests import autoscaler, buffer, counter, fleet
from tests.support.record import play, story_of
from tests.support.tickets import Tickets
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time
from tests.virtual.history.test_waits import PAUSE, matchmaking

RESUME = {"metadata": {"annotations": {"fleetscale.dev/paused": None}}}


def events(cluster, *reasons):
    return [event["message"] for event in cluster.api.objects["events"].values() if event["reason"] in reasons]


def maximums_in(texts):
    return [int(found) for text in texts for found in re.findall(r"; (\d+) (?:would|may) have served", text)]


async def rush(most, reports, patience, *, spare, slots=None, then=0):
    """Plays 60 requests in 2 min, of which about 22 would be served at once. Returns how many found no room."""
    policy = counter(spare * slots, maxCapacity=most * slots) if slots else buffer(spare, maxReplicas=most)
    async with virtual_cluster(fleet(0, capacity=slots), autoscaler(policy)) as cluster:
        cluster.startups = partial(Random(1).uniform, 4, 6)
        tickets = Tickets(cluster, reports, patience=patience, stay=40)
        await asyncio.sleep(30)
        await tickets.come(60, over=120, seed=1)
        await asyncio.sleep(then)
        tickets.stop()
        shortages = (await story_of(cluster)).shortages
        return len(tickets.gave_up) + sum(wait > 0 for wait in tickets.served), shortages, cluster


@pytest.mark.parametrize(
    ("reports", "patience", "slots"),
    [(None, 0, None), (None, 600, None), ("totals", 600, None), ("waiting", 10, None), ("totals", 10, 2)],
)
@in_virtual_time
async def test_a_rush_at_the_maximum_is_one_shortage_whose_maximum_would_have_served_it(reports, patience, slots):
    most = 10 // (slots or 1)
    without_room, (shortage,), cluster = await rush(most, reports, patience, spare=most - 1, slots=slots, then=260)
    (advised,) = maximums_in([shortage["explanation"]])
    assert (shortage["cause"], without_room > 20, advised < 6 * most) == ("AtMaximum", True, True)
    assert cluster.status()["shortages"] == [shortage]
    assert maximums_in(events(cluster, "RanOut", "ShortageEnded")) == [advised]
    assert (await rush(advised, reports, patience, spare=most - 1, slots=slots))[0] == 0


@in_virtual_time
async def test_a_rush_that_outruns_the_buffer_on_its_way_to_the_maximum_and_back_has_one_remedy():
    _, (shortage,), cluster = await rush(10, None, 600, spare=2, then=220)
    assert (shortage["cause"], "spare" in shortage["explanation"]) == ("AtMaximum", False)
    assert not any("would have" in message for message in events(cluster, "RanOut"))
    (ended,) = events(cluster, "ShortageEnded")
    assert ended.endswith(shortage["explanation"])


@in_virtual_time
async def test_room_that_comes_for_a_minute_does_not_end_a_rush_but_a_calm_does():
    async with virtual_cluster(fleet(2), autoscaler(buffer(2, maxReplicas=2)), startup_seconds=2) as cluster:
        for calm in (60, 200, 0):
            await play(cluster, 10, stay=15)
            await asyncio.sleep(calm)
        assert [each["cause"] for each in (await story_of(cluster)).shortages] == ["AtMaximum"] * 2


@in_virtual_time
async def test_the_line_that_drains_after_a_fault_is_not_blamed_on_the_buffer():
    async with matchmaking(buffer(4), None) as (cluster, tickets):
        cluster.api.edit("fleetautoscalers", "scaler", PAUSE)
        coming = asyncio.create_task(tickets.come(20, over=40))
        await asyncio.sleep(60)
        cluster.api.edit("fleetautoscalers", "scaler", RESUME)
        await coming
        assert [each["cause"] for each in (await story_of(cluster)).shortages] == ["Paused"]


@in_virtual_time
async def test_a_buffer_that_has_long_been_too_small_keeps_its_own_shortage_when_a_fault_follows():
    async with virtual_cluster(fleet(1), autoscaler(buffer(1)), startup_seconds=8) as cluster:
        await play(cluster, 330, gap=10, stay=30)
        cluster.api.edit("fleetautoscalers", "scaler", PAUSE)
        await play(cluster, 100, gap=10)
        assert [each["cause"] for each in (await story_of(cluster)).shortages] == ["BufferTooSmall", "Paused"]
