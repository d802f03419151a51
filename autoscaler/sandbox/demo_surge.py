"""Runs the demo's last part, in which two equal fleets meet one surge, and only one is told who waits."""

import asyncio
import time
from collections.abc import Callable
from typing import NamedTuple

import aiohttp

from autoscaler.kube.client import Client
from autoscaler.kube.resources import AUTOSCALERS, SETS, ObjectKey
from autoscaler.sandbox.allocator_stand_in import allocator_stand_in
from autoscaler.sandbox.binaries import SandboxError
from autoscaler.sandbox.demo import KEY, RunningDemo
from autoscaler.sandbox.demo_manifests import autoscaler_of, set_named
from autoscaler.sandbox.gateway import running_gateway
from autoscaler.sandbox.matchmaker_stand_in import MatchmakerStandIn

DIRECT = ObjectKey(KEY.namespace, "direct")
GATED = ObjectKey(KEY.namespace, "gated")
SURGE_BUFFER = 3
TICKETS = 21
RETRY_SECONDS = 0.2
_ARRIVAL_SECONDS = 1.0
_MAXIMUM = 100
_FRAME_SECONDS = 0.1
_TIMEOUT_SECONDS = 90


class Line(NamedTuple):
    """One fleet at one moment."""

    desired: int
    waiting: int
    # How long each ticket that has a server waited for it.
    waits: list[float]


class SurgeFrame(NamedTuple):
    seconds: float
    direct: Line
    gated: Line


async def surge(demo: RunningDemo, on_frame: Callable[[SurgeFrame], None]) -> list[SurgeFrame]:
    """Plays the surge, and returns once every ticket has a server."""
    client = demo.client
    for key in (DIRECT, GATED):
        await client.create(SETS.path(key.namespace), set_named(key.name))
        await client.create(AUTOSCALERS.path(key.namespace), autoscaler_of(key.name, SURGE_BUFFER, _MAXIMUM))
    try:
        async with (
            asyncio.timeout(_TIMEOUT_SECONDS),
            allocator_stand_in(client) as allocator,
            running_gateway(demo.kubeconfig, demo.kubeconfig.with_name("gateway.log"), allocator) as gateway,
            aiohttp.ClientSession() as session,
        ):
            for key in (DIRECT, GATED):
                await _wait_for_buffer(client, key)
            direct = MatchmakerStandIn(session, allocator, *DIRECT, retry_seconds=RETRY_SECONDS)
            gated = MatchmakerStandIn(session, gateway, *GATED, retry_seconds=RETRY_SECONDS)
            return await _play(client, direct, gated, on_frame)
    except TimeoutError:
        raise SandboxError(f"the surge's tickets were not all served within {_TIMEOUT_SECONDS} s") from None


async def _wait_for_buffer(client: Client, key: ObjectKey) -> None:
    while (await client.get(SETS.path(*key))).get("status", {}).get("readyReplicas") != SURGE_BUFFER:
        await asyncio.sleep(_FRAME_SECONDS)


async def _play(
    client: Client, direct: MatchmakerStandIn, gated: MatchmakerStandIn, on_frame: Callable[[SurgeFrame], None]
) -> list[SurgeFrame]:
    started = time.monotonic()
    tickets = asyncio.gather(direct.serve(TICKETS, _ARRIVAL_SECONDS), gated.serve(TICKETS, _ARRIVAL_SECONDS))
    frames = []
    try:
        while True:
            is_last = tickets.done()
            lines = await _read_line(client, DIRECT, direct), await _read_line(client, GATED, gated)
            frames.append(SurgeFrame(time.monotonic() - started, *lines))
            on_frame(frames[-1])
            if is_last:
                await tickets
                return frames
            await asyncio.sleep(_FRAME_SECONDS)
    finally:
        tickets.cancel()
        await asyncio.gather(tickets, return_exceptions=True)


async def _read_line(client: Client, key: ObjectKey, matchmaker: MatchmakerStandIn) -> Line:
    target = await client.get(SETS.path(*key))
    return Line(target["spec"].get("replicas", 0), matchmaker.waiting, [ticket.waited for ticket in matchmaker.served])
