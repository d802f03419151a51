"""Releases that stop themselves, under the real Agones's allocator."""

import asyncio
import signal
from dataclasses import replace
from functools import partial

import pytest

from tests.support.cluster import eventually, new_space, steadily
from tests.support.installed import installed_controller
from tests.support.manifests import buffer, every, game_set, set_autoscaler, template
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


async def release(space, image):
    versioned = template(image) | {"metadata": {"labels": {"version": "2"}}}
    await space.patch(game_set(), [{"op": "add", "path": "/spec/template", "value": versioned}])


@pytest.fixture
async def busy_space(agones, space, controller, monkeypatch):
    """Has a set with 16 spare servers, whose replacements take 2 s to start."""
    monkeypatch.setattr(agones.kubelet, "pace", replace(agones.kubelet.pace, startup=2))
    await space.create(game_set(), set_autoscaler(buffer(16), sync=every(5)))
    await eventually(space.states, {"Ready": 16}, seconds=60)
    return space


async def test_a_crash_a_third_of_the_way_in_costs_at_most_14_of_80_matches(agones, busy_space):
    allocate = partial(agones.allocate, busy_space.name, "game")
    matches = Matches(busy_space, allocate, crashing_after(30, length=(80, 100)), a_second=80 / 90)
    async with matches.playing():
        await asyncio.sleep(120)
        await release(busy_space, CRASHING)
        await eventually(partial(busy_space.reason, game_set(), "Released"), "Aborted", seconds=120)
        await asyncio.sleep(5)
    print(matches)
    assert 3 <= matches.started[CRASHING] <= 14
    assert matches.harm() == {}


async def test_clients_that_switch_to_the_new_revision_in_mid_trial_are_not_refused(agones, busy_space):
    labels = {"agones.dev/fleet": "game"}
    allocate = partial(agones.allocate, busy_space.name, "game", selectors=[{"matchLabels": labels}])
    status = partial(busy_space.status, game_set(), "release")
    matches = Matches(busy_space, allocate, crashing_after(0, length=(40, 50)), a_second=0.8)
    async with matches.playing():
        await asyncio.sleep(60)
        await release(busy_space, "game:2")
        await asyncio.sleep(20)
        before = await status()
        labels["version"] = "2"
        await asyncio.sleep(15)
        after = await status()
        await eventually(partial(busy_space.reason, game_set(), "Released"), "Complete", seconds=120)
    print(matches, before["message"], after["message"], matches.harm())
    assert (before["onTrial"], before.get("trialGaveWay"), after.get("trialGaveWay")) == (True, None, True)
    assert matches.harm() == {}
