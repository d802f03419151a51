"""Takes a hand-off from its first fence to its commit, one step for each direct read."""

import asyncio

from autoscaler.context import Context
from autoscaler.controllers.handoff.cleanup import HandOffCleanup
from autoscaler.controllers.handoff.fences import Progress, UnansweredCommit, hand_off_of
from autoscaler.kube.clock import monotonic
from autoscaler.kube.conditional import was_rejected
from autoscaler.kube.resources import ClusterError, NotLeading, Outdated
from autoscaler.state.live_read import LiveState
from crds.fleetautoscaler import TargetId
from policies.decision import Decision
from policies.handoff.reservations import holes
from policies.handoff.victims import exposed_idle, fenced_part
from policies.snapshot import WorkloadSnapshot, is_workload

# How long a controller gets to answer a probe, and the shortest pause between reads.
_PROBE_SECONDS = 8.0
_MIN_WAIT_SECONDS = 0.2
# The API server gives up on a request after this long.
_REQUEST_SECONDS = 60.0


class HandOffs:
    def __init__(self, context: Context, cleanup: HandOffCleanup) -> None:
        self._replicas = context.replicas
        self._cleanup = cleanup
        self._fences = cleanup.fences

    def lock(self, target: TargetId) -> asyncio.Lock:
        return self._fences.lock(target)

    def seconds_to_wait(self, target: TargetId) -> float:
        """Returns how long to wait before checking again whether the platform's controller has seen our fences."""
        progress = self._fences.progress.get(target)
        return max(0.0, progress.next_step_at - monotonic()) if progress else 0.0

    def give_up(self, target: TargetId) -> None:
        """Ends any hand-off in progress, and leaves its fences to the cleanup."""
        progress = self._fences.progress.get(target)
        if progress and progress.active_at is not None:
            progress.deactivate()
            self._cleanup.enqueue(target)

    async def step(self, live: LiveState, decision: Decision) -> Decision | None:
        """Takes the next step. Returns what was done, or None if more steps follow. Raises Outdated.

        The commit rests on a direct read that already shows its fences, so it misses no claim that came before them.
        """
        target = live.record.id
        snapshot = live.snapshot
        assert is_workload(snapshot)
        progress = self._fences.progress_of(target)
        if progress.active_at is None and progress.unanswered_commit is None:
            progress.lowered = False  # The decision would not shrink if any scale-down were still under way.
        progress.active_at = monotonic()
        self._cleanup.enqueue(target)

        fenced = fenced_part(decision)
        if decision.victims:
            probed = snapshot.members.named(progress.probed) if progress.probed else None
            has_lost_probe = progress.probed and probed is None
            if progress.fenced_at is None or not fenced.victims or has_lost_probe:
                await self._fence(target, progress, decision)
                return None
            waited = monotonic() - progress.fenced_at
            sees_fences = probed.standing.can_probe if probed else waited >= hand_off_of(target).settle_seconds
            if not sees_fences:
                return self._keep_waiting(target, progress, decision, waited)
            await self._fence_exposed(snapshot, progress)
        await self._commit(live, snapshot, progress, fenced)
        self.give_up(target)
        return fenced

    async def _fence(self, target: TargetId, progress: Progress, decision: Decision) -> None:
        """Fences the victims, and probes one of them where the platform allows that."""
        progress.fenced_at = None
        victims = decision.victims
        # The last is the most likely to be Ready, and so to stay unchanged until we get to it.
        to_probe = next((server for server in reversed(victims) if server.standing.can_probe), None)
        unfenced = [server for server in victims if not server.standing.fence_holds and server is not to_probe]
        skipped = await self._fences.fence(target, unfenced)
        if skipped == len(victims):
            raise Outdated
        if to_probe:
            progress.unanswered_probes.add(to_probe.name)
            await self._fences.fence_and_probe(target, to_probe)
        now = monotonic()
        progress.probed = to_probe.name if to_probe else None
        progress.fenced_at = now
        progress.active_at = now
        progress.next_step_at = now + min(hand_off_of(target).settle_seconds, _MIN_WAIT_SECONDS)

    def _keep_waiting(self, target: TargetId, progress: Progress, decision: Decision, waited: float) -> Decision | None:
        if waited < _PROBE_SECONDS:
            progress.next_step_at = monotonic() + max(_MIN_WAIT_SECONDS, waited / 3)
            return None
        self.give_up(target)
        return decision.held(f"its controller did not show within {_PROBE_SECONDS:.0f} s that it sees our costs")

    async def _fence_exposed(self, snapshot: WorkloadSnapshot, progress: Progress) -> None:
        """Fences the idle servers that are not Ready. That is for matchmakers alone, so it needs no probe."""
        exposed = exposed_idle(snapshot)
        if not exposed:
            return
        progress.fenced_at = None  # Should the commit fail, the next try would count them as victims.
        skipped = await self._fences.fence(snapshot.target.id, exposed)
        if skipped:
            raise Outdated

    async def _commit(self, live: LiveState, snapshot: WorkloadSnapshot, progress: Progress, fenced: Decision) -> None:
        """Lowers replicas, and records in `progress` what the cleanup needs even if the write gets no answer."""
        unused = holes(snapshot) if snapshot.target.numbered else None
        patch = hand_off_of(live.record.id).commit(live.body, fenced.victims, fenced.desired, unused or ())
        was_lowered = progress.lowered
        earlier_commit = progress.unanswered_commit
        progress.lowered = True
        progress.barrier = None
        progress.has_fenced_latecomers = False
        progress.known = frozenset(server.name for server in live.servers)
        progress.unanswered_commit = UnansweredCommit(live.record.generation, monotonic() + _REQUEST_SECONDS)
        try:
            await self._replicas.write(live.record, fenced.desired, patch, live.body)
        except (Outdated, ClusterError) as error:
            if isinstance(error, Outdated | NotLeading) or was_rejected(error):
                progress.lowered = was_lowered
                progress.unanswered_commit = earlier_commit
            raise
        progress.unanswered_commit = None
