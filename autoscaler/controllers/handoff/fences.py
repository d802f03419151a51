"""Writes fences, and remembers for each target how far its hand-off has come."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from autoscaler.kube.client import Client, Json
from autoscaler.kube.clock import monotonic
from autoscaler.kube.conditional import patch_version
from autoscaler.kube.resources import Outdated
from autoscaler.kube.slots import Slots
from autoscaler.platforms.adapter import HandOff, Write
from autoscaler.platforms.registry import platform_of
from crds.fleetautoscaler import TargetId
from policies.handoff.progress import Barrier
from policies.servers import Server


def hand_off_of(target: TargetId) -> HandOff:
    hand_off = platform_of(target).hand_off
    assert hand_off is not None
    return hand_off


@dataclass
class Progress:
    """Records how far a hand-off has come. It need not outlive the process, since the defaults assume the worst."""

    # When the hand-off last took a step. None unless it is between its first fence and its commit.
    active_at: float | None = None
    # When its victims were fenced, and which of them was probed.
    fenced_at: float | None = None
    probed: str | None = None
    # Probed servers whose cleared field the controller has not restored yet.
    unanswered: set[str] = field(default_factory=set)
    # Whether replicas may have been lowered since the controller was last seen at rest.
    lowered: bool = True
    # For a commit that got no answer: the generation that it would change, and until when it could still land.
    unconfirmed_commit: tuple[int, float] | None = None
    # The servers that the commit took into account, and whether we have looked for later ones since.
    known: frozenset[str] | None = None
    looked: bool = True
    barrier: Barrier | None = None
    # When the clearing up began.
    since: float = field(default_factory=monotonic)


class Fences:
    def __init__(self, client: Client) -> None:
        self.progress: dict[TargetId, Progress] = {}
        self._client = client
        self._slots = Slots(per_namespace=16, total=64)
        self._locks: WeakValueDictionary[TargetId, asyncio.Lock] = WeakValueDictionary()

    def lock(self, target: TargetId) -> asyncio.Lock:
        """Returns the lock that is held from a live read to the last write that rests on it."""
        return self._locks.setdefault(target, asyncio.Lock())

    async def write(self, target: TargetId, server: Server, writes: Iterable[Write]) -> None:
        """Sends the patches in turn, the first on the version that was judged. Raises Outdated."""
        version = str(server.version)
        async with self._slots.take(target.namespace):
            for patch, subresource, strategic in writes:
                path = platform_of(target).servers.resource.path(target.namespace, server.name, subresource)
                body = await patch_version(self._client, path, version, patch, strategic=strategic)
                version = body["metadata"]["resourceVersion"]

    async def write_all(self, target: TargetId, servers: Sequence[Server], patch_for: Callable[[Server], Json]) -> int:
        """Patches the servers in parallel. Returns how many were skipped because they had changed since being read."""
        writes = (self.write(target, each, [Write(patch_for(each))]) for each in servers)
        errors = [error for error in await asyncio.gather(*writes, return_exceptions=True) if error]
        for error in errors:
            if not isinstance(error, Outdated):
                raise error
        return len(errors)
