"""Finds when each request really came, from the waits that were reported.

The record has the allocations, and a little later the waits of as many requests, but not which is whose. Within one
report, the earlier allocation is taken to have ended the longer wait.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from math import ceil
from random import Random

from autoscaler.history.entries import Kind, ServerEvent, WaitSource
from autoscaler.history.waits import LINE_SECONDS, waits_in
from autoscaler.simulation.recorded.period import Period
from autoscaler.simulation.recorded.unseen import stay_like
from autoscaler.simulation.results import WaitSeconds
from autoscaler.simulation.waits import WaitCounts
from policies.shortages.waits import Waits

# An allocation is looked for from so long before its report, until so long after.
_BEFORE_SECONDS = 60.0
_AFTER_SECONDS = 0.5
# If nobody gave up, the patience is so much more than the longest wait, so that no near miss counts as one.
_MARGIN = 1.25
_MARGIN_SECONDS = 4


@dataclass
class Counted:
    # For each period, in order: when each request came and how long it stayed. They can be gone through only once.
    requests: list[Iterable[tuple[float, float]]] = field(default_factory=list)
    is_reported: bool = False
    is_derived: bool = False
    # As reported, and so rounded up.
    waits: Waits = field(default_factory=Waits)
    # When each came and how long it waited: those that were served after a wait, that gave up, and the rest.
    held: list[tuple[float, float]] = field(default_factory=list)
    gave_up: list[tuple[float, float]] = field(default_factory=list)
    still_waiting: list[tuple[float, float]] = field(default_factory=list)
    # The waits of the same servings, had the first who came always been served first, as in a replay.
    in_order: list[float] = field(default_factory=list)

    @property
    def unserved(self) -> list[tuple[float, float]]:
        return self.gave_up + self.still_waiting

    @property
    def patience(self) -> float:
        """How long the clients seem to have been willing to wait."""
        if self.waits.gave_up:
            longest_served = Waits(self.waits.served).longest
            return float(max(1, longest_served, Waits(self.waits.gave_up).quantile(50)))
        longest = max((wait for _, wait in (*self.held, *self.unserved)), default=0.0)
        return float(ceil(_MARGIN * longest) + _MARGIN_SECONDS)

    def missed(self, patience: float | None) -> Iterator[float]:
        """Yields when each request came that gave up, or waited for longer than this."""
        yield from (came for came, _ in self.gave_up)
        yield from (came for came, wait in (*self.held, *self.still_waiting) if wait > (patience or 0))

    def wait_seconds(self, requests: int, *, in_order: bool = False) -> WaitSeconds | None:
        """Returns the real waits among so many requests, or None if they are not known."""
        if not self.is_reported:
            return None
        counts = WaitCounts()
        served = self.in_order if in_order else [wait for _, wait in self.held]
        for wait in (*served, *(wait for _, wait in self.unserved)):
            counts.add(wait)
        return counts.figures(requests)


def count_requests(periods: Sequence[Period], seed: int) -> Counted:
    counted = Counted()
    random = Random(seed)
    for period in periods:
        events = [event for event in period.waits if event.server != WaitSource.CAUGHT_UP]
        if not (events or period.line):
            counted.requests.append(_served_at_once(period))
            continue
        counted.is_reported = True
        counted.is_derived |= any(event.server == WaitSource.DERIVED for event in events)
        counted.waits += waits_in(events)
        requests = list(_served_at_once(period))
        for index, wait in _match(period, events):
            at, stay = requests[index]
            came = max(period.start, at - wait)
            requests[index] = (came, stay)
            counted.held.append((came, at - came))
        firsts = zip(sorted(came for came, _ in requests), period.arrivals, strict=True)
        counted.in_order += (at - came for came, at in firsts if at > came)
        gave_up = list(_gave_up(period, events))
        still_waiting = list(_still_waiting(period))
        counted.gave_up += gave_up
        counted.still_waiting += still_waiting
        requests += ((came, stay_like(period, came, random)) for came, _ in (*gave_up, *still_waiting))
        counted.requests.append(sorted(requests))
    return counted


def _served_at_once(period: Period) -> Iterator[tuple[float, float]]:
    return ((at, left - at) for at, left in zip(period.arrivals, period.departures, strict=True))


def _wait_of(event: ServerEvent) -> float:
    """A counted wait was rounded up, and a derived one to the nearest second."""
    return event.held - 0.5 if event.held and event.server == WaitSource.COUNTED else event.held


def _match(period: Period, events: Sequence[ServerEvent]) -> Iterator[tuple[int, float]]:
    """Yields the place in `arrivals` of each request that waited, and its wait.

    It goes backwards, so that an allocation of which no reporter knows takes no other's wait for long.
    """
    arrivals = period.arrivals
    party_ending_at = {first + size - 1: size for first, size in period.parties.items()}
    index = len(arrivals) - 1
    served = (event for event in reversed(events) if event.kind == Kind.SERVED)
    for millisecond, report in groupby(served, key=lambda event: event.millisecond):
        at = millisecond / 1000
        index = min(index, bisect_right(arrivals, at + _AFTER_SECONDS) - 1)
        for event in sorted(report, key=lambda event: event.held):
            for _ in range(event.amount):
                if index < 0 or arrivals[index] < at - _BEFORE_SECONDS:
                    break
                # Totals count a party once, and a line's length each of its players.
                size = party_ending_at.get(index, 1) if event.server == WaitSource.COUNTED else 1
                if event.held:
                    yield from ((place, _wait_of(event)) for place in range(index, index - size, -1))
                index -= size


def _gave_up(period: Period, events: Sequence[ServerEvent]) -> Iterator[tuple[float, float]]:
    for event in events:
        if event.kind == Kind.GAVE_UP:
            wait = _wait_of(event)
            came = min(max(period.start, event.millisecond / 1000 - wait), period.end - 1e-3)
            yield from [(came, wait)] * event.amount


def _still_waiting(period: Period) -> Iterator[tuple[float, float]]:
    """Yields those in line at the end. Only the first one's time is known, so they are spread while it grew."""
    line = period.line
    if line is None or line.millisecond / 1000 + LINE_SECONDS < period.end:
        return
    at = line.millisecond / 1000
    waiting = line.amount - (len(period.arrivals) - bisect_right(period.arrivals, at + 1e-3))
    first = max(period.start, at - line.held)
    last = max(first, min(at, period.line_grew_at))
    for place in range(waiting):
        came = min(first + (last - first) * place / waiting, period.end - 1e-3)
        yield came, period.end - came
