import asyncio
from functools import partial

from autoscaler.kube.quantities import quantity
from autoscaler.kube.resources import EVENTS, PODS
from tests.cluster.harness.downloads import Downloads
from tests.cluster.harness.images import push_pause
from tests.cluster.harness.nodes import NODES
from tests.cluster.harness.shell import apply, get, kubectl
from tests.cluster.support import chart
from tests.cluster.support.games import PodGame
from tests.cluster.support.steps import eventually, in_play, on_each, settles, spares_are_on


async def test_a_node_that_stops_with_the_leader_on_it_costs_only_its_own_matches(installed, games, players):
    await eventually(chart.has_leader)
    leaders_node = (await chart.leader())["spec"]["nodeName"]
    lost, other = sorted(NODES, key=lambda node: node.name != leaders_node)
    await kubectl("cordon", lost.name)
    await in_play(games, players, matches=1)
    await kubectl("uncordon", lost.name)
    await kubectl("cordon", other.name)
    await on_each(games, partial(spares_are_on, lost))
    doomed = await on_each(games, players.start)
    await on_each(games, partial(settles, matches=2))
    await kubectl("uncordon", other.name)

    players.excuse(doomed)
    lost.stop()
    await on_each(games, partial(spares_are_on, other))
    await on_each(games, players.start)
    assert set(players.lost) == set(doomed)

    lost.start()
    await on_each(games, partial(settles, matches=2))


async def test_servers_preempt_a_pools_placeholders_which_come_back_when_there_is_room(agones, games, players):
    space = games[0].space
    await push_pause(Downloads.from_environment(), "rancher/mirrored-pause:3.10.2")
    await chart.TODAY.install(platforms={"pods": True}, headroom={"placeholders": True})
    # Each node has room for just six servers, with or without the controller's two replicas of 100m.
    cores = quantity((await get("node", NODES[0].name))["status"]["allocatable"]["cpu"])
    millicores = int((1000 * float(cores) - 200) / 6.1)
    for game in games:
        sidecar = 0 if isinstance(game, PodGame) else 30
        game.container = {"resources": {"requests": {"cpu": f"{millicores - sidecar}m"}}}
    await in_play(games, players, matches=1, buffer=1)
    room = 12 - 2 * len(games)
    pool = {"apiVersion": "fleetscale.dev/v1", "kind": "FleetPool", "metadata": {"name": "all"}}
    await apply(pool | {"spec": {"selector": {}, "headroom": {"servers": room}}}, namespace=space.name)

    async def running_placeholders():
        pods = await space.client.items(PODS.path(space.name), selector="fleetscale.dev/pool")
        running = sum(pod["status"]["phase"] == "Running" for pod in pods)
        return running, await space.status(pool, "headroomReady")

    await eventually(running_placeholders, (room, room))
    surge = await on_each(games, partial(players.start_many, number=2))
    await on_each(games, partial(settles, matches=3, buffer=1))
    events = await space.client.items(EVENTS.path(space.name))
    preempted = {event["involvedObject"]["name"] for event in events if event.get("reason") == "Preempted"}
    assert len(preempted) >= 2 * len(games)
    assert {name.partition("-")[0] for name in preempted} == {"all"}

    await asyncio.gather(*map(players.end, surge))
    await eventually(running_placeholders, (room, room))
