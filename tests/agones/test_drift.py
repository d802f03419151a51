"""Drifted nodes become empty under the real Agones and kube-scheduler. The kubelet and Karpenter are stand-ins."""

import asyncio
from functools import partial

import pytest

from autoscaler.kube.resources import NODES
from tests.support.cluster import eventually, new_servers
from tests.support.installed import installed_controller
from tests.support.karpenter import drift_effect, drifting, node_pool
from tests.support.manifests import buffer, every, fleet, game_set
from tests.support.nodes import add_node, by_node, on_own_nodes
from tests.support.workloads import scaling

SERVERS = "agones.dev/role=gameserver"


@pytest.fixture(scope="module", autouse=True)
def scheduler(agones):
    with agones.plane.start_scheduler():
        yield


@pytest.fixture
async def controller(agones, tmp_path):
    async with installed_controller(agones.plane, tmp_path / "log", taintDriftedNodes=True) as controller:
        yield controller
    assert "Traceback" not in controller.log.read_text()


@pytest.mark.parametrize("kind", [fleet, game_set], ids=["Fleet", "set"])
async def test_spares_go_to_new_nodes_although_the_drifted_ones_have_room(agones, space, kind):
    client = space.client
    placed = partial(by_node, space, SERVERS)
    old = [await add_node(space, name, 4) for name in ("a", "b")]
    target = kind(6)
    target["spec"]["template"] = {"spec": {"template": {"spec": on_own_nodes(space)}}}
    await space.create(target)
    await eventually(space.states, {"Ready": 6})
    match = await agones.allocate(space.name, "game")
    await space.create(scaling(target, buffer(5), sync=every(2)))
    await add_node(space, "new", 10)
    fewest = 5

    async def replace_empty_nodes():
        """Returns where the pods are."""
        nonlocal fewest
        fewest = min(fewest, len(await space.names("Ready")))
        nodes = await client.items(NODES.path(), selector=f"test={space.name}")
        closed = [node["metadata"]["name"] for node in nodes if drift_effect(node) == "NoSchedule"]
        assert len(closed) <= 1
        found = await placed()
        if closed and closed[0].removeprefix(f"{space.name}-") not in found:
            await client.delete(NODES.path(None, closed[0]))
        return found

    held = (await space.servers())[match]["status"]["nodeName"].removeprefix(f"{space.name}-")
    async with new_servers(space) as created, drifting(client, node_pool(name=space.name), *old):
        await eventually(replace_empty_nodes, {"new": 5, held: 1}, seconds=90)
        await asyncio.sleep(3)
        assert (await space.names("Allocated"), fewest) == ({match}, 5)
        assert len(created) <= 10
        await space.set_status(match, state="Shutdown")
        await eventually(placed, {"new": 5})
