"""Defines AutoscalerState, which holds all that this process remembers of one autoscaler."""

import asyncio
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple, Protocol
from zlib import crc32

from autoscaler.kube.clock import Clock
from autoscaler.kube.resources import ObjectKey
from autoscaler.state.fleet_watch import FleetWatch
from autoscaler.state.records import AutoscalerRecord
from crds.conditions import Condition
from crds.fleetautoscaler import FleetAutoscaler
from crds.fleetdemand import FleetDemand
from policies.decision import Decision
from policies.pools.pool import Membership
from policies.retire.plan import RetirePlan
from policies.scaler import events
from policies.scaler.scaler import Scaler
from policies.snapshot import Snapshot
from policies.waiting.report import report_of
from webhooks.client.callouts import Caller

_NOTICE_SECONDS = 300


class StatusReporter(Protocol):
    """The part of the reporter that an autoscaler's state uses."""

    def track(self, key: ObjectKey, uid: str, stored: dict[str, Any]) -> None: ...

    def status(self, key: ObjectKey) -> dict[str, Any]: ...

    def forget(self, key: ObjectKey) -> None: ...


class Notice(NamedTuple):
    """A message about something that happened once, which status shows for five minutes."""

    message: str | None = None
    since: float = -inf

    def shown_at(self, now: float) -> str | None:
        return self.message if now < self.since + _NOTICE_SECONDS else None


@dataclass(slots=True)
class ReportNotes:
    """What status and Events need besides a decision."""

    # An error in the handling of an event, and an allocation of a cordoned server.
    internal_error: Notice = field(default_factory=Notice)
    ignored_cordon: Notice = field(default_factory=Notice)
    # The last step's plan of cordons.
    retirement: RetirePlan | None = None
    # When the servers were last searched for something to warn of, and when each warning was given, by its reason.
    searched_at: float = -inf
    warned_at: dict[str, float] = field(default_factory=dict)
    # The last warning about an unreadable hold annotation.
    hold_error: str = ""
    # The last true WaitingBlocked, and until when it is shown.
    blocked: Condition | None = None
    blocked_until: float = -inf
    # When the figures of demand last changed in status.
    figures_at: float = -inf
    # When status has to be worked out again, even if nothing more happens.
    report_at: float = inf


@dataclass
class PendingScaleDown:
    """A scale-down that a tick has decided on, for the autoscaler as it was then."""

    record: AutoscalerRecord
    # Kept here and not in the queue, which would forget them at each step that does not fail.
    failures: int = 0
    not_before: float = 0.0


class CalloutRound(NamedTuple):
    task: asyncio.Task[None]
    # Whether it asks about a live read, and not about the cache.
    is_live: bool


def spread_of(key: ObjectKey) -> float:
    """Returns a number from 0 to 1 that staggers an autoscaler's ticks. It is the same in every process."""
    return crc32(str(key).encode()) / 2**32


