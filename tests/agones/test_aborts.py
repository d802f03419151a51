"""Releases that stop themselves, under the real Agones's allocator."""

import asyncio
import signal
from functools import partial

import pytest

from tests.support.cluster import eventually, new_space, steadily
from tests.support.installed import installed_controller
from tests.support.manifests import buffer, every, game_set, set_autoscaler
from tests.support.matches import CRASHING, Matches, crashing_after


@pytest.fixture
async def space(agones):
    async with new_space(agones.client) as space:
        yield space


async def test_an_image_that_crashes_in_every_match_is_aborted_and_stays_so(agones, space, kubectl, write, tmp_path):
    async def sync(image):
        manifest = write([game_set(image=image), set_autoscaler(buffer(10), sync=every(5))])
        result = await kubectl("apply", "--server-side", "--force-conflicts", "--field-manager=git", "-f", manifest)
        assert result.returncode == 0, result.stderr

    phase = partial(space.reason, game_set(), "Released")
    controller = partial(installed_controller, agones.plane, tmp_path / "log")
    matches = Matches(space, partial(agones.allocate, space.name, "game"), crashing_after(4))
    async with controller() as first:
        await sync("game:1")
        await eventually(space.states, {"Ready": 10})
        async with matches.playing():
            await asyncio.sleep(25)
            await sync(CRASHING)
            await eventually(phase, "Aborted", seconds=90)
            await asyncio.sleep(5)
            risked = matches.started[CRASHING]
            for _ in range(10):
                await sync(CRASHING)
                await steadily(phase, "Aborted", seconds=0.5)
            first.stop(signal.SIGKILL)
            async with controller():
                await sync(CRASHING)
                await steadily(phase, "Aborted", seconds=8)
                assert not [each for each in await space.images() if CRASHING in each]
                await sync("game:2")
                await eventually(phase, "Complete", seconds=120)
    print(matches)
    assert 3 <= matches.died[CRASHING] == matches.started[CRASHING] == risked <= 5
    assert matches.harm() == {}
    assert await space.event_count("ReleaseAborted") == 1
    assert "Traceback" not in first.log.read_text()
