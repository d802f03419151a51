"""What the controller teaches Adaptive policies, in virtual time."""

import asyncio

import pytest

from tests.support.manifests import adaptive, autoscaler, every, fleet
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time

LEARNED = {"requestsPerMinute": 60, "observedSeconds": 900, "startupSeconds": 60, "startups": 20, "requests": 50_000}


def scaler(learned=None, **settings):
    return autoscaler(adaptive(**settings), sync=every(10)) | {"status": {"adaptive": [learned] if learned else []}}


async def requests(cluster, seconds, *, gap=1.0):
    for _ in range(round(seconds / gap)):
        assert cluster.join()
        await asyncio.sleep(gap)


def learned(cluster):
    return cluster.status()["adaptive"][0]


@in_virtual_time
async def test_it_learns_the_rate_and_the_start_up_time():
    async with virtual_cluster(fleet(30), scaler(), startup_seconds=20) as cluster:
        await requests(cluster, 300, gap=3)
        assert learned(cluster)["requestsPerMinute"] == pytest.approx(20, rel=0.2)
        assert learned(cluster)["startupSeconds"] == 20


@in_virtual_time
async def test_with_a_key_it_counts_players_and_not_servers():
    async with virtual_cluster(fleet(10, capacity=10), scaler(key="players"), startup_seconds=20) as cluster:
        await requests(cluster, 400)
        assert len(cluster.servers("Allocated")) == 40
        assert learned(cluster)["requestsPerMinute"] == pytest.approx(60, rel=0.2)


async def turn_over(cluster, seated, seconds):
    """Has a player leave and another join in each second. No server loses its last."""
    for _ in range(seconds):
        cluster.leave(seated.pop(0))
        await asyncio.sleep(0.5)
        seated.append(cluster.join())
        await asyncio.sleep(0.5)


@in_virtual_time
async def test_with_a_key_it_learns_the_slots_that_are_freed_but_not_from_late_events():
    async with virtual_cluster(fleet(20, capacity=10), scaler(key="players"), startup_seconds=20) as cluster:
        seated = [cluster.join() for _ in range(100)]
        await cluster.start()
        await turn_over(cluster, seated, 400)
        before = learned(cluster)["freedPerMinute"]
        assert before == pytest.approx(60, rel=0.2)
        cluster.api.break_watch("gameservers")
        for name in seated[::2]:
            cluster.leave(name)
        await asyncio.sleep(30)
        cluster.api.mend_watch("gameservers")
        await turn_over(cluster, seated[1::2], 11)
        assert learned(cluster)["freedPerMinute"] == pytest.approx(before, rel=0.03)


@pytest.mark.parametrize("trouble", ["break_watch", "restart"])
@in_virtual_time
async def test_requests_that_were_not_seen_as_they_came_change_the_rate_neither_way(trouble):
    async with virtual_cluster(fleet(85), scaler(LEARNED), startup_seconds=60) as cluster:
        await requests(cluster, 15)
        if trouble == "restart":
            await cluster.stop()
        else:
            cluster.api.break_watch("gameservers")
        await requests(cluster, 55)
        await cluster.start() if trouble == "restart" else cluster.api.mend_watch("gameservers")
        await requests(cluster, 11)
        assert learned(cluster)["requestsPerMinute"] == pytest.approx(60, rel=0.02)
        assert max(size for *_, size in cluster.resizes) == pytest.approx(81 + 85, abs=4)


@in_virtual_time
async def test_a_quiet_outage_is_not_counted_as_a_time_without_requests():
    async with virtual_cluster(fleet(150), scaler(LEARNED), startup_seconds=60) as cluster:
        await asyncio.sleep(1)
        cluster.api.break_watch("gameservers")
        await cluster.clock.until(600)
        cluster.api.mend_watch("gameservers")
        await asyncio.sleep(1)
        assert learned(cluster)["requestsPerMinute"] == pytest.approx(60, rel=0.02)


@in_virtual_time
async def test_a_watch_that_died_in_silence_neither_lowers_the_rate_nor_shrinks_the_fleet():
    async with virtual_cluster(fleet(85), scaler(LEARNED), startup_seconds=60) as cluster:
        await requests(cluster, 5)
        before, resizes = cluster.replicas(), len(cluster.resizes)
        cluster.api.silence_watch("gameservers")
        await requests(cluster, 55)
        cluster.api.break_watch("gameservers")
        await asyncio.sleep(0.1)
        cluster.api.mend_watch("gameservers")
        await requests(cluster, 11)
        assert min(size for *_, size in cluster.resizes[resizes:]) >= before
        assert learned(cluster)["requestsPerMinute"] == pytest.approx(60, rel=0.03)