class AutoscalerState:
    """Lives as long as its autoscaler, in every shard and on a standby too. `AutoscalerStates` makes and drops it.

    Work that waits keeps hold of this object, and does not look it up again to write to it. So whatever it writes
    after a deletion is dropped too, and never reaches a new autoscaler of the same name.
    """

    def __init__(self, key: ObjectKey, cached: Mapping[ObjectKey, AutoscalerRecord], clock: Clock) -> None:
        self.key = key
        self._cached = cached
        self._clock = clock
        self._final_record: AutoscalerRecord | None = None
        self.membership: Membership | None = None
        # The FleetDemands that count for it, by name.
        self.demands: dict[str, FleetDemand] = {}
        # The loop's time at which it was queued for a change to its servers or demand, to measure the reaction from.
        self.queued_at: float | None = None
        # The tick that its alarm is set for.
        self.alarm_at: float | None = None
        # Whether the next plan of cordons is a tick's.
        self.cordon_tick_due = False

        # These are kept while this process decides for it.
        self.scaler_if_started: Scaler | None = None
        # When its servers first changed since the Scaler's last step, which the next one is told.
        self.changed_at: float | None = None
        self.caller: Caller | None = None
        self.callout_round: CalloutRound | None = None

        # These are kept while this process also writes for it. The term is that in which it took it over, or 0.
        self.term = 0
        self._reporter: StatusReporter | None = None
        self.notes = ReportNotes()
        self.scale_down: PendingScaleDown | None = None
        # Ticks and resizes, by their result.
        self.decisions: Counter[str] = Counter()
        # Only for an autoscaler of an Agones Fleet.
        self.fleet_watch: FleetWatch | None = None

    @property
    def record(self) -> AutoscalerRecord:
        """The autoscaler as the cache has it now, or as it was when it was deleted."""
        return self._final_record or self._cached[self.key]

    @property
    def is_dropped(self) -> bool:
        return self._final_record is not None

    @property
    def scaler(self) -> Scaler:
        """Its Scaler, which starts from the stored status when it is first needed."""
        if self.scaler_if_started is None:
            self.scaler_if_started = Scaler(self.record.model, self._clock.now(), spread=spread_of(self.key))
            if self.membership:
                self.observe(events.PoolChanged(self.membership))
            for name, demand in self.demands.items():
                self.observe(events.DemandReported(self._clock.now(), name, report_of(demand.spec), late=True))
        return self.scaler_if_started

    def observe(self, event: events.Event) -> None:
        if self.scaler_if_started:
            self.scaler_if_started.observe(event)

    def preview(self, snapshot: Snapshot) -> Decision:
        """Returns what a step would decide on this snapshot, and leaves the history as it is."""
        return self.scaler.preview(snapshot, self._clock.now()).decision

    def may_need_scale_up(self, size: int, snapshot: Snapshot) -> bool:
        return self.scaler.may_need_more(snapshot, self._clock.now(), than=size)

    def set_membership(self, membership: Membership | None) -> None:
        self.membership = membership
        self.observe(events.PoolChanged(membership))

    def set_demand(self, name: str, demand: FleetDemand | None, *, late: bool) -> None:
        """Takes a FleetDemand, or with None drops it. One that is `late` may have been written long ago."""
        if demand:
            self.demands[name] = demand
        else:
            self.demands.pop(name, None)
        if self.scaler_if_started:
            report = report_of(demand.spec) if demand else None
            self.observe(events.DemandReported(self._clock.now(), name, report, late))

    def record_changed(self, *, new_generation: bool) -> None:
        """Cancels what was begun for the earlier record, and tells the Scaler of the new one."""
        self.scale_down = None
        self.changed_at = None
        if new_generation:
            self.cancel_callouts()
            if self.caller and self.record.model:
                self.caller.keep_plugins_of(self.record.model.spec.policy)
        self.observe(events.SpecChanged(self._clock.now(), self._model_with_own_status(), new_generation))

    def release_changed(self) -> None:
        """Tells the Scaler that its Fleet's release has failed, or no longer has."""
        self.observe(events.SpecChanged(self._clock.now(), self._model_with_own_status(), False))

    def _model_with_own_status(self) -> FleetAutoscaler | None:
        """Gives the leader its own hold and release. To a standby, a hold that leaves status has been released."""
        record = self.record
        if record.model is None or self._reporter is None:
            return record.model
        own = {"hold": self._reporter.status(self.key).get("hold")}
        if self.fleet_watch and self.fleet_watch.release:
            own["release"] = self.fleet_watch.release.model_dump(exclude_none=True)
        return record.model.model_copy(update={"status": record.status | own})

    def cancel_callouts(self) -> None:
        if self.callout_round:
            self.callout_round.task.cancel()
            self.callout_round = None

    def acquire(self, term: int, reporter: StatusReporter) -> None:
        """Begins to write for the autoscaler. It goes on from the stored status, since another process may have led."""
        record = self.record
        self.term = term
        self._reporter = reporter
        self.decisions = Counter()
        reporter.track(self.key, record.uid, record.status)
        self.observe(events.TookOver(record.status))
        self.observe(events.TickWanted())

    def release(self) -> None:
        """Ceases to write for the autoscaler."""
        if self._reporter:
            self._reporter.forget(self.key)
        self.term = 0
        self._reporter = None
        self.notes = ReportNotes()
        self.scale_down = None
        self.fleet_watch = None

    def stop_deciding(self) -> None:
        """Forgets the Scaler, whose history would have a gap from here on, and ends its callouts."""
        self.scaler_if_started = None
        self.changed_at = None
        self.cancel_callouts()
        if self.caller:
            self.caller.close()
            self.caller = None

    def drop(self, final_record: AutoscalerRecord) -> None:
        """Ends all that is under way for the autoscaler, which is gone."""
        self._final_record = final_record
        self.release()
        self.stop_deciding()
        self._clock.clear_alarm(str(self.key))
