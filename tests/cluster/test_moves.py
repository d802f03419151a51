"""Follows the manual: a Fleet with Agones's autoscaler becomes a set, and then a Fleet again."""

import pytest

from tests.cluster.harness.shell import apply, kubectl, run
from tests.cluster.support.agones import IS_GIVEN
from tests.cluster.support.games import FleetGame, game_image
from tests.cluster.support.steps import settles

pytestmark = pytest.mark.skipif(not IS_GIVEN, reason="needs Agones's binaries: make test-cluster AGONES=...")
THEIR_AUTOSCALER = {
    "apiVersion": "autoscaling.agones.dev/v1",
    "kind": "FleetAutoscaler",
    "metadata": {"name": "game"},
    "spec": {
        "fleetName": "game",
        "policy": {"type": "Buffer", "buffer": {"bufferSize": 2, "maxReplicas": 10}},
        "sync": {"type": "FixedInterval", "fixedInterval": {"seconds": 2}},
    },
}


async def test_matches_go_on_through_an_adoption_and_a_hand_back_with_a_new_image(installed, space, agones, players):
    game = FleetGame(space, "game", agones)
    here = ("-n", space.name)
    first, second = await game_image(), await game_image(2)
    await game.release(first)
    await apply(THEIR_AUTOSCALER, namespace=space.name)
    await players.start_many(game, 2)
    await settles(game, 2)

    async with players.coming_and_going(game):
        await kubectl("apply", "-f", "-", stdin=await run("fleetscale", "migrate", "game", "--fleets", *here))
        await kubectl("delete", "fleetautoscalers.autoscaling.agones.dev", "game", *here)
        await kubectl("wait", "fss/game", "--for=condition=Adopted", "--timeout=2m", *here)
        await kubectl("delete", "fleet", "game", *here)
        await players.start(game)

        hand_back = '{"spec": {"adoptFrom": null, "handBackTo": {"fleet": "game"}}}'
        await kubectl("patch", "fss", "game", "--type=merge", "-p", hand_back, *here)
        await game.release(second)
        await apply(THEIR_AUTOSCALER, namespace=space.name)
        await kubectl("wait", "fss/game", "--for=condition=HandedBack", "--timeout=3m", *here)
        await kubectl("delete", "fsa/game", "fss/game", *here)
    await settles(game, 3)
    assert await game.idle("image") == {second}
