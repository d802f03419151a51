"""Marks, drains, lost nodes and futile replacements, with no `retire` unless said. The kubelet is a stand-in."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from autoscaler.kube.resources import NODES
from autoscaler.sandbox.agones_stand_in import FLEET_LABEL, state_of
from tests.support.cluster import eventually, steadily
from tests.support.cordons import cordon_of
from tests.support.manifests import buffer, counter, every, fleet, game_set
from tests.support.peer.kubelet_stand_in import KubeletStandIn
from tests.support.players import READY_FIRST, Players, join
from tests.support.workloads import scaling

on_both = pytest.mark.parametrize("kind", [fleet, game_set], ids=["Fleet", "set"])


@asynccontextmanager
async def tainted(space, nodes, key):
    async def set_taints(taints):
        for node in nodes:
            await space.client.patch(NODES.path(None, node), {"spec": {"taints": taints}})

    await set_taints([{"key": key, "effect": "NoSchedule"}])
    try:
        yield
    finally:
        await set_taints(None)


async def seated(agones, space, states):
    """Returns the server that a player gets. The allocator's cache may lag, so it tries again."""
    async with asyncio.timeout(30):
        while not (name := await join(agones, space, states)):
            await asyncio.sleep(0.2)
    return name


async def nodes_of(space):
    return {server.get("status", {}).get("nodeName") for server in (await space.servers()).values()}


async def within_reach(space, state="Ready"):
    servers = (await space.servers()).items()
    return {name for name, body in servers if state_of(body) == state and FLEET_LABEL in body["metadata"]["labels"]}


@asynccontextmanager
async def drained(cli, agones, node):
    """Yields the task of a drain, and afterwards gives the node back."""

    def run(*arguments):
        return asyncio.to_thread(cli, *arguments, "--node", node, "--kubeconfig", agones.plane.kubeconfig)

    drain = asyncio.create_task(run("drain", "--timeout=120s"))
    try:
        yield drain
    finally:
        await drain
        await run("uncordon")
    assert drain.result().exit_code == 0


@on_both
async def test_replacing_stops_when_the_scheduler_ignores_the_taint(agones, space, kind, monkeypatch):
    target = kind(capacity=10)
    scaler = scaling(target, counter(30), sync=every(1), retire={"leavingNodes": True})
    await space.create(target, scaler)
    await eventually(space.states, {"Ready": 3})
    for _ in range(11):
        await seated(agones, space, ["Allocated", "Ready"])
    await eventually(space.states, {"Ready": 3, "Allocated": 2})
    in_use, seen = await within_reach(space, "Allocated"), set()

    async def reach():
        seen.update(await space.servers())
        return len(await within_reach(space)), await within_reach(space, "Allocated")

    used = await nodes_of(space)
    unused = {node["metadata"]["name"] for node in await space.client.items(NODES.path())} - used
    monkeypatch.setattr(KubeletStandIn, "is_schedulable", lambda *_: True)
    async with tainted(space, [*sorted(unused), *used], "karpenter.sh/disrupted"):
        await eventually(lambda: space.reason(scaler, "Degraded"), "ReplacementsLeaving")
        await eventually(reach, (3, in_use), seconds=60)
        await asyncio.sleep(5)
        await steadily(reach, (3, in_use), seconds=5)
        assert len(seen) <= 15
        assert await space.event_count("ServersFailing") == 0


@pytest.mark.parametrize(
    ("kind", "is_autoscaled", "kept"),
    [(fleet, True, 4), (game_set, True, 4), (game_set, False, 4), (fleet, False, 3)],
    ids=["Fleet", "set", "set alone", "Fleet alone"],
)
async def test_a_drain_keeps_the_buffer(agones, space, cli, kind, is_autoscaled, kept):
    await space.create(target := kind(4))
    if is_autoscaled:
        await space.create(scaling(target, buffer(4), sync=every(1)))
    await eventually(space.states, {"Ready": 4})
    node = min(await nodes_of(space))
    async with drained(cli, agones, node) as drain:
        while not drain.done():
            assert len(await within_reach(space)) >= kept
        await eventually(space.states, {"Ready": 4})
        assert node not in await nodes_of(space)


@on_both
async def test_a_drain_of_busy_lobbies_turns_nobody_away(agones, space, kind, cli):
    target = kind(capacity=8, scheduling="Distributed")
    await space.create(target, scaling(target, counter(12), sync=every(2)))
    await eventually(space.states, {"Ready": 2})
    node = min(await nodes_of(space))
    async with Players(agones, space, READY_FIRST).playing() as players:
        await eventually(lambda: len(players.joined) >= 20)
        async with drained(cli, agones, node):
            pass
    assert players.harm() == {}
    assert players.writes["cordons for LeavingNode"] > 0


@on_both
async def test_marked_servers_and_those_on_a_lost_node_get_no_allocation(agones, space, kind):
    target = kind(capacity=100)
    await space.create(target, scaling(target, buffer(2), sync=every(1)))
    await eventually(space.states, {"Ready": 2})
    marked = await seated(agones, space, ["Ready"])
    await space.annotate(marked, {"agones.dev/sdk-ops-state": "WaitToBeDeleted"})

    async def cordon():
        return cordon_of((await space.servers())[marked])

    await eventually(cordon, "WaitToBeDeleted")
    await eventually(lambda: join(agones, space, ["Allocated"]), None)
    await eventually(space.states, {"Ready": 2, "Allocated": 1})

    before = set(await space.servers())
    async with tainted(space, await nodes_of(space), "node.kubernetes.io/unreachable"):

        async def spares():
            found = await within_reach(space)
            return len(found), found & before

        await eventually(spares, (2, set()))
        assert await seated(agones, space, ["Ready"]) not in before
