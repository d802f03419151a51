"""Follows a hand-off to its end, and then undoes the fences and reserved ids that it has left behind.

A fence stays for as long as the platform's controller may still remove its server. Fences are found by their label,
so this also clears up after a process that crashed.
"""

from functools import partial

from autoscaler.context import Context
from autoscaler.controllers.handoff.fences import Fences, Progress, hand_off_of
from autoscaler.controllers.leftovers import SearchJob
from autoscaler.kube.clock import monotonic
from autoscaler.kube.conditional import patch_version
from autoscaler.kube.queue import WorkQueue
from autoscaler.platforms.adapter import Platform
from autoscaler.platforms.registry import WORKLOAD_PLATFORMS, find_platform, platform_of
from autoscaler.state.events import Controller
from autoscaler.state.live_read import LiveState
from autoscaler.state.records import AutoscalerRecord
from autoscaler.state.server_writer import ServerWriter
from crds.fleetautoscaler import TargetId
from crds.labels import DRAINING_LABEL
from policies.handoff.progress import has_passed, has_surplus, next_barrier
from policies.handoff.victims import latecomers, stray_fences
from policies.servers import Server
from policies.snapshot import WorkloadSnapshot, is_workload

# A hand-off that its autoscaler has not come back to by then is given up.
_TIMEOUT_SECONDS = 5.0
_MIN_WAIT_SECONDS = 0.25
_MAX_WAIT_SECONDS = 30.0


class HandOffCleanup(Controller):
    def __init__(self, context: Context) -> None:
        self._client = context.client
        self._cluster = context.cluster
        self._reader = context.reader
        self._ownership = context.autoscalers.ownership
        self._queue = WorkQueue(self._reconcile, workers=4, total_workers=32, first_backoff=0.2, max_backoff=2)
        self.fences = Fences(ServerWriter(context.client, context.clock.now))

    async def run(self) -> None:
        await self._queue.run()

    def enqueue(self, target: TargetId) -> None:
        """Queues a target for cleanup, and resets its delay between passes."""
        self.fences.progress_of(target).since = monotonic()
        self._queue.add(target)

    def term_changed(self) -> None:
        if self._ownership.term:  # Another leader may have committed our fences meanwhile.
            self.fences.progress.clear()

    def autoscaler_changed(self, old: AutoscalerRecord | None, new: AutoscalerRecord | None) -> None:
        """Queues a target that has lost its autoscaler, if hand-offs leave anything on it."""
        if not (old and old.target and old.claim):
            return
        if new and new.claim and new.target == old.target:
            return
        platform = find_platform(old.target)
        if platform and platform.hand_off and platform.hand_off.leaves_traces:
            self.enqueue(old.target)

    def searches(self) -> list[SearchJob]:
        return [
            SearchJob(f"hand-offs on {platform.resource}", [partial(self._find_hand_offs, platform)])
            for platform in WORKLOAD_PLATFORMS
        ]

    async def _find_hand_offs(self, platform: Platform) -> None:
        hand_off = platform.hand_off
        assert hand_off is not None
        namespace = self._cluster.namespace
        targets = [server.owner for server in await self._fenced(platform, namespace)]
        if hand_off.leaves_traces:
            for body in await self._client.items(platform.resource.path(namespace)):
                if hand_off.unfinished(body):
                    targets.append(platform.target_id(body["metadata"]["namespace"], body["metadata"]["name"]))
        for target in targets:
            if target and platform_of(target) is platform:
                self.enqueue(target)

    async def _fenced(self, platform: Platform, namespace: str | None) -> list[Server]:
        labelled = await self._reader.live_servers(platform.servers, namespace, DRAINING_LABEL)
        return [server for server in labelled if server.standing.fenced]

    async def _reconcile(self, target: TargetId) -> float | None:
        """Cleans up a target. Returns a growing delay until the next pass, or None once there is no more to do."""
        async with self.fences.lock(target):
            progress = self.fences.progress_of(target)
            if progress.active_at is not None:
                seconds_left = progress.active_at + _TIMEOUT_SECONDS - monotonic()
                if seconds_left > 0:
                    return seconds_left
                progress.deactivate()
            if not self._acts_on(target) or await self._clear(target, progress):
                self.fences.progress.pop(target, None)
                return None
        age = monotonic() - progress.since
        return min(max(_MIN_WAIT_SECONDS, age / 6), _MAX_WAIT_SECONDS)

    def _acts_on(self, target: TargetId) -> bool:
        """A target with no autoscaler is in no shard, so every leader cleans it up."""
        autoscaler = self._cluster.acting_on(target)
        return self._ownership.acts_on(autoscaler.key) if autoscaler else bool(self._ownership.term)

    async def _clear(self, target: TargetId, progress: Progress) -> bool:
        """Undoes what can be undone now. Returns whether that was everything."""
        live = await self._reader.target(target)
        if live is None:
            fenced = await self._fenced(platform_of(target), target.namespace)
            skipped = await self.fences.unfence(target, [server for server in fenced if server.owner == target])
            return not skipped

        snapshot = live.snapshot
        assert is_workload(snapshot)
        fenced = [server for server in snapshot.members.live() if server.standing.fenced and not server.child.draining]
        is_settled = _update_settling(live.record.generation, snapshot, progress)
        is_under_way = not is_settled and bool(fenced or progress.known or progress.unanswered_commit)
        if is_under_way and progress.lowered:
            late = latecomers(snapshot, progress.known, just_committed=not progress.has_fenced_latecomers)
            skipped = await self.fences.fence(target, late)
            progress.has_fenced_latecomers = not skipped

        progress.unanswered_probes &= {server.name for server in fenced if not server.standing.can_probe}
        strays = stray_fences(snapshot, settled=is_settled)
        to_undo = [server for server in strays if server.name not in progress.unanswered_probes]
        skipped = await self.fences.unfence(target, to_undo)
        is_target_clean = await self._clear_target(live, snapshot)
        return is_target_clean and not skipped and len(to_undo) == len(fenced) and not is_under_way

    async def _clear_target(self, live: LiveState, snapshot: WorkloadSnapshot) -> bool:
        """Removes what hand-offs have written on the target itself. Returns False if some of it has to wait."""
        target = live.record.id
        hand_off = hand_off_of(target)
        body = live.body
        if not hand_off.unfinished(body):
            return True
        if not self._cluster.fresh_for(None):
            return False
        for_good = self._cluster.acting_on(target) is None
        patch = hand_off.finish(body, snapshot, for_good=for_good)
        if patch:
            path = platform_of(target).resource.path(target.namespace, target.name)
            body = await patch_version(self._client, path, live.record.version, patch)
        return not (for_good and hand_off.unfinished(body))


def _update_settling(generation: int, snapshot: WorkloadSnapshot, progress: Progress) -> bool:
    """Records a direct read in `progress`. Returns whether no scale-down of ours can still remove a server."""
    commit = progress.unanswered_commit
    if commit and generation == commit.generation and monotonic() < commit.deadline:
        return False
    progress.unanswered_commit = None
    if not progress.lowered:
        return not has_surplus(snapshot)
    progress.barrier = next_barrier(progress.barrier, snapshot)
    return has_passed(progress.barrier, snapshot)
