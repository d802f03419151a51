"""Reconciles GameServerSets: it plans each pass with `plan_set`, and makes the writes that the plan calls for."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from math import inf

from autoscaler.controllers.fleetautoscaler.recommender import Recommender
from autoscaler.controllers.gameserverset.child_writer import ChildWriter
from autoscaler.controllers.gameserverset.creation_backoff import CreationBackoff
from autoscaler.controllers.gameserverset.memory import SetMemory
from autoscaler.controllers.gameserverset.moves.move import Move, MoveMemory, fleet_of
from autoscaler.controllers.gameserverset.moves.moves import run_round
from autoscaler.controllers.gameserverset.moves.round import Round
from autoscaler.controllers.gameserverset.plan_writer import PlanWriter
from autoscaler.controllers.gameserverset.protection import Protector
from autoscaler.controllers.gameserverset.release_watch import ReleaseWatch
from autoscaler.controllers.gameserverset.reports import SetReports
from autoscaler.controllers.gameserverset.revisions import store_revision
from autoscaler.controllers.gameserverset.server_owners import OwnerWriter
from autoscaler.controllers.gameserverset.status import set_status
from autoscaler.controllers.writes import failures
from autoscaler.kube.client import Client
from autoscaler.kube.clock import Clock
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import ApiError, ObjectKey, Outdated
from autoscaler.platforms.permissions import setting_for, with_remedy
from autoscaler.platforms.registry import OUR_SET, platform_of
from autoscaler.platforms.starts import with_stored_starts
from autoscaler.reporting.debug import debug
from autoscaler.reporting.permissions import missing_permission
from autoscaler.reporting.reporter import Reporter
from autoscaler.state.cluster import ClusterState
from autoscaler.state.live_read import LiveReader
from autoscaler.state.ownership import Ownership
from autoscaler.state.records import TargetRecord
from crds.fleetautoscaler import TargetId
from policies.model.changes import Change
from policies.rollout.moving import label_in_move, usual_sizes, with_replicas
from policies.rollout.plan import SetPlan, plan_set, with_release
from policies.servers import EVERY_KEY, NO_CHILD, Key, Server
from policies.snapshot import SetSnapshot, SetTarget, Snapshot, is_set
from webhooks.client.callouts import Caller

# How many status writes a second, across all sets, may be caused by player counts alone.
_TOTALS_PER_SECOND = 20
_STALE_SECONDS = 2.0


class SetController:
    def __init__(
        self,
        client: Client,
        cluster: ClusterState,
        ownership: Ownership,
        clock: Clock,
        recommender: Recommender,
        reader: LiveReader,
        reporter: Reporter,
        caller_for: Callable[[str], Caller],
    ) -> None:
        self._client = client
        self._cluster = cluster
        self._ownership = ownership
        self._clock = clock.now
        self._caller_for = caller_for
        self._owners = OwnerWriter(client)
        self._protector = Protector(self._owners, clock.now)
        self._recommender = recommender
        self._reader = reader
        self.reporter = reporter
        self.queue = WorkQueue(self.reconcile, workers=32, total_workers=256, max_backoff=5)
        self._writers = {
            kind: ChildWriter(client, kind, each, clock.now) for kind, each in cluster.expectations.items()
        }
        self._reports = SetReports(reporter, clock.now)
        self._plan_writer = PlanWriter(self._writers, reporter, clock.now)
        self._memories: dict[ObjectKey, SetMemory] = {}

    def handler_failed(self, target: TargetId, error: Exception) -> None:
        if target == TargetId.our_set(target.namespace, target.name):
            message = f"An event was not handled: {error!r}"
            self.reporter.event(ObjectKey(target.namespace, target.name), "InternalError", message, warning=True)

    def enqueue_target(self, target: TargetId) -> None:
        """Enqueues the set of this name, which a Fleet of that name holds back, and any set that names this Fleet."""
        for key in {ObjectKey(target.namespace, target.name), *self._cluster.sets_by_fleet.naming(target)}:
            if key in self._memories:
                self.queue.add(key)

    def servers_changed(self, target: TargetId, change: Change) -> None:
        """Enqueues the set. A change to player counts that calls for no server affects only status, so it waits."""
        if not self._memories:
            return
        if platform_of(target) is not OUR_SET:
            for key in self._cluster.sets_by_fleet.naming(target) if change in (Change.OTHER, Change.CORDON) else ():
                self.queue.add(key)
            return
        key = ObjectKey(target.namespace, target.name)
        if change is Change.EASED or (change is Change.COUNTS and not self._may_be_short(target)):
            self.queue.add_within(key, max(1.0, len(self._memories) / _TOTALS_PER_SECOND))
        elif key in self._memories:
            if self.queue.is_busy(key):
                self._publish_counts(key)
            self.queue.add(key)

    def _publish_counts(self, key: ObjectKey) -> None:
        """Keeps status from claiming spare servers that have gone, while a pass waits or is put off."""
        record = self._cluster.target(TargetId.our_set(*key))
        if record and record.target and self._ownership.acts_on(key) and self._cluster.fresh_for(record.id):
            self._reports.publish_counts(key, self._cluster.snapshot(record.target))

    def _may_be_short(self, target: TargetId) -> bool:
        record, autoscaler = self._cluster.target(target), self._cluster.acting_on(target)
        if record is None or record.target is None or autoscaler is None:
            return False
        snapshot = self._cluster.snapshot(record.target)
        size = snapshot.members.size
        if snapshot.members.steered or size < record.target.replicas:
            return self._recommender.may_need_scale_up(size, autoscaler, snapshot)
        return False

    def enqueue_all(self) -> None:
        for key in self._memories:
            self.queue.add(key, background=True)

    def target_changed(self, old: TargetRecord | None, new: TargetRecord | None) -> None:
        record = new or old
        if record is None or record.id != TargetId.our_set(record.id.namespace, record.id.name):
            return
        key = ObjectKey(record.id.namespace, record.id.name)
        if new is None or old is None or old.uid != new.uid:
            self._release(key)
            self._memories.pop(key, None)
            if new:
                self._memories[key] = SetMemory()
            self.queue.add(key)  # Also after a deletion, to clear the expectations.

    def _release(self, key: ObjectKey) -> None:
        self._ownership.release(key)
        self.reporter.forget(key)
        self._stop_watching(key)

    def _stop_watching(self, key: ObjectKey) -> None:
        if (memory := self._memories.get(key)) and memory.watch:
            memory.watch.close()
            memory.watch = None

    def close(self) -> None:
        for key in self._memories:
            self._stop_watching(key)

    def _sync_ownership(self, key: ObjectKey) -> bool:
        """Acquires or releases a set, as needed. Returns whether this process acts on it."""
        record = self._cluster.target(TargetId.our_set(*key))
        if record is None or not self._ownership.acts_on(key):
            self._release(key)
            return False
        if self._ownership.acquire(key):
            self._stop_watching(key)
            self._memories[key] = SetMemory()
            self.reporter.track(key, record.uid, record.status)
        return True

    def server_changed(self, old: Server, new: Server | None, _late: bool) -> None:
        """Notes how a server's start and its use end, which tell whether its revision works."""
        owner = new.owner if new and new.child is not NO_CHILD else old.owner
        memory = self._memories.get(ObjectKey(owner.namespace, owner.name)) if owner else None
        if memory is None or owner is None or platform_of(owner) is not OUR_SET:
            return
        if memory.watch:
            memory.watch.uses.observe(old.name, new if new and new.owner == owner else None, self._clock())
        if old.child is NO_CHILD or old.dying or not old.starting:
            return
        if new and new.serving:
            memory.backoffs.pop(old.revision, None)
        elif old.cordon.reason or old.node in self._cluster.server_index.nodes.leaving:
            return  # Its end says nothing of its revision.
        elif new is None or new.broken or new.dying:
            ending = new.state if new and not new.terminating else "deleted"
            message = f"Servers of revision {old.revision} keep ending before they are Ready; the last was {ending}."
            memory.backoffs[old.revision].failed(self._clock(), "ServersFailing", message)

    async def reconcile(self, key: ObjectKey) -> float | None:
        target_id = TargetId.our_set(*key)
        if not self._cluster.fresh_for(target_id):
            return None
        for kind, expectations in self._cluster.expectations.items():
            unconfirmed = expectations.due_for_check(target_id, self._clock())
            for error in await failures(map(self._writers[kind].check, unconfirmed)):
                raise error
        if self._sync_ownership(key):
            await self._protector.read_namespace(key.namespace, self._memories[key])
            await self._store_revision(key)
        acting = self._sync_ownership(key)
        record, memory = self._cluster.target(target_id), self._memories.get(key)
        wake_at = None
        if acting and record and memory and self._cluster.fresh_for(target_id):
            if record.target is None:
                self._reports.block(key, record, "InvalidSpec", record.error)
            elif why := self._cluster.unavailable(target_id):
                setting = setting_for(target_id, record.target)
                self._reports.block(key, record, "PlatformUnavailable", with_remedy(why, setting))
            elif isinstance(record.target, SetTarget) and record.target.revision == memory.stored_revision:
                wake_at = await self._move_and_pass(key, record.target, memory)
        checks = (expectations.next_check_at(target_id) for expectations in self._cluster.expectations.values())
        refresh_at = self._clock() + self.reporter.refresh_seconds if acting else None
        times = [each for each in (wake_at, refresh_at, *checks) if each is not None and each != inf]
        return max(0.0, min(times) - self._clock()) if times else None

    async def _store_revision(self, key: ObjectKey) -> None:
        """Stores the template before any server is made from it, so that an undo can find it."""
        record, memory = self._cluster.target(TargetId.our_set(*key)), self._memories.get(key)
        target = record.target if record else None
        if not (record and memory and isinstance(target, SetTarget)) or target.revision == memory.stored_revision:
            return
        if target.deleting:  # Its revisions are going, or are being left to the next set of its name.
            return
        release = memory.release or target.release
        keep = {release.revision, release.last_good_revision, release.previous_revision}
        try:
            memory.templates = await store_revision(self._client, target, keep)
        except ApiError as error:
            self._reports.block(
                key, record, "RevisionNotStored", with_remedy(str(error), setting_for(target.id, target))
            )
            raise
        memory.stored_revision = target.revision

    def _plan(
        self, snapshot: Snapshot, memory: SetMemory, move: Move | None, protected: Collection[Key] = ()
    ) -> tuple[SetSnapshot, SetPlan]:
        assert is_set(snapshot)
        snapshot = with_release(snapshot, memory.release or snapshot.target.release)
        snapshot = with_stored_starts(snapshot, memory.templates)
        if move:
            snapshot = self._with_label(snapshot)
        if memory.watch is None or (move and move.waits):
            return snapshot, SetPlan(snapshot.target.release)
        autoscaler = self._cluster.acting_on(snapshot.target.id)
        protected = {*protected, *(autoscaler.protected if autoscaler else EVERY_KEY)}
        decision = self._recommender.preview(autoscaler, snapshot) if autoscaler and autoscaler.model else None
        if move and move.sizes:
            sizes = move.sizes(snapshot, decision)
            protected |= {*EVERY_KEY}  # The autoscaler may be the one that is going, or the one that is to come.
        else:
            sizes = usual_sizes(snapshot, decision)
        snapshot = with_replicas(snapshot, sizes.remove_down_to)
        evidence = memory.watch.evidence(snapshot, memory.templates)
        plan = plan_set(
            snapshot,
            self._clock(),
            protected=protected,
            autoscaled_to=sizes.create_up_to,
            evidence=evidence,
            autoscaler=autoscaler.model.spec if autoscaler and autoscaler.model else None,
        )
        return snapshot, memory.watch.without_unnoted(plan)

    def _with_label(self, snapshot: SetSnapshot) -> SetSnapshot:
        target = snapshot.target
        stored = self.reporter.status(ObjectKey(target.id.namespace, target.id.name)).get("fleetLabel", "")
        label = label_in_move(snapshot, stored, fleet_exists=self._cluster.target(fleet_of(target)) is not None)
        return replace(snapshot, target=replace(target, settled_label=label))

    async def _plan_live(
        self, judged: SetTarget, memory: SetMemory, move: Move | None
    ) -> tuple[TargetRecord, SetSnapshot, SetPlan]:
        """Plans again from a live read. A conditional removal guards its own server, but not the count of the rest."""
        servers, protected = await asyncio.gather(
            self._reader.shared_servers(judged), self._reader.protected_keys(judged.id)
        )
        live = await self._reader.target(judged.id, servers)
        if live is None or not is_set(live.snapshot) or not self._cluster.fresh_for(judged.id):
            raise Outdated
        if _identity(live.snapshot.target) != _identity(judged):
            raise Outdated
        return live.record, *self._plan(live.snapshot, memory, move, protected)

    async def _move_and_pass(self, key: ObjectKey, target: SetTarget, memory: SetMemory) -> float | None:
        move = None
        if memory.move_fields != (target.spec.adopt_from, target.spec.hand_back_to):
            memory.move_fields = (target.spec.adopt_from, target.spec.hand_back_to)
            memory.move = MoveMemory()
        if target.spec.fleet and not target.deleting:
            move = await run_round(self._round(key, target, memory))
        record = self._cluster.target(target.id)
        if not (record and isinstance(record.target, SetTarget)) or _identity(record.target) != _identity(target):
            return None
        if not (self._sync_ownership(key) and self._memories.get(key) is memory and self._cluster.fresh_for(target.id)):
            return None
        wake_at = await self._pass(key, record, memory, move)
        again_at = self._clock() + move.again if move and move.again is not None else None
        protect_at = await self._protector.protect(self._cluster.snapshot(record.target), memory)
        return min(filter(None, [wake_at, again_at, protect_at]), default=None)

    def _round(self, key: ObjectKey, target: SetTarget, memory: SetMemory) -> Round:
        return Round(
            client=self._client,
            cluster=self._cluster,
            reader=self._reader,
            owners=self._owners,
            target=replace(target, release=memory.release or target.release),
            namespace=memory.namespace,
            status=self.reporter.status(key),
            memory=memory.move,
            templates=memory.templates,
            now=self._clock(),
        )

    def _watch(self, key: ObjectKey, cached: SetSnapshot, memory: SetMemory) -> ReleaseWatch:
        if memory.watch is None:
            caller, on_answer = self._caller_for(key.namespace), partial(self.queue.add, key)
            memory.watch = ReleaseWatch(cached, self.reporter.status(key), self._clock, caller, on_answer)
        memory.watch.note_broken(cached)
        return memory.watch

    async def _pass(self, key: ObjectKey, record: TargetRecord, memory: SetMemory, move: Move | None) -> float | None:
        """Plans and writes. Returns when to look again. Each of our own writes also brings another pass."""
        assert isinstance(record.target, SetTarget)
        cached = self._cluster.snapshot(record.target)
        assert is_set(cached)
        watch = self._watch(key, cached, memory)
        snapshot, plan = self._plan(cached, memory, move)
        look_again = None
        # The round of a move takes so long that an event has nearly always made the next turn urgent too.
        if plan.takes_working_servers and not (plan.create or move) and self.queue.is_urgent(key):
            self._publish_counts(key)
            self.queue.add(key, background=True)  # Sets that have to grow go first.
            return None
        if plan.takes_working_servers:
            record, snapshot, plan = await self._plan_live(record.target, memory, move)
            # If the cache is behind, no event may come to bring the next pass.
            look_again = self._clock() + _STALE_SECONDS
        memory.release = release = plan.release
        snapshot = with_release(snapshot, release)
        target, watch_at = snapshot.target, watch.follow(snapshot)
        counts = sum(plan.create.values()), len(plan.remove), len(plan.update), len(plan.drain)
        debug(key, "its plan creates %d, removes %d, updates %d and drains %d", *counts, kind="GameServerSet")
        in_use = (target.serving_revision, release.from_revision)
        memory.backoffs = defaultdict(CreationBackoff, {k: v for k, v in memory.backoffs.items() if k in in_use})
        failing = next((each for each in memory.backoffs.values() if each.keeps_failing), None)
        outcomes = watch.outcomes(snapshot)
        status = set_status(snapshot, record.generation, release, failing, outcomes, move, memory.unprotected)
        status["conditions"] += missing_permission(self._cluster, target)
        self._reports.publish(key, status)
        self._reports.warn_of_annotations(key, snapshot, memory)

        await self._plan_writer.write(key, target, plan, memory)
        retries = [memory.backoffs[each].not_before for each in plan.create if each in memory.backoffs]
        return min([*retries, *filter(None, [plan.wake_at, watch_at, look_again])], default=None)


def _identity(target: SetTarget) -> tuple[object, ...]:
    """Returns what must stay the same while a pass waits for the API server."""
    return target.uid, target.revision, target.spec.adopt_from, target.spec.hand_back_to
