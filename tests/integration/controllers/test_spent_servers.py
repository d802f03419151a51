"""Spent servers are replaced at the maximum, on a real API server.

The Deployment's controller is real. The others are stand-ins, unless `real_controllers` finds the real ones.
"""

import pytest

from tests.support.cluster import eventually
from tests.support.manifests import buffer, every
from tests.support.platforms import is_free, running_game
from tests.support.workloads import scaling

BY_ANNOTATION = {"metadata": {"annotations": {"fleetscale.dev/ops-state": "WaitToBeDeleted"}}}


@pytest.mark.parametrize(
    ("platform", "spent"),
    [("Deployment", BY_ANNOTATION), ("OpenKruiseGame", {"spec": {"opsState": "WaitToBeDeleted"}})],
)
async def test_at_the_maximum_they_make_room_for_new_ones(platform, spent, other_platforms, controller, space):
    async with running_game(platform, space, 4) as game:
        await eventually(game.size, (4, 4))
        first, second, third, fourth = sorted(await game.names())
        await game.claim(first, fourth)
        await game.edit(second, spent)
        await game.edit(third, spent)
        before = {server["metadata"]["uid"] for server in (await game.servers()).values()}

        async def kept_and_new_spares():
            servers = (await game.servers()).values()
            old = [server for server in servers if server["metadata"]["uid"] in before]
            new_spares = [server for server in servers if server not in old and is_free(server)]
            return {server["metadata"]["name"] for server in old}, len(new_spares)

        await space.create(scaling(game.target, buffer(2), maxReplicas=4, sync=every(1)))
        await eventually(kept_and_new_spares, ({first, fourth}, 2))
