"""Carries out each target's plan of cordons, in a queue of its own.

A target is queued when its autoscaler's step finds something to do, and when a server's cordon or mark changes.
Uncordons and marks are written from the cache. Whatever a rule takes out of service is planned again on a live read.
"""

import asyncio
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import closing
from dataclasses import dataclass
from math import inf

from autoscaler.controllers.fleetautoscaler.confirm import Confirmer
from autoscaler.controllers.fleetautoscaler.recommender import Recommender
from autoscaler.controllers.retire.writer import WRITES_AT_ONCE, CordonWriter, Place
from autoscaler.controllers.writes import Write, failures
from autoscaler.kube.clock import Clock, monotonic
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import ApiError, ClusterError, ObjectKey, Outdated
from autoscaler.platforms.adapter import ServerKind
from autoscaler.platforms.registry import CORDONED_KINDS, OUR_SET, platform_of, servers_of, unsupported
from autoscaler.reporting.debug import debug
from autoscaler.reporting.reporter import Reporter
from autoscaler.state.cluster import ClusterState
from autoscaler.state.live_read import LiveReader
from autoscaler.state.ownership import Ownership
from autoscaler.state.records import AutoscalerRecord
from crds.fleetautoscaler import TargetId
from crds.labels import CORDONED_LABEL
from policies.model.changes import Change
from policies.retire.memory import RetireMemory
from policies.retire.plan import Cordoning, Demands, RetirePlan, plan_retirement
from policies.scale_down.strategies import strategy_for
from policies.scaler import events
from policies.servers import Server
from policies.snapshot import Snapshot, Target

# What a plan has not written by then is planned again, so that an uncordon does not wait behind it.
_PLAN_SECONDS = 5.0


