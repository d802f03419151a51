"""Measures how long tickets wait in a surge, and on a sleeping fleet, with and without the gateway."""

import asyncio
import statistics
from contextlib import AsyncExitStack
from typing import NamedTuple

from tests.support.installed import installed_controller
from tests.support.installed_gateway import installed_gateway
from tests.support.manifests import AGONES_KIND, adaptive, autoscaler, buffer, every
from tests.support.peer.agones import real_agones
from tests.support.peer.allocator import real_allocator
from tests.support.surge import fleet_at_rest, play_surge, starting_slowly

STARTUP_SECONDS = 20
BUFFER = 10


class Contender(NamedTuple):
    name: str
    autoscaler: dict
    uses_gateway: bool = True
    spare: int = BUFFER
    tickets: int = 80
    over_seconds: float = 20


CONTENDERS = (
    Contender("Agones, 2 s sync", autoscaler(buffer(BUFFER), api_version=AGONES_KIND, sync=every(2)), False),
    Contender("Buffer", autoscaler(buffer(BUFFER)), False),
    Contender("Buffer, gateway", autoscaler(buffer(BUFFER))),
    Contender("Adaptive, gateway", autoscaler(adaptive(minReplicas=BUFFER))),
    Contender("Asleep, gateway", autoscaler(buffer(1), scaleToZero={"idleSeconds": 1}), True, 0, 6, 3),
)


async def measure(binaries, crds):
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        agones = await enter(real_agones(binaries, crds, nodes=150))
        plane = agones.plane
        allocator = await enter(real_allocator(agones))
        await enter(installed_controller(plane, plane.folder / "fleetscale.log"))
        gateway = await enter(installed_gateway(plane, plane.folder / "gateway.log", allocator))
        await enter(starting_slowly(agones, STARTUP_SECONDS))
        spaces = await asyncio.gather(*(enter(fleet_at_rest(agones, c.autoscaler, c.spare)) for c in CONTENDERS))

        async def play(contender, space):
            service = gateway if contender.uses_gateway else allocator
            tickets = contender.tickets
            return await play_surge(space, service, tickets, contender.over_seconds, linger=2 * STARTUP_SECONDS)

        surges = await asyncio.gather(*map(play, CONTENDERS, spaces))

    print(f"Tickets that are retried every 2 s, and a stand-in kubelet that takes {STARTUP_SECONDS} s")
    print(f"  {'':20} tickets  median  95th    longest  peak  allocated  median start-up")
    for contender, surge in zip(CONTENDERS, surges, strict=True):
        waits = "  ".join(f"{surge.wait_at(share):5.1f} s" for share in (0.5, 0.95, 1))
        startup = statistics.median(surge.startups)
        sizes = f"{surge.peak:4}  {surge.allocated:9}"
        print(f"  {contender.name:20} {contender.tickets:7}  {waits}  {sizes}  {startup:.1f} s")
