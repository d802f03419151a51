"""Drains end under Agones's own disruption budget, with the real disruption controller and kubectl.

The kubelet is a stand-in. It fills one node first, so every server starts on the node that is drained.
"""

import asyncio

import pytest

from autoscaler.kube.resources import NODES, PODS
from tests.support.cluster import eventually, steadily
from tests.support.manifests import buffer, every, fleet, game_set, server
from tests.support.safe_to_evict import add_agones_budget
from tests.support.workloads import scaling

RULES = {"retire": {"leavingNodes": True}}
# A target, and its autoscaler's maximum and other fields.
OURS = {
    "Fleet": (fleet, 100, {}),
    "Fleet with retire": (fleet, 100, RULES),
    "Fleet at its maximum": (fleet, 3, {}),
    "Fleet with retire at its maximum": (fleet, 3, RULES),
    "set": (game_set, 100, {}),
    "set with retire": (game_set, 100, RULES),
    "set at its maximum": (game_set, 3, {}),
    "set with retire at its maximum": (game_set, 3, RULES),
    "set alone": (game_set, None, {}),
}
ANY = OURS | {"Fleet alone": (fleet, None, {})}


@pytest.fixture(scope="module", autouse=True)
def disruption_controller(agones):
    with agones.plane.start_controller_manager("disruption"):
        yield


@pytest.fixture(autouse=True)
async def empty_nodes(agones):
    """Closes the nodes on which other tests have left a pod, and afterwards reopens all."""
    used = agones.kubelet.used_nodes()
    for name in used:
        await agones.client.patch(NODES.path(None, name), {"spec": {"unschedulable": True}})
    await eventually(lambda: any(map(agones.kubelet.is_schedulable, used)), False)
    yield
    for node in await agones.client.items(NODES.path()):
        if node["spec"].get("unschedulable"):
            patch = {"metadata": {"annotations": None}, "spec": {"unschedulable": None}}
            await agones.client.patch(NODES.path(None, node["metadata"]["name"]), patch)


@pytest.fixture
def fleetscale(cli, agones):
    return lambda *arguments: asyncio.to_thread(cli, *arguments, "--kubeconfig", agones.plane.kubeconfig)


async def on_node(space, node):
    pods = await space.client.items(PODS.path(space.name))
    return {pod["metadata"]["name"] for pod in pods if pod["spec"].get("nodeName") == node}


async def a_match_and_two_spares(agones, space, kind, most, spec):
    """Returns their node, and the match's server."""
    await space.create(target := kind(3))
    await eventually(space.states, {"Ready": 3})
    match = await agones.allocate(space.name, "game")
    if most:
        await space.create(scaling(target, buffer(2, maxReplicas=most), sync=every(1), **spec))
    await add_agones_budget(space)
    node = (await space.servers())[match]["status"]["nodeName"]
    assert len(await on_node(space, node)) == 3
    return node, match


async def play_to_the_end(space, node, match, drain):
    await eventually(lambda: on_node(space, node), {match}, seconds=60)
    await steadily(lambda: space.names("Allocated"), {match})
    assert not drain.done()
    await space.set_status(match, state="Shutdown")


@pytest.mark.parametrize("case", OURS)
async def test_kubectl_drain_alone_ends_when_the_match_does(agones, space, kubectl, case):
    node, match = await a_match_and_two_spares(agones, space, *OURS[case])
    drain = asyncio.create_task(kubectl("drain", node, "--delete-emptydir-data", "--timeout=90s"))
    await play_to_the_end(space, node, match, drain)
    result = await drain
    assert (result.returncode, await on_node(space, node)) == (0, set()), result.stderr
    assert "disruption budget" in result.stderr
    assert len(await space.names("Ready")) >= 2


@pytest.mark.parametrize("case", ANY)
async def test_kubectl_drain_ends_after_our_drain(agones, space, kubectl, fleetscale, case):
    node, match = await a_match_and_two_spares(agones, space, *ANY[case])
    drain = asyncio.create_task(fleetscale("drain", "--node", node, "--timeout=90s"))
    await play_to_the_end(space, node, match, drain)
    assert (await drain).exit_code == 0
    result = await kubectl("drain", node, "--delete-emptydir-data", "--timeout=20s")
    assert (result.returncode, await on_node(space, node)) == (0, set()), result.stderr


@pytest.mark.parametrize(
    "case", ["only spare", "no owner", "cordoned by hand", "cordoned by hand on a set", "now", "used again"]
)
async def test_idle_servers_that_no_controller_removes_do_not_block_it(agones, space, kubectl, fleetscale, case):
    alone = {key: value for key, value in server("alone", owner=None).items() if key != "status"}
    await space.create(alone if case == "no owner" else game_set(1) if case.endswith("set") else fleet(1))
    await eventually(space.states, {"Ready": 1})
    await add_agones_budget(space)
    ((name, body),) = (await space.servers()).items()
    node = body["status"]["nodeName"]
    if case.startswith("cordoned"):
        await fleetscale("cordon", name, "-n", space.name)
    if case == "used again":
        await agones.allocate(space.name, "game")
        assert (await fleetscale("drain", "--node", node, "--timeout=0s")).exit_code == 1
        await space.set_status(name, state="RequestReady")
        await eventually(space.states, {"Ready": 1})
    flags = ["--now"] if case == "now" else []
    assert (await fleetscale("drain", "--node", node, "--timeout=15s", *flags)).exit_code == 0
    result = await kubectl("drain", node, "--delete-emptydir-data", "--timeout=15s")
    assert (result.returncode, await on_node(space, node)) == (0, set()), result.stderr
    await eventually(space.states, {} if case == "no owner" else {"Ready": 1})
