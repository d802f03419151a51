"""Follows one autoscaler's target, and puts what it sees into the journal."""

from math import inf
from zlib import crc32

import msgspec

from autoscaler.history.entries import ChangeMark, Decided, Kind, Sample, ServerEvent, Shortages, Span
from autoscaler.history.journal import Journal
from autoscaler.history.recorder.status import InStatus
from autoscaler.kube.resources import ObjectKey
from crds.fleetautoscaler import TargetId
from policies.servers import Server
from policies.shortages.occupancy import Occupancy
from policies.shortages.tracker import ShortageTracker


class TargetRecorder:
    def __init__(self, key: ObjectKey, target: TargetId, occupancy: Occupancy, journal: Journal, now: float) -> None:
        self.key, self.target, self._name, self._journal = key, target, str(key), journal
        self.tracker = ShortageTracker(occupancy, now)
        # None while the target can't be seen.
        self._span: Span | None = None
        self.changed_at, self.has_schedule = now, False
        # Those of the last decision.
        self.reasons: list[str] = []
        self.in_status = InStatus()
        self._last_decided: object = None
        self._levels: tuple[int, ...] = ()
        self._was_exhausted = False

    @property
    def is_live(self) -> bool:
        return self._span is not None

    def resume(self, occupancy: Occupancy, servers: list[Server], now: float) -> None:
        self._end_span(now)
        self.tracker.resume(occupancy, servers, now)
        self.changed_at = now
        self._begin_span(now)

    def suspend(self, since: float) -> None:
        if self._span:
            self._end_span(since)
            self._span = None
            self.tracker.suspend(since)

    def begin_anew(self, now: float) -> None:
        """Tells the journal again all that it can, after some of it was lost."""
        self.tracker.changed_from = min((each.start for each in self.tracker.episodes()), default=inf)
        if self._span:
            self._begin_span(now)

    def _begin_span(self, now: float) -> None:
        occupancy = self.tracker.occupancy
        self._span = Span(self._name, now, None, occupancy.slots, occupancy.key.name if occupancy.key else "")
        self._journal.batch.spans.append(self._span)
        self._note_room(now)
        self.sample(now)

    def _end_span(self, at: float) -> None:
        if self._span:
            self._journal.batch.spans.append(self._span._replace(end=max(at, self._span.start)))

    def _note_room(self, now: float) -> None:
        self._was_exhausted = self.tracker.occupancy.is_exhausted
        kind = Kind.RAN_OUT if self._was_exhausted else Kind.HAS_ROOM
        self._journal.piece(self._name).events.append(ServerEvent(int(now * 1000), kind.value, 0, 0))

    def server_changed(self, old: Server | None, new: Server | None, now: float, *, is_node_lost: bool) -> None:
        demand, startup_seconds, was_removed = self.tracker.observe(old, new, now, is_node_lost=is_node_lost)
        self.changed_at, happenings = now, self._journal.piece(self._name).events
        if startup_seconds is not None:
            happenings.append(ServerEvent(int(now * 1000), Kind.STARTED.value, max(0, int(startup_seconds * 1000)), 0))
        if demand and old:
            kind, short_name = Kind.JOINED if demand > 0 else Kind.LEFT, crc32(old.name.encode()) & 0xFFFF
            held = self.tracker.occupancy.demand_on(old)
            happenings.append(ServerEvent(int(now * 1000), kind.value, abs(demand), short_name, held))
        elif demand and self._span and int(self._span.start) < int(now):
            # An adopted server's players made no request. A span opens with all who are there in its first second.
            self._end_span(now)
            self._begin_span(now)
        if was_removed:
            kind = Kind.CANCELLED if old and old.starting else Kind.REMOVED
            happenings.append(ServerEvent(int(now * 1000), kind.value, 1, 0))
        if self.tracker.occupancy.is_exhausted != self._was_exhausted:
            self._note_room(now)
        self.sample(now, if_changed=True)

    def sample(self, now: float, *, if_changed: bool = False) -> None:
        if self._span:
            it, replicas = self.tracker.occupancy, self.tracker.steering.replicas
            spare = it.spare
            levels = it.size, it.in_use, it.ready, it.starting, it.cordoned, len(it.nodes), replicas, it.demand, spare
            if not (if_changed and levels == self._levels):
                self._levels = levels
                self._journal.piece(self._name).add_sample(Sample(int(now), *levels, spare))

    def note_decision(self, decided: Decided, gist: object) -> None:
        """Records a decision that was applied, or whose `gist` is not that of the last one."""
        if decided.applied or gist != self._last_decided:
            self._last_decided = gist
            self._journal.piece(self._name).decisions.append(decided)

    def mark(self, now: float, kind: str, text: str) -> None:
        self._journal.batch.marks.append(ChangeMark(self._name, now, kind, text))

    def write_shortages(self) -> None:
        since, self.tracker.changed_from = self.tracker.changed_from, inf
        if since < inf:
            changed = [each for each in self.tracker.episodes() if each.start >= since]
            rows = [(each.start, each.end, msgspec.json.encode(each.as_shortage().model_dump())) for each in changed]
            self._journal.batch.shortages.append(Shortages(self._name, min([since, *(row[0] for row in rows)]), rows))
