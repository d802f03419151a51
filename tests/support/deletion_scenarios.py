"""Tests of deleted sets that hold for the real Agones and for its stand-in alike. A module of each kind imports them.

Each needs a `space` in which Agones and the garbage collector work. They wait out the grace after a deletion, so each
deletes several sets at once.
"""

import asyncio

import pytest

from autoscaler.kube.resources import CRDS, REVISIONS
from autoscaler.manifests.definitions import definitions
from autoscaler.platforms.agones import GAMESERVERS
from autoscaler.sandbox.definitions import create_crds
from tests.support.cluster import eventually
from tests.support.manifests import SET_REF, autoscaler, buffer, game_set
from tests.support.moves import OURS, collector_has_caught_up, left_behind, owners, prune

FULL = {"counters": {"players": {"count": 3, "capacity": 10}}}
EMPTY = {"counters": {"players": {"count": 0, "capacity": 10}}}


async def names_of(space, set_name, state=None):
    return sorted(name for name in await space.names(state) if name.startswith(f"{set_name}-"))


async def sets_in_play(space, *set_names):
    """Starts sets of four servers, and returns of each a match, and a Ready server that holds players."""
    await space.create(*(game_set(4, name, capacity=10) for name in set_names))
    await eventually(space.states, {"Ready": 4 * len(set_names)})
    in_use = {}
    for set_name in set_names:
        match, lobby, *_ = await names_of(space, set_name)
        await space.set_status(match, state="Allocated")
        await space.set_status(lobby, **FULL)
        in_use[set_name] = match, lobby
    return in_use


async def allocate_one_more(space, set_name, in_use):
    (name, *_) = (name for name in await names_of(space, set_name) if name not in in_use)
    await space.set_status(name, state="Allocated")
    return name


async def findable(space):
    """The servers that a matchmaker could still send players to."""
    return {name for name, body in (await space.servers()).items() if "agones.dev/fleet" in body["metadata"]["labels"]}


async def end(space, name):
    """A match ends in each of the ways that one can: its server shuts down, breaks, or is Ready again."""
    state = ("Shutdown", "Unhealthy", "Ready")[len(await space.names()) % 3]
    await space.set_status(name, state=state, **EMPTY)


@pytest.mark.parametrize("controller_is", ["up", "down"])
async def test_a_deleted_set_loses_no_match_and_leaves_nothing(space, start, controller_is):
    async def delete():
        for cascade in ("Background", "Foreground"):
            playing.add(await allocate_one_more(space, cascade.lower(), playing))
            await prune(space, game_set(name=cascade.lower()), cascade)
        assert playing <= await space.names()

    async def see_it_end():
        await eventually(space.names, playing)
        await eventually(lambda: findable(space), set())
        for name in sorted(playing):
            await end(space, name)
        await eventually(lambda: left_behind(space), set())

    async with start():
        playing = {name for pair in (await sets_in_play(space, "background", "foreground")).values() for name in pair}
        if controller_is == "up":
            await delete()
            await see_it_end()
    if controller_is == "down":
        await delete()
        async with start():
            await see_it_end()


async def test_a_set_that_is_made_again_has_its_servers_back_and_an_orphaning_delete_leaves_them(space, start):
    scaler = autoscaler(buffer(2, minReplicas=4), scaleTargetRef=SET_REF | {"name": "forced"})
    async with start():
        await sets_in_play(space, "forced", "late", "orphaned")
        before = {name: await names_of(space, name) for name in ("forced", "late", "orphaned")}
        await space.create(scaler)
        await space.client.delete(space.path(game_set(name="orphaned")), {"propagationPolicy": "Orphan"})
        await space.delete(game_set(name="late"))
        await space.delete(game_set(name="forced"))
        await collector_has_caught_up(space)
        await space.create(game_set(None, "forced", capacity=10))

        await eventually(lambda: names_of(space, "late"), before["late"][:2])
        assert [await names_of(space, name) for name in ("forced", "orphaned")] == [
            before["forced"],
            before["orphaned"],
        ]
        await space.create(game_set(2, "late", capacity=10), game_set(4, "orphaned", capacity=10))
        await eventually(lambda: owners(space), {OURS})
        await eventually(lambda: findable(space), {*before["forced"], *before["late"][:2], *before["orphaned"]})

        async def revisions_have_owners():
            revisions = await space.client.items(REVISIONS.path(space.name))
            return [bool(body["metadata"].get("ownerReferences")) for body in revisions]

        await eventually(revisions_have_owners, [True] * 3)


async def test_servers_from_before_the_second_owner_get_it(space, start):
    async with start():
        match, lobby = (await sets_in_play(space, "game"))["game"]
    for name, body in (await space.servers()).items():
        only_the_set = {"metadata": {"ownerReferences": body["metadata"]["ownerReferences"][:1]}}
        await space.client.patch(GAMESERVERS.path(space.name, name), only_the_set)
    names = await space.names()
    async with start():
        await eventually(lambda: owners(space), {OURS})
    await prune(space, game_set())
    assert await space.names() == names >= {match, lobby}


async def crds_are_deleted(space, start, controller_is):
    """Deletes all our CRDs under a set, and installs them again at the end."""
    ours = [body["metadata"]["name"] for body in definitions()]

    async def are_left():
        return [
            body["metadata"]["name"]
            for body in await space.client.items(CRDS.path())
            if body["metadata"]["name"] in ours
        ]

    async def delete():
        playing.add(await allocate_one_more(space, "game", playing))
        await asyncio.gather(*(space.client.delete(CRDS.path(None, name)) for name in ours))
        await eventually(are_left, [])
        await collector_has_caught_up(space)
        assert playing <= await space.names()

    async def see_it_end():
        await eventually(space.names, playing, seconds=45)
        for name in sorted(playing):
            await end(space, name)
        await eventually(lambda: left_behind(space), set())

    try:
        async with start() as first:
            playing = set((await sets_in_play(space, "game"))["game"])
            await collector_has_caught_up(space)
            if controller_is == "up":
                await delete()
                await see_it_end()
        if controller_is == "down":
            await delete()
            # It is never ready without its CRDs, so nothing waits for that.
            await space.client.patch(first.installation.lease_path, {"spec": {"holderIdentity": None}})
            with first.installation.start(first.log.with_name("second")):
                await see_it_end()
    finally:
        await eventually(are_left, [])
        await create_crds(space.client, definitions())
