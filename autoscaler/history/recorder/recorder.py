"""Keeps a TargetRecorder for each autoscaler of this shard, on a standby too. No decision depends on anything here."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from autoscaler.history.entries import Decided
from autoscaler.history.journal import Journal
from autoscaler.history.recorder.marks import autoscaler_marks, safe_reasons, target_marks
from autoscaler.history.recorder.moves import Moves
from autoscaler.history.recorder.starvation import Starvation
from autoscaler.history.recorder.status import starved, stored_rate
from autoscaler.history.recorder.target_recorder import TargetRecorder
from autoscaler.history.store import Store
from autoscaler.kube.client import Client, Json
from autoscaler.kube.clock import Clock
from autoscaler.kube.resources import ObjectKey
from autoscaler.platforms.registry import unsupported
from autoscaler.state.cluster import ClusterState
from autoscaler.state.ownership import Ownership
from autoscaler.state.records import AutoscalerRecord, TargetRecord
from crds.conditions import Condition
from crds.external.node import LOST_TAINTS
from crds.fields.shortage import stored_shortages, with_earlier
from crds.fleetautoscaler import TargetId
from policies.decision import Decision
from policies.servers import Server
from policies.shortages.occupancy import Occupancy
from policies.shortages.units import units_of
from policies.snapshot import Target

log = logging.getLogger(__name__)
_LOOK_SECONDS = 1.0
# A watch that has died in silence is found within about this time.
_MAX_SILENCE_SECONDS = 70.0
# If the clock moves so far between two looks, it has jumped or the process has stood still.
_JUMP_SECONDS = 10.0


@contextmanager
def _harmless() -> Iterator[None]:
    """Logs an error and goes on, since recording must never stop scaling."""
    try:
        yield
    except Exception:
        log.exception("Can't record what happened")


class Recorder:
    def __init__(self, client: Client, cluster: ClusterState, ownership: Ownership, clock: Clock, store: Store) -> None:
        self._cluster, self._ownership, self._clock = cluster, ownership, clock.now
        self._looked_at = self._last_time = clock.now()
        self._starvation = Starvation(client, cluster)
        self._moves = Moves(cluster)
        self.watches: dict[ObjectKey, TargetRecorder] = {}
        self._by_target: dict[TargetId, list[TargetRecorder]] = {}
        # Those that need a look every second.
        self._attention: dict[TargetRecorder, None] = {}
        self.journal = Journal(
            store, self._now, before_write=self._write_shortages, on_block=self._sample_all, on_loss=self._begin_anew
        )
        # Called when an autoscaler's status has to be written again.
        self.on_news: list[Callable[[AutoscalerRecord], object]] = []

    async def run(self) -> None:
        writing = asyncio.create_task(self.journal.run())
        try:
            while True:
                await asyncio.sleep(_LOOK_SECONDS)
                with _harmless():
                    self._look()
        finally:
            writing.cancel()
            self._starvation.close()

    async def close(self) -> None:
        """Writes what is left."""
        for watch in self.watches.values():
            watch.tracker.look(self._now())
            watch.suspend(self._now())
        await self.journal.catch_up(wholly=True)
        await self.journal.store.close()

    def _now(self) -> float:
        """Returns the time, which stands still through a small step back. A jump ends what was being observed."""
        now, last = self._clock(), self._last_time
        if abs(now - last) <= _JUMP_SECONDS:
            now = max(now, last)
        else:
            log.warning("The clock jumped by %+.0f s, or this process stood still. The record has a gap", now - last)
            for watch in self.watches.values():
                watch.suspend(last)
                self._attention[watch] = None
        self._last_time = now
        return now

    # The handlers.

    def sync_all(self) -> None:
        for key in {*self.watches, *self._cluster.autoscalers.records}:
            self.sync(key)

    def autoscaler_changed(self, old: AutoscalerRecord | None, new: AutoscalerRecord | None) -> None:
        if record := new or old:
            self.sync(record.key)
        if old and new and (watch := self.watches.get(new.key)):
            for kind, text in autoscaler_marks(old, new):
                watch.mark(self._now(), kind, text)

    def target_changed(self, old: TargetRecord | None, new: TargetRecord | None) -> None:
        for fleet in self._moves.target_changed(old, new):
            for key in self._cluster.autoscalers_of(fleet):
                self.sync(key)
        for key in self._cluster.autoscalers_of(record.id) if (record := new or old) else ():
            self.sync(key)
            if old and new and old.target and new.target and (watch := self.watches.get(key)):
                for kind, text in target_marks(old.target, new.target):
                    watch.mark(self._now(), kind, text)

    def server_changed(self, target: TargetId, old: Server | None, new: Server | None) -> None:
        now = self._now()
        taints = self._cluster.server_index.nodes.leaving.get(old.node, ()) if old else ()
        is_node_lost = not LOST_TAINTS.isdisjoint(taints)
        for watch in self._by_target.get(target, ()):
            if watch.is_live:
                watch.server_changed(old, new, now, is_node_lost=is_node_lost)
                self._attention[watch] = None

    def events_missed(self, target: TargetId) -> None:
        """Takes the time since the last change as not observed. The next look counts the servers anew."""
        for watch in self._by_target.get(target, ()):
            watch.suspend(max(watch.changed_at, self._now() - _MAX_SILENCE_SECONDS))
            self._attention[watch] = None

    @_harmless()
    def decided(
        self, record: AutoscalerRecord, decision: Decision | None, problem: str, *, final: bool, applied: bool
    ) -> None:
        """Takes note of a step. `problem` is why AbleToScale is false. Only a `final` step goes into the record."""
        watch = self.watches.get(record.key)
        # A schedule changes the unit, and a target can drop out of sight, with no event that would call `sync`.
        if watch is None or watch.has_schedule or problem or not (decision and watch.is_live):
            self.sync(record.key)
            if (watch := self.watches.get(record.key)) is None:
                return
        now, acts = self._now(), record.claim is not None and problem != "Yielding"
        watch.tracker.steering.decided(decision, now, acts=acts, is_paused="scale-up" in record.paused, problem=problem)
        watch.reasons, self._attention[watch] = safe_reasons(decision, problem), None
        if final and decision:
            decided = Decided(int(now), decision.current, decision.desired, applied, " ".join(watch.reasons))
            brake = watch.tracker.steering.brake
            watch.note_decision(decided, (decision.desired, decision.limit, problem, brake and brake.cause))

    def status_of(self, record: AutoscalerRecord) -> tuple[list[Json], Condition]:
        """Returns the shortages and the condition Starved, for the autoscaler's status."""
        watch = self.watches.get(record.key)
        if watch:
            with _harmless():
                shortages = watch.in_status.shortages(watch.tracker, record.status, self._ownership.term)
                return shortages, starved(watch.tracker.steering.blocker)
        return [each.model_dump() for each in with_earlier([], stored_shortages(record.status))], starved(None)

    # The upkeep of the watches.

    def sync(self, key: ObjectKey) -> None:
        """Starts, suspends or ends an autoscaler's watch, to match what can be seen of its target."""
        record, watch, now = self._cluster.autoscalers.records.get(key), self.watches.get(key), self._now()
        target_id = record.target if record and self._ownership.covers(key) else None
        if watch and watch.target != target_id:
            self._end(watch)
            watch = None
        if record is None or target_id is None or unsupported(target_id):
            return
        found = self._cluster.target(target_id) if self._cluster.fresh_for(target_id) else None
        if found is None or found.target is None or self._cluster.unavailable(target_id):
            if watch and watch.is_live:
                watch.suspend(now if self._cluster.fresh_for(target_id) else max(watch.changed_at, self._looked_at))
                self._attention[watch] = None
            return
        self._follow(watch, record, found.target, now)

    def _follow(self, watch: TargetRecorder | None, record: AutoscalerRecord, target: Target, now: float) -> None:
        spec = record.model.spec if record.model else None
        units = units_of([spec.policy] if spec else [], target.template, now)
        view = units, target.template, spec.allocatable if spec else None
        if watch is None:
            watch = self.watches[record.key] = TargetRecorder(
                record.key, target.id, Occupancy(*view), self.journal, now
            )
            watch.tracker.earlier_rate = stored_rate(record.status, now)
            self._by_target.setdefault(target.id, []).append(watch)
        watch.has_schedule = spec is not None and any(each.policy.type == "Schedule" for each in spec.policy.nodes)
        steering, occupancy = watch.tracker.steering, watch.tracker.occupancy
        self._moves.update(watch)
        was_resized, steering.replicas = steering.replicas != target.replicas, target.replicas
        if not watch.is_live or view != (occupancy.units, occupancy.template, occupancy.allocatable):
            watch.resume(Occupancy(*view), self._cluster.server_index.members(target.id).live(), now)
        elif was_resized or steering.is_moving:
            watch.sample(now)
        else:
            return
        self._attention[watch] = None

    def _end(self, watch: TargetRecorder) -> None:
        watch.suspend(self._now())
        watch.write_shortages()
        self._starvation.forget(watch)
        self._by_target[watch.target].remove(watch)
        if not self._by_target[watch.target]:
            del self._by_target[watch.target]
        del self.watches[watch.key]
        self._attention.pop(watch, None)

    def _look(self) -> None:
        now = self._now()
        if has_gone_back := now < self._looked_at:  # What the watches remember would lie in the future.
            for watch in list(self.watches.values()):
                self._end(watch)
        if has_gone_back or not self._cluster.fresh:
            self.sync_all()
        self._looked_at = now
        for watch in list(self._attention):
            tracker = watch.tracker
            if not watch.is_live:
                self.sync(watch.key)
            if tracker.steering.is_moving:
                self._moves.update(watch)
            is_starving = self._starvation.look(watch, now)
            if watch.is_live:
                tracker.look(now)
            record = self._cluster.autoscalers.records.get(watch.key)
            if record and watch.in_status.refresh(tracker, record.status):
                for tell in self.on_news:
                    tell(record)
            if not (is_starving or tracker.is_short or tracker.is_cold or tracker.steering.is_moving):
                self._attention.pop(watch, None)

    @_harmless()
    def _write_shortages(self) -> None:
        for watch in self.watches.values():
            watch.write_shortages()

    @_harmless()
    def _sample_all(self) -> None:
        now = self._now()
        for watch in self.watches.values():
            watch.sample(now)

    @_harmless()
    def _begin_anew(self) -> None:
        now = self._now()
        for watch in self.watches.values():
            watch.begin_anew(now)
