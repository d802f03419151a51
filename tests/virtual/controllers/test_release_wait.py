"""`release status --wait` while the controller or the API server is down, in virtual time."""

import asyncio

import pytest

from autoscaler.kube.resources import ApiError, ClusterError, ObjectKey
from autoscaler.operations import release as release_requests
from autoscaler.operations.release_wait import Ending, wait_for_release
from tests.support.matches import crashing_after
from tests.support.virtual_matches import virtual_matches
from tests.support.virtual_time import in_virtual_time


def key_of(matches):
    return ObjectKey(matches.cluster.target()["metadata"]["namespace"], "game")


async def wait(matches, client=None, *, whole_window=False):
    client = client or matches.cluster.api
    return (await wait_for_release(client, key_of(matches), seconds=300, whole_window=whole_window, tell=str))[1]


@pytest.mark.parametrize(
    ("commands", "ending", "image"),
    [(["retry", "abort"], Ending.failed, "game:1"), (["retry", "abort", "retry"], Ending.released, "game:2")],
)
@in_virtual_time
async def test_while_the_controller_is_down_the_last_of_retry_and_abort_counts(commands, ending, image):
    async with virtual_matches(crashing_after(4)) as m:
        await m.release("game:2")
        await release_requests.abort(m.cluster.api, key_of(m))
        assert await wait(m) == Ending.failed
        await m.cluster.stop()
        for command in commands:
            await getattr(release_requests, command)(m.cluster.api, key_of(m))
        assert await wait(m) == Ending.timed_out
        await m.cluster.start()
        assert await wait(m) == ending
        await asyncio.sleep(30)
        assert m.images() == {image: 10}


class Outage:
    """A client that answers once, and then fails so many times."""

    def __init__(self, api, error, times):
        self.items, self._get, self._errors = api.items, api.get, iter([None, *[error] * times])

    async def get(self, path):
        if error := next(self._errors, None):
            raise error
        return await self._get(path)


@pytest.mark.parametrize("error", [ClusterError("no connection"), ApiError(503, "busy"), ApiError(429, "slow down")])
@in_virtual_time
async def test_a_wait_for_the_whole_window_bears_a_short_outage_but_not_a_long_one(error):
    async with virtual_matches(crashing_after(4), strategy={"abortOn": {"window": "3m"}}) as m:
        await m.release("game:2")
        with pytest.raises(ClusterError, match=r"no connection|HTTP"):
            await wait(m, Outage(m.cluster.api, error, 90), whole_window=True)
        assert "watchedUntil" in m.status["release"]
        assert await wait(m, Outage(m.cluster.api, error, 30), whole_window=True) == Ending.released
        assert "watchedUntil" not in m.status["release"]
