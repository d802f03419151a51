import asyncio

from autoscaler.kube.backoff import backoff
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import ApiError
from tests.support.cluster import eventually


async def test_requests_for_one_key_merge_and_one_that_comes_during_work_is_not_lost():
    started, release = [], asyncio.Event()

    async def work(key):
        started.append(key)
        if key == "slow":
            await release.wait()

    queue = WorkQueue(work)
    task = asyncio.create_task(queue.run())
    for key in ("slow", "slow", "slow"):
        queue.add(key)
    await eventually(lambda: started, ["slow"])
    for key in ("slow", "slow", "other"):
        queue.add(key)
    await eventually(lambda: started, ["slow", "other"])
    release.set()
    await eventually(lambda: started, ["slow", "other", "slow"])
    task.cancel()


async def test_a_failing_key_waits_out_its_delay_and_holds_up_no_other():
    started = []

    async def work(key):
        started.append(key)
        if key == "bad":
            raise ValueError(key)

    queue = WorkQueue(work, workers=1, first_backoff=3600, most_backoff=3600)
    task = asyncio.create_task(queue.run())
    for round_ in (1, 2):
        queue.add("bad")
        queue.add("good")
        await eventually(lambda: started, ["bad"] + ["good"] * round_)
    task.cancel()


def test_delays_double_up_to_a_cap_and_respect_retry_after():
    for failures, most in ((1, 1), (2, 2), (4, 8), (10**6, 30)):
        assert 0.8 * most <= backoff(failures, first=1, most=30) <= most
    assert backoff(1, ApiError(429, "slow down", retry_after=7), first=1, most=2) == 7
