"""Resizes another controller's workload, so that it removes our victims and no other server.

The fences come first, each on the version that was judged. Where the controller picks by cost, a probe then shows
that its cache has them. Last, one write to the target commits. `cleanup` undoes whatever is left over.
"""

import asyncio

from autoscaler.controllers.fleetautoscaler.replicas import Replicas
from autoscaler.controllers.handoff.cleanup import Cleanup
from autoscaler.controllers.handoff.fences import Fences, Progress, hand_off_of
from autoscaler.kube.clock import monotonic
from autoscaler.kube.resources import ApiError, NotLeading, Outdated
from autoscaler.platforms.registry import platform_of, unsupported
from autoscaler.state.live_read import LiveReader, LiveState
from autoscaler.state.records import TargetRecord
from crds.fleetautoscaler import TargetId
from policies.decision import Decision
from policies.handoff.reservations import holes, size_without_holes
from policies.handoff.victims import exposed_idle, fenced_part
from policies.snapshot import Workload, WorkloadSnapshot, is_workload

# How long a controller gets to answer a probe, and the shortest pause between looks.
_PROBE_SECONDS, _LOOK_SECONDS = 8.0, 0.2
# The API server gives up on a request after this long.
_REQUEST_SECONDS = 60.0


class HandOffs:
    """Resizes any target. For one that needs no hand-off, that is a plain write of its replica count."""

    def __init__(self, reader: LiveReader, replicas: Replicas, fences: Fences, cleanup: Cleanup) -> None:
        self._reader = reader
        self._replicas = replicas
        self._fences = fences
        self._cleanup = cleanup
        self._next_look: dict[TargetId, float] = {}

    def look_for_leftovers(self) -> None:
        """Queues a search for fences left by a previous leader, which may also have committed ours."""
        self._fences.progress.clear()
        self._cleanup.sweep()

    def autoscaler_left(self, target: TargetId) -> None:
        """Queues the cleanup of a target that has lost its autoscaler, if hand-offs leave anything on it."""
        hand_off = None if unsupported(target) else platform_of(target).hand_off
        if hand_off and hand_off.leaves_traces:
            self._cleanup.soon(target)

    def lock(self, target: TargetId) -> asyncio.Lock:
        return self._fences.lock(target)

    def settling(self, target: TargetId) -> float:
        """Returns the seconds to wait before checking again whether the platform's controller has seen our fences."""
        return max(0.0, self._next_look.get(target, 0.0) - monotonic())

    def give_up(self, target: TargetId) -> None:
        """Ends any hand-off in progress, and leaves its fences to the cleanup."""
        self._next_look.pop(target, None)
        if (progress := self._fences.progress.get(target)) and progress.active_at is not None:
            progress.active_at = progress.fenced_at = None
            self._cleanup.soon(target)

    async def grow(self, judged: TargetRecord, replicas: int) -> None:
        """Raises replicas. On a numbered set that can remove a server, so there it makes a live read first."""
        if not (isinstance(judged.target, Workload) and judged.target.numbered):
            return await self._replicas.write(judged, replicas)
        live = await self._reader.target(judged.id, to_grow=True)
        if live is None or not is_workload(snapshot := live.snapshot):
            raise Outdated
        if (live.record.uid, snapshot.target.replicas) != (judged.uid, judged.target.replicas):
            raise Outdated
        patch = None
        if (found := holes(snapshot)) is not None:
            fenced = {each.standing.ordinal for each in live.servers if each.standing.fenced}
            patch = hand_off_of(judged.id).grow(live.body, replicas, found, fenced)
        elif size_without_holes(snapshot) > replicas:
            raise Outdated
        return await self._replicas.write(live.record, replicas, patch, live.body)

    async def shrink(self, live: LiveState, decision: Decision) -> Decision | None:
        """Takes a scale-down's next step. Returns what was done, or None if more steps follow. Raises Outdated.

        The commit rests on a live read that already shows its fences, so it misses no claim that came before them.
        """
        target, snapshot = live.record.id, live.snapshot
        if not is_workload(snapshot):
            await self._replicas.write(live.record, decision.desired)
            return decision
        progress = self._fences.progress.setdefault(target, Progress())
        if progress.active_at is None and progress.unconfirmed_commit is None:
            progress.lowered = False  # The decision would have been held if any scale-down were still under way.
        progress.active_at = monotonic()
        self._cleanup.soon(target)
        part = fenced_part(decision)
        if decision.victims:
            probed = snapshot.members.named(progress.probed) if progress.probed else None
            if progress.fenced_at is None or not part.victims or (progress.probed and not probed):
                await self._fence(target, progress, decision)
                return None
            waited = monotonic() - progress.fenced_at
            if not (probed.standing.can_probe if probed else waited >= hand_off_of(target).settle_seconds):
                return self._keep_waiting(target, decision, waited)
            await self._fence_exposed(snapshot, progress)
        await self._commit(live, progress, part)
        self.give_up(target)
        return part

    async def _fence(self, target: TargetId, progress: Progress, decision: Decision) -> None:
        """Fences the victims, and probes one of them where the platform allows that."""
        hand_off, progress.fenced_at = hand_off_of(target), None
        # The last is the most likely to be Ready, and so to stay unchanged until we get to it.
        last = next((each for each in reversed(decision.victims) if each.standing.can_probe), None)
        unfenced = [each for each in decision.victims if not each.standing.fence_holds and each is not last]
        if await self._fences.write_all(target, unfenced, hand_off.fence) == len(decision.victims):
            raise Outdated
        if last:
            progress.unanswered.add(last.name)
            await self._fences.write(target, last, hand_off.fence_and_probe(last))
        progress.probed = last.name if last else None
        progress.fenced_at = progress.active_at = monotonic()
        self._next_look[target] = progress.fenced_at + min(hand_off.settle_seconds, _LOOK_SECONDS)

    def _keep_waiting(self, target: TargetId, decision: Decision, waited: float) -> Decision | None:
        if waited < _PROBE_SECONDS:
            self._next_look[target] = monotonic() + max(_LOOK_SECONDS, waited / 3)
            return None
        self.give_up(target)
        return decision.held(f"its controller did not show within {_PROBE_SECONDS:.0f} s that it sees our costs")

    async def _fence_exposed(self, snapshot: WorkloadSnapshot, progress: Progress) -> None:
        """Fences the idle servers that are not Ready. That is for matchmakers alone, so it needs no probe."""
        target = snapshot.target.id
        if exposed := exposed_idle(snapshot):
            progress.fenced_at = None  # Should the commit fail, the next try would count them as victims.
            if await self._fences.write_all(target, exposed, hand_off_of(target).fence):
                raise Outdated

    async def _commit(self, live: LiveState, progress: Progress, part: Decision) -> None:
        """Lowers replicas, and records in `progress` what the cleanup needs even if the write gets no answer."""
        snapshot = live.snapshot
        assert is_workload(snapshot)
        found = holes(snapshot) if snapshot.target.numbered else None
        patch = hand_off_of(live.record.id).commit(live.body, part.victims, part.desired, found or ())
        before = progress.lowered, progress.unconfirmed_commit
        progress.lowered, progress.barrier, progress.looked = True, None, False
        progress.known = frozenset(each.name for each in live.servers)
        progress.unconfirmed_commit = live.record.generation, monotonic() + _REQUEST_SECONDS
        try:
            await self._replicas.write(live.record, part.desired, patch, live.body)
        except (Outdated, NotLeading, ApiError) as error:
            if not isinstance(error, ApiError) or error.status < 500:
                progress.lowered, progress.unconfirmed_commit = before
            raise
        progress.unconfirmed_commit = None
