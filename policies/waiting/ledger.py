"""Adds up who waits by an autoscaler's reports, less those who have been served since each was counted.

A request that is served shows twice: as a change to a server, and as a lower count in its reporter's next report. Those
come in either order, and it must be taken off once. So a count that has fallen cancels as many of the servings that we
have seen, or else of those that we are about to see. A serving that is left comes off one report that is older than it.
"""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil, inf
from typing import NamedTuple

from crds.fleetdemand import MAX_CLOCK_SKEW_SECONDS
from policies.waiting.clocks import ReporterClock
from policies.waiting.report import Party, Report

# A reporter may still count a request that got its server this long before, since the answer was on its way.
_IN_FLIGHT_SECONDS = 0.25
# If it did, it reports again within this time. If not, its count stands.
_CORRECTION_SECONDS = 1.0
# How far the watch of the servers may be behind that of the reports.
_WATCH_LAG_SECONDS = 5.0
# Beyond so many servings, those of one second are kept as one.
_MAX_EXACT_SERVINGS = 256


@dataclass(slots=True)
class _Serving:
    at: float
    number: int


@dataclass(slots=True)
class _Count:
    """Holds one reporter's latest count, with its times on our own clock."""

    report: Report
    waiting: int
    counted_at: float
    # Its life runs from its renewTime as written, but from no later than we first read that.
    renewed_at: float
    lapses_at: float
    # Until then, it may include requests that were served just before it.
    doubted_until: float
    clock: ReporterClock

    def served_after(self, now: float) -> float:
        """Returns the time after which a serving comes off it."""
        return self.counted_at - _IN_FLIGHT_SECONDS if now < self.doubted_until else self.counted_at


class Balance(NamedTuple):
    waiting: int
    # With those who may have been taken off wrongly, and those of reports that have just lapsed or gone.
    at_most: int
    is_reported: bool
    # There are fresh reports, and all say that they may miss requests.
    is_in_doubt: bool
    parties: tuple[Party, ...]
    # When time alone next changes these.
    changes_at: float


