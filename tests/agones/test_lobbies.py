"""Cordons and `retire` under the real allocator, on a Fleet and on our set. `-s` shows the counts of joins."""

from collections import Counter
from contextlib import asynccontextmanager

import pytest

from autoscaler.kube.resources import NODES
from autoscaler.sandbox.agones_stand_in import FLEET_LABEL, GAMESERVERS, state_of
from tests.support.cluster import eventually, steadily
from tests.support.cordons import cordon_of, image_of
from tests.support.manifests import buffer, counter, every, fleet, game_set, template
from tests.support.players import ALLOCATED_FIRST, READY_FIRST, Players, join, players_on
from tests.support.workloads import scaling

SEATS, SPARE_SEATS = 8, 12
on_both = pytest.mark.parametrize("kind", [fleet, game_set], ids=["Fleet", "set"])


@asynccontextmanager
async def busy_lobbies(agones, space, kind, retire, states=READY_FIRST):
    """Yields the target and its players, once they leave as fast as they come. In the end, none may be harmed."""
    target = kind(capacity=SEATS, scheduling="Distributed")
    await space.create(target, scaling(target, counter(SPARE_SEATS), sync=every(2), retire=retire))
    await eventually(space.states, {"Ready": 2})
    async with Players(agones, space, states).playing() as players:
        await eventually(lambda: len(players.joined) >= 30)
        yield target, players
    assert players.harm() == {}


def change_image(space, target, image):
    return space.patch(target, {"spec": {"template": template(image, SEATS)}})


def images(players, state=None):
    return {image_of(each) for each in players.live.values() if state in (None, state_of(each))}


def cordoned(players):
    return {name for name, server in players.live.items() if cordon_of(server)}


async def cordons(space):
    return {name: cordon_of(each) for name, each in (await space.servers()).items() if cordon_of(each)}


@on_both
@pytest.mark.parametrize("states", [READY_FIRST, ALLOCATED_FIRST], ids=["all are Allocated", "some are Ready"])
async def test_an_image_change_finishes_under_steady_joins(agones, space, kind, states):
    async with busy_lobbies(agones, space, kind, {"oldRevisions": True}, states) as (target, players):
        wanted = {"Allocated"} if states == READY_FIRST else {"Allocated", "Ready"}
        await eventually(lambda: set(map(state_of, players.live.values())), wanted)
        await change_image(space, target, "game:2")
        await eventually(lambda: images(players), {"game:2"}, seconds=120)
    assert players.writes.keys() == {"cordons for OldRevision"}


@on_both
async def test_a_rollback_reopens_the_first_revision_and_retires_the_second(agones, space, kind):
    async with busy_lobbies(agones, space, kind, {"oldRevisions": True}) as (target, players):
        await change_image(space, target, "game:2")
        await eventually(lambda: any(players_on(players.live[name]) > 1 for name in cordoned(players)))
        await eventually(lambda: "game:2" in images(players, "Allocated"))
        await change_image(space, target, "game:1")
        await eventually(lambda: (images(players), cordoned(players)), ({"game:1"}, set()), seconds=120)
        assert all(FLEET_LABEL in each["metadata"]["labels"] for each in players.live.values())
    assert players.writes["uncordons"] > 0


@on_both
async def test_a_cordoned_node_empties_under_steady_joins(agones, space, kind):
    async with busy_lobbies(agones, space, kind, {"leavingNodes": True}) as (_, players):

        def nodes():
            return Counter(each.get("status", {}).get("nodeName") for each in players.live.values())

        ((node, held),) = nodes().most_common(1)
        assert held >= 2
        await space.client.patch(NODES.path(None, node), {"spec": {"unschedulable": True}})
        try:
            await eventually(lambda: nodes()[node], 0, seconds=120)
        finally:
            await space.client.patch(NODES.path(None, node), {"spec": {"unschedulable": None}})
    assert players.writes.keys() == {"cordons for LeavingNode"}


