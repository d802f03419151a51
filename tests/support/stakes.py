"""A Fleet and a set with matches running, and a witness to anything that a fault must not do to them."""

import asyncio
from contextlib import asynccontextmanager

from autoscaler.kube.background import in_background
from autoscaler.kube.resources import SETS
from autoscaler.platforms.agones import FLEETS, GAMESERVERS
from autoscaler.sandbox.agones_stand_in import AgonesStandIn, state_of
from tests.support.cluster import eventually, follow
from tests.support.manifests import SET_REF, autoscaler, buffer, every, fleet, game_set

TARGETS = {"game": FLEETS, "arena": SETS}


def scalers(size):
    on_the_set = autoscaler(buffer(size), "arena", scaleTargetRef=SET_REF | {"name": "arena"}, sync=every(1))
    return autoscaler(buffer(size), "game", sync=every(1)), on_the_set


class Stakes:
    """Each starts at 2 Allocated + 3. After `demand_rises` the truth is 4 + 2, and a stale cache says 2 + 2."""

    def __init__(self, space):
        self.space = space
        self.matches = set()
        self.sizes_seen = set()

    async def names(self, target, state):
        servers = (await self.space.servers()).items()
        return sorted(
            n for n, s in servers if s["metadata"]["labels"]["agones.dev/fleet"] == target and state_of(s) == state
        )

    async def sizes(self):
        """Each target's replicas, and its Ready servers."""
        return [
            (await self.space.replicas(name, resource), len(await self.names(name, "Ready")))
            for name, resource in TARGETS.items()
        ]

    async def allocate_two(self):
        for target in TARGETS:
            for name in (await self.names(target, "Ready"))[:2]:
                await self.space.set_status(name, state="Allocated")
                self.matches.add(name)

    async def demand_rises(self):
        await self.allocate_two()
        for each in scalers(2):
            await self.space.patch(each, {"spec": each["spec"]})

    async def has_recovered(self):
        await eventually(self.sizes, [(6, 2), (6, 2)])
        assert await self.space.names("Allocated") == self.matches
        assert len(self.matches) == 8
        assert min(self.sizes_seen) == 5


@asynccontextmanager
async def at_stake(space):
    """A controller must be running."""
    stakes = Stakes(space)
    async with in_background(AgonesStandIn(space.client, space.name).run()):
        space.resources[GAMESERVERS] = None
        await space.create(fleet(3), game_set(3, "arena"), *scalers(3))
        await eventually(stakes.sizes, [(3, 3), (3, 3)])
        await stakes.allocate_two()
        await eventually(stakes.sizes, [(5, 3), (5, 3)])
        watches = [
            follow(space.client, resource, space.name, lambda seen: stakes.sizes_seen.add(seen["spec"]["replicas"]))
            for resource in TARGETS.values()
        ]
        try:
            await eventually(lambda: stakes.sizes_seen, {5})
            yield stakes
        finally:
            for watch in watches:
                watch.cancel()
            await asyncio.wait(watches)