class Ledger:
    """A report that has lapsed or gone lingers for `linger_seconds`, since its players may well still be there."""

    def __init__(self) -> None:
        self.linger_seconds = 0.0
        self._counts: dict[str, _Count] = {}
        # The names of the reports that have gone, and only linger.
        self._gone: set[str] = set()
        # Those that no fall in a count has cancelled, oldest first.
        self._servings: deque[_Serving] = deque()
        # By how many the counts have fallen beyond the servings that we have seen.
        self._unseen = 0
        self._unseen_until = -inf
        self._has_parties = False

    @property
    def is_empty(self) -> bool:
        return not self._counts

    def fresh_reports(self, now: float) -> list[Report]:
        return [count.report for count in self._counts.values() if now < count.lapses_at]

    def last_counted_at(self) -> float:
        """Returns the time of the latest count in which anybody waited."""
        return max((count.counted_at for count in self._counts.values() if count.waiting), default=-inf)

    def report(self, name: str, report: Report | None, now: float, *, late: bool = False) -> None:
        old = self._counts.get(name)
        if report is None or report.waiting is None or report.renewed_at > now + MAX_CLOCK_SKEW_SECONDS:
            if old:
                old.lapses_at = min(old.lapses_at, now)
                self._gone.add(name)
            return
        self._has_parties |= bool(report.parties)
        self._gone.discard(name)
        clock = old.clock if old else ReporterClock()
        if old and old.report.renewed_at == report.renewed_at:  # It was read again, or edited and not renewed.
            renewed_at = old.renewed_at
            counted_at = old.counted_at if old.waiting == report.waiting else now
        else:
            renewed_at = min(report.renewed_at, now)
            counted_at = clock.counted_at(report.renewed_at, now, late=late)
        lapses_at = renewed_at + report.ttl_seconds

        doubted_until = -inf
        if old and old.waiting and now < old.lapses_at and counted_at != old.counted_at:
            doubted_until = now + _CORRECTION_SECONDS
        if old and old.waiting > report.waiting:
            self._cancel(old.waiting - report.waiting, old.counted_at - _IN_FLIGHT_SECONDS, now)
        self._counts[name] = _Count(report, report.waiting, counted_at, renewed_at, lapses_at, doubted_until, clock)

    def served(self, number: int, now: float) -> int:
        """Notes requests that got a server. Returns how many of them no report has taken off already."""
        if self._unseen and now < self._unseen_until:
            known = min(number, self._unseen)
            self._unseen -= known
            number -= known
        servings = self._servings
        if len(servings) > _MAX_EXACT_SERVINGS and now < servings[-1].at + 1:
            servings[-1].number += number
        elif number:
            servings.append(_Serving(now, number))
        return number

    def served_earlier(self, times: Iterable[float]) -> None:
        """Notes one request for each of these times, which are before any that `served` was told."""
        for at in sorted(times, reverse=True):
            self._servings.appendleft(_Serving(at, 1))

    def forget_servings(self) -> None:
        self._servings.clear()

    def balance(self, now: float) -> Balance:
        changes_at = inf
        is_reported = False
        is_vouched = False
        fresh = []
        lingering = []
        for name, count in list(self._counts.items()):
            if now < count.lapses_at:
                is_reported = True
                if not count.report.may_miss_requests:
                    is_vouched = True
                if count.lapses_at < changes_at:
                    changes_at = count.lapses_at
                if count.waiting:
                    fresh.append(count)
            elif count.waiting and now < count.lapses_at + self.linger_seconds:
                changes_at = min(changes_at, count.lapses_at + self.linger_seconds)
                lingering.append(count)
            elif name in self._gone:
                self._gone.remove(name)
                del self._counts[name]
        self._forget_old_servings(fresh + lingering, now)

        at_most = reported = sum([count.waiting for count in fresh])
        waiting = self._still_waiting(fresh, now) if self._servings and fresh else reported
        if waiting < reported:
            doubts = [count.doubted_until for count in fresh if now < count.doubted_until]
            changes_at = min([changes_at, *doubts])
        if lingering:
            at_most += self._still_waiting(lingering, now)
        if self._unseen and now < self._unseen_until:
            at_most += self._unseen
            changes_at = min(changes_at, self._unseen_until)
        parties = _parties(fresh, waiting / reported) if waiting and self._has_parties else ()
        return Balance(waiting, at_most, is_reported, is_reported and not is_vouched, parties, changes_at)

    def _still_waiting(self, counts: list[_Count], now: float) -> int:
        """The newest count has the first choice of the servings, since the older ones can take any of the rest."""
        waiting = 0
        available = 0
        index = len(self._servings) - 1
        for count in sorted(counts, key=lambda count: -count.served_after(now)):
            after = count.served_after(now)
            while index >= 0 and self._servings[index].at > after:
                available += self._servings[index].number
                index -= 1
            taken = min(available, count.waiting)
            available -= taken
            waiting += count.waiting - taken
        return waiting

    def _forget_old_servings(self, counts: list[_Count], now: float) -> None:
        servings = self._servings
        oldest = now - MAX_CLOCK_SKEW_SECONDS  # A report that is yet to come may have been counted so long ago.
        if servings and servings[0].at < oldest:
            oldest = min([oldest, *(count.counted_at - _IN_FLIGHT_SECONDS for count in counts)])
            while servings and servings[0].at < oldest:
                servings.popleft()

    def _cancel(self, fall: int, since: float, now: float) -> None:
        """Cancels the oldest servings after `since`. The rest of the fall has yet to be seen, or has given up."""
        recent = []
        while self._servings and self._servings[-1].at > since:
            recent.append(self._servings.pop())
        for serving in reversed(recent):
            cancelled = min(fall, serving.number)
            fall -= cancelled
            serving.number -= cancelled
            if serving.number:
                self._servings.append(serving)
        if fall:
            self._unseen = fall + (self._unseen if now < self._unseen_until else 0)
            self._unseen_until = now + _WATCH_LAG_SECONDS


def _parties(counts: list[_Count], share_left: float) -> tuple[Party, ...]:
    """Returns the parties that still wait, largest first. Which were served is not known, so each size loses alike."""
    requests: Counter[int] = Counter()
    for count in counts:
        unplaced = count.waiting
        for party in sorted(count.report.parties, reverse=True):
            number = min(party.requests, unplaced // party.players)
            unplaced -= number * party.players
            requests[party.players] += number
    left = (Party(players, ceil(number * share_left - 1e-9)) for players, number in requests.items() if number)
    return tuple(sorted(left, reverse=True))
