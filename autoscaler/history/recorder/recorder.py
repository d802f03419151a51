"""Keeps a TargetRecorder for each autoscaler of this shard, on a standby too."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager

from autoscaler.history.entries import Decided
from autoscaler.history.faults import faults_after
from autoscaler.history.journal import Journal
from autoscaler.history.recorder.announcing import Announcement
from autoscaler.history.recorder.catching_up import CatchingUp
from autoscaler.history.recorder.marks import autoscaler_marks, safe_reasons, target_marks
from autoscaler.history.recorder.moves import Moves
from autoscaler.history.recorder.recent_waits import restore, stored_checkpoint
from autoscaler.history.recorder.starvation import Starvation
from autoscaler.history.recorder.status import go_on_from, starved
from autoscaler.history.recorder.target_recorder import TargetRecorder
from autoscaler.history.store import Store
from autoscaler.kube.client import Client, Json
from autoscaler.kube.clock import Clock
from autoscaler.kube.resources import ObjectKey
from autoscaler.platforms.registry import is_managed_by_us, unsupported
from autoscaler.state.autoscalers import AutoscalerState
from autoscaler.state.cluster import ClusterState
from autoscaler.state.events import Controller
from autoscaler.state.ownership import Ownership
from autoscaler.state.records import AutoscalerRecord, TargetRecord
from crds.conditions import Condition
from crds.external.node import LOST_TAINTS
from crds.fields.shortage import stored_shortages, with_earlier
from crds.fleetautoscaler import TargetId
from crds.fleetdemand import FleetDemand
from policies.decision import Decision
from policies.model.changes import Change
from policies.servers import Key, Server
from policies.shortages.occupancy import Occupancy
from policies.shortages.tracker import ShortageTracker
from policies.shortages.units import planned_wait, units_of
from policies.snapshot import Target
from policies.waiting.unit import demand_unit

log = logging.getLogger(__name__)
_TICK_SECONDS = 1.0
# A watch that has died in silence is found within about this time.
_MAX_SILENCE_SECONDS = 70.0
# If the clock moves so far between two readings, it has jumped or the process has stood still.
_JUMP_SECONDS = 10.0


@contextmanager
def _harmless() -> Iterator[None]:
    """Logs an error and goes on, since recording must never stop scaling."""
    try:
        yield
    except Exception:
        log.exception("Can't record what happened")


def _tell_policy(tracker: ShortageTracker, record: AutoscalerRecord, target: Target, unit: Key, now: float) -> None:
    policy = record.model.spec.policy if record.model else None
    # The plan of one that only advises is not what the target runs on.
    wait = planned_wait(policy, target.template, now) if policy and record.claim else None
    reported_unit = demand_unit(policy, target.template) if policy else None
    tracker.set_policy(wait, now, counts_like_reports=reported_unit == (unit if unit.name else None))


class Recorder(Controller):
    def __init__(self, client: Client, cluster: ClusterState, ownership: Ownership, clock: Clock, store: Store) -> None:
        self._cluster = cluster
        self._ownership = ownership
        self._clock = clock.now
        self._last_time = clock.now()
        self._last_tick = self._last_time
        self._starvation = Starvation(client, cluster)
        self._moves = Moves(cluster)
        # By autoscaler. The record goes by name, so one carries on if its autoscaler is replaced under that name.
        self.target_recorders: dict[ObjectKey, TargetRecorder] = {}
        # Those that the next tick has to check, as an ordered set.
        self._due: dict[TargetRecorder, None] = {}
        self.journal = Journal(
            store, self._now, before_write=self._write_shortages, on_block=self._sample_all, on_loss=self._begin_anew
        )
        self._catching_up = CatchingUp(self.journal, self._now)

    async def run(self) -> None:
        writing = asyncio.create_task(self.journal.run())
        catching_up = asyncio.create_task(self._catching_up.run())
        try:
            while True:
                await asyncio.sleep(_TICK_SECONDS)
                with _harmless():
                    self._tick()
        finally:
            writing.cancel()
            catching_up.cancel()
            for recorder in self.target_recorders.values():
                recorder.drop_suspicion()

    async def flush_and_close(self) -> None:
        """Writes what is left, and frees the file."""
        for recorder in self.target_recorders.values():
            recorder.sync(self._now())
            recorder.suspend(self._now())
        await self.journal.catch_up(wholly=True)
        await self.journal.store.close()

    # The events of the cluster.

    def cache_synced(self) -> None:
        self._sync_all()

    def shard_changed(self, key: ObjectKey) -> None:
        self._sync(key)

    def autoscaler_changed(self, old: AutoscalerRecord | None, new: AutoscalerRecord | None) -> None:
        record = new or old
        recorder = self._sync(record.key) if record else None
        if recorder and old and new:
            recorder.add_marks(autoscaler_marks(old, new), self._now())

    def target_changed(self, old: TargetRecord | None, new: TargetRecord | None) -> None:
        for fleet in self._moves.target_changed(old, new):
            for state in self._cluster.states.of(fleet):
                self._sync(state.key)
        record = new or old
        if record is None:
            return
        for state in self._cluster.states.of(record.id):
            recorder = self._sync(state.key)
            if recorder and old and new and old.target and new.target:
                recorder.add_marks(target_marks(old.target, new.target, new.status), self._now())

    def server_changed(self, target: TargetId, old: Server | None, new: Server | None, change: Change) -> None:
        for state in self._cluster.states.of(target):
            recorder = self.target_recorders.get(state.key)
            if recorder is None:
                continue
            now = self._now()  # This comes first, since a jump of the clock suspends the recorder.
            if recorder.is_live:
                taints = self._cluster.server_index.nodes.leaving.get(old.node, ()) if old else ()
                recorder.server_changed(old, new, now, is_node_lost=not LOST_TAINTS.isdisjoint(taints))
                self._due[recorder] = None

    def demand_changed(self, state: AutoscalerState, name: str, demand: FleetDemand | None) -> None:
        if recorder := self.target_recorders.get(state.key):
            now = self._now()
            recorder.tracker.report(name, demand, now)
            if recorder.tracker.line:
                recorder.sync(now)
                self._due[recorder] = None

    def events_missed(self, target: TargetId) -> None:
        """Takes the time since the last change as not observed. The next tick counts the servers anew."""
        for state in self._cluster.states.of(target):
            if recorder := self.target_recorders.get(state.key):
                self._suspend(recorder, max(recorder.changed_at, self._now() - _MAX_SILENCE_SECONDS))

    # What the autoscalers' controller tells and asks.

    @_harmless()
    def decided(
        self, record: AutoscalerRecord, decision: Decision | None, problem: str, *, final: bool, applied: bool
    ) -> None:
        """Takes note of a step. `problem` is why AbleToScale is false. Only a `final` step goes into the record."""
        recorder = self.target_recorders.get(record.key)
        # A schedule changes the unit, and a target can drop out of sight, with no event to say so.
        if recorder is None or recorder.has_schedule or problem or not (decision and recorder.is_live):
            recorder = self._sync(record.key)
            if recorder is None:
                return
        now = self._now()
        status = recorder.tracker.sizing
        acts = record.claim is not None and problem != "Yielding"
        status.decided(decision, now, acts=acts, is_paused="scale-up" in record.paused, problem=problem)
        recorder.note_reasons(safe_reasons(decision, problem), now)
        self._due[recorder] = None
        if final and not self._ownership.term:  # A standby learns of faults from the leader's status.
            recorder.mark_faults(record.status.get("recentFaults"))
        if final and decision:
            entry = Decided(int(now), decision.current, decision.desired, applied, " ".join(recorder.reasons))
            cause = status.limit.cause if status.limit else None
            recorder.add_decision(entry, gist=(decision.desired, decision.limit, problem, cause))

    def status_of(self, record: AutoscalerRecord) -> tuple[list[Json], Condition]:
        """Returns the shortages and the condition Starved, for the autoscaler's status."""
        recorder = self.target_recorders.get(record.key)
        if recorder:
            with _harmless():
                shortages = recorder.in_status.shortages(recorder.tracker, record.status, self._ownership.term)
                return shortages, starved(recorder.tracker.sizing.blocker)
        stored = with_earlier([], stored_shortages(record.status))
        return [shortage.model_dump() for shortage in stored], starved(None)

    def with_faults(self, record: AutoscalerRecord, new: Json, old: Json) -> Json:
        """Returns a status that is about to be written in place of `old`, with the trace of its faults."""
        with _harmless():
            our_set = self._cluster.target(record.target) if record.target and is_managed_by_us(record.target) else None
            faults = faults_after(old, new, our_set.status if our_set else {}, self._now())
            if recorder := self.target_recorders.get(record.key):
                recorder.mark_faults(faults)
            if faults or "recentFaults" in new:
                new = {name: value for name, value in new.items() if name != "recentFaults"}
                return new | {"recentFaults": faults} if faults else new
        return new

    def announcements(self, record: AutoscalerRecord, new: Json, old: Json) -> list[Announcement]:
        """Returns the Events about shortages that go with that write."""
        recorder = self.target_recorders.get(record.key)
        if recorder and "shortages" in new:
            with _harmless():
                shortages = old.get("shortages", []), new["shortages"]
                return list(recorder.announcer.due(recorder.tracker, *shortages, self._ownership.term, self._now()))
        return []

    def waits_of(self, record: AutoscalerRecord) -> Json | None:
        """Returns the recent waits for the autoscaler's status, or None if no demand has been reported lately."""
        recorder = self.target_recorders.get(record.key)
        if recorder is None:  # What is stored may yet be gone on from.
            return record.status.get("waits")
        with _harmless():
            return recorder.waits_in_status.at(recorder.tracker.line, self._now())
        return None

    # The life of a TargetRecorder.

    def _sync_all(self) -> None:
        for key in {*self.target_recorders, *self._cluster.autoscalers.records}:
            self._sync(key)

    def _sync(self, key: ObjectKey) -> TargetRecorder | None:
        """Starts, suspends or ends an autoscaler's recorder, to match what can be seen of its target."""
        now = self._now()
        record = self._cluster.autoscalers.records.get(key)
        target_id = record.target if record and self._ownership.covers(key) else None
        recorder = self.target_recorders.get(key)
        if recorder and recorder.target != target_id:
            self._end(recorder)
            recorder = None
        if record is None or target_id is None or unsupported(target_id):
            return None
        is_fresh = self._cluster.fresh_for(target_id)
        found = self._cluster.target(target_id) if is_fresh else None
        if found and found.target and not self._cluster.unavailable(target_id):
            return self._follow(recorder, record, found.target, now)
        if recorder and recorder.is_live:
            self._suspend(recorder, now if is_fresh else max(recorder.changed_at, self._last_tick))
        return recorder

    def _follow(
        self, recorder: TargetRecorder | None, record: AutoscalerRecord, target: Target, now: float
    ) -> TargetRecorder:
        """Records a target that can be seen. Its servers are counted anew after a gap, or if they count differently."""
        spec = record.model.spec if record.model else None
        units = units_of([spec.policy] if spec else [], target.template, now)
        counting = (units, target.template, spec.allocatable if spec else None, record.protected)
        if recorder is None:
            recorder = TargetRecorder(record.key, target.id, Occupancy(*counting, target), self.journal, now)
            go_on_from(record.status, recorder.tracker, now)
            self.target_recorders[record.key] = recorder
            self._begin_line(recorder, record, now)
        recorder.has_schedule = spec is not None and any(node.policy.type == "Schedule" for node in spec.policy.nodes)
        self._moves.update(recorder)
        status = recorder.tracker.sizing
        was_resized = status.replicas != target.replicas
        status.replicas = target.replicas
        status.is_managed_by_us = target.is_managed_by_us
        occupancy = recorder.tracker.occupancy
        occupancy.target = target
        counted = (occupancy.units, occupancy.template, occupancy.allocatable, occupancy.protected)
        counts_anew = not recorder.is_live or counting != counted
        if counts_anew or recorder.has_schedule or recorder.generation != record.generation:
            recorder.generation = record.generation
            _tell_policy(recorder.tracker, record, target, units[0], now)
        if counts_anew:
            recorder.resume(Occupancy(*counting, target), self._cluster.server_index.members(target.id).live(), now)
            self._due[recorder] = None
        elif was_resized or status.is_moving:
            recorder.tracker.note_orders(now)
            recorder.sample(now)
            self._due[recorder] = None
        return recorder

    def _begin_line(self, recorder: TargetRecorder, record: AutoscalerRecord, now: float) -> None:
        """Goes on from where the last controller stopped counting, with the FleetDemands that there are already."""
        if checkpoint := stored_checkpoint(record.status, now):
            restore(recorder.tracker.begin_line(), checkpoint)
            self._catching_up.add(recorder, checkpoint.counted_at)
        for name, demand in self._cluster.states[record.key].demands.items():
            recorder.tracker.report(name, demand, now)

    def _suspend(self, recorder: TargetRecorder, since: float) -> None:
        recorder.suspend(since)
        self._due[recorder] = None

    def _end(self, recorder: TargetRecorder) -> None:
        recorder.suspend(self._now())
        recorder.write_shortages()
        recorder.drop_suspicion()
        del self.target_recorders[recorder.key]
        self._due.pop(recorder, None)
        self._catching_up.drop(recorder)

    # Time.

    def _now(self) -> float:
        """Returns the time, which stands still through a small step back. A jump ends what was being observed."""
        now = self._clock()
        last = self._last_time
        if abs(now - last) <= _JUMP_SECONDS:
            now = max(now, last)
        else:
            log.warning("The clock jumped by %+.0f s, or this process stood still. The record has a gap", now - last)
            for recorder in self.target_recorders.values():
                self._suspend(recorder, last)
        self._last_time = now
        return now

    def _tick(self) -> None:
        now = self._now()
        has_gone_back = now < self._last_tick
        if has_gone_back:  # What the recorders remember would lie in the future.
            for recorder in list(self.target_recorders.values()):
                self._end(recorder)
        if has_gone_back or not self._cluster.fresh:
            self._sync_all()
        self._last_tick = now
        for recorder in list(self._due):
            if not self._check(recorder, now):
                self._due.pop(recorder, None)

    def _check(self, recorder: TargetRecorder, now: float) -> bool:
        """Brings a target's shortage and its cause up to date. Returns whether the next tick has to do so again."""
        tracker = recorder.tracker
        if not recorder.is_live:
            self._sync(recorder.key)
        if tracker.sizing.is_moving:
            self._moves.update(recorder)
        is_starving = self._starvation.check(recorder, now)
        recorder.sync(now)
        record = self._cluster.autoscalers.records.get(recorder.key)
        if record and recorder.in_status.refresh(tracker, record.status):
            self._cluster.events.send(Controller.shortages_changed, None, record)
        return is_starving or tracker.needs_sync or tracker.sizing.is_moving

    # What the journal asks for.

    @_harmless()
    def _write_shortages(self) -> None:
        for recorder in self.target_recorders.values():
            recorder.write_shortages()

    @_harmless()
    def _sample_all(self) -> None:
        now = self._now()
        for recorder in self.target_recorders.values():
            recorder.sample(now)

    @_harmless()
    def _begin_anew(self) -> None:
        now = self._now()
        for recorder in self.target_recorders.values():
            recorder.begin_anew(now)
