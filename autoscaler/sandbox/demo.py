"""Runs the demo's scenario, in which the real controller follows a wave of players, and then runs out."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from autoscaler.kube.background import in_background
from autoscaler.kube.client import Client, Json, connect
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import AUTOSCALERS, SETS, ObjectKey
from autoscaler.platforms.agones import GAMESERVERS
from autoscaler.sandbox.agones_stand_in import AgonesStandIn, state_of
from autoscaler.sandbox.binaries import SandboxError
from autoscaler.sandbox.control_plane import control_plane
from autoscaler.sandbox.controller import running_controller
from autoscaler.sandbox.definitions import install_crds
from autoscaler.sandbox.demo_manifests import AUTOSCALER, BUFFER, MAXIMUM, NAME, SET
from autoscaler.sandbox.players_stand_in import PlayersStandIn
from policies.servers import ALLOCATED, READY, SHUTDOWN

KEY = ObjectKey("default", NAME)
STARTUP_SECONDS = 1.0
MATCH_SECONDS = 7.0
TOURNAMENT_MATCHES = MAXIMUM + 12
_PEAK_MATCHES_PER_SECOND = 3.0
_FRAME_SECONDS = 0.25
_SETTLE_SECONDS = 30


@dataclass(frozen=True)
class RunningDemo:
    """How to reach the demo's cluster and its controller."""

    client: Client
    kubeconfig: Path
    controller_url: str


@dataclass(frozen=True)
class Frame:
    """The fleet at one moment, as the screen shows it."""

    seconds: float
    desired: int
    allocated: int
    ready: int
    starting: int
    reason: str

    @property
    def at_rest(self) -> bool:
        return self.desired == self.ready == BUFFER and self.allocated == self.starting == 0


@dataclass(frozen=True)
class Summary:
    """What became of the matches of one part of the demo."""

    served: int
    turned_away: int
    interrupted: int
    frames: list[Frame]


def arrival_times(seconds: float) -> list[float]:
    """Return the times at which matches arrive. Their rate rises and falls as half a sine wave."""
    matches = round(2 * _PEAK_MATCHES_PER_SECOND * seconds / math.pi)
    return [seconds * math.acos(1 - 2 * (index + 0.5) / matches) / math.pi for index in range(matches)]


@asynccontextmanager
async def demo_fleet(agones_crds: Path | None, on_step: Callable[[str], None]) -> AsyncIterator[RunningDemo]:
    """Start the sandbox, and yield once the fleet stands at its buffer."""
    on_step("Starting a real etcd and kube-apiserver on loopback ...")
    async with control_plane() as plane, connect(Credentials(plane.kubeconfig)) as client:
        await install_crds(client, agones_crds)
        on_step("Starting the real controller, and stand-ins for Agones and for players ...")
        stand_in = AgonesStandIn(client, KEY.namespace, startup_seconds=STARTUP_SECONDS)
        async with (
            running_controller(plane.kubeconfig, plane.folder / "fleetscale.log") as controller,
            in_background(stand_in.run()),
        ):
            await client.create(SETS.path(KEY.namespace), SET)
            await client.create(AUTOSCALERS.path(KEY.namespace), AUTOSCALER)
            await _sample(client, lambda frame: frame.at_rest, lambda _: None, _SETTLE_SECONDS)
            yield RunningDemo(client, plane.kubeconfig, controller.url)


async def wave(client: Client, seconds: float, on_frame: Callable[[Frame], None]) -> Summary:
    """Play short matches, which the buffer is large enough for."""
    return await _play(client, [(at, MATCH_SECONDS) for at in arrival_times(seconds)], on_frame)


async def tournament(client: Client, on_frame: Callable[[Frame], None]) -> Summary:
    """Play more matches than the maximum allows. They all end together, just after the last has asked for a server."""
    arrivals = [index / _PEAK_MATCHES_PER_SECOND for index in range(TOURNAMENT_MATCHES + 1)]
    return await _play(client, [(at, arrivals[-1] - at) for at in arrivals[:-1]], on_frame)


async def _play(client: Client, plan: list[tuple[float, float]], on_frame: Callable[[Frame], None]) -> Summary:
    """Play matches, given by their arrival and length, and return once the fleet has come to rest again."""
    players = PlayersStandIn(client, KEY.namespace, NAME)

    async def arrive(after: float, seconds: float) -> None:
        await asyncio.sleep(after)
        await players.play(seconds)

    matches = asyncio.gather(*(arrive(after, seconds) for after, seconds in plan))
    try:
        limit = max(after + seconds for after, seconds in plan) + _SETTLE_SECONDS
        frames = await _sample(client, lambda frame: matches.done() and frame.at_rest, on_frame, limit)
        await matches
    finally:
        matches.cancel()
        await asyncio.gather(matches, return_exceptions=True)
    return Summary(players.served, players.turned_away, players.interrupted, frames)


async def _sample(
    client: Client, until: Callable[[Frame], bool], on_frame: Callable[[Frame], None], limit: float
) -> list[Frame]:
    """Read frames until one meets the condition, for at most `limit` seconds."""
    started = time.monotonic()
    frames = []
    while True:
        frame = await _read_frame(client, time.monotonic() - started)
        frames.append(frame)
        on_frame(frame)
        if until(frame):
            return frames
        if frame.seconds > limit:
            raise SandboxError(f"the fleet did not come to rest at its buffer: {frame}")
        await asyncio.sleep(_FRAME_SECONDS)


async def _read_frame(client: Client, seconds: float) -> Frame:
    states = Counter(map(state_of, await client.items(GAMESERVERS.path(KEY.namespace))))
    target: Json = await client.get(SETS.path(*KEY))
    autoscaler = await client.get(AUTOSCALERS.path(*KEY))
    starting = states.total() - states[ALLOCATED] - states[READY] - states[SHUTDOWN]
    reason = autoscaler.get("status", {}).get("reason", "")
    return Frame(seconds, target["spec"].get("replicas", 0), states[ALLOCATED], states[READY], starting, reason)
