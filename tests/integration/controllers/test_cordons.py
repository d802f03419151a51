"""The controller's cordons on a real API server. Agones's controllers and the kubelet are stand-ins.

Most tests play on a Fleet, a set of GameServers and a set of pods at once, under a controller that has only the
permissions that the chart gives it.
"""

import asyncio
import signal
import sys
from contextlib import AsyncExitStack, asynccontextmanager

import pytest

from autoscaler.kube.resources import NODES
from autoscaler.sandbox.agones_stand_in import GAMESERVERS
from tests.support.cluster import eventually, new_space, steadily
from tests.support.cordons import CORDONED, MATCHMAKER_LABELS, cordon_of, labelled_spec, retiring, traces_on
from tests.support.installed import installed_controller
from tests.support.manifests import AGONES_KIND, autoscaler, buffer, every, fleet, node, server, servers
from tests.support.planes import plane_and_client
from tests.support.platforms import is_free, running_game
from tests.support.proxy import refusal
from tests.support.workloads import scaling

# A controller here watches every namespace and every node, so it gets an API server of its own.
plane, client = plane_and_client()
on_the_fleet_alone = pytest.mark.parametrize("lobbies", [["Agones Fleet"]], indirect=True, ids=["Fleet"])


@pytest.fixture
def start(plane, tmp_path):
    @asynccontextmanager
    async def start(proxy=None):
        async with installed_controller(plane, tmp_path / "log", proxy=proxy, platforms={"pods": True}) as controller:
            yield controller
        log = controller.log.read_text()
        assert "Traceback" not in log
        assert "forbidden" not in log

    return start


@pytest.fixture
def command(plane):
    async def command(*arguments):
        program = [sys.executable, "-m", "autoscaler", *arguments, "--kubeconfig", plane.kubeconfig]
        child = await asyncio.create_subprocess_exec(*program, stdout=asyncio.subprocess.PIPE)
        output, _ = await child.communicate()
        assert child.returncode == 0, output
        return output.decode()

    return command


class Lobby:
    """One platform's target with a buffer of two, and one server in use on a node that it has to itself."""

    def __init__(self, platform, game):
        self.game, self.space, self.label = game, game.space, MATCHMAKER_LABELS[platform]
        self.scaler = scaling(game.target, buffer(2), sync=every(1), retire=retiring(platform, leavingNodes=True))

    async def begin(self):
        await self.space.create(self.scaler)
        await eventually(self.game.size, (2, 2))
        self.playing, server = min((await self.game.servers()).items())
        self.node = server["spec"].get("nodeName") or f"{self.space.name}-own"
        if self.game.platform.servers == GAMESERVERS:
            await self.space.client.create(NODES.path(), node(self.node))
            await self.space.set_status(self.playing, nodeName=self.node)
        await self.game.claim(self.playing)
        await eventually(self.state, (2, {}))
        self.before = await self.marks()

    async def close_node(self):
        await self.space.client.patch(NODES.path(None, self.node), {"spec": {"unschedulable": True}})
        await eventually(self.state, (2, {self.playing: "LeavingNode"}))
        assert self.label not in (await self.marks())[0]

    async def state(self):
        """How many servers a matchmaker could claim, and the cordons."""
        servers = await self.game.servers()
        free = sum(is_free(each) and self.label in each["metadata"]["labels"] for each in servers.values())
        return free, {name: cordon_of(each) for name, each in servers.items() if traces_on(each)}

    async def marks(self):
        metadata = (await self.game.servers())[self.playing]["metadata"]
        return metadata["labels"], metadata.get("annotations")

    async def is_restored(self):
        await eventually(self.marks, self.before, seconds=20)


@pytest.fixture
async def lobbies(client, request):
    async with AsyncExitStack() as stack:
        found = []
        for platform in getattr(request, "param", MATCHMAKER_LABELS):
            space = await stack.enter_async_context(new_space(client))
            game = await stack.enter_async_context(running_game(platform, space, 2, **labelled_spec(platform)))
            found.append(Lobby(platform, game))
        yield found


async def each_of(lobbies, *steps):
    async def play(lobby):
        for step in steps:
            await step(lobby)

    await asyncio.gather(*map(play, lobbies))


def delete_autoscaler(lobby):
    return lobby.space.delete(lobby.scaler)


def delete_rule(lobby):
    return lobby.space.patch(lobby.scaler, {"spec": {"retire": {"leavingNodes": None}}})


def delete_retire(lobby):
    return lobby.space.patch(lobby.scaler, {"spec": {"retire": None}})


def advise(lobby):
    return lobby.space.patch(lobby.scaler, {"spec": {"mode": "Advise"}})


async def bring_rule_back(lobby):
    await lobby.space.patch(lobby.scaler, {"spec": lobby.scaler["spec"] | {"mode": "Apply"}})


async def test_labels_come_back_when_the_rule_or_the_autoscaler_goes(start, lobbies):
    async with start():
        await each_of(lobbies, Lobby.begin)
        for undo in (delete_rule, delete_retire, advise):
            await each_of(lobbies, Lobby.close_node, undo, Lobby.is_restored, bring_rule_back)
        await each_of(lobbies, Lobby.close_node, delete_autoscaler, Lobby.is_restored)


