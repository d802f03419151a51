"""Sets that are deleted, and moves that are cut short, delayed or refused."""

from contextlib import asynccontextmanager

import pytest

from autoscaler.kube.conditional import get_if_there
from autoscaler.kube.resources import Resource
from tests.support import move_scenarios, moves
from tests.support.cluster import eventually, steadily
from tests.support.deletion_scenarios import *  # noqa: F403
from tests.support.manifests import game_set
from tests.support.moves import (
    ADOPT,
    HAND_BACK,
    OURS,
    THEIRS,
    fleet_with,
    marks_on_fleet_sets,
    moved,
    owners,
    owners_frozen,
)
from tests.support.stand_ins.fleet_stand_in import FLEET_SETS

ROLES = Resource("rbac.authorization.k8s.io/v1", "clusterroles")


@pytest.mark.parametrize(
    ("step", "then"),
    [("the first server is taken", "the field is removed"), ("it is being deleted", "the set is deleted")],
)
async def test_an_adoption_that_is_killed_ends_clean(step, then, space, start, proxy):
    await move_scenarios.adoption_killed_at(step, then, space, start, proxy)


@pytest.mark.parametrize("then", ["the commit is reverted", "the Fleet gets a new image"])
async def test_a_hand_back_that_is_killed_ends_clean(then, space, start, proxy):
    await move_scenarios.hand_back_killed_at("the Fleet is sized", then, space, start, proxy)


async def test_an_emptied_set_stays_until_agones_shows_that_it_is_watching(space, start, agones):
    await move_scenarios.fleet_in_play(space, 3, 1)
    await eventually(lambda: moves.fleet_counts(space), (3, 1))
    (emptied,) = await space.client.items(FLEET_SETS.path(space.name))
    path = FLEET_SETS.path(space.name, emptied["metadata"]["name"])

    async def is_there():
        return await get_if_there(space.client, path) is not None

    agones.lags[FLEET_SETS] = 6
    async with start():
        await space.create(game_set(**ADOPT))
        await eventually(lambda: owners(space), {OURS})
        await steadily(is_there, True, seconds=3)
        del agones.lags[FLEET_SETS]
        await moved(space, "Adopted", "Adopted")
    assert not await is_there()


@asynccontextmanager
async def without_permission(client, installation, group, resource, verb):
    roles = await client.items(ROLES.path())
    (role,) = (role for role in roles if role["metadata"]["name"] == f"{installation.namespace}:fleetscale")
    path, rules = ROLES.path(None, role["metadata"]["name"]), role["rules"]
    single = [
        rule | {"resources": [kind], "verbs": [one]}
        for rule in rules
        for kind in rule["resources"]
        for one in rule["verbs"]
    ]
    await client.patch(path, {"rules": [each for each in single if not allows(each, group, resource, verb)]})
    try:
        yield
    finally:
        await client.patch(path, {"rules": rules})


def allows(rule, group, resource, verb):
    return group in rule["apiGroups"] and resource in rule["resources"] and verb in rule["verbs"]


@pytest.mark.parametrize(
    ("group", "resource", "verb", "words", "sides"),
    [
        ("agones.dev", "gameservers", "delete", "cannot set an ownerRef on a resource you can't delete", {THEIRS}),
        ("agones.dev", "gameserversets", "patch", 'cannot patch resource "gameserversets"', {THEIRS}),
        ("agones.dev", "fleets/scale", "patch", 'cannot patch resource "fleets/scale"', {OURS}),
    ],
)
async def test_a_missing_permission_is_named_and_adoption_goes_on_once_it_is_given(
    space, start, group, resource, verb, words, sides
):
    matches, names = await move_scenarios.fleet_in_play(space, 3, 1)
    async with start(may_be_refused=True) as controller:
        async with without_permission(space.client, controller.installation, group, resource, verb):
            await space.create(game_set(**ADOPT))
            assert words in await moved(space, "Adopted", "Refused")
            await eventually(lambda: space.event_count("Refused"), 1)
            assert (await space.names(), await owners(space)) == (names, sides)
        await moved(space, "Adopted", "Adopted")
    assert (await space.names(), await space.names("Allocated"), await owners(space)) == (names, matches, {OURS})


async def test_a_set_that_may_not_read_its_namespace_serves_and_says_what_is_at_stake(space, start):
    async with start(may_be_refused=True) as controller:
        async with without_permission(space.client, controller.installation, "", "namespaces", "get"):
            await move_scenarios.set_in_play(space, 2, 1)
            assert 'cannot get resource "namespaces"' in await moved(space, "SafeToDelete", "OwnerRefused")
        await eventually(lambda: space.condition(game_set(), "SafeToDelete"), {})
        assert await owners(space) == {OURS}


async def test_a_set_goes_on_serving_while_an_admission_policy_refuses_the_hand_back(space, start):
    async with start():
        (match,) = await move_scenarios.set_in_play(space, 3, 1)
        names = await space.names()
        async with owners_frozen(space, match):
            await space.patch(game_set(), {"spec": HAND_BACK})
            await space.create(fleet_with("game:1", 0))
            assert "owners are frozen" in await moved(space, "HandedBack", "Refused")
            assert (await space.names(), await owners(space)) == (names, {OURS})
            await space.set_status(max(names), state="Unhealthy")
            await eventually(space.states, {"Allocated": 1, "Ready": 2})
        await moved(space, "HandedBack", "HandedBack")
    await eventually(space.states, {"Allocated": 1, "Ready": 2})
    assert (await space.names("Allocated"), await owners(space)) == ({match}, {THEIRS})
    assert await marks_on_fleet_sets(space) == []