@dataclass(eq=False)
class RetireController:
    cluster: ClusterState
    clock: Clock
    recommender: Recommender
    confirmer: Confirmer
    reader: LiveReader
    writer: CordonWriter
    # A target is tended by the process that has its autoscaler, or its set. Events go to the same object.
    autoscalers: tuple[Ownership, Reporter]
    sets: tuple[Ownership, Reporter]

    def __post_init__(self) -> None:
        self.queue = WorkQueue(self._reconcile, workers=32, total_workers=128, max_backoff=5)
        self._sweeps = WorkQueue(self._sweep, workers=1, first_backoff=1, max_backoff=60)
        self._ticked: set[TargetId] = set()
        # The writes that have succeeded, by action.
        self.writes: Counter[str] = Counter()

    async def run(self) -> None:
        await asyncio.gather(self.queue.run(), self._sweeps.run())

    def planned(self, target: TargetId, plan: RetirePlan, *, tick: bool) -> None:
        """Queues a target whose autoscaler has found something to do. An uncordon is growth, and goes first."""
        if tick:
            self._ticked.add(target)
        self.queue.add(target, background=not plan.uncordon)

    def servers_changed(self, target: TargetId, change: Change) -> None:
        if change is Change.CORDON and not platform_of(target).hand_off:
            self.queue.add(target)
        elif change is Change.OTHER:
            self._queue_if_quarantining(target)

    def _queue_if_quarantining(self, target: TargetId) -> None:
        record = self.cluster.target(target) if target == TargetId.our_set(target.namespace, target.name) else None
        found = record.target if record else None
        if found and found.quarantined and self.cluster.snapshot(found).quarantined_but_open():
            self.queue.add(target)

    def enqueue_target(self, target: TargetId) -> None:
        """Queues a target that has our cordons and no autoscaler in charge, or servers of an aborted revision."""
        self._queue_if_quarantining(target)
        cordoned = self.cluster.server_index.members(target).cordoned.values()
        if any(not each.cordon.by_user for each in cordoned) and not self.cluster.acting_on(target):
            self.servers_changed(target, Change.CORDON)

    def autoscaler_changed(self, old: AutoscalerRecord | None, new: AutoscalerRecord | None) -> None:
        """Queues the target of an autoscaler that may have left cordons behind."""
        if not (old and old.target) or unsupported(old.target) or platform_of(old.target).hand_off:
            return
        if self.cluster.server_index.members(old.target).cordoned or (old.model and old.model.spec.retire):
            self.queue.add(old.target, background=True)

    def sweep(self) -> None:
        """Queues every target with cordons or marks. The caches may omit a Fleet whose autoscaler has gone."""
        for target in self.cluster.server_index.with_marks():
            self.servers_changed(target, Change.CORDON)
        for target in self.cluster.server_index.owners():
            self._queue_if_quarantining(target)
        for kind in CORDONED_KINDS:
            self._sweeps.add(kind)

    async def _sweep(self, kind: ServerKind) -> None:
        for server in await self._cordoned(kind, self.cluster.namespace):
            if server.owner:
                self.queue.add(server.owner, background=True)

    async def _cordoned(self, kind: ServerKind, namespace: str | None) -> list[Server]:
        try:
            found = await self.reader.list_servers(kind, namespace, CORDONED_LABEL)
        except ApiError as error:
            if error.status not in (403, 404):  # The platform is not switched on, or not installed.
                raise
            return []
        return [each for each in found.everyone() if not each.dying]

    async def _reconcile(self, target_id: TargetId) -> float | None:
        cluster, tick = self.cluster, target_id in self._ticked
        self._ticked.discard(target_id)
        acting, is_set = cluster.acting_on(target_id), platform_of(target_id) is OUR_SET
        if not self._tends(target_id, acting):
            # Until the caches have synced, the target may yet turn out to be in this shard.
            return 1.0 if self.sets[0].term and not cluster.fresh_for(None) else None
        if not cluster.fresh_for(target_id if acting or is_set else None):
            return 1.0
        if not (acting or is_set):
            await self._lift_all(target_id)
            return None
        record = cluster.target(target_id)
        if not (record and record.target) or (acting and not acting.model) or cluster.unavailable(target_id):
            return None
        place = Place(servers_of(record.target), target_id.namespace)
        plan = self._plan(acting, cluster.snapshot(record.target), tick=tick)
        # One server that can't be written must not keep the others in service.
        errors = await failures([self._open_and_mark(target_id, acting, place, plan)])
        if plan.cordon or plan.remove:
            plan = await self._plan_live(record.target, acting, tick=tick)
            writes = [*self._cordons(place, plan.cordon), *self._removals(place, plan)]
            errors += await failures(self._while_valid(target_id, acting, writes))
        _raise_weightiest(errors)
        return None if plan.wake_at == inf else max(0.05, plan.wake_at - self.clock.now())

    def _tends(self, target: TargetId, acting: AutoscalerRecord | None) -> bool:
        if acting:
            return self.autoscalers[0].acts_on(acting.key)
        ownership = self.sets[0]
        key = ObjectKey(target.namespace, target.name)
        return ownership.acts_on(key) if platform_of(target) is OUR_SET else bool(ownership.term)

    def _plan(self, acting: AutoscalerRecord | None, snapshot: Snapshot, *, tick: bool) -> RetirePlan:
        if acting:
            return self.recommender.scaler(acting).retirement(snapshot, self.clock.now(), tick=tick)
        return plan_retirement(strategy_for(snapshot), Demands(), RetireMemory(), self.clock.now())

    async def _plan_live(self, judged: Target, acting: AutoscalerRecord | None, *, tick: bool) -> RetirePlan:
        servers = await self.reader.shared_servers(judged)
        if acting and not await self.reader.autoscaler_is_unchanged(acting):
            raise Outdated
        live = await self.reader.target(judged.id, servers)
        if live is None:
            raise Outdated
        if not await self.confirmer.catches_up(live):  # Then how long a server has been empty is not known.
            self.recommender.events_missed(judged.id)
        if not self._is_unchanged(judged.id, acting):
            raise Outdated
        return self._plan(acting, live.snapshot, tick=tick)

    def _is_unchanged(self, target: TargetId, acting: AutoscalerRecord | None) -> bool:
        still_ours = self.cluster.acting_on(target) == acting and self._tends(target, acting)
        return still_ours and self.cluster.fresh_for(target)

    def _while_valid(self, target: TargetId, acting: AutoscalerRecord | None, writes: list[Write]) -> list[Write]:
        """Has a plan's writes take turns. Those left when it is old, or its autoscaler changes, raise Outdated."""
        turns, until = asyncio.Semaphore(WRITES_AT_ONCE), monotonic() + _PLAN_SECONDS

        async def in_turn(write: Write) -> None:
            with closing(write):
                async with turns:
                    if monotonic() > until or not self._is_unchanged(target, acting):
                        raise Outdated
                    await write

        return list(map(in_turn, writes))

    async def _open_and_mark(
        self, target: TargetId, acting: AutoscalerRecord | None, place: Place, plan: RetirePlan
    ) -> None:
        """Writes what needs no live read. While uncordons fail, the autoscaler starts new servers instead."""
        uncordons = [self._uncordon(place, *each) for each in plan.uncordon]
        try:
            await _all([*uncordons, *self._cordons(place, plan.mark)])
        except ClusterError:
            if acting and uncordons:
                self.recommender.observe(acting.key, events.UncordonFailed(self.clock.now()))
                self.cluster.enqueue_target({target})
            raise

    async def _lift_all(self, target: TargetId) -> None:
        """Undoes the controller's cordons on a Fleet that has no autoscaler of ours in charge."""
        place = Place(platform_of(target).servers, target.namespace)
        found = await self._cordoned(*place)
        # The cache also has those whose cordon label was taken off by hand.
        servers = self.cluster.server_index.members(target).cordoned | {e.name: e for e in found if e.owner == target}
        if self.cluster.acting_on(target) is None:
            ours = (each for each in servers.values() if not each.cordon.by_user)
            await _all(self._uncordon(place, each, "no autoscaler is in charge of it") for each in ours)

    def _cordons(self, place: Place, cordonings: Iterable[Cordoning]) -> list[Write]:
        async def cordon(server: Server, reason: str, why: str, labels: Collection[str]) -> None:
            await self.writer.cordon(place, server, reason, labels, self.clock.now(), by_user=server.cordon.by_user)
            self._done(server, "Cordoned", f"Cordoned {server.name} ({reason}): {why}.")

        return [cordon(*each) for each in cordonings]

    async def _uncordon(self, place: Place, server: Server, why: str) -> None:
        await self.writer.uncordon(place, server)
        self._done(server, "Uncordoned", f"Uncordoned {server.name}: {why}.")

    def _removals(self, place: Place, plan: RetirePlan) -> list[Write]:
        async def remove(server: Server, why: str) -> None:
            is_overdue = server.name in plan.overdue
            await self.writer.remove(place, server, whatever_its_use=is_overdue)
            self._done(server, "Removed", f"Removed {server.name}, {why}.", warning=is_overdue)

        return [remove(*each) for each in plan.remove]

    def _done(self, server: Server, action: str, message: str, *, warning: bool = False) -> None:
        assert server.owner is not None
        self.writes[action] += 1
        key, reporter = ObjectKey(server.owner.namespace, server.owner.name), self.sets[1]
        if acting := self.cluster.acting_on(server.owner):
            key, reporter = acting.key, self.autoscalers[1]
        elif platform_of(server.owner) is not OUR_SET:
            debug(key, "%s", message, kind=server.owner.kind)
            return
        reporter.event(key, action, message, warning=warning, limited=action != "Removed")


def _raise_weightiest(errors: list[BaseException]) -> None:
    """Raises one of the errors, if there are any. A refusal matters more than a server that changed."""
    if errors:
        raise min(errors, key=lambda error: isinstance(error, Outdated))


async def _all(writes: Iterable[Write]) -> None:
    """Waits for every write, even if one fails."""
    _raise_weightiest(await failures(writes))
