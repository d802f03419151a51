"""The real controller process on a real API server, with the stand-in for Agones."""

import asyncio

import pytest

from autoscaler import load_cluster, what_if
from autoscaler.kube.resources import NODES, SETS
from tests.support.cluster import eventually, new_servers, steadily
from tests.support.manifests import buffer, counter, every, fleet, game_set, node, set_autoscaler

pytestmark = pytest.mark.usefixtures("controller", "agones_stand_in")


async def ready_set(space, replicas, **spec):
    await space.create(game_set(replicas, **spec))
    await eventually(space.states, {"Ready": replicas})
    return sorted(await space.names())


async def resize(space, replicas):
    await space.patch(game_set(), {"spec": {"replicas": replicas}}, "scale")


async def test_children_are_ordinary_gameservers_and_status_adds_them_up(space, kubectl):
    manifest = game_set(1, capacity=10, scheduling="Distributed")
    manifest["spec"]["template"]["metadata"] = {"labels": {"mode": "duel"}, "annotations": {"note": "a"}}
    await space.create(manifest)
    assert (await kubectl("scale", "fss/game", "--replicas=3")).returncode == 0
    await eventually(space.states, {"Ready": 3})
    name, server = (await space.servers()).popitem()
    labels, (owner, namespace) = server["metadata"]["labels"], server["metadata"]["ownerReferences"]
    assert (
        labels.items() >= {"mode": "duel", "agones.dev/fleet": "game", "fleetscale.dev/gameserverset": "game"}.items()
    )
    assert (owner["uid"], owner["controller"]) == ((await space.get(manifest))["metadata"]["uid"], True)
    assert (namespace["kind"], namespace["name"]) == ("Namespace", space.name)
    assert (server["spec"]["scheduling"], server["metadata"]["annotations"]) == ("Distributed", {"note": "a"})
    await space.set_status(name, state="Allocated", counters={"players": {"count": 4}})
    totals = {"allocatedCount": 4, "allocatedCapacity": 10, "count": 4, "capacity": 30}
    await eventually(lambda: space.status(manifest, "counters"), {"players": totals})
    row = (await kubectl("get", "fss")).stdout.splitlines()[1]
    assert row.split()[:-2] == ["game", "3", "3", "1", "2", "3", "Complete", "Ready"]


async def test_a_scale_down_removes_what_what_if_named_and_each_event_says_why(space, plane):
    await space.create(game_set(), scaler := set_autoscaler(buffer(11)))
    await eventually(space.states, {"Ready": 11})
    before = await space.names()
    await space.annotate(cheap := max(before), {"agones.dev/sdk-deletion-cost": "-7"})
    inventory = load_cluster(kubeconfig=plane.kubeconfig, namespace=space.name)
    (named,) = what_if(inventory, changes={"policy.buffer.bufferSize": 6}).sets
    await space.patch(scaler, {"spec": {"policy": buffer(6)}})
    await eventually(space.names, before - set(named.remove))
    assert (named.remove[0], len(named.remove)) == (cheap, 5)
    expected = sorted(f"Removed {each.name}, {each.reason}." for each in named.removals)
    await eventually(lambda: space.event_count("Removed"), 5)
    assert sorted(await space.events("Removed")) == expected
    assert "deletion cost -7" in expected[-1]


async def test_case_7_matches_that_end_together_start_no_server_and_cost_no_warm_one_agones_2052(space):
    await space.create(game_set(), set_autoscaler(buffer(5), sync=every(3600)))
    for wave in range(4):
        await eventually(space.states, {"Ready": 5} | ({"Allocated": 5 * wave} if wave else {}))
        await asyncio.gather(*(space.set_status(name, state="Allocated") for name in await space.names("Ready")))
    await eventually(space.states, {"Ready": 5, "Allocated": 20})
    warm = await space.names("Ready")
    async with new_servers(space) as created:
        await asyncio.gather(*(space.set_status(name, state="Shutdown") for name in await space.names("Allocated")))
        await steadily(space.names, warm)
    assert (created, await space.replicas(resource=SETS)) == (set(), 25)
    await space.set_status(min(warm), state="Allocated")
    await eventually(space.states, {"Ready": 5, "Allocated": 1})


