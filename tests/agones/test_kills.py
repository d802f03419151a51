"""A surge through the gateway and Agones's real allocator service, while each part in turn is killed.

`tests/chaos/tickets` says how a server that nobody was told of is put down to its cause.
"""

import asyncio
import signal
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from itertools import cycle
from types import SimpleNamespace

import pytest

from autoscaler.kube.background import in_background
from autoscaler.kube.resources import DEMANDS
from autoscaler.platforms.agones import GAMESERVERS
from autoscaler.sandbox.stand_in_cache import LaggingCache
from crds.fleetdemand import DEFAULT_TTL_SECONDS
from tests.chaos.ledger import annotation
from tests.chaos.tickets.calls import TICKET, Habits, Outcome, caller_of, request_for
from tests.chaos.tickets.ledger import Cause, Down, TicketLedger
from tests.chaos.tickets.services import running_services
from tests.support.cluster import eventually, new_space
from tests.support.installed import installed_controller
from tests.support.installed_gateway import installed_gateway
from tests.support.manifests import autoscaler, buffer, every, fleet
from tests.support.peer.allocator import real_allocator
from tests.support.proxy import STATUS, proxy_to, refusal

TICKETS = 36
SURGE_SECONDS = 6
SCALER = autoscaler(buffer(2, maxReplicas=100), sync=every(2))
PATIENT = [Habits("REST", None, 0.5), Habits("gRPC", None, 0.5)]
HASTY = [Habits(protocol, 0.7, 0.3, sends_key) for protocol in ("REST", "gRPC") for sends_key in (True, False)]

KEYED = [habits._replace(sends_key=True) for habits in PATIENT * 2 + HASTY]


@pytest.fixture
async def space(agones, monkeypatch):
    """Servers take 2 s to start, so that a line forms."""
    monkeypatch.setattr(agones.kubelet, "pace", replace(agones.kubelet.pace, startup=2))
    async with in_background(restart_if_crashed(agones)), new_space(agones.client) as space:
        yield space


async def restart_if_crashed(agones):
    """Agones's controller crashes if a Fleet, such as an earlier test's, goes while its watch is broken."""
    while True:
        await asyncio.sleep(0.5)
        if agones.controller.has_exited():
            agones.restart_controller()


@asynccontextmanager
async def watching(space, on_server):
    def changed(name):
        if name in cache.objects:
            on_server(cache.objects[name])

    cache = LaggingCache(space.client, GAMESERVERS.path(space.name), changed)
    async with in_background(cache.run()):
        yield


class Surge:
    def __init__(self, space, services):
        self._space = space
        self._services = services
        self._allocating = asyncio.Event()
        self.waiting = 0

    def on_server(self, server):
        self._services.ledger.note_server(server)
        if server.get("status", {}).get("state") == "Allocated":
            self._allocating.set()

    async def play(self, habits, strike):
        """Strikes while the line is being served, just as a server is allocated. Returns when all have one."""
        async with asyncio.timeout(120), asyncio.TaskGroup() as tasks:
            for number, own in zip(range(TICKETS), cycle(habits)):
                tasks.create_task(self._serve(number, own))
            while not (self._served() >= 6 and self.waiting >= 6):
                assert self._served() < TICKETS, "no line formed"
                self._allocating.clear()
                await self._allocating.wait()
            await strike()

    def _served(self):
        return sum(bool(ticket.servers) for ticket in self._services.ledger.tickets.values())

    async def _serve(self, number, habits):
        await asyncio.sleep(number * SURGE_SECONDS / TICKETS)
        ticket = f"{self._space.name}-{number}"
        record = self._services.ledger.tickets[ticket]
        record.has_key = habits.sends_key
        self.waiting += 1
        request = request_for(ticket, self._space.name, ["game"])
        await self._services.caller.until_served(request, habits, lambda: True, record.calls.append)
        self.waiting -= 1


# For each victim, the causes by which a ticket with no key may be allocated a server that it is not told of. A client
# that hangs up adds those of its own.
VICTIMS = {
    "the gateway, by SIGTERM": set(),
    "the gateway": {Cause.BROKEN_CALL},
    "the controller": set(),
    "the allocator": {Cause.BROKEN_CALL},
    "the API server": {Cause.ALLOCATOR},
}


