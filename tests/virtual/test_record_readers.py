"""Readers of the record do not hold up scaling."""

import asyncio

from autoscaler.history.serving.routes import MAX_AT_ONCE
from tests.support.manifests import (
    autoscaler,
    buffer,
    fleet,
)
from tests.support.record import controllers_of, story_of
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time, settle


@in_virtual_time
async def test_one_reader_too_many_is_refused_at_once_while_scaling_goes_on():
    async with virtual_cluster(fleet(2), autoscaler(buffer(2))) as cluster:
        store, disk = cluster.manager.recorder.journal.store, asyncio.Event()

        async def slowly(work):
            await disk.wait()
            return work()

        store._off_loop = slowly
        readers = [asyncio.create_task(story_of(cluster, 60)) for _ in range(MAX_AT_ONCE + 1)]
        cluster.join()
        await asyncio.sleep(1)
        assert ([each.done() for each in readers], cluster.replicas()) == ([False] * MAX_AT_ONCE + [True], 3)
        assert "too many are reading the record; try again (HTTP 429)" in str(readers.pop().exception())
        disk.set()
        await asyncio.gather(*readers)
        assert (await story_of(cluster, 60)).decisions


@in_virtual_time
async def test_an_overview_of_many_lets_the_controller_run_meanwhile():
    async with virtual_cluster(*(autoscaler(buffer(1), f"scaler-{number}") for number in range(200))) as cluster:
        await settle()
        overview, turns = asyncio.create_task(controllers_of(cluster).overview(None)), 0
        while not overview.done():
            turns += 1
            await asyncio.sleep(0)
        assert (len(overview.result().autoscalers), turns > 200 // 25) == (200, True)
