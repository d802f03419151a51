"""Follows one autoscaler's target, and puts what it sees into the journal."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import inf
from zlib import crc32

import msgspec

from autoscaler.history.entries import (
    FAULT_MARK,
    ChangeMark,
    Decided,
    Kind,
    Sample,
    ServerEvent,
    Shortages,
    Span,
    WaitSource,
)
from autoscaler.history.faults import past_in_words
from autoscaler.history.journal import Journal
from autoscaler.history.recorder.announcing import Announcer
from autoscaler.history.recorder.recent_waits import StatusWaits
from autoscaler.history.recorder.status import StatusShortages
from autoscaler.history.waits import LINE_SECONDS, wait_events
from autoscaler.kube.resources import ObjectKey
from crds.conditions import from_timestamp, to_timestamp
from crds.fields.fault import stored_faults
from crds.fleetautoscaler import TargetId
from policies.servers import ALLOCATED, RESERVED, Server
from policies.shortages.explanation import shortage_of
from policies.shortages.line import ReportedLine
from policies.shortages.occupancy import Occupancy
from policies.shortages.tracker import ShortageTracker
from policies.shortages.waits import Waits
from policies.wording import lasted


@dataclass
class Suspicion:
    """Holds the state of the search for why a target's servers don't come."""

    seen_at: float
    # How long after one lookup the next may come.
    interval: float
    missing_since: float = inf
    next_lookup: float = -inf
    lookup: asyncio.Task[None] | None = None


class TargetRecorder:
    """Holds all that the recorder knows of one autoscaler."""

    def __init__(self, key: ObjectKey, target: TargetId, occupancy: Occupancy, journal: Journal, now: float) -> None:
        self.key = key
        self.target = target
        self.tracker = ShortageTracker(occupancy, now)
        self.in_status = StatusShortages()
        self.waits_in_status = StatusWaits()
        self.suspicion: Suspicion | None = None
        # When a server last changed, or they were all counted.
        self.changed_at = now
        self.has_schedule = False
        # That of the autoscaler whose policy the tracker knows.
        self.generation = -1
        self.announcer = Announcer()
        # Those of the last decision, when it was made, and how many servers were in use then.
        self.reasons: list[str] = []
        self._decided_at = now
        self._in_use_then = 0
        self._began = to_timestamp(now)
        self._last_faults: object = None
        self._name = str(key)
        self._journal = journal
        # None while the target can't be seen.
        self._span: Span | None = None
        # What the journal was last told.
        self._last_gist: object = None
        self._levels: tuple[int, ...] = ()
        self._was_exhausted = False
        self._last_line = ServerEvent(0, Kind.WAITING.value, 0, 0)

    @property
    def is_live(self) -> bool:
        """Whether the target is being observed."""
        return self._span is not None

    def resume(self, occupancy: Occupancy, servers: list[Server], now: float) -> None:
        """Counts the servers anew, and begins a span."""
        self._end_span(now)
        self.tracker.resume(occupancy, servers, now)
        self.changed_at = now
        self._begin_span(now)

    def suspend(self, since: float) -> None:
        """Takes the time from `since` on as not observed."""
        if self._span:
            self._end_span(since)
            self._span = None
            self.tracker.suspend(since)

    def begin_anew(self, now: float) -> None:
        """Tells the journal again all that it can, after some of it was lost."""
        self.tracker.log.changed_from = min((episode.start for episode in self.tracker.episodes()), default=inf)
        if self._span:
            self._begin_span(now)

    def drop_suspicion(self) -> None:
        """Clears the blocker, and cancels any lookup of one."""
        self.tracker.sizing.blocker = None
        if self.suspicion and self.suspicion.lookup:
            self.suspicion.lookup.cancel()
        self.suspicion = None

    def server_changed(self, old: Server | None, new: Server | None, now: float, *, is_node_lost: bool) -> None:
        demand, startup_seconds, was_removed = self.tracker.observe(old, new, now, is_node_lost=is_node_lost)
        self.changed_at = now
        events = self._journal.piece(self._name).events
        millisecond = int(now * 1000)
        if startup_seconds is not None:
            events.append(ServerEvent(millisecond, Kind.STARTED.value, max(0, int(startup_seconds * 1000)), 0))
        if demand and old:
            kind = Kind.JOINED if demand > 0 else Kind.LEFT
            short_name = crc32(old.name.encode()) & 0xFFFF
            demand_before = self.tracker.occupancy.demand_on(old)
            events.append(ServerEvent(millisecond, kind.value, abs(demand), short_name, demand_before))
        elif demand and self._span and int(self._span.start) < int(now):
            # An adopted server's players made no request. A span opens with all who are there in its first second.
            self._end_span(now)
            self._begin_span(now)
        if was_removed:
            kind = Kind.CANCELLED if old and old.starting else Kind.REMOVED
            events.append(ServerEvent(millisecond, kind.value, 1, 0))
        if self.tracker.occupancy.is_exhausted != self._was_exhausted:
            self._add_room_event(now)
        self.tracker.note_orders(now)
        self.sample(now, if_changed=True)

    def sync(self, now: float) -> None:
        """Brings the tracker up to date, and adds what has become of the line to the journal."""
        for ended in self.tracker.sync(now):
            self.add_waits(ended.waits, WaitSource.DERIVED if ended.derived else WaitSource.COUNTED, now)
        if self.tracker.line:
            self._add_line_event(self.tracker.line, now)

    def add_waits(self, waits: Waits, source: WaitSource, now: float) -> None:
        self._journal.piece(self._name).events += wait_events(waits, source, now)

    def sample(self, now: float, *, if_changed: bool = False) -> None:
        """Adds the target's present totals to the journal."""
        if self._span is None:
            return
        occupancy = self.tracker.occupancy
        spare = occupancy.spare
        levels = (
            occupancy.size,
            occupancy.in_use,
            occupancy.ready,
            occupancy.starting,
            occupancy.cordoned,
            len(occupancy.nodes),
            self.tracker.sizing.replicas,
            occupancy.demand,
            spare,
        )
        if if_changed and levels == self._levels:
            return
        self._levels = levels
        self._journal.piece(self._name).add_sample(Sample(int(now), *levels, spare))

    def note_reasons(self, reasons: list[str], now: float) -> None:
        self.reasons = reasons
        self._decided_at = now
        self._in_use_then = self.tracker.occupancy.in_use

    def reasons_now(self, states: Mapping[str, int], now: float) -> list[str]:
        """Returns the last decision's reasons, and what sets its count apart from the servers that are in use now."""
        in_use = self.tracker.occupancy.in_use
        allocated = states.get(ALLOCATED, 0)
        reserved = states.get(RESERVED, 0)
        reasons = list(self.reasons)
        if reasons and in_use != self._in_use_then:
            reasons.append(f"That was {lasted(max(1, now - self._decided_at))} ago, with {self._in_use_then} in use.")
        if in_use > allocated:
            kinds = {ALLOCATED: allocated, RESERVED: reserved, "otherwise occupied": in_use - allocated - reserved}
            reasons.append(f"In use now: {', '.join(f'{number} {kind}' for kind, number in kinds.items() if number)}.")
        return reasons

    def mark_faults(self, faults: object) -> None:
        """Marks each of `status.recentFaults` that has just ended. One that keeps coming back is marked ever less."""
        if not faults or faults == self._last_faults:
            return
        marked = stored_faults(self._last_faults)
        self._last_faults = faults
        for fault in stored_faults(faults):
            is_new = fault.end and fault.end >= self._began and fault not in marked
            if is_new and fault.times.bit_count() == 1:
                self.add_marks([(FAULT_MARK, past_in_words(fault))], from_timestamp(fault.end) or 0.0)

    def add_decision(self, decided: Decided, gist: object) -> None:
        """Records a decision that was applied, or whose `gist` is not that of the last one."""
        if decided.applied or gist != self._last_gist:
            self._last_gist = gist
            self._journal.piece(self._name).decisions.append(decided)

    def add_marks(self, kinds_and_texts: Iterable[tuple[str, str]], now: float) -> None:
        for kind, text in kinds_and_texts:
            self._journal.batch.marks.append(ChangeMark(self._name, now, kind, text))

    def write_shortages(self) -> None:
        """Adds the shortages that have changed since the last call to the journal."""
        since = self.tracker.log.changed_from
        self.tracker.log.changed_from = inf
        if since == inf:
            return
        rows = [
            (episode.start, episode.end, msgspec.json.encode(shortage_of(episode).model_dump()))
            for episode in self.tracker.episodes()
            if episode.start >= since
        ]
        self._journal.batch.shortages.append(Shortages(self._name, since, rows))

    def _begin_span(self, now: float) -> None:
        occupancy = self.tracker.occupancy
        self._span = Span(self._name, now, None, occupancy.slots, occupancy.key.name if occupancy.key else "")
        self._journal.batch.spans.append(self._span)
        self._add_room_event(now)
        self.sample(now)

    def _end_span(self, at: float) -> None:
        if self._span:
            self._journal.batch.spans.append(self._span._replace(end=max(at, self._span.start)))

    def _add_line_event(self, line: ReportedLine, now: float) -> None:
        """Adds the line's length if that has changed, or if the last word of it is about to run out."""
        last = self._last_line
        seconds = now - last.millisecond / 1000
        if line.length != last.amount or (line.length and seconds >= LINE_SECONDS / 2):
            first_came = line.first_came()
            waited = 0 if first_came is None else int(now - first_came)
            source = WaitSource.DERIVED if line.is_derived(now) else WaitSource.COUNTED
            self._last_line = ServerEvent(int(now * 1000), Kind.WAITING.value, line.length, source.value, waited)
            self._journal.piece(self._name).events.append(self._last_line)

    def _add_room_event(self, now: float) -> None:
        self._was_exhausted = self.tracker.occupancy.is_exhausted
        kind = Kind.RAN_OUT if self._was_exhausted else Kind.HAS_ROOM
        self._journal.piece(self._name).events.append(ServerEvent(int(now * 1000), kind.value, 0, 0))
