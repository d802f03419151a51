"""Measures how long it takes to get from no servers to a thousand Ready ones."""

import asyncio
import time

from autoscaler.platforms.agones import GAMESERVERS
from autoscaler.sandbox.agones_stand_in import state_of
from tests.support.cluster import follow, new_space
from tests.support.installed import installed_controller
from tests.support.manifests import fleet, game_set
from tests.support.peer.agones import real_agones

SERVERS = 1000


async def _fill(agones, manifest):
    ready, full = set(), asyncio.Event()

    def count(server):
        if state_of(server) == "Ready":
            ready.add(server["metadata"]["name"])
        if len(ready) >= SERVERS:
            full.set()

    plane = agones.plane
    async with installed_controller(plane, plane.folder / "fleetscale.log"), new_space(agones.client) as space:
        await space.create(manifest(0))
        watch = follow(agones.client, GAMESERVERS, space.name, count)
        await asyncio.sleep(1)
        started = time.perf_counter()
        await space.patch(manifest(), {"spec": {"replicas": SERVERS}}, "scale")
        await asyncio.wait_for(full.wait(), 900)
        seconds = time.perf_counter() - started
        watch.cancel()
        space.resources.clear()  # The whole sandbox is about to go.
    return seconds


async def measure(binaries, crds):
    """Fill a Fleet and a set twice each, with fleetscale running. A new sandbox for each attempt keeps them apart."""
    times = {fleet: [], game_set: []}
    for manifest in (fleet, game_set, game_set, fleet):
        async with real_agones(binaries, crds, nodes=20, pods_per_node=60) as agones:
            times[manifest].append(await _fill(agones, manifest))
    print(f"From 0 to {SERVERS:,} Ready servers")
    for name, seconds in zip(("Agones Fleet", "fleetscale GameServerSet"), times.values(), strict=True):
        print(f"  {name:28} {', '.join(f'{each:.1f} s' for each in seconds)}")
