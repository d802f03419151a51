"""The real Agones has the habits that the stand-in for its Fleet controller is held to."""

from tests.support.cluster import new_space
from tests.support.fleet_story import check_a_rolling_update_and_a_stale_count


async def test_agones_rolls_a_fleet_and_misses_a_server_that_is_taken_away(agones):
    async with new_space(agones.client) as space:
        await check_a_rolling_update_and_a_stale_count(space)
