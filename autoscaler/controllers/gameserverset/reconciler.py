"""Reconciles one set: it stores the template, does a round of any move, and then plans, reports and writes."""

from dataclasses import replace
from functools import partial
from math import inf

from autoscaler.context import Context
from autoscaler.controllers.gameserverset.adopted_revisions import find_aliases, relabel
from autoscaler.controllers.gameserverset.lookup import cached_snapshot, identity_of, key_of, set_in
from autoscaler.controllers.gameserverset.memory import SetMemories, SetMemory
from autoscaler.controllers.gameserverset.moves.fleet_api import FleetApi
from autoscaler.controllers.gameserverset.moves.round import Round, RoundResult
from autoscaler.controllers.gameserverset.moves.run import Mover
from autoscaler.controllers.gameserverset.plan_writer import PlanWriter
from autoscaler.controllers.gameserverset.planner import PassPlanner
from autoscaler.controllers.gameserverset.release_watch import ReleaseWatch
from autoscaler.controllers.gameserverset.reports import SetReports
from autoscaler.controllers.gameserverset.revisions import store_revision
from autoscaler.kube.conditional import is_refusal
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import ApiError, ObjectKey, Outdated
from autoscaler.state.debug import debug
from autoscaler.state.expectations import cache_reaches
from autoscaler.state.records import TargetRecord
from autoscaler.state.server_writer import ServerWriter
from crds.fleetautoscaler import TargetId
from policies.rollout.aliases import usable_aliases, with_aliases
from policies.rollout.plan import with_release
from policies.snapshot import SetSnapshot
from policies.targets import SetTarget

# If the cache is behind a direct read, no event may come to bring the next pass.
_AFTER_DIRECT_READ_SECONDS = 2.0
_CATCH_UP_SECONDS = 2.0


