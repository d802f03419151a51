"""The steps of docs/reference/moves.md, with the real Agones and the real garbage collector, while players play."""

import asyncio
from collections import Counter
from contextlib import AsyncExitStack
from functools import partial

import pytest

from tests.support.cluster import eventually, new_space, resource_of
from tests.support.installed import installed_controller
from tests.support.manifests import (
    AGONES_KIND,
    SET_REF,
    autoscaler,
    buffer,
    counter,
    every,
    fleet,
    game_set,
    set_autoscaler,
)
from tests.support.matches import Matches, crashing_after
from tests.support.move_scenarios import ADOPTION_STEPS, kill_after
from tests.support.moves import ADOPT, HAND_BACK
from tests.support.players import ALLOCATED_FIRST, Players
from tests.support.proxy import proxy_to

THEIRS = autoscaler(buffer(12), api_version=AGONES_KIND, sync=every(1))


@pytest.fixture
async def space(agones):
    async with new_space(agones.client) as space:
        yield space


@pytest.fixture
def matches(agones, space):
    return Matches(space, partial(agones.allocate, space.name, "game"), crashing_after(0, (20, 40)))


async def controllers(space):
    """Counts the servers by the API group of the owner that controls them."""
    owners = (each["metadata"].get("ownerReferences", ()) for each in (await space.servers()).values())
    groups = Counter(owner["apiVersion"] for each in owners for owner in each if owner.get("controller"))
    return set(groups)


async def is_gone(kubectl, kind):
    return not (await kubectl("get", kind, "-o", "name")).stdout


async def prune(kubectl, kind, *flags):
    """Deletes as a sync does, and waits until the garbage collector has had time to do its worst."""
    result = await kubectl("delete", kind, "game", *flags)
    assert result.returncode == 0, result.stderr
    if kind == "fleet":
        await eventually(lambda: is_gone(kubectl, "gameserversets.agones.dev"))
    await asyncio.sleep(4)


@pytest.mark.usefixtures("controller")
async def test_a_match_fleet_is_adopted_pruned_and_handed_back(agones, space, matches, kubectl, cli, write):
    await space.create(fleet(), THEIRS)
    await eventually(space.states, {"Ready": 12})
    async with matches.playing():
        await asyncio.sleep(8)
        ours = cli("migrate", "game", "--fleets", "-n", space.name, "--kubeconfig", agones.plane.kubeconfig).stdout
        assert (await kubectl("apply", "-f", write(ours))).returncode == 0
        space.resources |= dict.fromkeys(map(resource_of, (game_set(), set_autoscaler(buffer(1)))))
        await eventually(partial(space.reason, game_set(), "Adopted"), "WaitingForAutoscaler")
        assert await controllers(space) == {"agones.dev/v1"}
        spare = await space.names("Ready")
        await space.delete(THEIRS)
        await eventually(partial(space.reason, game_set(), "Adopted"), "Adopted")
        assert await controllers(space) == {"fleetscale.dev/v1"}
        assert spare <= await space.names()  # The template is the same, so none is replaced.
        assert await space.reason(game_set(), "Released") == "Complete"
        await prune(kubectl, "fleet")

        await space.patch(game_set(), {"spec": HAND_BACK})
        await space.create(fleet(), THEIRS)
        await eventually(partial(space.reason, game_set(), "HandedBack"), "HandedBack", seconds=150)
        await space.delete(set_autoscaler(buffer(1)))
        await prune(kubectl, "fss")
        assert await controllers(space) == {"agones.dev/v1"}
        await eventually(lambda: counted_by_fleet(space))
    print(matches)
    assert matches.harm() == {}


async def counted_by_fleet(space):
    return await space.status(fleet(), "allocatedReplicas") == (await space.states())["Allocated"]


