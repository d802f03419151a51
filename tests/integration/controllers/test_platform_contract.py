"""What every adapter promises, on a real API server.

The Deployment's controller is real. The others are stand-ins, unless `real_controllers` finds the real ones.
"""

import asyncio

import pytest

from autoscaler import load_cluster, order, what_if
from tests.support.cluster import eventually, steadily
from tests.support.manifests import buffer, counter, every
from tests.support.platforms import PLATFORMS, is_free, running_game
from tests.support.stand_ins.kruise_stand_in import expand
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


async def as_written_but_for_reserved_ids(game):
    """Returns what is written, less the ordinals reserved in the spec and those noted as ours, and then those two."""
    written = await game.as_written()
    spec, annotations = written[""]
    reserved, noted = spec.pop("reserveGameServerIds", []), annotations.pop("fleetscale.dev/reserved-ids", "")
    return written, expand(reserved), expand(noted)


def holes(game, removed, left):
    """The ordinals that have to stay reserved on OpenKruiseGame: those that were removed below one that is alive."""
    if game.platform is not PLATFORMS["OpenKruiseGame"]:
        return set()
    removed, left = ({int(name.rpartition("-")[2]) for name in names if name} for names in (removed, left))
    return {ordinal for ordinal in removed if ordinal < max(left)}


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
    left = {name: each for name, each in before.items() if name not in decision.remove}
    reserved = holes(game, decision.remove, left)
    await eventually(lambda: as_written_but_for_reserved_ids(game), (left, reserved, reserved))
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
    first_to_go, seen, won = (await look(order)).orders[0].order, await game.servers(), {}

    async def claim(server):
        if await game.try_to_claim(server):
            won[server["metadata"]["name"]] = server["metadata"]["uid"]

    async def claim_a_free_one():
        if len(won) < 3 and (free := [each for each in (await game.servers()).values() if is_free(each)]):
            await claim(free[0])
        return len(won)

    async def still_there():
        return {name: each["metadata"]["uid"] for name, each in (await game.servers()).items() if name in won}

    # The first to go is claimed as the scale-down is asked for, and the next two while it gets under way.
    await claim(seen[first_to_go[0]])
    await space.patch(scaler, {"spec": {"policy": buffer(1)}})
    assert first_to_go[0] in won
    for name in first_to_go[1:3]:
        await claim(seen[name])
        await asyncio.sleep(0.02)
    await eventually(claim_a_free_one, 3)
    await eventually(game.size, (4, 4))
    await steadily(still_there, won, seconds=0.3)