@on_both
async def test_surplus_servers_close_and_reopen_before_a_new_one_starts(agones, space, kind):
    target = kind(capacity=SEATS, scheduling="Distributed")
    await space.create(target, scaler := scaling(target, counter(9 * SEATS), sync=every(1), retire={"surplus": True}))
    await eventually(space.states, {"Ready": 9})
    async with Players(agones, space, READY_FIRST, stay=(600, 600)).playing() as players:
        await eventually(lambda: len(set(players.joined.values())) >= 9)
        await space.patch(scaler, {"spec": {"policy": counter(SPARE_SEATS)}})
        await eventually(lambda: len(cordoned(players)) >= 4)
        before = set(players.live)
        await eventually(lambda: players.writes["uncordons"] >= 3)
        assert players.live.keys() == before
    assert players.harm() == {}


async def joins(agones, space, number, states, labels=None):
    return [await join(agones, space, states, labels) for _ in range(number)]


@on_both
async def test_marked_servers_get_no_allocation_until_the_mark_goes(agones, space, kind):
    target = kind(capacity=100)
    await space.create(target, scaling(target, buffer(2), sync=every(1), retire={}))
    await eventually(space.states, {"Ready": 2})
    leaving = await join(agones, space)
    await eventually(space.states, {"Ready": 2, "Allocated": 1})
    marks = {leaving: "WaitToBeDeleted", min(await space.names("Ready")): "Maintaining"}
    for name, mark in marks.items():
        await space.annotate(name, {"agones.dev/sdk-ops-state": mark})
    await eventually(lambda: cordons(space), marks)
    await eventually(space.states, {"Ready": 3, "Allocated": 1})

    # The first of these could only go to the marked server in use, and the others take every other Ready one.
    assert await joins(agones, space, 3, ["Allocated"]) == [None] * 3
    served = set(await joins(agones, space, 8, ["Ready"])) - {None}
    assert len(served) >= 2
    assert served.isdisjoint(marks)

    for name in marks:
        await space.annotate(name, {"agones.dev/sdk-ops-state": None})
        await space.client.patch(GAMESERVERS.path(space.name, name), {"metadata": {"labels": {"was": "marked"}}})
    labels = {FLEET_LABEL: "game", "was": "marked"}
    await eventually(lambda: join(agones, space, ["Allocated"], labels), leaving)
    assert await cordons(space) == {}


@on_both
async def test_a_matchmaker_that_ignores_the_cordon_is_told_which_selector_it_needs(agones, space, kind):
    target, own_label = kind(capacity=100), {"mode": "lobby"}
    target["spec"]["template"]["metadata"] = {"labels": own_label}
    await space.create(target, scaler := scaling(target, buffer(1), sync=every(1), retire={}))
    await eventually(space.states, {"Ready": 1})
    name = await join(agones, space, labels=own_label)
    await space.annotate(name, {"agones.dev/sdk-ops-state": "WaitToBeDeleted"})
    await eventually(lambda: cordons(space), {name: "WaitToBeDeleted"})
    await space.set_status(name, counters={"players": {"count": 5}})
    await steadily(lambda: space.reason(scaler, "CordonIgnored"), "AsExpected", seconds=2)

    assert await join(agones, space, ["Allocated"], own_label) == name
    await eventually(lambda: space.reason(scaler, "CordonIgnored"), "CordonedServerAllocated")
    await eventually(lambda: space.event_count("CordonedServerAllocated"), 1)
    (message,) = await space.events("CordonedServerAllocated")
    assert name in message
    assert "{key: fleetscale.dev/cordoned, operator: DoesNotExist}" in message

    # The message's other advice works too.
    await space.patch(scaler, {"spec": {"retire": {"removeLabels": ["mode"]}}})
    await eventually(lambda: join(agones, space, ["Allocated"], own_label), None)


@on_both
async def test_allocation_overflow_labels_every_old_allocated_server(agones, space, kind):
    target = kind(capacity=SEATS, allocationOverflow={"labels": {"version": "old"}})
    await space.create(target, scaling(target, buffer(2), sync=every(1)))

    async def labelled():
        servers = (await space.servers()).items()
        return {name for name, each in servers if each["metadata"]["labels"].get("version") == "old"}

    old = set()
    while len(old) < 3:
        old |= {await join(agones, space, ["Ready"])} - {None}
    await eventually(space.states, {"Ready": 2, "Allocated": 3})
    assert await labelled() == set()
    await change_image(space, target, "game:2")
    await eventually(space.images, {"Allocated game:1": 3, "Ready game:2": 2})
    await eventually(labelled, old)
    assert await join(agones, space, ["Ready"]) not in {None, *old}
    await steadily(labelled, old)
