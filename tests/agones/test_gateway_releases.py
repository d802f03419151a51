"""Releases while every request goes through the chart's gateway to the real allocator. The kubelet is a stand-in."""

import asyncio
import time
import uuid
from contextlib import asynccontextmanager
from functools import partial

import aiohttp
import pytest

from autoscaler.sandbox.allocator_stand_in import PATH
from tests.support.cluster import eventually, new_space
from tests.support.installed_gateway import installed_gateway
from tests.support.manifests import autoscaler, buffer, fleet, game_set, set_autoscaler, versioned
from tests.support.matches import CRASHING, Matches, crashing_after
from tests.support.peer.allocator import real_allocator
from tests.support.surge import starting_slowly

STARTUP_SECONDS = 6


@pytest.fixture
def chart_values():
    return {"rollBackFleets": True}


@pytest.fixture
async def gateway(agones, controller, tmp_path):
    async with (
        real_allocator(agones) as allocator,
        installed_gateway(agones.plane, tmp_path / "gateway.log", allocator) as gateway,
        starting_slowly(agones, STARTUP_SECONDS),
    ):
        yield gateway


class Matchmaker:
    """Asks once for each ticket, so a refusal is final. Its clients can be made to ask for one version."""

    def __init__(self, session, namespace):
        self._session = session
        self._namespace = namespace
        self.labels = {"agones.dev/fleet": "game"}
        self.waits = []

    async def allocate(self):
        began = time.monotonic()
        request = {"namespace": self._namespace, "gameServerSelectors": [{"matchLabels": self.labels}]}
        async with self._session.post(PATH, json=request, headers={"Idempotency-Key": str(uuid.uuid4())}) as reply:
            self.waits.append(time.monotonic() - began)
            return (await reply.json())["gameServerName"] if reply.ok else None


@asynccontextmanager
async def matchmaker_of(gateway, space):
    connector = aiohttp.TCPConnector(ssl=gateway.client_context(), limit=0)
    async with aiohttp.ClientSession(gateway.url, connector=connector) as session:
        yield Matchmaker(session, space.name)


async def release_twice(agones, gateway, kind, spare):
    """Releases an image that crashes, and then a good one that the clients ask for from the same moment."""
    if kind == "Fleet":
        target, scaler = fleet(), autoscaler(buffer(spare), release={"rollBack": True})
        judged, condition, stopped = scaler, "ReleaseHealthy", "RolledBack"
    else:
        target, scaler = game_set(), set_autoscaler(buffer(spare))
        judged, condition, stopped = target, "Released", "Aborted"
    target["spec"]["template"] = versioned("game:1", "1")

    async with new_space(agones.client) as space, matchmaker_of(gateway, space) as matchmaker:

        async def release(image, version):
            await space.patch(target, [{"op": "add", "path": "/spec/template", "value": versioned(image, version)}])

        reason = partial(space.reason, judged, condition)
        matches = Matches(space, matchmaker.allocate, crashing_after(5), a_second=1 / 2)
        await space.create(target, scaler)
        await asyncio.sleep(STARTUP_SECONDS + 2)
        async with matches.playing():
            await asyncio.sleep(45)
            await release(CRASHING, "2")
            await eventually(reason, stopped, seconds=120)
            await asyncio.sleep(20)
            await release("game:3", "3")
            matchmaker.labels = matchmaker.labels | {"version": "3"}
            await eventually(lambda: matches.started["game:3"] > 10, seconds=90)
            await eventually(reason, "Complete", seconds=120)
    print(f"{kind} with {spare} spare: {matches}; the longest wait was {max(matchmaker.waits):.1f} s")
    return matches, max(matchmaker.waits)


@pytest.mark.parametrize("spare", [0, 6], ids=["on demand", "a buffer"])
async def test_a_bad_release_and_a_forced_update_refuse_nobody(agones, gateway, spare):
    kinds = ("GameServerSet", "Fleet")
    results = await asyncio.gather(*(release_twice(agones, gateway, kind, spare) for kind in kinds))
    for matches, longest_wait in results:
        assert matches.harm() == {}
        assert 3 <= matches.died[CRASHING] <= 14
        assert longest_wait < 3 * STARTUP_SECONDS
