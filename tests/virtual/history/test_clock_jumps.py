"""The record when the controller's clock jumps, in virtual time."""

import asyncio

import pytest

from autoscaler.history.client import When
from crds.conditions import from_timestamp
from tests.support.manifests import autoscaler, buffer, fleet
from tests.support.record import KEY, controllers_of
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import START, VirtualClock, in_virtual_time


@pytest.fixture
def jump(monkeypatch):
    """Moves the time of day, and leaves the event loop's time as it is."""
    jumps, now, set_alarm = [], VirtualClock.now, VirtualClock.set_alarm
    monkeypatch.setattr(VirtualClock, "now", lambda self: now(self) + sum(jumps))
    monkeypatch.setattr(
        VirtualClock, "set_alarm", lambda self, name, at, ring: set_alarm(self, name, at - sum(jumps), ring)
    )
    return jumps.append


async def requests_on_record(cluster, seconds):
    timeline = await controllers_of(cluster).timeline(KEY, When(seconds), 100)
    return round(sum(filter(None, timeline.requests)))


@in_virtual_time
async def test_time_that_is_skipped_is_unobserved_and_lengthens_no_shortage(jump, caplog):
    async with virtual_cluster(fleet(1), autoscaler(buffer(1, maxReplicas=1))) as cluster:
        await asyncio.sleep(30)
        playing = cluster.join()
        await asyncio.sleep(20.5)
        jump(3600)
        cluster.leave(playing)
        await asyncio.sleep(60)
        story = await controllers_of(cluster).history(KEY, When(3710))
    (gap,) = story.unobserved
    assert from_timestamp(gap.end) - from_timestamp(gap.start) == pytest.approx(3600, abs=2)
    assert sum(each["seconds"] for each in story.shortages) < 32
    assert "The clock jumped by +360" in caplog.text


@pytest.mark.parametrize(
    ("seconds", "note", "requests"), [(3, None, 3), (120, "the clock has gone back", 2), (7200, "history.ahead-1", 1)]
)
@in_virtual_time
async def test_after_a_step_back_no_time_is_recorded_twice(jump, tmp_path, seconds, note, requests):
    async with virtual_cluster(fleet(2), autoscaler(buffer(2))) as cluster:
        cluster.history = tmp_path / "history"
        await cluster.start()
        await asyncio.sleep(200)
        cluster.join()
        await asyncio.sleep(21)
        jump(-seconds)
        cluster.join()
        await asyncio.sleep(20)
        notes = (await controllers_of(cluster).overview(None)).notes
        assert ([note in each for each in notes] if note else notes, cluster.replicas()) == ([True] * bool(note), 4)
        await asyncio.sleep(200)
        cluster.join()
        await asyncio.sleep(20)
        assert (await requests_on_record(cluster, 600), cluster.replicas()) == (requests, 5)
        pages = [each async for each in controllers_of(cluster).demand(KEY, START - 8000, START + 600)]
        edges = [edge for page in pages for each in page.observed for edge in (each.start, each.end)]
        assert edges == sorted(edges) != []
        assert not cluster.manager.recorder.journal.store.failure
