"""Remembers for each target how far its hand-off has come, and writes its fences."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakValueDictionary

from autoscaler.kube.client import Json
from autoscaler.kube.clock import monotonic
from autoscaler.kube.conditional import write_unchanged
from autoscaler.platforms.adapter import HandOff, Write
from autoscaler.platforms.registry import platform_of
from autoscaler.state.server_writer import Place, ServerWriter
from crds.fleetautoscaler import TargetId
from policies.handoff.progress import Barrier
from policies.servers import Server


def hand_off_of(target: TargetId) -> HandOff:
    hand_off = platform_of(target).hand_off
    assert hand_off is not None
    return hand_off


class UnansweredCommit(NamedTuple):
    # The target's generation that it would change, and until when it could still land.
    generation: int
    deadline: float


@dataclass
class Progress:
    """Records how far a hand-off has come. It need not outlive the process, since the defaults assume the worst."""

    # When the hand-off last took a step. None unless it is between its first fence and its commit.
    active_at: float | None = None
    # When its victims were fenced, and which of them was probed.
    fenced_at: float | None = None
    probed: str | None = None
    # When to read again whether the platform's controller has seen the fences.
    next_step_at: float = 0.0
    # Probed servers whose cleared field the controller has not restored yet.
    unanswered_probes: set[str] = field(default_factory=set)
    # Whether replicas may have been lowered since the controller was last seen at rest.
    lowered: bool = True
    unanswered_commit: UnansweredCommit | None = None
    # The servers that the commit took into account, and whether later ones have been fenced since.
    known: frozenset[str] | None = None
    has_fenced_latecomers: bool = True
    barrier: Barrier | None = None
    # When the cleanup was last asked for.
    since: float = field(default_factory=monotonic)

    def deactivate(self) -> None:
        """Leaves the fences to the cleanup."""
        self.active_at = None
        self.fenced_at = None
        self.next_step_at = 0.0


class Fences:
    """Holds what the hand-off and its cleanup share."""

    def __init__(self, writer: ServerWriter) -> None:
        self.progress: dict[TargetId, Progress] = {}
        self._writer = writer
        self._locks: WeakValueDictionary[TargetId, asyncio.Lock] = WeakValueDictionary()

    def progress_of(self, target: TargetId) -> Progress:
        return self.progress.setdefault(target, Progress())

    def lock(self, target: TargetId) -> asyncio.Lock:
        """Returns the lock that is held from a direct read to the last write that rests on it."""
        return self._locks.setdefault(target, asyncio.Lock())

    async def fence(self, target: TargetId, servers: Sequence[Server]) -> int:
        """Returns how many of the servers were skipped, because they have changed since they were read."""
        return await self._patch_all(target, servers, hand_off_of(target).fence)

    async def unfence(self, target: TargetId, servers: Sequence[Server]) -> int:
        """Returns how many were skipped."""
        return await self._patch_all(target, servers, hand_off_of(target).unfence)

    async def fence_and_probe(self, target: TargetId, server: Server) -> None:
        """Raises Outdated if the server has changed."""
        await self._write(target, server, hand_off_of(target).fence_and_probe(server))

    async def _patch_all(self, target: TargetId, servers: Sequence[Server], patch_for: Callable[[Server], Json]) -> int:
        return await write_unchanged(self._write(target, server, [Write(patch_for(server))]) for server in servers)

    async def _write(self, target: TargetId, server: Server, writes: Iterable[Write]) -> None:
        await self._writer.write_fence(Place(platform_of(target).servers, target.namespace), server, writes)