@pytest.mark.usefixtures("controller")
async def test_a_lobby_fleet_is_counted_from_the_start_and_handed_back(agones, space, kubectl):
    theirs = autoscaler(counter(20), api_version=AGONES_KIND, sync=every(1))
    await space.create(fleet(capacity=10), theirs)
    await eventually(space.states, {"Ready": 2})
    async with Players(agones, space, ALLOCATED_FIRST, stay=(25, 40)).playing() as players:
        await asyncio.sleep(12)
        await space.create(game_set(capacity=10, **ADOPT), set_autoscaler(counter(20), sync=every(1)))
        await space.delete(theirs)
        await eventually(partial(space.reason, game_set(), "Adopted"), "Adopted")
        assert (await space.status(game_set(), "counters"))["players"]["count"] >= 20
        await prune(kubectl, "fleet", "--cascade=foreground")

        await space.delete(set_autoscaler(buffer(1)))
        await space.patch(game_set(), {"spec": HAND_BACK})
        await space.create(fleet(capacity=10), theirs)
        await eventually(partial(space.reason, game_set(), "HandedBack"), "HandedBack", seconds=150)
        await prune(kubectl, "fss", "--cascade=foreground")
    assert players.harm() == {}


@pytest.mark.usefixtures("controller")
@pytest.mark.parametrize("cascade", ["background", "foreground"])
async def test_a_fleet_that_is_pruned_with_its_autoscaler_leaves_its_servers(space, matches, kubectl, cascade):
    """One commit under Argo CD's PruneLast. The set has another name and a newer image."""
    ours = game_set(name="arena", image="game:2", **ADOPT)
    await space.create(fleet(), THEIRS)
    await eventually(space.states, {"Ready": 12})
    async with matches.playing():
        await asyncio.sleep(8)
        await space.create(ours, autoscaler(buffer(12), scaleTargetRef=SET_REF | {"name": "arena"}))
        await eventually(partial(space.reason, ours, "Adopted"), "WaitingForAutoscaler")
        await prune(kubectl, "fleet", f"--cascade={cascade}")
        await space.delete(THEIRS)
        await eventually(partial(space.reason, ours, "Adopted"), "Adopted")
        await eventually(partial(space.reason, ours, "Released"), "Finishing", seconds=90)
        await asyncio.sleep(3)
    print(matches)
    assert matches.harm() == {}
    assert matches.started["game:2"]


@pytest.mark.usefixtures("controller")
async def test_servers_that_an_earlier_cut_over_orphaned_are_adopted(agones, space, kubectl):
    await space.create(fleet(3))
    await eventually(space.states, {"Ready": 3})
    match = await agones.allocate(space.name, "game")
    await kubectl("delete", "fleet", "game", "--cascade=orphan")
    before = await space.names()
    await space.create(game_set(**ADOPT))
    await eventually(partial(space.reason, game_set(), "Adopted"), "Adopted")
    await asyncio.sleep(2)
    assert (await space.names("Allocated"), await controllers(space)) == ({match}, {"fleetscale.dev/v1"})
    assert before <= await space.names()


@pytest.mark.parametrize("step", ADOPTION_STEPS)
async def test_a_kill_in_an_adoption_refuses_no_player(agones, space, matches, kubectl, tmp_path, step):
    await space.create(fleet(), THEIRS)
    await eventually(space.states, {"Ready": 12})
    async with AsyncExitStack() as stack:
        proxy = await stack.enter_async_context(proxy_to(agones.plane, tmp_path / "kubeconfig"))
        first = await stack.enter_async_context(installed_controller(agones.plane, tmp_path / "first", proxy=proxy))
        killed = kill_after(proxy, first, *ADOPTION_STEPS[step])
        async with matches.playing():
            await asyncio.sleep(10)
            await space.delete(THEIRS)
            await space.create(game_set(**ADOPT), set_autoscaler(buffer(12), sync=every(1)))
            await asyncio.wait_for(killed.wait(), 20)
            await stack.enter_async_context(installed_controller(agones.plane, tmp_path / "second"))
            await eventually(partial(space.reason, game_set(), "Adopted"), "Adopted")
            await prune(kubectl, "fleet")
            assert await controllers(space) == {"fleetscale.dev/v1"}
    print(matches)
    assert matches.harm() == {}
    assert "Traceback" not in (tmp_path / "second").read_text()
