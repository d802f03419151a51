"""Players who wait: through the chart's gateway and Agones's real allocator, and by a FleetDemand on plain pods."""

import asyncio
import json
from contextlib import AsyncExitStack, asynccontextmanager

import aiohttp
import pytest

from autoscaler.kube.resources import DEMANDS
from tests.cluster.harness.layout import LOGS
from tests.cluster.harness.nodes import NODES
from tests.cluster.harness.shell import get, kubectl
from tests.cluster.support import allocator, chart
from tests.cluster.support.fixtures import VALUES
from tests.cluster.support.games import AgonesGame, FleetGame, PodGame, game_image
from tests.cluster.support.steps import eventually, settles
from tests.cluster.support.waiting import Startups, ThroughTheGateway, WithItsOwnQueue, percentile, play_tickets
from tests.support.gateway.sockets import PROTOCOLS, client_of

needs_the_allocator = pytest.mark.skipif(not allocator.IS_GIVEN, reason="AGONES must have Agones's allocator")
IN_ITS_NAMESPACE = ("--namespace", allocator.NAMESPACE)
TOKEN = "a-token-for-one-namespace"
BUFFER = 2


@pytest.fixture(scope="module")
async def gateway(agones):
    """Installs the chart, with the gateway's defaults if there is an allocator, and yields the gateway's address."""
    if not allocator.IS_GIVEN:
        await chart.TODAY.install(**VALUES)
        yield None
        return
    async with allocator.running_allocator():
        await kubectl("create", "secret", "generic", "demand-tokens", *IN_ITS_NAMESPACE, f"--from-literal=none={TOKEN}")
        # The tests are outside the nodes, where no Service's address leads anywhere.
        values = {"enabled": True, "service": {"type": "NodePort"}, "demandTokensSecret": "demand-tokens"}
        try:
            await chart.TODAY.install(**VALUES, gateway=values)
            (port,) = (await get("service", "fleetscale-gateway", *IN_ITS_NAMESPACE))["spec"]["ports"]
            yield NODES[0].address, port["nodePort"]
        finally:
            pods = "--selector=app.kubernetes.io/name=fleetscale-gateway"
            logs = await kubectl("logs", *IN_ITS_NAMESPACE, pods, "--tail=-1", "--prefix", "--ignore-errors")
            (LOGS / "gateway.log").write_text(logs)
            logs += await chart.save_logs("waiting")
            await chart.uninstall()
        assert "Traceback" not in logs


@asynccontextmanager
async def through(gateway, game):
    async with AsyncExitStack() as stack:
        clients = {}
        for protocol in PROTOCOLS:
            tunnel = allocator.tls_tunnel(gateway, await allocator.client_context(protocol))
            clients[protocol] = await stack.enter_async_context(
                client_of(protocol, await stack.enter_async_context(tunnel))
            )
        yield ThroughTheGateway(game, clients)


async def with_a_buffer(game):
    await game.release(await game_image())
    await game.autoscale(BUFFER, maximum=60)
    await settles(game, 0, BUFFER)


async def asleep(game):
    await game.release(await game_image())
    await game.autoscale(1, maximum=60, scaleToZero={"idleSeconds": 8})
    await eventually(lambda: game.space.status(game.autoscaler, "asleep"), True)
    await eventually(game.servers, [])


async def are_served_within_a_startup(game, matchmaker, players, *, tickets, over_seconds, buffer):
    """The start-up is taken in the same run, since servers that start together on two cores slow each other down."""
    async with Startups(game).watching() as startups:
        waits = await play_tickets(matchmaker, players, tickets, over_seconds)
        await settles(game, tickets, buffer)
    figures = {
        "wait": [round(percentile(waits, percent), 1) for percent in (50, 95)],
        "start-up": [round(percentile(startups.seconds, percent), 1) for percent in (50, 95)],
        "peak": startups.peak,
        "needed": tickets + buffer,
    }
    print(type(game).__name__, figures)
    assert percentile(waits, 95) <= percentile(startups.seconds, 95) + 3, figures
    assert startups.peak <= 1.15 * (tickets + buffer), figures
    assert len({match.server.uid for match in players.matches}) == tickets


SURGE = {"tickets": 16, "over_seconds": 4, "buffer": BUFFER}
SIX_TICKETS = {"tickets": 6, "over_seconds": 0, "buffer": 1}


async def counted(space):
    demands = await space.client.items(DEMANDS.path(space.name))
    totals = [demand["spec"]["totals"] for demand in demands if "totals" in demand["spec"]]
    return [sum(count["requests"] for total in totals for count in total[end]) for end in ("served", "gaveUp")]


@needs_the_allocator
async def test_six_tickets_through_the_gateway_wake_a_sleeping_set(gateway, space, agones, players):
    await asleep(game := AgonesGame(space, "arena", agones))
    async with through(gateway, game) as matchmaker:
        await are_served_within_a_startup(game, matchmaker, players, **SIX_TICKETS)
    assert matchmaker.refusals == 0


@needs_the_allocator
async def test_a_surge_through_the_gateway_waits_for_one_startup_of_a_fleet(gateway, space, agones, players):
    await with_a_buffer(game := FleetGame(space, "duel", agones))
    async with through(gateway, game) as matchmaker:
        await are_served_within_a_startup(game, matchmaker, players, **SURGE)
    await eventually(lambda: counted(space), [SURGE["tickets"], 0])


@needs_the_allocator
async def test_a_restart_of_the_gateway_answers_all_who_wait_and_takes_up_a_new_token(gateway, space, agones, players):
    game = FleetGame(space, "duel", agones)
    await game.release(await game_image())
    await game.autoscale(1, maxReplicas=0)
    url = "https://{}:{}/demand/{}/duel".format(*gateway, space.name)

    async def put(context):
        headers = {"Authorization": f"Bearer {TOKEN}"}
        async with aiohttp.ClientSession(headers=headers) as session:
            return (await session.put(url, json={"waiting": 0}, ssl=context)).status

    async def waiting():
        return sum(demand["spec"]["waiting"] for demand in await space.client.items(DEMANDS.path(space.name)))

    context = await allocator.client_context("rest")
    assert await put(context) == 403
    with pytest.raises(aiohttp.ClientError):
        await put(await allocator.client_context("rest", with_certificate=False))

    async with through(gateway, game) as matchmaker:
        tickets = asyncio.create_task(play_tickets(matchmaker, players, 2))
        await eventually(waiting, 2)
        grant = json.dumps({"stringData": {space.name: TOKEN}})
        await kubectl("patch", "secret", "demand-tokens", *IN_ITS_NAMESPACE, "--patch", grant)
        await kubectl("rollout", "restart", "deployment/fleetscale-gateway", *IN_ITS_NAMESPACE)
        await kubectl("rollout", "status", "deployment/fleetscale-gateway", *IN_ITS_NAMESPACE, "--timeout=2m")
        await eventually(lambda: put(context), 200)
        await game.autoscale(1)
        await tickets
    assert matchmaker.refusals >= 2
    await settles(game, 2, 1)


@pytest.mark.parametrize(("prepare", "load"), [(asleep, SIX_TICKETS), (with_a_buffer, SURGE)], ids=["asleep", "surge"])
async def test_a_fleet_demand_does_the_same_for_a_set_of_pods(gateway, space, players, prepare, load):
    await prepare(game := PodGame(space, "rooms"))
    matchmaker = WithItsOwnQueue(game)
    await matchmaker.start()
    await are_served_within_a_startup(game, matchmaker, players, **load)
