"""Matchmakers whose tickets wait for a server, and a watch that times the servers' start-ups."""

import asyncio
import json
import time
from contextlib import asynccontextmanager
from math import ceil

from autoscaler.kube.background import in_background
from autoscaler.kube.cache import WatchCache, with_header
from autoscaler.kube.resources import DEMANDS
from crds.fleetdemand import to_micro_timestamp
from tests.support.gateway.sockets import request_for

_NONE_FREE = 8


def percentile(values, percent):
    return sorted(values)[ceil(len(values) * percent / 100) - 1]


class Startups:
    """Has the seconds from each new server's creation until it could take players, and the most servers at once."""

    def __init__(self, game):
        self.seconds = []
        self.peak = 0
        self._game = game
        self._starting = {}
        self._cache = WatchCache(
            game.space.client,
            game.resource,
            self._decode,
            on_change=self._changed,
            namespace=game.space.name,
            selector=f"app={game.name}",
        )

    @asynccontextmanager
    async def watching(self):
        async with in_background(self._cache.run()):
            while not self._cache.fresh:
                await asyncio.sleep(0.05)
            yield self

    def _decode(self, raw):
        body = json.loads(bytes(raw))
        body.setdefault("status", {})
        return with_header(raw, None if "deletionTimestamp" in body["metadata"] else self._game.read(body))

    def _changed(self, old, new):
        self.peak = max(self.peak, len(self._cache.records))
        if new and new.state == "Starting":
            self._starting.setdefault(new.uid, time.monotonic())
        elif new and new.uid in self._starting:
            self.seconds.append(time.monotonic() - self._starting.pop(new.uid))


class ThroughTheGateway:
    """Asks for each ticket by itself, in turns over each protocol, and again 2 s after a refusal."""

    def __init__(self, game, clients):
        self.refusals = 0
        self._game = game
        self._clients = clients

    async def server_for(self, ticket):
        protocol, ask = list(self._clients.items())[ticket % len(self._clients)]
        while (answer := await ask(request_for(protocol, ticket, self._game.space.name, self._game.name))).code:
            assert answer.code == _NONE_FREE, answer
            self.refusals += 1
            await asyncio.sleep(2)
        body = answer.body
        # In gRPC's answer, the name is the first field, after its tag and its length.
        name = json.loads(body)["gameServerName"] if protocol == "rest" else body[2 : 2 + body[1]].decode()
        return await self._game.server(name)


class WithItsOwnQueue:
    """Claims a server for one ticket at a time, and keeps a FleetDemand that says how many wait."""

    def __init__(self, game):
        self._game = game
        self._waiting = 0
        self._turn = asyncio.Lock()
        # No count is taken between a claim and the ticket's leaving the queue.
        self._counting = asyncio.Lock()
        self._path = DEMANDS.path(game.space.name, game.name)

    async def start(self):
        header = {"apiVersion": "fleetscale.dev/v1", "kind": "FleetDemand", "metadata": {"name": self._game.name}}
        await self._game.space.client.create(DEMANDS.path(self._game.space.name), header | self._report())

    async def server_for(self, ticket):
        self._waiting += 1
        async with self._counting:
            await self._game.space.client.patch(self._path, self._report())
        async with self._turn:
            while True:
                async with self._counting:
                    server = await self._game.allocate()
                    self._waiting -= bool(server)
                    await self._game.space.client.patch(self._path, self._report())
                if server:
                    return server
                await asyncio.sleep(0.3)

    def _report(self):
        now = to_micro_timestamp(time.time())
        return {"spec": {"autoscaler": self._game.name, "waiting": self._waiting, "renewTime": now}}


async def play_tickets(matchmaker, players, number, over_seconds=0):
    """Returns each ticket's wait, once all of them are in their matches."""

    async def play(ticket):
        await asyncio.sleep(ticket * over_seconds / number)
        came = time.monotonic()
        server = await matchmaker.server_for(ticket)
        wait = time.monotonic() - came
        await players.join(server)
        return wait

    async with asyncio.timeout(180):
        return await asyncio.gather(*map(play, range(number)))
