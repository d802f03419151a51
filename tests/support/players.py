"""Players who join lobbies through the real Agones's allocator, and a ledger that judges each join.

The ledger goes by the allocator's answers and by what the API server holds. It asks fleetscale nothing.
"""

import asyncio
import time
from collections import Counter
from contextlib import asynccontextmanager
from itertools import count
from random import Random

from aiohttp import ClientResponseError

from autoscaler.kube.background import in_background
from autoscaler.kube.resources import ApiError
from autoscaler.sandbox.agones_stand_in import FLEET_LABEL, GAMESERVERS, state_of, update_status
from autoscaler.sandbox.stand_in import is_terminating
from autoscaler.sandbox.stand_in_cache import LaggingCache
from tests.support.cluster import eventually
from tests.support.cordons import cordon_of, image_of

# The allocator writes this together with the join, so the first version that has it shows the server as it was joined.
_JOIN = "example.com/join"
# The states that a matchmaker asks for, in order. The first leaves no server Ready for long.
READY_FIRST, ALLOCATED_FIRST = ("Ready", "Allocated"), ("Allocated", "Ready")


def players_on(server):
    return server["status"]["counters"]["players"]["count"]


def join(agones, space, states=READY_FIRST, labels=None, **spec):
    """Asks for one seat, on a server picked at random. Returns the server's name, or None."""
    seat = {"matchLabels": labels or {FLEET_LABEL: "game"}, "counters": {"players": {"minAvailable": 1}}}
    return agones.allocate(
        space.name,
        "game",
        scheduling="Distributed",
        selectors=[seat | {"gameServerState": state} for state in states],
        counters={"players": {"action": "Increment", "amount": 1}},
        **spec,
    )


class Players:
    """Each tries once to join, stays a while, and leaves. A server shuts down as its last player leaves."""

    def __init__(self, agones, space, states, *, joins_a_second=2, stay=(10, 16)):
        self._agones, self._space, self._states = agones, space, states
        self._gap, self._stay, self._random = 1 / joins_a_second, stay, Random(1)
        self._watch = LaggingCache(space.client, GAMESERVERS.path(space.name), self._changed)
        self._started, self._going_home = time.monotonic(), asyncio.Event()
        # By join: the cordon that its server had at that moment. By server: its cordon now.
        self._cordon_at_join, self._cordons = {}, {}
        self.joined, self.refused, self.dropped = {}, [], []
        self.writes = Counter()

    @property
    def live(self):
        found = self._watch.objects.items()
        return {name: each for name, each in found if state_of(each) != "Shutdown" and not is_terminating(each)}

    @asynccontextmanager
    async def playing(self):
        """Players arrive throughout the block. After it they all leave, and the ledger is complete."""
        async with in_background(self._watch.run()):
            await self._watch.reaches()
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._arrive(tasks))
                try:
                    yield self
                finally:
                    self._going_home.set()
                    print(f"\n{self}")
            await eventually(lambda: self.joined.keys() - self._cordon_at_join.keys(), set())

    def harm(self):
        despite = [f"{self.joined.get(each)} ({cordon})" for each, cordon in self._cordon_at_join.items() if cordon]
        found = {"refused": self.refused, "dropped": self.dropped, "joined a cordoned server": despite}
        return {what: cases for what, cases in found.items() if cases}

    def __str__(self):
        return (
            f"{len(self.joined)} joins in {time.monotonic() - self._started:.0f} s, {len(self.refused)} refused, "
            f"{len(self.dropped)} dropped, {sum(map(bool, self._cordon_at_join.values()))} to a cordoned server; "
            f"{dict(self.writes)}"
        )

    def _changed(self, name):
        if server := self._watch.objects.get(name):
            cordon = cordon_of(server)
            if number := server["metadata"].get("annotations", {}).get(_JOIN):
                self._cordon_at_join.setdefault(number, cordon)
            if cordon != self._cordons.get(name):
                self.writes[f"cordons for {cordon}" if cordon else "uncordons"] += 1
                self._cordons[name] = cordon

    async def _arrive(self, tasks):
        for number in count():
            if self._going_home.is_set():
                return
            tasks.create_task(self._play(str(number), self._random.uniform(*self._stay)))
            await asyncio.sleep(self._gap)

    async def _play(self, number, seconds):
        try:
            name = await join(self._agones, self._space, self._states, metadata={"annotations": {_JOIN: number}})
            why = "no seat"
        except ClientResponseError as error:
            name, why = None, error.message
        if name is None and self._going_home.is_set():  # Every lobby has just emptied, and shut down.
            return
        if name is None:
            self.refused.append(f"{why}, after {time.monotonic() - self._started:.1f} s: {self._story()}")
            return
        self.joined[number] = name
        await asyncio.wait([waiting := asyncio.create_task(self._going_home.wait())], timeout=seconds)
        waiting.cancel()
        await self._leave(name)

    async def _leave(self, name):
        """No server comes back, so a look as the player leaves finds any loss during the stay."""
        while True:
            try:
                server = await self._space.client.get(GAMESERVERS.path(self._space.name, name))
            except ApiError as error:
                if error.status != 404:
                    raise
                server = {}
            if state_of(server) != "Allocated" or is_terminating(server):
                self.dropped.append(name)
                return
            left = players_on(server) - 1
            status = {"counters": {"players": {"count": left}}} | ({} if left else {"state": "Shutdown"})
            if await update_status(self._space.client, server, status):
                return

    def _story(self):
        def one(server):
            count = server.get("status", {}).get("counters", {}).get("players", {}).get("count")
            return f"{state_of(server)} {image_of(server)} {count} {cordon_of(server) or 'open'}"

        return sorted(map(one, self.live.values()))
