"""A set whose buffer is half starting at all times, under the real Agones. The kubelet is a stand-in."""

import asyncio
from functools import partial

from crds.labels import DRAIN_REQUESTED_LABEL
from tests.support.cluster import eventually
from tests.support.manifests import buffer, game_set, server, set_autoscaler, versioned
from tests.support.matches import Matches, crashing_after
from tests.support.surge import starting_slowly

STARTUP_SECONDS = 8


async def test_a_forced_update_ends_and_a_drained_server_goes(agones, space):
    def allocate():
        return agones.allocate(space.name, "game", selectors=[wanted])

    async def is_gone():
        return drained not in await space.servers()

    wanted = {"matchLabels": {"agones.dev/fleet": "game"}}
    the_set = game_set(strategy={"abortOn": {"trial": "0s"}, "rollingUpdate": {"maxUnavailable": 0}})
    the_set["spec"]["template"] = versioned("game:1", "1")
    matches = Matches(space, allocate, crashing_after(0), a_second=1)
    async with starting_slowly(agones, STARTUP_SECONDS):
        await space.create(the_set, set_autoscaler(buffer(16)))
        await eventually(space.states, {"Ready": 16}, seconds=60)
        async with matches.playing():
            await asyncio.sleep(30)
            await space.patch(the_set, {"spec": {"template": versioned("game:2", "2")}})
            await asyncio.sleep(1.5 * STARTUP_SECONDS)
            wanted["matchLabels"]["version"] = "2"
            await eventually(partial(space.reason, the_set, "Released"), "Complete", seconds=90)

            # The matchmaker passes it over, so only the set can take it away.
            wanted["matchExpressions"] = [{"key": DRAIN_REQUESTED_LABEL, "operator": "DoesNotExist"}]
            drained = max(await space.names("Ready"))
            await space.patch(server(drained), {"metadata": {"labels": {DRAIN_REQUESTED_LABEL: "true"}}})
            await eventually(is_gone, seconds=4 * STARTUP_SECONDS)
    assert matches.harm() == {}
