"""Runs the gateway as the chart does, and behind it Agones's allocator service or its stand-in. It kills either."""

import asyncio
import signal
from contextlib import AsyncExitStack, asynccontextmanager

from autoscaler.sandbox.allocator_stand_in import allocator_stand_in
from autoscaler.sandbox.process import LOOPBACK, free_ports
from tests.chaos.tickets.calls import caller_of
from tests.chaos.tickets.ledger import Down, TicketLedger
from tests.chaos.waiting import within
from tests.support.installed_gateway import installed_gateway
from tests.support.peer.allocator import real_allocator

# A pod gets this long after SIGTERM.
_GRACE_SECONDS = 30
_TROUBLES = ("Traceback", "The line failed", "The cluster side failed")


class _RestartableStandIn:
    def __init__(self, client):
        (self._port,) = free_ports(1)
        self.url = f"http://{LOOPBACK}:{self._port}"
        self._client = client
        self._running = AsyncExitStack()

    async def start(self):
        await self.stop()
        await self._running.enter_async_context(allocator_stand_in(self._client, port=self._port, round_seconds=0.25))

    async def stop(self):
        await self._running.aclose()


class Services:
    """The stand-in for the allocator has no gRPC, so `protocols` says what a matchmaker can use."""

    def __init__(self, plane, gateway, allocator, caller):
        self.gateway = gateway
        self.caller = caller
        self.ledger = TicketLedger()
        self._plane = plane
        self._allocator = allocator
        self._is_real = not isinstance(allocator, _RestartableStandIn)
        self.protocols = ("REST", "gRPC") if self._is_real else ("REST",)
        self._gateway_turn = asyncio.Lock()
        self._allocator_turn = asyncio.Lock()
        self._exits = []

    async def kill_gateway(self):
        async with self._gateway_turn:
            self._note_exit("gateway", self.gateway.process)
            with self.ledger.outage(Down.GATEWAY_KILLED):
                self.gateway.kill()
                await self.gateway.start()

    async def stop_gateway(self):
        """Sends SIGTERM. With no Service to take it out of, clients go on calling it to the last."""
        async with self._gateway_turn:
            with self.ledger.outage(Down.GATEWAY_STOPPED):
                process = self.gateway.process
                process.send(signal.SIGTERM)
                await within(_GRACE_SECONDS, process.has_exited)
                if status := process.stop(signal.SIGKILL):
                    self._exits.append(f"the gateway ended with status {status} after SIGTERM")
                await self.gateway.start()

    async def kill_allocator(self):
        async with self._allocator_turn:
            with self.ledger.outage(Down.ALLOCATOR_KILLED):
                if self._is_real:
                    self._note_exit("allocator", self._allocator.process)
                    self._allocator.kill()
                await self._allocator.start()

    async def restart_api_server(self):
        with self.ledger.outage(Down.API_SERVER):
            await self._plane.restart_api_server()

    def problems(self):
        """Call this once, when no call is in flight any more."""
        self._note_exit("gateway", self.gateway.process)
        if self._is_real:
            self.ledger.read_allocator_log(self._allocator.process.log)
        log = self.gateway.log.read_text(errors="replace")
        troubles = [f"the gateway's log has {words!r}" for words in _TROUBLES if words in log]
        return [*self._exits, *troubles, *self.ledger.problems()]

    def _note_exit(self, name, process):
        if process.has_exited():
            self._exits.append(f"the {name} exited by itself")


@asynccontextmanager
async def running_services(plane, client, agones, log, *flags, **settings):
    """Without `agones`, the allocator is a stand-in. The rest is as for `installed_gateway`."""
    async with AsyncExitStack() as stack:
        if agones:
            allocator = upstream = await stack.enter_async_context(real_allocator(agones))
        else:
            allocator = _RestartableStandIn(client)
            stack.push_async_callback(allocator.stop)
            await allocator.start()
            upstream = allocator.url
        # An API server that has just restarted refuses everybody until it has read the roles.
        replica = installed_gateway(plane, log, upstream, *flags, may_be_refused=True, **settings)
        gateway = await stack.enter_async_context(replica)
        caller = await stack.enter_async_context(caller_of(gateway))
        yield Services(plane, gateway, allocator, caller)