class SetReconciler:
    def __init__(self, context: Context, memories: SetMemories) -> None:
        self._context = context
        self._cluster = context.cluster
        self._now = context.clock.now
        self._reporter = context.sets.reporter
        self._memories = memories
        self._writer = ServerWriter(context.client, context.clock.now, context.cluster.expectations)
        self._planner = PassPlanner(context)
        self._plan_writer = PlanWriter(context, self._writer)
        self._reports = SetReports(context)
        self.queue = WorkQueue(self.reconcile, workers=32, total_workers=256, max_backoff=5)

    async def reconcile(self, key: ObjectKey) -> float | None:
        """Returns the seconds until the set is next due. Each of our own writes also brings another pass."""
        set_id = TargetId.our_set(*key)
        if not self._cluster.fresh_for(set_id):
            return None
        await self._plan_writer.check_outcomes(set_id)
        memory = self._memory_if_ours(set_id)
        if memory:
            await memory.protection.read_namespace(self._context.client, key.namespace, self._now)
            await self._store_revision(set_id)

        # The set, and who acts on it, may have changed during those requests.
        memory = self._memory_if_ours(set_id)
        wake_at = inf
        if memory:
            wake_at = await self._sync_servers(set_id, memory)
            wake_at = min(wake_at, self._now() + self._reporter.refresh_seconds)
        wake_at = min(wake_at, self._plan_writer.next_check_at(set_id))
        return None if wake_at == inf else max(0.0, wake_at - self._now())

    def _memory_if_ours(self, set_id: TargetId) -> SetMemory | None:
        return self._memories.sync_ownership(key_of(set_id), self._cluster.target(set_id))

    async def _store_revision(self, set_id: TargetId) -> None:
        """Stores the template before any server is made from it, so that an undo can find it."""
        record = self._cluster.target(set_id)
        target = set_in(record)
        memory = self._memories.by_key.get(key_of(set_id))
        if not (record and target and memory) or target.revision == memory.stored_revision:
            return
        if target.deleting:  # Its revisions are going, or are being left to the next set of its name.
            return
        release = memory.release or target.release
        keep = {release.revision, release.from_revision, release.last_good_revision, release.previous_revision}
        try:
            stored = await store_revision(self._context.client, target, keep)
        except ApiError as error:
            self._reports.report_refusal(record, "RevisionNotStored", str(error))
            raise
        memory.templates = stored.adopted | stored.own
        memory.aliases = find_aliases(stored.own, stored.adopted)
        memory.stored_revision = target.revision

    async def _sync_servers(self, set_id: TargetId, memory: SetMemory) -> float:
        """Returns when to come back, or inf if only an event can bring more work."""
        before = self._cluster.target(set_id)
        if before is None or not self._cluster.fresh_for(set_id):
            return inf
        target = set_in(before)
        if target is None:
            self._reports.report_blocked(before, "InvalidSpec", before.error)
            return inf
        if why := self._cluster.unavailable(set_id):
            self._reports.report_refusal(before, "PlatformUnavailable", why)
            return inf
        if target.revision != memory.stored_revision:
            return inf

        move = await self._run_move(target, memory)
        if memory.aliases:
            await self._merge_aliases(target, memory)
        record = self._cluster.target(set_id)
        target = set_in(record)
        if not (record and target) or identity_of(record) != identity_of(before):
            return inf
        if self._memory_if_ours(set_id) is not memory or not self._cluster.fresh_for(set_id):
            return inf

        wake_at = await self._run_pass(record, cached_snapshot(self._cluster, target), memory, move)
        if move and move.again is not None:
            wake_at = min(wake_at, self._now() + move.again)
        protect_at = await memory.protection.protect(self._writer, cached_snapshot(self._cluster, target), self._now)
        return min(wake_at, protect_at)

    async def _merge_aliases(self, target: SetTarget, memory: SetMemory) -> None:
        """A failure puts the pass off, since overflow marks can't be taken back. Only a refusal does not."""
        release = memory.release or target.release
        aliases = usable_aliases(memory.aliases, release)
        try:
            version = await relabel(self._writer, cached_snapshot(self._cluster, target), aliases)
        except ApiError as error:
            if not is_refusal(error):
                raise
            return
        if not await cache_reaches(partial(self._cluster.has_reached, target), version, timeout=_CATCH_UP_SECONDS):
            raise Outdated
        memory.release = with_aliases(release, aliases)

    async def _run_move(self, target: SetTarget, memory: SetMemory) -> RoundResult | None:
        """Does a round of the move that the spec asks for, if it asks for one."""
        if memory.mover is None or not memory.mover.is_for(target.spec):
            memory.mover = Mover(target.spec) if target.spec.fleet else None
        if memory.mover is None or target.deleting:
            return None
        this = Round(
            api=FleetApi(self._context.client, self._context.reader, self._writer),
            cluster=self._cluster,
            target=replace(target, release=memory.release or target.release),
            templates=memory.templates,
            namespace=memory.protection.namespace,
            status=self._reporter.status(key_of(target.id)),
            memory=memory.mover.fleet_sets,
            now=self._now(),
        )
        return await memory.mover.run_round(this)

    async def _run_pass(
        self, record: TargetRecord, cached: SetSnapshot, memory: SetMemory, move: RoundResult | None
    ) -> float:
        """Plans, publishes the status, and writes. Returns when the next pass is due."""
        key = key_of(record.id)
        watch = self._release_watch(cached, memory)
        snapshot, plan = self._planner.plan(cached, memory, move)
        wake_at = inf
        if plan.takes_working_servers:
            # Sets that have to grow go first. A move can't wait for that: its round takes so long that an event has
            # nearly always made the next turn urgent too.
            if self.queue.is_urgent(key) and not (plan.create or move):
                self._reports.publish_counts(key)
                self.queue.add(key, background=True)
                return inf
            record, snapshot, plan = await self._planner.plan_live(record, memory, move)
            wake_at = self._now() + _AFTER_DIRECT_READ_SECONDS

        memory.release = plan.release
        snapshot = with_release(snapshot, plan.release)
        watch_at = watch.follow(snapshot)
        counts = sum(plan.create.values()), len(plan.remove), len(plan.update), len(plan.drain)
        debug(key, "its plan creates %d, removes %d, updates %d and drains %d", *counts, kind="GameServerSet")
        memory.backoffs.keep_only((snapshot.target.serving_revision, plan.release.from_revision))
        self._reports.report_pass(record, snapshot, memory, watch.outcomes(snapshot), move)

        await self._plan_writer.write(snapshot.target, plan, memory)
        return min(wake_at, watch_at, plan.wake_at or inf, memory.backoffs.next_try_at(plan.create))

    def _release_watch(self, cached: SetSnapshot, memory: SetMemory) -> ReleaseWatch:
        if memory.watch is None:
            on_news = partial(self.queue.add, key_of(cached.target.id))
            memory.watch = ReleaseWatch(self._context, cached, on_news)
        memory.watch.note_broken(cached)
        return memory.watch
