"""Holds each autoscaler's Scaler, tells it what the watches see, and asks it for decisions."""

from typing import NamedTuple
from zlib import crc32

from autoscaler.controllers.fleetautoscaler.replicas import Replicas
from autoscaler.controllers.fleetautoscaler.status import Outcome
from autoscaler.kube.clock import Clock
from autoscaler.kube.resources import ObjectKey
from autoscaler.platforms.permissions import setting_for, with_remedy
from autoscaler.platforms.registry import unsupported
from autoscaler.reporting.conditions import Status
from autoscaler.reporting.debug import debug, debugging
from autoscaler.reporting.permissions import missing_permission
from autoscaler.reporting.reporter import Reporter
from autoscaler.state.cluster import ClusterState
from autoscaler.state.records import AutoscalerRecord, TargetRecord
from crds.fleetautoscaler import FleetAutoscaler, FleetAutoscalerSpec, TargetId
from policies.decision import Decision
from policies.demand.learning import exhausted_keys, freed_between, requests_between
from policies.model.conflicts import conflict_for
from policies.pools.pool import Membership
from policies.scale_down.strategies import strategy_for
from policies.scaler import events
from policies.scaler.machine import Scaler
from policies.servers import Server
from policies.snapshot import Snapshot, Workload


class Subject(NamedTuple):
    """Holds an autoscaler's cached target, or else why there is none, as a condition's reason and message."""

    target: TargetRecord | None = None
    snapshot: Snapshot | None = None
    blocker: tuple[str, str] | None = None


def spread_of(key: ObjectKey) -> float:
    """Returns a number from 0 to 1 that staggers an autoscaler's ticks. It is the same in every process."""
    return crc32(str(key).encode()) / 2**32


