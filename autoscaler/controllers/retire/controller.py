"""Carries out each target's plan of cordons, in a queue of its own.

A target is queued when its autoscaler's step finds something to do, and when a server's cordon or mark changes. It is
reconciled by the process that has its autoscaler, or else its set, or else by any leader.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from math import inf
from typing import Any

from autoscaler.context import Context
from autoscaler.controllers.leftovers import SearchJob
from autoscaler.controllers.retire.plan_writer import RetirePlanWriter
from autoscaler.kube.conditional import failures, raise_worst
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import ClusterError, ObjectKey
from autoscaler.platforms.adapter import ServerKind
from autoscaler.platforms.registry import CORDONED_KINDS, find_platform, is_managed_by_us, platform_of
from autoscaler.state.autoscalers import AutoscalerState
from autoscaler.state.events import Controller
from autoscaler.state.records import AutoscalerRecord, TargetRecord
from autoscaler.state.server_writer import Place, place_of
from autoscaler.state.validator import Premise, Validator
from crds.fleetautoscaler import TargetId
from crds.labels import CORDONED_LABEL
from policies.model.changes import Change
from policies.retire.memory import RetireMemory
from policies.retire.plan import Demands, RetirePlan, plan_retirement
from policies.scale_down.strategies import strategy_for
from policies.scaler import events
from policies.servers import Server
from policies.snapshot import Snapshot

_WAIT_FOR_CACHES_SECONDS = 1.0
_MIN_WAIT_SECONDS = 0.05


class RetireController(Controller):
    def __init__(self, context: Context) -> None:
        self._context = context
        self._cluster = context.cluster
        self._validator = Validator(context.cluster, context.reader)
        self._writer = RetirePlanWriter(context)
        self._queue = WorkQueue(self._reconcile, workers=32, total_workers=128, max_backoff=5)

    async def run(self) -> None:
        await self._queue.run()

    @property
    def queues(self) -> Mapping[str, WorkQueue[Any]]:
        return {"cordons": self._queue}

    def samples(self) -> Iterator[tuple[str, tuple[str, ...], float]]:
        for action, count in self._writer.counts.items():
            yield "fleetscale_cordon_writes_total", (action.lower(),), count

    # What queues a target.

    def planned(self, target: TargetId, plan: RetirePlan, *, tick: bool) -> None:
        """Queues a target whose autoscaler has found something to do. An uncordon is growth, and goes first."""
        if tick and (autoscaler := self._cluster.states.acting_on(target)):
            autoscaler.cordon_tick_due = True
        self._queue.add(target, background=not plan.uncordon)

    def server_changed(self, target: TargetId, old: Server | None, new: Server | None, change: Change) -> None:
        if change is Change.CORDON:
            self._enqueue(target)
        elif change is Change.OTHER:
            self._enqueue_if_quarantining(target)

    def enqueue_target(self, target: TargetId) -> None:
        """Queues a target that has our cordons and no autoscaler in charge, or servers of an aborted revision."""
        self._enqueue_if_quarantining(target)
        cordoned = self._cluster.server_index.members(target).cordoned.values()
        if any(not server.cordon.by_user for server in cordoned) and not self._cluster.acting_on(target):
            self._enqueue(target)

    def autoscaler_changed(self, old: AutoscalerRecord | None, new: AutoscalerRecord | None) -> None:
        """Queues the target of an autoscaler that may have left cordons behind."""
        if old is None or old.target is None:
            return
        had_rules = old.model and old.model.spec.retire
        if had_rules or self._cluster.server_index.members(old.target).cordoned:
            self._enqueue(old.target, background=True)

    def term_changed(self) -> None:
        if not self._context.sets.ownership.term:
            return
        for target in self._cluster.server_index.with_marks():
            self._enqueue(target)
        for target in self._cluster.server_index.owners():
            self._enqueue_if_quarantining(target)

    def searches(self) -> list[SearchJob]:
        return [SearchJob(f"cordoned {kind.resource}", [partial(self._find_cordons, kind)]) for kind in CORDONED_KINDS]

    async def _find_cordons(self, kind: ServerKind) -> None:
        for server in await self._context.reader.live_servers(kind, self._cluster.namespace, CORDONED_LABEL):
            if server.owner:
                self._queue.add(server.owner, background=True)

    def _enqueue(self, target: TargetId, *, background: bool = False) -> None:
        platform = find_platform(target)
        if platform and platform.servers.can_cordon:
            self._queue.add(target, background=background)

    def _enqueue_if_quarantining(self, target_id: TargetId) -> None:
        record = self._cluster.target(target_id) if is_managed_by_us(target_id) else None
        target = record.target if record else None
        if target and target.quarantined and self._cluster.snapshot(target).quarantined_but_open():
            self._queue.add(target_id)

    # The work.

    async def _reconcile(self, target_id: TargetId) -> float | None:
        cluster = self._cluster
        autoscaler = cluster.states.acting_on(target_id)
        tick = False
        if autoscaler:
            tick = autoscaler.cordon_tick_due
            autoscaler.cordon_tick_due = False
        if not self._acts_on(target_id, autoscaler):
            # Until the caches have synced, the target may yet turn out to be in this shard.
            may_become_ours = self._context.sets.ownership.term and not cluster.fresh_for(None)
            return _WAIT_FOR_CACHES_SECONDS if may_become_ours else None
        is_watched = autoscaler is not None or is_managed_by_us(target_id)
        if not cluster.fresh_for(target_id if is_watched else None):
            return _WAIT_FOR_CACHES_SECONDS
        if not is_watched:
            await self._lift_all(target_id)
            return None

        record = cluster.target(target_id)
        if record is None or record.target is None or cluster.unavailable(target_id):
            return None
        if autoscaler and autoscaler.record.model is None:
            return None
        plan = await self._carry_out(record, autoscaler, tick=tick)
        return None if plan.wake_at == inf else max(_MIN_WAIT_SECONDS, plan.wake_at - self._context.clock.now())

    def _acts_on(self, target: TargetId, autoscaler: AutoscalerState | None) -> bool:
        if autoscaler:
            return self._context.autoscalers.ownership.acts_on(autoscaler.key)
        ownership = self._context.sets.ownership
        if is_managed_by_us(target):
            return ownership.acts_on(ObjectKey(target.namespace, target.name))
        return bool(ownership.term)

    async def _carry_out(self, record: TargetRecord, autoscaler: AutoscalerState | None, *, tick: bool) -> RetirePlan:
        """Plans and writes, and returns the last plan. One server that can't be written keeps no other in service."""
        assert record.target is not None
        place = place_of(record.target)
        in_charge = autoscaler.record if autoscaler else None
        premise = Premise(
            target=record,
            relies_on=lambda _: None,
            autoscaler=in_charge,
            in_charge=in_charge,
            is_ours=partial(self._acts_on, record.id, autoscaler),
            uses_history=True,
        )
        plan = self._plan(autoscaler, self._cluster.snapshot(record.target), tick=tick)
        errors = await failures([self._uncordon_and_mark(record.id, autoscaler, place, plan)])
        if plan.cordon or plan.remove:
            validated = await self._validator.validate(premise, await self._validator.list_servers(record))
            if validated.has_missed_events:  # Then how long a server has been empty is not known.
                self._cluster.states.events_missed(record.id)
            plan = self._plan(autoscaler, validated.live.snapshot, tick=tick)
            errors += await self._writer.cordon_and_remove(place, plan, partial(self._validator.check, premise))
        raise_worst(errors)
        return plan

    def _plan(self, autoscaler: AutoscalerState | None, snapshot: Snapshot, *, tick: bool) -> RetirePlan:
        now = self._context.clock.now()
        if autoscaler:
            return autoscaler.scaler.preview(snapshot, now, tick=tick).retirement
        return plan_retirement(strategy_for(snapshot), Demands(), RetireMemory(), now)

    async def _uncordon_and_mark(
        self, target: TargetId, autoscaler: AutoscalerState | None, place: Place, plan: RetirePlan
    ) -> None:
        """Writes what needs no direct read. While uncordons fail, the autoscaler starts new servers instead."""
        try:
            await self._writer.uncordon_and_mark(place, plan)
        except ClusterError:
            if autoscaler and plan.uncordon:
                autoscaler.observe(events.UncordonFailed(self._context.clock.now()))
                self._cluster.enqueue_target({target})
            raise

    async def _lift_all(self, target: TargetId) -> None:
        """Undoes the controller's cordons on a Fleet that has no autoscaler of ours in charge."""
        place = Place(platform_of(target).servers, target.namespace)
        listed = await self._context.reader.live_servers(*place, CORDONED_LABEL, empty_on=(403, 404))
        if self._cluster.acting_on(target):
            return
        # The cache also has those whose cordon label was taken off by hand.
        servers = dict(self._cluster.server_index.members(target).cordoned)
        servers |= {server.name: server for server in listed if server.owner == target}
        ours = [server for server in servers.values() if not server.cordon.by_user]
        why = "no autoscaler is in charge of it"
        raise_worst(await failures(self._writer.uncordon(place, server, why) for server in ours))
