"""Matches that are allocated at a steady rate, and a ledger of how each ends. It asks fleetscale nothing."""

import asyncio
import time
from collections import Counter
from contextlib import asynccontextmanager
from random import Random

from aiohttp import ClientResponseError

from autoscaler.kube.conditional import get_if_there
from autoscaler.sandbox.agones_stand_in import GAMESERVERS, state_of, update_status
from autoscaler.sandbox.stand_in import is_terminating
from tests.support.cordons import image_of

CRASHING = "crashes"


def crashing_after(seconds, length=(15, 25)):
    """Returns a fate: a match on the image `crashes` dies so long after it starts, and any other ends well."""
    return lambda image, random: (seconds, True) if image == CRASHING else (random.uniform(*length), False)


class Matches:
    """`allocate()` gives a server's name or None. `fate(image, random)` gives a match's length and whether it dies.

    `stranded` comes to hold the names of servers whose node has failed. Nothing more is heard from their matches.
    """

    def __init__(self, space, allocate, fate, *, a_second=1.0, seed=1, stranded=()):
        self._space, self._allocate, self._fate, self._stranded = space, allocate, fate, stranded
        self._gap, self._random, self._over = 1 / a_second, Random(seed), asyncio.Event()
        self._began = time.monotonic()
        # By image. A match dies of its image, and is lost if anything but its node takes its server.
        self.started, self.died = Counter(), Counter()
        self.lost, self.refused, self.went_with_node = [], [], []

    @asynccontextmanager
    async def playing(self):
        """Matches start throughout the block. After it they all end, and the ledger is complete."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._arrive(tasks))
            try:
                yield self
            finally:
                self._over.set()

    def harm(self):
        return {what: cases for what, cases in {"refused": self.refused, "lost": self.lost}.items() if cases}

    def __str__(self):
        return (
            f"started {dict(self.started)}, died {dict(self.died)}, {len(self.lost)} lost, {len(self.refused)} refused"
        )

    async def _arrive(self, tasks):
        while not self._over.is_set():
            tasks.create_task(self._play())
            await asyncio.sleep(self._gap)

    async def _read(self, name):
        server = await get_if_there(self._space.client, GAMESERVERS.path(self._space.name, name))
        return server if server and state_of(server) == "Allocated" and not is_terminating(server) else None

    async def _play(self):
        try:
            name, why = await self._allocate(), "none free"
        except ClientResponseError as error:
            name, why = None, error.message
        if name is None:
            self.refused.append(f"{why} after {time.monotonic() - self._began:.1f} s")
            return
        if server := await self._read(name):
            self.started[image := image_of(server)] += 1
            seconds, dies = self._fate(image, self._random)
            await asyncio.wait([waiting := asyncio.create_task(self._over.wait())], timeout=seconds)
            dies = dies and not waiting.done()
            waiting.cancel()
            while name not in self._stranded and (server := await self._read(name)):
                if await update_status(self._space.client, server, {"state": "Unhealthy" if dies else "Shutdown"}):
                    self.died[image] += dies
                    return
        (self.went_with_node if name in self._stranded else self.lost).append(name)
