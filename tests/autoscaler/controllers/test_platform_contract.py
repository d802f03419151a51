"""What every adapter promises, on a real API server. Only the Deployment's controller is real: see `stand_ins`."""

import asyncio
from contextlib import suppress

import pytest

from autoscaler import load_cluster, order, what_if
from autoscaler.kube.resources import ApiError
from tests.support.cluster import eventually, steadily
from tests.support.manifests import buffer, counter, every
from tests.support.platforms import PLATFORMS, running_game
from tests.support.workloads import scaling


@pytest.fixture(params=PLATFORMS)
async def game(request, other_platforms, controller, space):
    async with running_game(request.param, space, 6) as game:
        await eventually(game.size, (6, 6))
        yield game


@pytest.fixture
def look(plane, space):
    async def look(command, **options):
        inventory = await asyncio.to_thread(load_cluster, kubeconfig=plane.kubeconfig, namespace=space.name)
        return command(inventory, **options)

    return look


async def test_it_grows_on_the_claim_and_shrinks_by_exactly_the_victims_that_what_if_names(game, space, look):
    await space.create(scaler := scaling(game.target, buffer(6), sync=every(3600)))
    await eventually(lambda: space.reason(scaler), "Ready")
    claimed = (await look(order)).orders[0].order[:2]
    await game.claim(*claimed)
    await eventually(game.size, (8, 8))
    before = await game.as_written()

    (decision,) = (await look(what_if, changes={"policy.buffer.bufferSize": 2})).decisions
    assert (decision.desired_replicas, len(decision.remove)) == (4, 4)
    assert not set(claimed) & set(decision.remove)
    await space.patch(scaler, {"spec": {"policy": buffer(2)}})
    await eventually(game.as_written, {name: each for name, each in before.items() if name not in decision.remove})
    assert await game.size() == (4, 4)
    assert await space.reason(scaler, "Conflict") == "NoConflict"


async def test_a_counter_grows_it_and_no_cap_takes_an_occupied_or_claimed_server(game, space, look):
    await space.create(scaler := scaling(game.target, counter(60), sync=every(1)))
    await eventually(lambda: space.reason(scaler), "Ready")
    first_to_go = (await look(order)).orders[0].order
    await game.edit(first_to_go[1], game.platform.occupy)
    await eventually(game.size, (7, 7))
    await game.claim(first_to_go[0])
    await space.patch(scaler, {"spec": {"maxReplicas": 1}})
    await eventually(lambda: space.reason(scaler, "AtMaximum"), "MaximumReached")
    if game.target["kind"] != "Fleet":  # There Agones's order decides how far it can go.
        await eventually(game.names, set(first_to_go[:2]))

    async def spared():
        return set(first_to_go[:2]) <= await game.names()

    await steadily(spared, True, seconds=0.5)


async def test_a_matchmaker_that_claims_as_the_manual_says_never_loses_a_match_to_a_scale_down(game, space, look):
    await space.create(scaler := scaling(game.target, buffer(6), sync=every(1)))
    await eventually(lambda: space.reason(scaler), "Ready")
    first_to_go, seen, won = (await look(order)).orders[0].order, await game.servers(), set()
    await space.patch(scaler, {"spec": {"policy": buffer(1)}})
    for name in first_to_go[:4]:  # From before the controller can act until after it has.
        metadata = game.platform.claim.get("metadata", {}) | {
            "resourceVersion": seen[name]["metadata"]["resourceVersion"]
        }
        with suppress(ApiError):
            await game.edit(name, game.platform.claim | {"metadata": metadata})
            won.add(name)
        await asyncio.sleep(0.01)
    await eventually(game.size, (len(won) + 1,) * 2)
    assert won <= await game.names()
