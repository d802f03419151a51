import asyncio

from autoscaler.kube.backoff import backoff
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import ApiError, ObjectKey
from tests.support.cluster import eventually
from tests.support.virtual_time import in_virtual_time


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

    queue = WorkQueue(work, workers=1, first_backoff=3600, max_backoff=3600)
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


async def order_of_work(fill, **limits):
    """Returns the keys in the order in which a queue starts them. Each takes a second."""
    started = []

    async def work(key):
        started.append(key.name)
        await asyncio.sleep(1)

    fill(queue := WorkQueue(work, **limits))
    task = asyncio.create_task(queue.run())
    await asyncio.sleep(100)
    task.cancel()
    return " ".join(started)


@in_virtual_time
async def test_namespaces_take_turns():
    def fill(queue):
        for name in ["a1", "a2", "a3", "b1", "b2", "c1"]:
            queue.add(ObjectKey(name[0], name))

    assert await order_of_work(fill, total_workers=1) == "a1 b1 c1 a2 b2 a3"


@in_virtual_time
async def test_background_work_goes_last_unless_it_is_asked_for_again_as_urgent():
    def fill(queue):
        for name in ["status", "promoted"]:
            queue.add(ObjectKey("ns", name), background=True)
        for name in ["growth", "promoted"]:
            queue.add(ObjectKey("ns", name))

    assert await order_of_work(fill, workers=1) == "growth promoted status"