@pytest.mark.parametrize("victim", VICTIMS)
@pytest.mark.parametrize("habits", [KEYED, PATIENT * 2 + HASTY], ids=["keyed", "mixed"])
async def test_the_gateway_gives_no_ticket_a_second_server(victim, habits, agones, space, tmp_path):
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        may_be_refused = victim == "the API server"
        controller = await enter(
            installed_controller(agones.plane, tmp_path / "first.log", may_be_refused=may_be_refused)
        )
        services = await enter(running_services(agones.plane, space.client, agones, tmp_path / "gateway.log"))
        surge = Surge(space, services)
        await enter(watching(space, surge.on_server))
        await space.create(fleet(2), SCALER)
        await eventually(space.states, {"Ready": 2})

        async def kill_controller():
            controller.stop(signal.SIGKILL)
            await asyncio.sleep(2)
            await enter(installed_controller(agones.plane, tmp_path / "second.log"))

        strikes = {
            "the gateway, by SIGTERM": services.stop_gateway,
            "the gateway": services.kill_gateway,
            "the controller": kill_controller,
            "the allocator": services.kill_allocator,
            "the API server": services.restart_api_server,
        }
        try:
            await surge.play(habits, strikes[victim])
        except TimeoutError:
            last = [ticket.calls[-1:] for ticket in services.ledger.tickets.values() if not ticket.told]
            pytest.fail(f"{len(last)} tickets still wait, with the servers {await space.states()}. Last calls: {last}")

        # Demand ends, and the Fleet goes back to its matches and its buffer.
        await eventually(lambda: reported_waiting(space), 0, seconds=30)
        await eventually(lambda: spare(space), 2, seconds=120, longest_pause=1)
        for server in (await space.servers()).values():
            services.ledger.note_server(server)
        assert services.problems() == []

    ledger = services.ledger
    print(dict(ledger.counts()))
    assert len({ticket.told for ticket in ledger.tickets.values()} - {None}) == TICKETS
    assert len(await space.names("Allocated")) == TICKETS + len(ledger.untold())
    assert [untold for untold in ledger.untold() if ledger.tickets[untold[0]].has_key] == []
    of_hanging_up = {Cause.CROSSED, Cause.NOT_KEPT} if victim.startswith("the gateway") else {Cause.CROSSED}
    assert {cause for _, _, cause in ledger.untold()} <= VICTIMS[victim] | of_hanging_up
    outcomes = {call.outcome for ticket in ledger.tickets.values() for call in ticket.calls}
    if victim == "the gateway":
        assert Outcome.BROKEN in outcomes
    if victim == "the gateway, by SIGTERM":
        assert Outcome.BROKEN not in outcomes


async def test_the_demand_of_a_gateway_that_never_comes_back_lapses(agones, space, tmp_path):
    async with (
        installed_controller(agones.plane, tmp_path / "fleetscale.log"),
        running_services(agones.plane, space.client, agones, tmp_path / "gateway.log") as services,
    ):
        await space.create(fleet(2), SCALER)
        await eventually(space.states, {"Ready": 2})
        agones.kubelet.pace = replace(agones.kubelet.pace, startup=5)
        async with asyncio.TaskGroup() as tasks:
            requests = [request_for(str(number), space.name, ["game"]) for number in range(12)]
            pairs = zip(requests, cycle(PATIENT))
            calls = [tasks.create_task(services.caller.call(request, habits)) for request, habits in pairs]
            await eventually(space.replicas, 14)
            services.gateway.kill()

        assert Counter(call.result().outcome for call in calls) == {Outcome.SERVED: 2, Outcome.BROKEN: 10}
        # The servers of a lapsed report stay for one more start-up, in case its players come back.
        await eventually(space.replicas, 4, seconds=DEFAULT_TTL_SECONDS + 30, longest_pause=1)
        assert await reported_waiting(space) >= 10


async def reported_waiting(space):
    demands = await space.client.items(DEMANDS.path(space.name))
    return sum(demand["spec"].get("waiting", 0) for demand in demands) if demands else None


async def spare(space):
    return await space.replicas() - len(await space.names("Allocated"))


@asynccontextmanager
async def allocator_behind_proxy(agones, folder):
    async with proxy_to(agones.plane, folder / "kubeconfig") as proxy:
        names = ("folder", "authority", "certificate", "private_key", "token")
        plane = SimpleNamespace(port=proxy.port, **{name: getattr(agones.plane, name) for name in names})
        async with real_allocator(replace(agones, plane=plane)) as allocator:
            yield allocator, proxy


def on_next_allocation(proxy, strike):
    """Strikes when the API server has allocated a server, and the allocator has yet to hear of it."""

    def answer(request):
        if request.method == "PUT" and "/gameservers/" in request.path and request[STATUS] == 200:
            proxy.replace_answer = lambda request: None
            return strike()
        return None

    proxy.replace_answer = answer


