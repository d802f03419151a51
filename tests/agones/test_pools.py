"""Pools with the real Agones and the real kube-scheduler. The kubelet is a stand-in, and the tests add the nodes."""

import asyncio
from functools import partial

import pytest

from autoscaler.kube.resources import NODES
from crds.labels import POOL_LABEL
from tests.support.cluster import eventually, new_servers, steadily
from tests.support.manifests import buffer, every, fleet, game_set, pool
from tests.support.nodes import add_node, add_priority_class, by_node, on_own_nodes, pods
from tests.support.workloads import scaling

SERVERS = "agones.dev/role=gameserver"
on_both = pytest.mark.parametrize("kind", [fleet, game_set], ids=["Fleet", "set"])


@pytest.fixture(scope="module", autouse=True)
async def scheduler(agones):
    await add_priority_class(agones.client)
    with agones.plane.start_scheduler():
        yield


@pytest.fixture
def chart_values():
    return {"headroom": {"placeholders": True}}


def game(space, kind, name, spare):
    target = kind(name=name)
    target["spec"]["template"] = {"spec": {"template": {"spec": on_own_nodes(space)}}}
    scaler = scaling(target, buffer(spare), sync=every(5))
    return target, scaler | {"metadata": {"name": name}}


async def spare(space, *names):
    ready = await space.names("Ready")
    return [sum(each.startswith(name) for each in ready) for name in names]


async def allocate(agones, space, name, number):
    return {await agones.allocate(space.name, name) for _ in range(number)}


@on_both
async def test_a_fleet_that_has_run_out_gets_a_spare_server_when_no_node_comes(agones, space, kind):
    await add_node(space, "only", 6)
    await space.create(*game(space, kind, "busy", 2), *game(space, kind, "idle", 4), pool())
    await eventually(partial(spare, space, "busy", "idle"), [2, 4])
    playing = await allocate(agones, space, "busy", 2)
    await eventually(partial(spare, space, "busy", "idle"), [1, 3], seconds=90)
    await asyncio.sleep(30)
    assert (min(await spare(space, "busy", "idle")) >= 1, await space.names("Allocated")) == (True, playing)


@on_both
@pytest.mark.parametrize("has_room", [True, False], ids=["room", "no room"])
async def test_idle_servers_that_pin_nodes_are_moved_once(agones, space, kind, has_room):
    await add_node(space, "n0", 4)
    await space.create(*game(space, kind, "arena", 4))
    await eventually(partial(spare, space, "arena"), [4])
    playing = await allocate(agones, space, "arena", 4)
    for number in range(1, 5):
        await add_node(space, f"n{number}", 1)
    await eventually(partial(spare, space, "arena"), [4])
    for number in range(not has_room, 5):
        path = NODES.path(None, f"{space.name}-n{number}", "status")
        await space.client.patch(path, {"status": {"allocatable": {"cpu": "16"}}})
    await space.create(pool(repack=True))

    async def nodes():
        assert (await spare(space, "arena"))[0] >= 4
        return sorted((await by_node(space, SERVERS)).values())

    await eventually(nodes, [8] if has_room else [4, 4], seconds=120)
    async with new_servers(space) as created:
        await steadily(nodes, [8] if has_room else [4, 4], 45)
    assert (created, await space.names("Allocated")) == (set(), playing)


async def test_a_placeholder_has_the_requests_that_admission_gave_the_real_pod(agones, space):
    """The sidecar has no requests of its own here, so a LimitRange gives it some."""
    limits = {"limits": [{"type": "Container", "defaultRequest": {"cpu": "70m"}}]}
    await space.create({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "l"}, "spec": limits})
    await add_node(space, "only", 8)
    await space.create(*game(space, fleet, "arena", 1), pool(headroom={"servers": 1}))

    async def requests():
        found = await pods(space, POOL_LABEL)
        return sorted(part["resources"]["requests"]["cpu"] for pod in found for part in pod["spec"]["containers"])

    await eventually(requests, ["1", "70m"])
    await space.delete(pool())
    await eventually(requests, [])
