"""Carries out scale-downs, in a queue of their own, so that no growth waits for their live reads and hand-offs.

Growth of the same target may happen at any point of one. Each write is conditional on the replica count that was
judged, so whichever comes second is decided again.
"""

from dataclasses import dataclass, replace

from autoscaler.controllers.fleetautoscaler.callouts import Callouts
from autoscaler.controllers.fleetautoscaler.confirm import Confirmer
from autoscaler.controllers.fleetautoscaler.recommender import Recommender
from autoscaler.controllers.fleetautoscaler.reports import AutoscalerReports
from autoscaler.controllers.handoff.controller import HandOffs
from autoscaler.kube.backoff import backoff
from autoscaler.kube.clock import monotonic
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import ApiError, ClusterError, ObjectKey, Outdated
from autoscaler.kube.slots import Slots
from autoscaler.reporting.debug import debug
from autoscaler.state.cluster import ClusterState
from autoscaler.state.ownership import Ownership
from autoscaler.state.records import AutoscalerRecord, TargetRecord
from policies.decision import Decision
from policies.scaler import events

# A reply brings the next step itself, so this is only a fallback.
_REPLY_WAIT_SECONDS = 1.0


@dataclass
class _Pending:
    record: AutoscalerRecord
    # Kept here and not in the queue, which would forget them at each step that does not fail.
    failures: int = 0
    not_before: float = 0.0


class ScaleDowns:
    def __init__(
        self,
        cluster: ClusterState,
        ownership: Ownership,
        recommender: Recommender,
        callouts: Callouts,
        confirmer: Confirmer,
        hand_offs: HandOffs,
        reports: AutoscalerReports,
    ) -> None:
        self._cluster = cluster
        self._ownership = ownership
        self._recommender = recommender
        self._callouts = callouts
        self._confirmer = confirmer
        self._hand_offs = hand_offs
        self._reports = reports
        self._pending: dict[ObjectKey, _Pending] = {}
        # Many workers can wait for one shared list. The slots then limit their requests, to leave room for growth.
        self.queue = WorkQueue(self._reconcile, workers=256, total_workers=1024)
        self._slots = Slots(per_namespace=2, total=8)

    def is_pending(self, key: ObjectKey) -> bool:
        return key in self._pending

    def start(self, record: AutoscalerRecord) -> None:
        """Starts a scale-down. If one is under way, it checks at once whether that is still wanted."""
        self._pending.setdefault(record.key, _Pending(record))
        self.queue.add(record.key, background=True)

    def cancel(self, key: ObjectKey) -> None:
        self._pending.pop(key, None)

    async def _reconcile(self, key: ObjectKey) -> float | None:
        """Takes one step. Returns the seconds until the next, or None once the scale-down is over."""
        if (pending := self._pending.get(key)) is None:
            return None
        record, subject = pending.record, self._recommender.subject(pending.record)
        may_act = self._ownership.acts_on(key) and self._cluster.fresh_for(record.target)
        cached = self._recommender.preview(record, subject.snapshot) if subject.snapshot and may_act else None
        outcome, target = self._recommender.outcome(record, subject, cached), subject.target
        if target is None or cached is None or outcome.blocker or cached.desired >= cached.current:
            self._call_off(record, target)
            return None
        if (wait := max(self._hand_offs.settling(target.id), pending.not_before - monotonic())) > 0:
            return wait
        try:
            done = await self._step(record, target, cached)
        except (ClusterError, Outdated) as error:
            if isinstance(error, ApiError) and self._pending.get(key) is pending:
                self._reports.report(record, replace(outcome, blocker=("ScaleFailed", str(error))), always=True)
            return self._retry_later(pending, error)
        if isinstance(done, float):
            return done
        self._hand_offs.give_up(target.id)
        if self._pending.get(key) is pending:
            del self._pending[key]
        self._reports.report(record, replace(outcome, decision=done), always=True, scaled=done.desired != done.current)
        return None

    async def _step(self, record: AutoscalerRecord, target: TargetRecord, cached: Decision) -> Decision | float:
        """Confirms the decision on a live read and acts on it. Returns what was done, or the seconds to wait."""
        servers = await self._confirmer.list_servers(target)
        async with self._slots.take(record.key.namespace), self._hand_offs.lock(target.id):
            live, decision = await self._confirmer.confirm(record, target, cached, servers)
            still_ours = self._ownership.acts_on(record.key) and self._cluster.acting_on(target.id) == record
            if not still_ours or self._cluster.unavailable(target.id):
                raise Outdated
            if decision is None:
                self._callouts.ask(record, live.record, live.snapshot)
                return _REPLY_WAIT_SECONDS
            if decision.desired > decision.current:
                await self._hand_offs.grow(target, decision.desired)
            elif decision.desired < decision.current:
                decision = await self._hand_offs.shrink(live, decision)
        return decision or self._hand_offs.settling(target.id)

    def _call_off(self, record: AutoscalerRecord, target: TargetRecord | None) -> None:
        """Cancels the scale-down and asks for a new tick, which reports whatever has changed."""
        debug(record.key, "its scale-down is called off")
        self.cancel(record.key)
        if target:
            self._hand_offs.give_up(target.id)
        self._recommender.observe(record.key, events.TickWanted())
        self._cluster.enqueue_target({record.target})

    def _retry_later(self, pending: _Pending, error: Exception) -> float:
        key = pending.record.key
        pending.failures += 1
        delay = backoff(pending.failures, error, first=0.02, most=10.0)
        pending.not_before = monotonic() + delay
        if isinstance(error, ClusterError):
            self._recommender.observe(key, events.ScaleDownFailed())
        debug(key, "its scale-down is decided again in %.2f s: %s", delay, str(error) or "something has changed")
        self.queue.log_failure(key, error, delay)
        return delay
