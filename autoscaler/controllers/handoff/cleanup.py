"""Follows a hand-off to its end, and then undoes the fences and reserved ids that it has left behind.

A fence stays for as long as the platform's controller may still remove its server. Fences are found by their label,
so this also clears up after a process that crashed.
"""

import asyncio

from autoscaler.controllers.handoff.fences import Fences, Progress, hand_off_of
from autoscaler.kube.client import Client
from autoscaler.kube.clock import monotonic
from autoscaler.kube.conditional import patch_version
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import ApiError
from autoscaler.platforms.adapter import Platform
from autoscaler.platforms.registry import WORKLOAD_PLATFORMS, platform_of
from autoscaler.state.cluster import ClusterState
from autoscaler.state.live_read import LiveReader, LiveState
from autoscaler.state.ownership import Ownership
from crds.fleetautoscaler import TargetId
from crds.labels import DRAINING_LABEL
from policies.handoff.progress import has_passed, has_surplus, next_barrier
from policies.handoff.victims import latecomers, stray_fences
from policies.servers import Server
from policies.snapshot import WorkloadSnapshot, is_workload

# A hand-off that its autoscaler has not come back to by then is given up.
_TIMEOUT_SECONDS = 5.0
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.25, 30.0


class Cleanup:
    def __init__(
        self, client: Client, cluster: ClusterState, reader: LiveReader, fences: Fences, ownership: Ownership
    ) -> None:
        self._client = client
        self._cluster = cluster
        self._reader = reader
        self._fences = fences
        self._ownership = ownership
        self._namespace = cluster.namespace
        self._targets = WorkQueue(self._reconcile, workers=4, total_workers=32, first_backoff=0.2, max_backoff=2)
        self._sweeps = WorkQueue(self._sweep, workers=1, first_backoff=1, max_backoff=60)

    async def run(self) -> None:
        await asyncio.gather(self._targets.run(), self._sweeps.run())

    def sweep(self) -> None:
        """Queues a live search of every platform for leftovers. The caches omit targets that have no autoscaler."""
        for platform in WORKLOAD_PLATFORMS:
            self._sweeps.add(platform)

    def soon(self, target: TargetId) -> None:
        """Queues a target for cleanup, and resets its delay between passes."""
        self._fences.progress.setdefault(target, Progress()).since = monotonic()
        self._targets.add(target)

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
                self.soon(target)

    async def _fenced(self, platform: Platform, namespace: str | None) -> list[Server]:
        labelled = (await self._reader.list_servers(platform.servers, namespace, DRAINING_LABEL)).everyone()
        return [server for server in labelled if server.standing.fenced and not server.dying]

    async def _reconcile(self, target: TargetId) -> float | None:
        """Cleans up a target. Returns a growing delay until the next pass, or None once there is no more to do."""
        async with self._fences.lock(target):
            progress = self._fences.progress.setdefault(target, Progress())
            if progress.active_at is not None:
                if (patience := progress.active_at + _TIMEOUT_SECONDS - monotonic()) > 0:
                    return patience
                progress.active_at = progress.fenced_at = None
            acting = self._cluster.acting_on(target)
            somebody_elses = not self._ownership.term or (acting is not None and not self._ownership.covers(acting.key))
            if somebody_elses or await self._clear(target, progress):
                self._fences.progress.pop(target, None)
                return None
        return min(max(_FIRST_WAIT_SECONDS, (monotonic() - progress.since) / 6), _LONGEST_WAIT_SECONDS)

    async def _clear(self, target: TargetId, progress: Progress) -> bool:
        """Undoes what can be undone now. Returns whether that was everything."""
        hand_off = hand_off_of(target)
        live = await self._reader.target(target)
        if live is None:
            fenced = await self._fenced(platform_of(target), target.namespace)
            orphans = [each for each in fenced if each.owner == target]
            return not await self._fences.write_all(target, orphans, hand_off.unfence)
        snapshot = live.snapshot
        assert is_workload(snapshot)
        fenced = [each for each in snapshot.members.live() if each.standing.fenced and not each.child.draining]
        settled = _update_settling(live.record.generation, snapshot, progress)
        under_way = not settled and bool(fenced or progress.known or progress.unconfirmed_commit)
        if under_way and progress.lowered:
            late = latecomers(snapshot, progress.known, just_committed=not progress.looked)
            progress.looked = not await self._fences.write_all(target, late, hand_off.fence)
        progress.unanswered &= {each.name for each in fenced if not each.standing.can_probe}
        strays = [each for each in stray_fences(snapshot, settled=settled) if each.name not in progress.unanswered]
        undone = not await self._fences.write_all(target, strays, hand_off.unfence)
        finished = await self._finish(live)
        return finished and undone and len(fenced) == len(strays) and not under_way

    async def _finish(self, live: LiveState) -> bool:
        """Removes what hand-offs have written on the target itself. Returns False if some of it has to wait."""
        target, snapshot = live.record.id, live.snapshot
        assert is_workload(snapshot)
        hand_off, body = hand_off_of(target), live.body
        if not hand_off.unfinished(body):
            return True
        if not self._cluster.fresh_for(None):
            return False
        for_good = self._cluster.acting_on(target) is None
        if patch := hand_off.finish(body, snapshot, for_good=for_good):
            path = platform_of(target).resource.path(target.namespace, target.name)
            body = await patch_version(self._client, path, live.record.version, patch)
        return not (for_good and hand_off.unfinished(body))


def _update_settling(generation: int, snapshot: WorkloadSnapshot, progress: Progress) -> bool:
    """Records a live read in `progress`. Returns whether no scale-down of ours can still remove a server."""
    if (
        progress.unconfirmed_commit
        and generation == progress.unconfirmed_commit[0]
        and monotonic() < progress.unconfirmed_commit[1]
    ):
        return False
    progress.unconfirmed_commit = None
    if not progress.lowered:
        return not has_surplus(snapshot)
    progress.barrier = next_barrier(progress.barrier, snapshot)
    return has_passed(progress.barrier, snapshot)
