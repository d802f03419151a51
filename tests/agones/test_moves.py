"""Deletions, and moves that are edited, withdrawn or killed, with the real Agones and garbage collector."""

import pytest

from tests.support import deletion_scenarios, move_scenarios, moves
from tests.support.cluster import new_space
from tests.support.deletion_scenarios import *  # noqa: F403
from tests.support.move_scenarios import *  # noqa: F403
from tests.support.move_scenarios import ADOPTION_STEPS, AFTER_A_HAND_BACK, AFTER_AN_ADOPTION, HAND_BACK_STEPS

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
@pytest.mark.parametrize("step", HAND_BACK_STEPS)
async def test_a_hand_back_that_is_killed_ends_clean(step, then, space, start, proxy):
    await move_scenarios.hand_back_killed_at(step, then, space, start, proxy)


@pytest.mark.parametrize("controller_is", ["up", "down"])
async def test_deleting_the_crds_loses_no_match_and_leaves_nothing(space, start, controller_is):
    await deletion_scenarios.crds_are_deleted(space, start, controller_is)
