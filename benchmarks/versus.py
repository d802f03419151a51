"""Compares this checkout with another, side by side: the reaction time, the CPU for each update, and memory.

Both run at once, as their own charts install them, each on a namespace of its own with the same load. So both meet the
same noise, which between separate runs is larger than most differences.
"""

import asyncio
import random
import statistics
from contextlib import AsyncExitStack

from benchmarks import cost, reaction
from tests.support.cluster import new_space
from tests.support.installed import installed_controller
from tests.support.manifests import autoscaler, buffer, counter, fleet, game_set, set_autoscaler
from tests.support.peer.agones import real_agones
from tests.support.source import TODAY, Source
from tests.support.usage import cpu_seconds, megabytes

SERVERS = 300
ALLOCATED = 240
ROUNDS = 3
ROUND_SECONDS = 20
REACTIONS = 31
# The minimum equals the capacity, so every update has to be evaluated, and none resizes the target.
POLICY = counter("10%", minCapacity=SERVERS * 10, maxCapacity=SERVERS * 20)


async def measure(binaries, crds, other):
    sources = {"this checkout": TODAY, "the other": Source(other.resolve())}
    async with real_agones(binaries, crds, nodes=70, pods_per_node=20) as agones:
        await _side_by_side(agones, sources, _reactions)
        for target, scaler in ((fleet, autoscaler(POLICY)), (game_set, set_autoscaler(POLICY))):
            await _side_by_side(agones, sources, _costs, target(SERVERS, capacity=10), scaler)


async def _side_by_side(agones, sources, work, *arguments):
    """Calls `work` with a namespace and a controller for each source, by its name."""
    async with AsyncExitStack() as stack:
        sides = {}
        for name, source in sources.items():
            space = await stack.enter_async_context(new_space(agones.client))
            log = agones.plane.folder / f"{space.name}.log"
            starting = installed_controller(
                agones.plane, log, program=source.program, chart=source.chart, watchNamespace=space.name
            )
            sides[name] = space, await stack.enter_async_context(starting)
        await work(sides, *arguments)


async def _reactions(sides):
    random.seed(1)
    times = {name: [] for name in sides}
    for space, _ in sides.values():
        await space.create(fleet(reaction.BUFFER), autoscaler(buffer(reaction.BUFFER)))
    for allocated in range(REACTIONS):
        for name, (space, _) in sides.items():
            times[name].append(await reaction.one_reaction(space, allocated))
    print(f"Allocation to spec.replicas rising, {REACTIONS} allocations each")
    for name, seconds in times.items():
        print(f"  {name:14} median {statistics.median(seconds):.3f} s, worst {max(seconds):.3f} s")


async def _costs(sides, target, scaler):
    async with asyncio.TaskGroup() as tasks:
        loads = {}
        for name, (space, _) in sides.items():
            loads[name] = await cost.filled(space, target, servers=SERVERS, allocated=ALLOCATED)
            await space.create(scaler)
        playing = [tasks.create_task(load.run()) for load in loads.values()]
        await asyncio.sleep(10)
        rounds = {name: [] for name in sides}
        for _ in range(ROUNDS):
            before = {name: (cpu_seconds(controller), loads[name].updates) for name, (_, controller) in sides.items()}
            await asyncio.sleep(ROUND_SECONDS)
            for name, (_, controller) in sides.items():
                seconds, updates = before[name]
                rounds[name].append(1000 * (cpu_seconds(controller) - seconds) / (loads[name].updates - updates))
        for task in playing:
            task.cancel()
    print(f"CPU for each update of a {target['kind']} of {SERVERS} servers, in {ROUNDS} rounds of {ROUND_SECONDS} s")
    for name, costs in rounds.items():
        _, controller = sides[name]
        print(f"  {name:14} {', '.join(f'{ms:.2f}' for ms in costs)} ms, and {megabytes(controller):.1f} MB at the end")