class Recommender:
    def __init__(
        self, cluster: ClusterState, replicas: Replicas, clock: Clock, reporter: Reporter | None = None
    ) -> None:
        self._reporter = reporter
        self._cluster = cluster
        self._replicas = replicas
        self._clock = clock
        self.scalers: dict[ObjectKey, Scaler] = {}
        # The autoscalers that are in a pool, in any shard.
        self.seats: dict[ObjectKey, Membership] = {}

    def scaler(self, record: AutoscalerRecord) -> Scaler:
        """Returns the autoscaler's Scaler. A new one starts from the status that is stored."""
        if record.key not in self.scalers:
            self.scalers[record.key] = Scaler(record.model, self._clock.now(), spread=spread_of(record.key))
            if seat := self.seats.get(record.key):
                self.observe(record.key, events.PoolChanged(seat))
        return self.scalers[record.key]

    def observe(self, key: ObjectKey, event: events.Event) -> None:
        if scaler := self.scalers.get(key):
            scaler.observe(event)

    def seat(self, key: ObjectKey, seat: Membership | None) -> None:
        self.seats.pop(key, None)
        self.seats |= {key: seat} if seat else {}
        self.observe(key, events.PoolChanged(seat))

    def forget(self, key: ObjectKey) -> None:
        self.scalers.pop(key, None)

    def autoscaler_changed(self, old: AutoscalerRecord | None, new: AutoscalerRecord | None) -> None:
        if old and new and old.uid == new.uid:
            model = self._with_own_hold(new)
            self.observe(new.key, events.SpecChanged(self._clock.now(), model, new.generation != old.generation))
        elif old:
            self.forget(old.key)

    def _with_own_hold(self, record: AutoscalerRecord) -> FleetAutoscaler | None:
        """Gives the leader the hold that it has reported. To a standby, one that leaves status has been released."""
        if not (record.model and self._reporter and self._reporter.tracks(record.key)):
            return record.model
        hold = self._reporter.status(record.key).get("hold")
        return record.model.model_copy(update={"status": record.status | {"hold": hold}})

    def server_changed(self, old: Server, new: Server | None, late: bool) -> None:
        """Reports demand to Adaptive policies. A late change is left out, since a backlog would look like a surge."""
        assert old.owner is not None
        for key in self._cluster.autoscalers_of(old.owner):
            if debugging():
                debug(key, "server %s was %s, and is %s", old.name, _described(old), _described(new))
            scaler = self.scalers.get(key)
            if scaler and scaler.autoscaler:
                self._note_cordon_facts(scaler, scaler.autoscaler.spec, old, new)
            if scaler and (keys := scaler.learner.keys.values()) and not late:
                now, exhausted = self._clock.now(), exhausted_keys(self._cluster.server_index.members(old.owner), keys)
                requests, freed = requests_between(old, new, keys), freed_between(old, new, keys)
                startup, wait = scaler.learner.starts.follow(old, new, now) or (None, 0.0)
                scaler.observe(events.DemandSeen(now, requests, exhausted, startup, freed, wait))

    def _note_cordon_facts(self, scaler: Scaler, spec: FleetAutoscalerSpec, old: Server, new: Server | None) -> None:
        if spec.retire and old.owner and (record := self._cluster.target(old.owner)) and record.target:
            scaler.retire_memory.server_changed(old, new, record.target, scaler.known_keys, self._clock.now())
        differs = new and (new.labels is not old.labels or new.state != old.state)
        if new and differs and spec.allocatable and not spec.allocatable.matches(new.labels):
            scaler.observe(events.StepWanted())  # The running totals know nothing of labels.

    def events_missed(self, target: TargetId) -> None:
        for key in self._cluster.autoscalers_of(target):
            debug(key, "events were missed, so its windows start anew")
            self.observe(key, events.EventsMissed(self._clock.now()))

    def watch_resumed(self) -> None:
        for scaler in self.scalers.values():
            scaler.observe(events.Resumed())

    def subject(self, record: AutoscalerRecord) -> Subject:
        if record.model is None or record.target is None:
            return Subject(blocker=("InvalidSpec", record.error))
        if why := unsupported(record.target):
            return Subject(blocker=("UnsupportedTarget", why))
        if why := self._cluster.unavailable(record.target):
            cached = self._cluster.target(record.target)
            setting = setting_for(record.target, cached.target if cached else None)
            return Subject(blocker=("PlatformUnavailable", with_remedy(why, setting)))
        target = self._replicas.target(record.target)
        if target is None:
            return Subject(blocker=("TargetNotFound", f"{record.target} does not exist."))
        if target.target is None:
            return Subject(blocker=("TargetUnreadable", f"{record.target}: {target.error}"))
        return Subject(target, self._cluster.snapshot(target.target))

    def missing_permission(self, record: AutoscalerRecord) -> list[Status]:
        cached = self._cluster.target(record.target) if record.target and not unsupported(record.target) else None
        if not (record.model and cached and cached.target):
            return []
        return missing_permission(self._cluster, cached.target, record.model.spec.retire)

    def preview(self, record: AutoscalerRecord, snapshot: Snapshot, *, at_least: int = 0) -> Decision:
        """Returns what a step would decide on this snapshot, and leaves the history as it is."""
        return self.scaler(record).preview(snapshot, self._clock.now(), at_least=at_least)

    def may_need_scale_up(self, size: int, record: AutoscalerRecord, snapshot: Snapshot) -> bool:
        return self.scaler(record).may_need_scale_up(size, snapshot, self._clock.now())

    def outcome(self, record: AutoscalerRecord, subject: Subject, decision: Decision | None) -> Outcome:
        """Adds to a decision whatever keeps the autoscaler from acting on it."""
        snapshot = subject.snapshot
        if snapshot is None or decision is None or record.model is None:
            return Outcome(blocker=subject.blocker)
        target = snapshot.target.id
        conflict = record.claim and conflict_for(record.claim, self._cluster.claims_on(target))
        blocker = None
        if snapshot.target.deleting:
            blocker = "TargetDeleting", f"{target} is being deleted."
        # A hold may grow the target before the first replies are in, and their absence is no failure.
        elif decision.error and not (decision.unanswered and decision.desired > decision.current):
            blocker = strategy_for(snapshot).refusal(record.model.spec) or ("PolicyFailed", decision.error)
        elif conflict and conflict.yields:
            blocker = "Yielding", conflict.message
        other_writer = self._replicas.other_writer(target) if record.claim and not record.paused else None
        cordoned = dict(snapshot.members.cordon_reasons)
        is_unscaled = record.claim is None and subject.target is not None and self._is_unscaled(subject.target)
        size = snapshot.members.size
        return Outcome(decision, size, blocker, conflict, other_writer, cordoned=cordoned, is_unscaled=is_unscaled)

    def _is_unscaled(self, record: TargetRecord) -> bool:
        """Whether nothing sizes a Fleet or our set. Other platforms have autoscalers that we don't watch."""
        has_hpa = "kube-controller-manager" in record.replica_writers
        return not (isinstance(record.target, Workload) or has_hpa or self._cluster.claims_on(record.id))


def _described(server: Server | None) -> str:
    if server is None:
        return "gone"
    counts = (f"{key.name} {used}/{capacity}" for key, (used, capacity) in server.usage.items())
    cordon = [f"cordoned ({server.cordon.reason})"] if server.cordon.reason else []
    return ", ".join(["terminating" if server.terminating else server.state or "new", *cordon, *counts])