async def test_an_occupied_server_survives_a_scale_down_by_its_autoscaler(space):
    await space.create(game_set(capacity=10), scaler := set_autoscaler(counter(30)))
    await eventually(space.states, {"Ready": 3})
    await space.set_status(occupied := min(await space.names()), counters={"players": {"count": 2}})
    await eventually(space.states, {"Ready": 4})
    await space.patch(scaler, {"spec": {"policy": counter(5)}})
    await eventually(space.names, {occupied})


async def test_broken_and_killed_servers_are_replaced(space):
    unhealthy, errored, killed, kept = await ready_set(space, 4)
    await space.set_status(unhealthy, state="Unhealthy")
    await space.set_status(errored, state="Error")
    await space.set_status(killed, state="Allocated")
    await space.annotate(killed, {"fleetscale.dev/ops-state": "Kill"})
    await eventually(space.states, {"Ready": 4})
    assert await space.names() & {unhealthy, errored, killed, kept} == {kept}


async def test_an_unreadable_annotation_raises_one_event(space):
    (name,) = await ready_set(space, 1)
    await space.annotate(name, {"fleetscale.dev/deletion-cost": "cheap"})
    await eventually(lambda: space.event_count("UnreadableAnnotation"), 1)
    await space.set_status(name, state="Allocated")
    await steadily(lambda: space.event_count("UnreadableAnnotation"), 1, seconds=0.5)


async def test_drains_open_time_out_and_are_cancelled(space):
    async def draining():
        return {
            name for name, s in (await space.servers()).items() if "fleetscale.dev/draining" in s["metadata"]["labels"]
        }

    opens, allocated, times_out = await ready_set(space, 3, drain={"gates": ["saved"], "timeoutSeconds": 3600})
    for replicas, expected in ((0, {opens, allocated, times_out}), (3, set()), (0, {opens, allocated, times_out})):
        await resize(space, replicas)
        await eventually(draining, expected)
    await space.annotate(opens, {"agones.dev/sdk-gate-saved": "true"})
    await space.set_status(allocated, state="Allocated")
    await eventually(draining, {times_out})
    assert await space.names() == {allocated, times_out}
    await space.patch(game_set(), {"spec": {"drain": {"timeoutSeconds": 3}}})
    await eventually(space.names, {allocated})


async def test_idle_servers_leave_a_cordoned_node(space):
    idle, busy = await ready_set(space, 2)
    await space.client.create(NODES.path(), node(space.name))
    await space.set_status(idle, nodeName=space.name)
    await space.set_status(busy, nodeName=space.name, state="Allocated")
    await space.client.patch(NODES.path(None, space.name), {"spec": {"unschedulable": True}})
    await eventually(lambda: space.event_count("Removed"), 1)
    assert await space.states() == {"Ready": 1, "Allocated": 1}
    assert await space.names() & {idle, busy} == {busy}


async def test_allocation_overflow_marks_servers(space):
    async def marked():
        return sum(s["metadata"]["labels"].get("over") == "yes" for s in (await space.servers()).values())

    for name in await ready_set(space, 3, allocationOverflow={"labels": {"over": "yes"}, "annotations": {"a": "b"}}):
        await space.set_status(name, state="Allocated")
    await resize(space, 1)
    await eventually(marked, 2)
    await steadily(marked, 2, seconds=0.5)


async def test_a_fleet_of_the_same_name_is_a_condition_until_it_goes(space):
    # The two kinds come on separate watches, so the set asks for servers only once the Fleet has been seen.
    await space.create(fleet(0), game_set(0))
    await eventually(lambda: space.reason(game_set(), "AbleToCreate"), "NameTakenByFleet")
    await resize(space, 2)
    await eventually(lambda: space.status(game_set(), "observedGeneration"), 2)
    assert await space.reason(game_set(), "AbleToCreate") == "NameTakenByFleet"
    assert await space.names() == set()
    await space.delete(fleet())
    await eventually(space.states, {"Ready": 2})