@pytest.mark.parametrize("victim", ["the gateway", "the allocator", "the API server's answer"])
async def test_a_kill_just_after_the_write_costs_no_server_with_a_key_and_one_without(victim, agones, space, tmp_path):
    """With no key, a direct call loses as many. A request that counts a player must count it once."""
    await space.create(fleet(12, capacity=10))
    await eventually(space.states, {"Ready": 12})
    async with (
        allocator_behind_proxy(agones, tmp_path) as (allocator, proxy),
        installed_gateway(agones.plane, tmp_path / "gateway.log", allocator) as gateway,
        caller_of(gateway) as through,
        caller_of(allocator) as direct,
    ):
        killed = {"the gateway": gateway, "the allocator": allocator}.get(victim)

        async def servers_for(ticket, caller, habits, **fields):
            request = request_for(ticket, space.name, ["game"]) | fields
            on_next_allocation(proxy, killed.kill if killed else lambda: refusal(504))
            call = await caller.call(request, habits)
            if killed:
                assert call.outcome is Outcome.BROKEN
                await killed.start()
                told = await caller.until_served(request, habits, lambda: True, lambda _: None)
            else:
                told = call.text
            servers = await space.servers()
            assert annotation(servers[told], TICKET) == ticket
            return [server for server in servers.values() if annotation(server, TICKET) == ticket]

        for habits in KEYED[:2]:
            assert len(await servers_for(habits.protocol, through, habits)) == 1
        assert len(await servers_for("no key", through, PATIENT[0])) == 2
        if killed is not gateway:
            assert len(await servers_for("direct", direct, PATIENT[0])) == 2
        if killed:
            for habits in KEYED[:2]:
                joins = {"players": {"action": "Increment", "amount": 1}}
                (server,) = await servers_for(f"counts over {habits.protocol}", through, habits, counters=joins)
                assert server["status"]["counters"]["players"]["count"] == 1


async def test_servers_that_the_allocator_forgot_when_its_writes_failed_reach_those_who_wait(agones, space, tmp_path):
    await space.create(fleet(2), autoscaler(buffer(2, maxReplicas=2)))
    await eventually(space.states, {"Ready": 2})
    request = request_for("ticket", space.name, ["game"])
    async with allocator_behind_proxy(agones, tmp_path) as (allocator, proxy), caller_of(allocator) as direct:
        proxy.interfere = lambda request: refusal(503) if request.method == "PUT" else None
        assert (await direct.call(request, PATIENT[0])).outcome is Outcome.REFUSED
        proxy.interfere = lambda request: None

        async with (
            installed_controller(agones.plane, tmp_path / "fleetscale.log"),
            installed_gateway(agones.plane, tmp_path / "gateway.log", allocator) as gateway,
            caller_of(gateway) as caller,
        ):
            assert (await direct.call(request, PATIENT[0])).outcome is Outcome.REFUSED
            assert await space.states() == {"Ready": 2}
            call = await caller.call(request, Habits("REST", 30, 0))
    assert call.outcome is Outcome.SERVED


@pytest.mark.parametrize(("servers", "outcome"), [(2, Outcome.SERVED), (1, Outcome.REFUSED)])
async def test_with_no_gateway_the_allocator_allocates_a_server_that_it_tells_nobody_of(
    servers, outcome, agones, space, tmp_path
):
    """One call, whose update works and loses its answer. So even a refusal can hide an allocation."""
    await space.create(fleet(servers))
    await eventually(space.states, {"Ready": servers})
    ledger = TicketLedger()
    lost = []

    def lose_first_answer(request):
        if request.method == "PUT" and "/gameservers/" in request.path and request[STATUS] == 200 and not lost:
            lost.append(request.path)
            return refusal(504)
        return None

    async with allocator_behind_proxy(agones, tmp_path) as (allocator, proxy), caller_of(allocator) as caller:
        proxy.replace_answer = lose_first_answer
        with ledger.outage(Down.API_SERVER):
            call = await caller.call(request_for(space.name, space.name, ["game"]), PATIENT[0])

    ledger.tickets[space.name].calls.append(call)
    for server in (await space.servers()).values():
        ledger.note_server(server)
    ledger.read_allocator_log(allocator.process.log)
    assert (call.outcome, await space.states()) == (outcome, {"Allocated": servers})
    assert [cause for _, _, cause in ledger.untold()] == [Cause.ALLOCATOR]
