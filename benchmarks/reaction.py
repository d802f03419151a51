"""Measures how long a fleet takes to be asked for one more server, after one is allocated."""

import asyncio
import random
import statistics
import time

from autoscaler.platforms.agones import FLEETS, GAMESERVERS
from autoscaler.sandbox.agones_stand_in import state_of
from tests.support.cluster import eventually, follow, new_space
from tests.support.installed import installed_controller
from tests.support.manifests import AGONES_KIND, autoscaler, buffer, every, fleet

BUFFER = 5
CONTENDERS = ("Agones, 1 s sync", "fleetscale", "bare watch-and-patch loop")


async def bare_loop(space):
    """Raise replicas on each allocation and do nothing else. No controller can react faster than this."""
    allocated, arrivals = set(), asyncio.Queue()
    watch = follow(space.client, GAMESERVERS, space.name, arrivals.put_nowait)
    try:
        while server := await arrivals.get():
            name = server["metadata"]["name"]
            if state_of(server) == "Allocated" and name not in allocated:
                allocated.add(name)
                await space.patch(fleet(), {"spec": {"replicas": BUFFER + len(allocated)}}, "scale")
    finally:
        watch.cancel()


async def one_reaction(space, allocated):
    """Return the time from sending the write that allocates a server to seeing the new size on a watch."""
    await eventually(space.states, {"Ready": BUFFER} | ({"Allocated": allocated} if allocated else {}))
    name, risen = min(await space.names("Ready")), asyncio.get_running_loop().create_future()

    def on_fleet(seen):
        if seen["spec"]["replicas"] > BUFFER + allocated and not risen.done():
            risen.set_result(time.perf_counter())

    watch = follow(space.client, FLEETS, space.name, on_fleet)
    await asyncio.sleep(0.3 + random.random())  # Any moment of Agones's tick is as likely as any other.
    started = time.perf_counter()
    await space.set_status(name, state="Allocated")
    try:
        return await asyncio.wait_for(risen, 30) - started
    finally:
        watch.cancel()


async def measure(agones, samples):
    random.seed(1)
    plane, client = agones.plane, agones.client
    async with (
        installed_controller(plane, plane.folder / "fleetscale.log"),
        new_space(client) as theirs,
        new_space(client) as ours,
        new_space(client) as bare,
    ):
        await theirs.create(fleet(BUFFER), autoscaler(buffer(BUFFER), api_version=AGONES_KIND, sync=every(1)))
        await ours.create(fleet(BUFFER), autoscaler(buffer(BUFFER)))
        await bare.create(fleet(BUFFER))
        loop = asyncio.create_task(bare_loop(bare))
        times = {name: [] for name in CONTENDERS}
        for allocated in range(samples):  # They take turns, so that each meets the same noise.
            for name, space in zip(CONTENDERS, (theirs, ours, bare), strict=True):
                times[name].append(await one_reaction(space, allocated))
        loop.cancel()
    print(f"Allocation to spec.replicas rising, {samples} allocations each")
    for name, seconds in times.items():
        print(f"  {name:28} median {statistics.median(seconds):.3f} s, worst {max(seconds):.3f} s")
    ratio = statistics.median(times[CONTENDERS[1]]) / statistics.median(times[CONTENDERS[0]])
    print(f"  fleetscale takes {ratio:.3f} of Agones's time")
