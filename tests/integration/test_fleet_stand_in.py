"""The stand-in for Agones's Fleet controller does what tests/agones sees the real one do."""

from autoscaler.kube.background import in_background
from tests.support.fleet_story import check_a_rolling_update_and_a_stale_count
from tests.support.stand_ins.fleet_stand_in import FleetStandIn, install_fleet_sets


async def test_the_stand_in_rolls_a_fleet_and_misses_a_server_that_is_taken_away(space):
    await install_fleet_sets(space.client)
    async with in_background(FleetStandIn(space.client, space.name).run()):
        await check_a_rolling_update_and_a_stale_count(space)
