"""Measures what a busy fleet costs our controller and Agones's, on the same API server and under the same load."""

import asyncio
import random
import time
from collections import Counter
from itertools import count

from autoscaler.kube.background import in_background
from autoscaler.platforms.agones import GAMESERVERS
from autoscaler.sandbox.agones_stand_in import state_of
from autoscaler.state.informers import LINGER_SECONDS
from benchmarks import reaction
from tests.support.cluster import eventually, follow, new_space
from tests.support.installed import installed_controller
from tests.support.manifests import AGONES_KIND, autoscaler, counter, fleet, game_set, set_autoscaler
from tests.support.peer.agones import real_agones
from tests.support.usage import cpu_seconds, megabytes, scrape

SERVERS, ALLOCATED, UPDATES_A_SECOND, SECONDS = 2000, 1600, 30, 60
# The minimum equals the fleet's capacity, so every update has to be evaluated, and none resizes the fleet.
POLICY = counter("10%", minCapacity=SERVERS * 10, maxCapacity=SERVERS * 20)
# No server meets any of these, so what they cost is the looking.
EVERY_RULE = {
    "allocatable": {"matchLabels": {"agones.dev/fleet": "game"}},
    "retire": dict.fromkeys(("oldRevisions", "leavingNodes", "surplus"), True)
    | {"maxAge": "12h", "startTimeout": "10m", "emptyTimeout": "15m", "deadline": "2h"},
}


class Players:
    """Writes a new count to a random Allocated server, as its SDK would, at a steady rate."""

    def __init__(self, space, names):
        self.space, self.names, self.updates = space, names, 0
        self._counts = dict.fromkeys(names, 5)

    async def run(self):
        chance, started = random.Random(1), time.monotonic()
        async with asyncio.TaskGroup() as tasks:
            for number in count():
                await asyncio.sleep(started + number / UPDATES_A_SECOND - time.monotonic())
                name = chance.choice(self.names)
                self._counts[name] = chance.choice([each for each in range(3, 9) if each != self._counts[name]])
                tasks.create_task(self._update(name))

    async def _update(self, name):
        await self.space.set_status(name, counters={"players": {"count": self._counts[name]}})
        self.updates += 1


async def filled(space, target, *, servers=SERVERS, allocated=ALLOCATED):
    """Creates the target, allocates some of its servers, and returns their Players."""
    states = {}
    watch = follow(space.client, GAMESERVERS, space.name, lambda s: states.update({s["metadata"]["name"]: state_of(s)}))
    await space.create(target)
    await eventually(lambda: Counter(states.values())["Ready"], servers, seconds=900)
    watch.cancel()
    names = sorted(name for name, state in states.items() if state == "Ready")[:allocated]
    for start in range(0, allocated, 8):
        status = {"state": "Allocated", "counters": {"players": {"count": 5}}}
        await asyncio.gather(*(space.set_status(name, **status) for name in names[start : start + 8]))
    return Players(space, names)


async def _report(label, process, players, each_half_minute=None):
    """Print a process's CPU time for each update and its memory, after 20 s for the work of setting up to end."""
    await asyncio.sleep(20)
    cpu, updates, memory = cpu_seconds(process), players.updates, 0
    for second in range(SECONDS):
        await asyncio.sleep(1)
        memory = max(memory, megabytes(process))
        if each_half_minute and second % 30 == 0:
            await each_half_minute(process)
    updates = players.updates - updates
    each = 1000 * (cpu_seconds(process) - cpu) / updates
    print(f"  {label:34} {each:5.2f} ms of CPU for each of {updates} updates, {memory:.0f} MB")
    return each


def _ours(agones):
    return installed_controller(agones.plane, agones.plane.folder / "cost.log")


async def measure(binaries, crds):
    print(f"{SERVERS:,} servers, {ALLOCATED:,} of them Allocated, and {UPDATES_A_SECOND} counter updates a second")
    async with real_agones(binaries, crds, nodes=110, pods_per_node=20) as agones, new_space(agones.client) as space:
        players = await filled(space, fleet(SERVERS, capacity=10))
        async with in_background(players.run()):
            await space.create(theirs := autoscaler(POLICY, api_version=AGONES_KIND))
            await _report("Agones's controller, a Fleet", agones.controller, players)
            await space.delete(theirs)
            await space.create(autoscaler(POLICY))
            async with _ours(agones) as controller:
                await _report("fleetscale, that Fleet", controller, players, scrape)
            await reaction.measure(agones, samples=15)
        space.resources.clear()  # The whole sandbox is about to go.
    async with (
        real_agones(binaries, crds, nodes=110, pods_per_node=20) as agones,
        new_space(agones.client) as space,
        _ours(agones) as controller,
    ):
        players = await filled(space, game_set(SERVERS, capacity=10))
        await space.create(set_autoscaler(POLICY))
        async with in_background(players.run()):
            await asyncio.gather(
                _report("fleetscale, a GameServerSet", controller, players, scrape),
                _report("Agones's controller, beside that", agones.controller, players),
            )
        space.resources.clear()


async def measure_rules(binaries, crds):
    """Compare one controller's CPU for each update without `retire` and `allocatable`, and then with all of both."""
    print(f"{SERVERS:,} servers, {ALLOCATED:,} of them Allocated, and {UPDATES_A_SECOND} counter updates a second")
    for target, scaler in ((fleet, autoscaler(POLICY)), (game_set, set_autoscaler(POLICY))):
        async with (
            real_agones(binaries, crds, nodes=110, pods_per_node=20) as agones,
            new_space(agones.client) as space,
            _ours(agones) as controller,
        ):
            players = await filled(space, manifest := target(SERVERS, capacity=10))
            await space.create(scaler)
            async with in_background(players.run()):
                without = await _report(f"a {manifest['kind']}, no rule", controller, players, scrape)
                await space.patch(scaler, {"spec": EVERY_RULE})
                await asyncio.sleep(LINGER_SECONDS)  # Until then, `oldRevisions` keeps its first watch.
                with_rules = await _report(f"a {manifest['kind']}, every rule", controller, players, scrape)
            state = await space.reason(scaler), await space.reason(scaler, "Retiring")
            assert state == ("Ready", "NothingToRetire"), f"the rules were not in force and at rest: {state}"
            print(f"  {'the rules add':34} {with_rules / without - 1:+.0%}")
            space.resources.clear()
