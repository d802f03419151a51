"""Asks Fleets and GameServerSets to grow by one server, at a steady rate, and times each answer."""

import asyncio
import math
import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple, Protocol

from autoscaler.kube.client import Json
from autoscaler.kube.resources import ObjectKey
from benchmarks.crowd.fleets import SERVERS_EACH, ready_server
from crds.labels import OUR_SET_LABEL
from tests.support.cluster import Space
from tests.support.manifests import game_set

Target = tuple[Space, str]


class Sample(NamedTuple):
    started: float
    # Infinite if no answer came before the cap.
    seconds: float


class Sizes:
    """Holds what the watches have shown: each Fleet's `spec.replicas`, and each GameServerSet's number of servers."""

    def __init__(self) -> None:
        self._sizes: Counter[ObjectKey] = Counter()
        self._changed: defaultdict[ObjectKey, asyncio.Event] = defaultdict(asyncio.Event)
        self._servers_seen: set[str] = set()

    def of(self, space: Space, name: str) -> int:
        return self._sizes[ObjectKey(space.name, name)]

    def on_fleet(self, fleet: Json) -> None:
        self._set(ObjectKey(fleet["metadata"]["namespace"], fleet["metadata"]["name"]), fleet["spec"]["replicas"])

    def on_server(self, server: Json) -> None:
        metadata = server["metadata"]
        if (owner := metadata.get("labels", {}).get(OUR_SET_LABEL)) and metadata["uid"] not in self._servers_seen:
            self._servers_seen.add(metadata["uid"])
            key = ObjectKey(metadata["namespace"], owner)
            self._set(key, self._sizes[key] + 1)

    def _set(self, key: ObjectKey, size: int) -> None:
        self._sizes[key] = size
        if changed := self._changed.pop(key, None):
            changed.set()

    async def wait_for(self, space: Space, name: str, wanted: Callable[[int], bool]) -> None:
        while not wanted(self.of(space, name)):
            await self._changed[ObjectKey(space.name, name)].wait()


class Growth(Protocol):
    """Describes how one kind of target is made to grow. `number` counts the requests to that target, from 1."""

    first_size: int

    async def request(self, space: Space, name: str, number: int) -> None:
        """Send the write that calls for one more server."""

    async def restore(self, space: Space, name: str, number: int) -> None:
        """Prepare the target for its next request. This is not timed."""


class FleetGrowth:
    """Allocates a server, and afterwards creates its replacement, as Agones would."""

    first_size = SERVERS_EACH

    async def request(self, space: Space, name: str, number: int) -> None:
        await space.set_status(f"{name}-{number - 1}", state="Allocated")

    async def restore(self, space: Space, name: str, number: int) -> None:
        await space.create(ready_server(name, SERVERS_EACH + number - 1))


class SetGrowth:
    """Raises a GameServerSet's `replicas` by one."""

    first_size = 0

    async def request(self, space: Space, name: str, number: int) -> None:
        await space.patch(game_set(name=name), {"spec": {"replicas": number}}, "scale")

    async def restore(self, space: Space, name: str, number: int) -> None:
        """Do nothing, since a set can grow again while its servers are still starting."""


class Probe:
    """Times growth on a group of targets, in turn. Each target has at most one request under way."""

    def __init__(self, label: str, growth: Growth, targets: Sequence[Target], sizes: Sizes, cap_seconds: float) -> None:
        self.label = label
        self._growth = growth
        self._sizes = sizes
        self._cap_seconds = cap_seconds
        self._requests: Counter[Target] = Counter()
        self._idle: asyncio.Queue[Target] = asyncio.Queue()
        for target in targets:
            self._idle.put_nowait(target)

    async def sample(self, per_second: float, enough: Callable[[int], bool]) -> list[Sample]:
        """Send requests at random moments until `enough` accepts their number, and return their timings.

        A slow answer does not hold back the next request, or a stall would be counted only once.
        """
        chance, tasks = random.Random(self.label), []
        async with asyncio.TaskGroup() as group:
            while not enough(len(tasks)):
                tasks.append(group.create_task(self._time_one(await self._idle.get())))
                await asyncio.sleep(chance.uniform(0, 2 / per_second))
        return [task.result() for task in tasks]

    async def _time_one(self, target: Target) -> Sample:
        self._requests[target] += 1
        number, started, seconds = self._requests[target], time.monotonic(), math.inf
        await self._growth.request(*target, number)
        with suppress(TimeoutError):
            async with asyncio.timeout(started + self._cap_seconds - time.monotonic()):
                await self._sizes.wait_for(*target, lambda size: size >= self._growth.first_size + number)
            seconds = time.monotonic() - started
        await self._growth.restore(*target, number)
        self._idle.put_nowait(target)
        return Sample(started, seconds)
