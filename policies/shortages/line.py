"""Follows the line of requests for one target, from its FleetDemands: how long it is, and how each wait ended.

Waits come from the reporters' totals. Where a reporter that has none says that anyone waits, or there is no other, they
come from a `DerivedQueue`. It is never both at once, since a matchmaker's own queue may stand before a gateway.
"""

from collections import deque
from collections.abc import Callable
from math import inf
from typing import NamedTuple

from crds.fleetdemand import FleetDemand
from policies.shortages.queue import DerivedQueue
from policies.shortages.recent import Recent
from policies.shortages.requests import USUAL_SECONDS
from policies.shortages.totals import TotalsReader
from policies.shortages.waits import Waits

# A reporter may go on counting a request for so long after its allocation.
_COUNT_LAG_SECONDS = 1.0
# An allocation at the very time of a count came before it.
_TIE_SECONDS = 1e-6
# A request that no totals have counted after this long did not pass a reporter.
_TOTALS_LAG_SECONDS = 15.0


class EndedWaits(NamedTuple):
    """Holds waits that ended after one time and by another."""

    after: float
    at: float
    waits: Waits
    derived: bool


class _Count(NamedTuple):
    """Holds what one reporter has last said of its line."""

    waiting: int
    counted_at: float
    lapses_at: float
    # When the first in its line came, if it says so.
    first_came: float | None
    has_totals: bool


