"""Hands victims to another controller, and clears up whatever a hand-off leaves behind.

The fences come first, each on the version that was judged. Then one write to the target commits. Nothing has to be
remembered in between: a fence that no commit follows is found by its label, and undone.
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from math import inf
from weakref import WeakValueDictionary

from autoscaler.controllers.duty import Duty
from autoscaler.controllers.recheck import Reading, list_servers, read_target
from autoscaler.controllers.replicas import Replicas
from autoscaler.controllers.view import ClusterView
from autoscaler.kube.client import Client, Json
from autoscaler.kube.conditional import patch_version
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import ApiError
from autoscaler.platforms.adapter import HandOff, Platform
from autoscaler.platforms.registry import WORKLOAD_PLATFORMS, platform_of
from crds.fleetautoscaler import TargetId
from crds.labels import DRAINING_LABEL
from policies.decision import Decision
from policies.servers import Server
from policies.snapshot import is_workload
from policies.workloads.hand_off import fenced_part, stray_fences

_PARALLEL_WRITES = 16
# A hand-off that its autoscaler has not come back to by then is given up.
_PATIENCE_SECONDS = 5.0
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.25, 30.0


def _hand_off(target: TargetId) -> HandOff:
    hand_off = platform_of(target).hand_off
    assert hand_off is not None
    return hand_off


class HandOffs:
    def __init__(
        self, client: Client, view: ClusterView, replicas: Replicas, duty: Duty, namespace: str | None
    ) -> None:
        self._client = client
        self._view = view
        self._replicas = replicas
        self._duty = duty
        self._namespace = namespace
        self._slots = asyncio.Semaphore(_PARALLEL_WRITES)
        # When each hand-off in progress last wrote a fence, and when it last took any step.
        self._fenced_at: dict[TargetId, float] = {}
        self._active_at: dict[TargetId, float] = {}
        self._locks: WeakValueDictionary[TargetId, asyncio.Lock] = WeakValueDictionary()
        self._waits: dict[TargetId, float] = {}
        self._tidying = WorkQueue(self._tidy, workers=4, first_backoff=0.2)
        self._sweeps = WorkQueue(self._sweep, workers=1, first_backoff=1, most_backoff=60)

    async def run(self) -> None:
        await asyncio.gather(self._tidying.run(), self._sweeps.run())

    def look_for_leftovers(self) -> None:
        """Of an earlier process. Not through the caches, since the autoscaler may have been deleted meanwhile."""
        for platform in WORKLOAD_PLATFORMS:
            self._sweeps.add(platform)

    def lock(self, target: TargetId) -> asyncio.Lock:
        """Held from a direct read to the last write that rests on it."""
        return self._locks.setdefault(target, asyncio.Lock())

    def settling(self, target: TargetId) -> float:
        """Seconds until the platform's own cache can be taken to show our fences."""
        if target not in self._fenced_at:
            return 0.0
        return max(0.0, self._fenced_at[target] + _hand_off(target).settle_seconds - time.monotonic())

    def give_up(self, target: TargetId) -> None:
        self._fenced_at.pop(target, None)
        if self._active_at.pop(target, None) is not None:
            self._tidy_soon(target)

    async def advance(self, reading: Reading, decision: Decision) -> Decision | None:
        """Take the next step. If that was the commit, returns what it carried out. Raises Outdated.

        The commit rests on a reading that already shows its fences, so it misses no claim that came before them.
        """
        target, hand_off = reading.record.id, _hand_off(reading.record.id)
        self._active_at[target] = time.monotonic()
        self._tidy_soon(target)
        part = fenced_part(decision)
        if decision.victims and not (part.victims and target in self._fenced_at):
            unfenced = [server for server in decision.victims if not server.standing.fence_holds]
            try:
                await self._write_all(target, unfenced, hand_off.fence)
            finally:
                self._fenced_at[target] = self._active_at[target] = time.monotonic()
            return None
        await self._replicas.write(
            reading.record, part.desired, hand_off.commit(reading.body, part.victims, part.desired)
        )
        self.give_up(target)
        return part

    def _tidy_soon(self, target: TargetId) -> None:
        self._waits[target] = _FIRST_WAIT_SECONDS
        self._tidying.add(target)

    async def _write_all(
        self, target: TargetId, servers: Sequence[Server], patch_for: Callable[[Server], Json]
    ) -> None:
        async def write(server: Server) -> None:
            async with self._slots:
                path = platform_of(target).servers.resource.path(target.namespace, server.name)
                await patch_version(self._client, path, str(server.version), patch_for(server))

        for error in await asyncio.gather(*map(write, servers), return_exceptions=True):
            if error:
                raise error

    async def _sweep(self, platform: Platform) -> None:
        assert platform.hand_off is not None
        try:
            found = [server.owner for server in await self._fenced(platform, self._namespace)]
            if platform.hand_off.leaves_traces:
                for body in filter(
                    platform.hand_off.unfinished, await self._client.items(platform.resource.path(self._namespace))
                ):
                    found.append(platform.target_id(body["metadata"]["namespace"], body["metadata"]["name"]))
        except ApiError as error:
            if error.status not in (403, 404):  # The platform is not switched on, or not installed.
                raise
            return
        for target in found:
            if target and platform_of(target) is platform:
                self._tidy_soon(target)

    async def _fenced(self, platform: Platform, namespace: str | None) -> list[Server]:
        labelled = await list_servers(self._client, platform.servers, namespace, DRAINING_LABEL)
        return [server for server in labelled if server.standing.fenced and not server.dying]

    async def _tidy(self, target: TargetId) -> float | None:
        """Comes back, less and less often, until nothing of ours is left on the target."""
        async with self.lock(target):
            if (patience := self._active_at.get(target, -inf) + _PATIENCE_SECONDS - time.monotonic()) > 0:
                return patience
            self._active_at.pop(target, None)
            self._fenced_at.pop(target, None)
            acting = self._view.acting_on(target)
            somebody_elses = not self._duty.term or (acting is not None and not self._duty.covers(acting.key))
            if somebody_elses or await self._clear(target):
                self._waits.pop(target, None)
                return None
        wait = self._waits.get(target, _FIRST_WAIT_SECONDS)
        self._waits[target] = min(2 * wait, _LONGEST_WAIT_SECONDS)
        return wait

    async def _clear(self, target: TargetId) -> bool:
        """Undo what can be undone now. Returns whether that was everything."""
        platform, hand_off = platform_of(target), _hand_off(target)
        reading = await read_target(self._client, self._view, target)
        if reading is None:
            orphans = [each for each in await self._fenced(platform, target.namespace) if each.owner == target]
            await self._write_all(target, orphans, hand_off.unfence)
            return True
        assert is_workload(reading.snapshot)
        strays = stray_fences(reading.snapshot)
        await self._write_all(target, strays, hand_off.unfence)
        unfinished = hand_off.unfinished(reading.body)
        if unfinished and (patch := hand_off.finish(reading.body, reading.snapshot)):
            path = platform.resource.path(target.namespace, target.name)
            await patch_version(self._client, path, reading.record.version, patch)
            unfinished = False
        fenced = [each for each in reading.snapshot.members.live() if each.standing.fenced and not each.child.draining]
        return not unfinished and len(fenced) == len(strays)
