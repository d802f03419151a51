import asyncio

from autoscaler.kube.resources import ClusterError
from autoscaler.state.shared_reads import SharedReads
from tests.support.virtual_time import in_virtual_time


@in_virtual_time
async def test_a_caller_shares_only_a_request_that_is_sent_after_it_asked():
    reads, loop = SharedReads(), asyncio.get_running_loop()

    async def fetch(names):
        sent = loop.time()
        await asyncio.sleep(1)
        return sorted(names), sent

    async def read(name, at):
        await asyncio.sleep(at)
        names, sent = await reads.read("key", name, fetch)
        assert sent >= at
        return "".join(names)

    assert await asyncio.gather(read("a", 0), read("b", 0.01), read("c", 0.2), read("d", 0.9)) == [
        "ab",
        "ab",
        "cd",
        "cd",
    ]


@in_virtual_time
async def test_a_failure_reaches_every_caller_and_a_cancelled_caller_stops_no_other():
    async def fetch(names):
        await asyncio.sleep(1)
        raise ClusterError("down")

    reads = SharedReads()
    first, *others = (asyncio.create_task(reads.read("key", name, fetch)) for name in "abc")
    await asyncio.sleep(0.5)
    first.cancel()
    assert list(map(repr, await asyncio.gather(*others, return_exceptions=True))) == ["ClusterError('down')"] * 2
