"""Deletions, and moves that are edited, withdrawn or killed, with the real Agones and garbage collector."""

import asyncio
import signal

import pytest

from tests.support import deletion_scenarios, move_scenarios, moves
from tests.support.cluster import eventually, new_space
from tests.support.deletion_scenarios import *  # noqa: F403
from tests.support.manifests import game_set
from tests.support.move_scenarios import *  # noqa: F403
from tests.support.move_scenarios import (
    ADOPTION_STEPS,
    AFTER_A_HAND_BACK,
    AFTER_AN_ADOPTION,
    HAND_BACK_STEPS,
    OLD_SERVER_STEPS,
)

proxy, start = moves.proxy, moves.start


@pytest.fixture
async def space(agones):
    async with new_space(agones.client) as space:
        yield space
    assert not agones.controller.has_exited()


@pytest.mark.parametrize("then", AFTER_AN_ADOPTION)
@pytest.mark.parametrize("step", ADOPTION_STEPS)
async def test_an_adoption_that_is_killed_ends_clean(step, then, space, start, proxy):
    await move_scenarios.adoption_killed_at(step, then, space, start, proxy)


@pytest.mark.parametrize("then", AFTER_A_HAND_BACK)
@pytest.mark.parametrize("step", HAND_BACK_STEPS | OLD_SERVER_STEPS)
async def test_a_hand_back_that_is_killed_ends_clean(step, then, space, start, proxy):
    await move_scenarios.hand_back_killed_at(step, then, space, start, proxy)


async def test_an_adoption_lets_no_set_go_while_agones_has_lost_its_watch(agones, space, start):
    _, names = await move_scenarios.fleet_in_play(space, 3, 1)
    agones.controller.send(signal.SIGSTOP)
    try:
        await agones.plane.restart_api_server()
        async with start():
            await space.create(game_set(**moves.ADOPT))
            await eventually(lambda: moves.owners(space), {moves.OURS})
            await asyncio.sleep(4)
            agones.controller.send(signal.SIGCONT)
            await moves.moved(space, "Adopted", "Adopted", seconds=90)
            # Agones makes the Fleet a new set, unless it has crashed.
            await eventually(lambda: move_scenarios.fleet_set_count(space), 1)
    finally:
        agones.controller.send(signal.SIGCONT)
    assert await space.names() == names


@pytest.mark.parametrize("controller_is", ["up", "down"])
async def test_deleting_the_crds_loses_no_match_and_leaves_nothing(space, start, controller_is):
    await deletion_scenarios.crds_are_deleted(space, start, controller_is)
