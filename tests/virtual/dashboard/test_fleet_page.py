"""A fleet's page, from the record of the real controller in virtual time. Its clock is far from this machine's."""

import asyncio
import json
import re
from html import unescape

from autoscaler.web.dashboard.fleet import FleetReader
from autoscaler.web.dashboard.pages import fleet_page
from autoscaler.web.dashboard.ranges import Range
from tests.support.dashboard import without_cluster
from tests.support.holds import annotation, hold
from tests.support.manifests import autoscaler, buffer, counter, fleet
from tests.support.record import KEY, controllers_of, play
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import START, in_virtual_time


async def page_of(cluster, shown):
    return fleet_page(await FleetReader(without_cluster(controllers_of(cluster))).read(KEY, shown), shown)


def values(page, label):
    """Returns what the tooltip says of a series, for each interval."""
    return json.loads(unescape(re.search(rf"<span>{label}</span></td><td +data-texts='([^']*)'", page)[1]))


def bands(page, kind):
    """Returns where each band of the spare room's chart starts and ends, in percent."""
    found = re.findall(rf'band {kind}" style="left:(.*?)%;width:(.*?)%', chart(page, "spare"))
    return [(round(float(left)), round(float(left) + float(width))) for left, width in found]


def chart(page, name):
    return re.search(rf'<figure id="{name}">.*?</figure>', page, re.DOTALL)[0]


@in_virtual_time
async def test_a_shortage_of_three_seconds_shows_in_a_whole_day():
    async with virtual_cluster(fleet(10), autoscaler(buffer(10)), startup_seconds=3) as cluster:
        await asyncio.sleep(1000)
        while cluster.join():
            pass
        await asyncio.sleep(1000)
        page = await page_of(cluster, Range("24h"))
    spare = [each for each in values(page, "Least spare") if each != "-"]
    assert (spare[0], min(spare), spare[-1]) == ("10", "0", "10")
    assert len(bands(page, "shortage")) == 1
    assert "Nothing free for 3 s" in page


@in_virtual_time
async def test_time_without_a_controller_is_a_gap_and_is_not_called_calm(tmp_path):
    async with virtual_cluster(fleet(4), autoscaler(buffer(4))) as cluster:
        cluster.history = tmp_path / "record"
        await cluster.start()
        await asyncio.sleep(100.5)
        assert "always had room" in await page_of(cluster, Range("", START + 1))
        await cluster.stop()
        await cluster.clock.until(200)
        await cluster.start()
        await asyncio.sleep(101)
        page = await page_of(cluster, Range("", START, START + 300))
    assert set(values(page, "Size")[102:199]) == {"-"}
    assert set(values(page, "Size")[:100] + values(page, "Size")[201:]) == {"4"}
    assert bands(page, "unobserved") == [(33, 67)]
    assert re.findall(r'class="spare" d="([^"]*)', chart(page, "spare"))[-1].count("M") == 2
    assert "always had room" not in page
    assert "was not observed" in page


@in_virtual_time
async def test_a_fleet_of_slots_has_a_chart_of_demand_with_its_limit_in_slots():
    async with virtual_cluster(fleet(2, capacity=10), autoscaler(counter(15, maxCapacity=60))) as cluster:
        await play(cluster, 50.5)
        await asyncio.sleep(5)
        page = await page_of(cluster, Range("5m"))
    assert "slots of players" in chart(page, "demand")
    assert ("Maximum now" in chart(page, "demand"), "Maximum now" in chart(page, "size")) == (True, False)
    assert "<dt>Maximum</dt><dd>60 <small>slots" in page
    assert [values(page, each)[-2] for each in ("Demand", "In use", "Least spare")] == ["50", "5", "10"]


@in_virtual_time
async def test_a_release_and_a_hold_are_marked_where_they_happened():
    async with virtual_cluster(fleet(2), autoscaler(buffer(2))) as cluster:
        await asyncio.sleep(25)
        cluster.api.edit("fleets", "game", {"spec": {"template": {"metadata": {"labels": {"version": "2"}}}}})
        await asyncio.sleep(25)
        cluster.api.edit("fleetautoscalers", "scaler", annotation(hold(7, reason="the final")))
        await asyncio.sleep(51)
        page = await page_of(cluster, Range("", START, START + 100))
    # The new template is one mark, and the first phase of its release another.
    assert (bands(page, "release"), bands(page, "change")) == ([(25, 25), (25, 25)], [(50, 50)])
    assert ("The template changed." in page, "The release of revision" in page) == (True, True)
    assert re.search(r"A floor of 7 servers until .*: the final", page)
    assert "Wants 7 servers" in page


@in_virtual_time
async def test_a_deleted_autoscaler_still_has_its_past():
    async with virtual_cluster(fleet(2), autoscaler(buffer(2, maxReplicas=3))) as cluster:
        await play(cluster, 60, gap=10)
        cluster.api.remove("fleetautoscalers", "scaler")
        await asyncio.sleep(10)
        page = await page_of(cluster, Range("", START, START + 60))
    assert "no longer exists" in page
    assert "It was at its maximum of 3" in page