class ReportedLine:
    """`served_since` says how many requests the target has been seen to serve from a time on."""

    def __init__(self, began: float, served_since: Callable[[float], int]) -> None:
        self._began = began
        self._served_since = served_since
        self.reader = TotalsReader(began)
        self.recent = Recent(began)
        # The waits that ended while this process was there, and those before, which an earlier one may have counted.
        self.waits = Waits()
        self.earlier = Waits()
        # When a count last changed, and a number that rises with each change.
        self.counted_at = began
        self.revision = 0
        self.reported_until = -inf
        # When a reporter last fell silent, or went, with requests in its line.
        self.lost_at = -inf
        self._counts: dict[str, _Count] = {}
        # None while the target's allocations can't be seen.
        self._queue: DerivedQueue | None = DerivedQueue()
        self._collected_at = began
        self._ended: list[EndedWaits] = []
        self._needs_queue_until = -inf
        self._backlogs: deque[tuple[float, int]] = deque([(-inf, 0)])

    @property
    def length(self) -> int:
        """How many were last reported to wait, less those who have been served since."""
        return self._queue.length if self._queue else 0

    @property
    def backlog(self) -> int:
        """How many requests have come and got no server: those who wait, and all who ever gave up."""
        return self.length + self.waits.gave_up_requests

    @property
    def is_idle(self) -> bool:
        """Whether nothing can change until the next report or allocation."""
        return self._queue is None or self._queue.is_idle

    def is_derived(self, now: float) -> bool:
        kinds = {count.has_totals for count in self._counts.values() if count.lapses_at > now}
        return False in kinds and (True not in kinds or now < self._needs_queue_until)

    def is_bypassed(self, now: float) -> bool:
        """Whether requests are being served that no reporter knows of, so that its empty line says nothing."""
        uncounted = self._served_since(self.counted_at + _TIE_SECONDS)
        return not self.length and uncounted > self._served_since(now - _TOTALS_LAG_SECONDS)

    def first_came(self) -> float | None:
        """Returns since when the first in line has been waiting, or None if nobody waits."""
        derived = self._queue.first_came if self._queue else None
        if derived is None:
            return None
        # Whoever a reporter had first in line may have been served since.
        lines = [count for count in self._counts.values() if count.waiting]
        told = [None if self._served_since(count.counted_at + _TIE_SECONDS) else count.first_came for count in lines]
        known = [came for came in told if came is not None]
        return min(known if known and len(known) == len(told) else [derived, *known])

    def came_within(self, seconds: float, now: float) -> int:
        """Returns how many requests came in the last so many seconds, whether or not they were served."""
        before = next(backlog for at, backlog in reversed(self._backlogs) if at < now - seconds)
        return self._served_since(now - seconds) + self.backlog - before

    def report(self, name: str, demand: FleetDemand | None, now: float, allocations: int) -> None:
        """Takes an object's new state. `allocations` is how many the target has been seen to have in all."""
        self._end_derived(now)
        was_derived = self.is_derived(now)
        old = self._counts.pop(name, None)
        new = _count_in(demand, now) if demand else None
        if new:
            self._counts[name] = new
            self.reported_until = max(self.reported_until, new.lapses_at)
            if new.waiting and not new.has_totals:
                self._needs_queue_until = now + USUAL_SECONDS
            self._recount(new.counted_at)
        elif old:
            self._lose(old, now)
        if demand and demand.spec.totals:
            known = len(self.reader.cursors)
            waits, after = self.reader.advance(name, demand, now, allocations)
            if len(self.reader.cursors) != known:
                self.revision += 1
            if after < self._began:
                self.earlier += waits
                self._add_recent(now, waits, derived=False)
            elif not (was_derived and self.is_derived(now)):
                self._end(EndedWaits(after, now, waits, derived=False))

    def note_count(self, now: float) -> None:
        self.counted_at = now
        self.revision += 1

    def serve(self, number: int, now: float) -> None:
        if self._queue:
            self._queue.serve(number, now)

    def suspend(self) -> None:
        self._queue = None

    def resume(self, now: float) -> None:
        if self._queue is None:
            self._queue = DerivedQueue()
            self._drop_lapsed(now)
            self._recount(now)

    def collect(self, now: float) -> list[EndedWaits]:
        """Brings the line up to date, and returns the waits that have ended since the last call."""
        self._end_derived(now)
        self._drop_lapsed(now)
        backlogs = self._backlogs
        if self.backlog != backlogs[-1][1]:
            if backlogs[-1][0] > now - 0.25:
                now = backlogs.pop()[0]
            backlogs.append((now, self.backlog))
        while len(backlogs) > 2 and backlogs[1][0] < now - USUAL_SECONDS:
            backlogs.popleft()
            backlogs[0] = (-inf, backlogs[0][1])
        ended = self._ended
        self._ended = []
        return ended

    def _recount(self, at: float) -> None:
        if self._queue is None:
            return
        lines = [count for count in self._counts.values() if count.waiting]
        reported = sum(count.waiting for count in lines)
        oldest = min((count.counted_at for count in lines), default=at)
        served = self._served_since(oldest + _TIE_SECONDS)
        doubtful = self._served_since(oldest - _COUNT_LAG_SECONDS) - served
        self._queue.recount(reported - served, reported, max(at, self._collected_at - _COUNT_LAG_SECONDS), doubtful)

    def _drop_lapsed(self, now: float) -> None:
        for name, count in list(self._counts.items()):
            if count.lapses_at <= now:
                del self._counts[name]
                self._lose(count, now)

    def _lose(self, count: _Count, now: float) -> None:
        """Nothing says what became of its line, so those in it count neither as served nor as having given up."""
        self.reported_until = max(
            (other.lapses_at for other in self._counts.values()), default=min(now, count.lapses_at)
        )
        left = sum(other.waiting for other in self._counts.values())
        if self._queue and self._queue.length > left:
            self._queue.forget_beyond(left)
            self.lost_at = now

    def _end_derived(self, now: float) -> None:
        if self._queue and not self._queue.is_idle:
            waits = self._queue.collect(now)
            if self.is_derived(now):
                self._end(EndedWaits(max(self._collected_at, now - 1), now, waits, derived=True))
        self._collected_at = now

    def _end(self, ended: EndedWaits) -> None:
        if ended.waits:
            self.waits += ended.waits
            self._add_recent(ended.at, ended.waits, derived=ended.derived)
            self._ended.append(ended)

    def _add_recent(self, now: float, waits: Waits, *, derived: bool) -> None:
        if waits:
            self.recent.add(now, waits, derived=derived)
            self.note_count(now)


def _count_in(demand: FleetDemand, now: float) -> _Count | None:
    """Returns None if the object does not say who waits, or has lapsed."""
    spec = demand.spec
    renewed_at = spec.renewed_at
    if spec.waiting is None or renewed_at is None:
        return None
    counted_at = min(now, renewed_at)
    lapses_at = counted_at + spec.ttl_seconds
    first_came = None if spec.longest_wait_seconds is None else counted_at - spec.longest_wait_seconds
    return _Count(spec.waiting, counted_at, lapses_at, first_came, spec.totals is not None) if lapses_at > now else None