async def test_labels_come_back_when_that_happens_while_the_controller_is_dead(start, lobbies):
    async with start() as controller:
        await each_of(lobbies, Lobby.begin, Lobby.close_node)
        controller.stop(signal.SIGKILL)
    await each_of(lobbies, delete_rule)
    async with start() as controller:
        await each_of(lobbies, Lobby.is_restored, bring_rule_back, Lobby.close_node)
        controller.stop(signal.SIGKILL)
    await each_of(lobbies, delete_autoscaler)
    async with start():
        await each_of(lobbies, Lobby.is_restored)


@on_the_fleet_alone
async def test_labels_come_back_although_no_autoscaler_is_left_to_have_servers_watched(start, lobbies):
    async with start():
        await each_of(lobbies, Lobby.begin, Lobby.close_node, delete_autoscaler, Lobby.is_restored)
        await each_of(lobbies, lambda lobby: lobby.space.create(lobby.scaler), Lobby.close_node)
    await each_of(lobbies, delete_autoscaler)
    async with start():
        await each_of(lobbies, Lobby.is_restored)


@on_the_fleet_alone
async def test_labels_come_back_when_an_autoscaler_of_agones_takes_over(start, lobbies):
    (lobby,) = lobbies
    async with start():
        await each_of(lobbies, Lobby.begin, Lobby.close_node)
        await lobby.space.create(autoscaler(buffer(2), api_version=AGONES_KIND))
        await eventually(lambda: lobby.space.reason(lobby.scaler), "Yielding")
        await lobby.is_restored()


async def test_an_operators_cordon_is_replaced_and_stays_until_its_label_is_taken_off(start, lobbies, command):
    async def keeps_it(lobby):
        cordons = dict.fromkeys([lobby.playing, lobby.idle], "Manual")
        await eventually(lobby.state, (2, cordons))
        await eventually(lambda: lobby.space.status(lobby.scaler, "cordoned"), {"Manual": 2})
        await delete_autoscaler(lobby)
        await steadily(lobby.state, (2, cordons))
        await lobby.game.edit(lobby.playing, {"metadata": {"labels": {CORDONED: None}}})

    async with start():
        await each_of(lobbies, Lobby.begin)
        for lobby in lobbies:
            lobby.idle = min(await lobby.game.names() - {lobby.playing})
        await command(
            "cordon", *(f"{each.space.name}/{name}" for each in lobbies for name in (each.playing, each.idle))
        )
        await each_of(lobbies, keeps_it, Lobby.is_restored)


async def test_a_drain_under_the_rule_ends_with_the_match_and_leaves_the_node_empty(start, lobbies, command):
    async def drain(lobby):
        draining = asyncio.create_task(command("drain", "--node", lobby.node, "--timeout=30s"))
        await eventually(lobby.state, (2, {lobby.playing: "LeavingNode"}))
        await eventually(lambda: lobby.space.status(lobby.scaler, "cordoned"), {"LeavingNode": 1})
        assert not draining.done()
        await lobby.game.edit(lobby.playing, lobby.game.platform.release)
        assert f"{lobby.space.name}/{lobby.playing}" in await draining
        await eventually(lobby.game.size, (2, 2))
        await eventually(lobby.state, (2, {}))
        servers = (await lobby.game.servers()).values()
        assert lobby.node not in {each["spec"].get("nodeName") or each["status"]["nodeName"] for each in servers}

    async with start():
        await each_of(lobbies, Lobby.begin, drain)


async def cordons(space):
    return {name: cordon_of(each) for name, each in (await space.servers()).items() if cordon_of(each)}


async def going_node(space):
    taint = {"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}
    await space.client.create(NODES.path(), node(space.name, taints=[taint]))
    return space.name


async def test_a_server_that_refuses_its_cordon_does_not_hold_up_the_others(start, space, proxy):
    marked = server("marked", annotations={"fleetscale.dev/ops-state": "Maintaining"})
    scaler = autoscaler(buffer(1), retire={"leavingNodes": True})
    await space.create(fleet(2), marked, server("doomed", "Allocated", await going_node(space)), scaler)
    proxy.interfere = lambda request: refusal(422) if request.method == "PATCH" and "marked" in request.path else None
    async with start(proxy):
        await eventually(lambda: cordons(space), {"doomed": "LeavingNode"}, seconds=20)
        proxy.interfere = lambda request: None
        await eventually(lambda: cordons(space), {"doomed": "LeavingNode", "marked": "Maintaining"})


async def test_a_pause_stops_a_long_run_of_removals_at_their_deadline(start, space, proxy):
    """The deadline drops players, so an operator who sees a mistake must be able to stop it."""
    since = {"fleetscale.dev/cordoned-since": "2020-01-01T00:00:00Z"}
    overdue = servers(80, "Allocated", labels={CORDONED: "LeavingNode"}, annotations=since)
    scaler = autoscaler(buffer(1), retire={"deadline": "1h", "removeLabels": []})
    await space.create(fleet(81), *overdue, scaler)

    def removals():
        return sum("/gameservers/" in path for _, path in proxy.writes)

    def is_removal(request):
        return request.method == "PATCH" and "/gameservers/" in request.path

    is_paused = asyncio.Event()
    proxy.hold = lambda request: is_paused.wait() if is_removal(request) else None
    proxy.delay = lambda request: 0.15 if is_removal(request) else 0
    async with start(proxy):
        await eventually(lambda: removals() > 0, longest_pause=0.02)
        await space.patch(scaler, {"metadata": {"annotations": {"fleetscale.dev/paused": "true"}}})
        is_paused.set()
        await asyncio.sleep(1.5)
        assert removals() < 40
        proxy.delay = lambda request: 0
        await space.patch(scaler, {"metadata": {"annotations": None}})
        await eventually(space.names, set())
