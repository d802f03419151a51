"""A set whose buffer is half starting at all times leaves a node, by the whole controller in virtual time."""

import asyncio

from tests.support.virtual_time import in_virtual_time
from tests.support.virtual_trials import Scenario, virtual_trial

STARTUP_SECONDS = 25


@in_virtual_time
async def test_idle_servers_are_off_a_cordoned_node_after_a_start_up():
    scenario = Scenario(matches=20, length=20, startup=STARTUP_SECONDS)
    async with virtual_trial(scenario, warm_up=40) as trial:
        node = trial.cordon_idlest_node()
        assert trial.idle_on(node) > 10
        await asyncio.sleep(1.5 * STARTUP_SECONDS)
        assert (trial.idle_on(node), trial.refused, trial.cut_off) == (0, [], 0)
