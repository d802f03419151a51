"""Plays a surge of tickets against Agones's real allocator service, directly or through the gateway."""

import asyncio
import math
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

import aiohttp

from autoscaler.platforms.agones import FLEETS, GAMESERVERS
from autoscaler.sandbox.agones_stand_in import state_of
from autoscaler.sandbox.matchmaker_stand_in import MatchmakerStandIn
from tests.support.cluster import eventually, following, new_space, sizes_of
from tests.support.manifests import fleet


@dataclass(frozen=True)
class Surge:
    """Holds what became of one fleet's tickets. Times are in seconds."""

    waits: list[float]
    # The most servers that the fleet was asked for, and how many were Allocated in the end.
    peak: int
    allocated: int
    # From the creation of each new server until it was Ready.
    startups: list[float]

    def wait_at(self, share):
        return sorted(self.waits)[math.ceil(share * len(self.waits)) - 1]


@asynccontextmanager
async def starting_slowly(agones, seconds):
    """Has the stand-in kubelet take this long for each server."""
    usual = agones.kubelet.pace
    agones.kubelet.pace = replace(usual, startup=seconds)
    try:
        yield
    finally:
        agones.kubelet.pace = usual


@asynccontextmanager
async def fleet_at_rest(agones, autoscaler, spare):
    """Yields a namespace with this autoscaler and its Fleet, once that has so many Ready servers and no others."""
    async with new_space(agones.client) as space:
        await space.create(fleet(spare), autoscaler)
        await eventually(space.states, {"Ready": spare} if spare else {}, seconds=90)
        yield space


@asynccontextmanager
async def _timing_startups(space):
    created_at = {}
    startups = {}

    def note(server):
        name = server["metadata"]["name"]
        created_at.setdefault(name, time.monotonic())
        if state_of(server) in ("Ready", "Allocated"):
            startups.setdefault(name, time.monotonic() - created_at[name])

    async with following(space, GAMESERVERS, note):
        earlier = set(created_at)
        new = []
        yield new
        new += [seconds for name, seconds in startups.items() if name not in earlier]


async def play_surge(space, service, tickets, seconds, *, timeout=None, linger=0):
    """Sends tickets to the allocator or a gateway, and watches the fleet until `linger` seconds after the last.

    With a `timeout`, the matchmaker hangs up after so long, and asks again.
    """
    connector = aiohttp.TCPConnector(ssl=service.client_context(), limit=0)
    async with (
        aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout(total=timeout)) as session,
        sizes_of(space, FLEETS) as sizes,
        _timing_startups(space) as startups,
    ):
        matchmaker = MatchmakerStandIn(session, service.url, space.name, "game")
        await matchmaker.serve(tickets, seconds)
        await asyncio.sleep(linger)
    waits = [ticket.waited for ticket in matchmaker.served]
    return Surge(waits, max(sizes), len(await space.names("Allocated")), startups)
