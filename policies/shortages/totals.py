"""Finds what is new in the running totals of FleetDemands. In doubt, a request is left out and not counted twice."""

from typing import NamedTuple

from crds.conditions import from_timestamp
from crds.fleetdemand import MAX_CLOCK_SKEW_SECONDS, MAX_PER_AUTOSCALER, MAX_REQUESTS, FleetDemand
from policies.shortages.waits import Buckets, Waits

# An object that has gone is remembered, since its reporter may create it again with the same totals.
_MAX_CURSORS = 4 * MAX_PER_AUTOSCALER
# A report may get here before the allocations that it counts.
_UNSEEN_ALLOCATIONS = 100


class Cursor(NamedTuple):
    """Holds one object's totals as far as they have been counted."""

    waits: Waits
    seen_at: float


class TotalsReader:
    """Counts what has ended from the time `known_from` on."""

    def __init__(self, known_from: float) -> None:
        self.known_from = known_from
        # By the object's name and its `since`, the one that was seen longest ago first.
        self.cursors: dict[tuple[str, float], Cursor] = {}

    def advance(self, name: str, demand: FleetDemand, now: float, allocations: int) -> tuple[Waits, float]:
        """Returns the waits that are new in this object, and the time after which they ended.

        `allocations` is how many the target has been seen to have in all.
        """
        totals = demand.spec.totals
        assert totals is not None
        since = from_timestamp(totals.since) or 0.0
        waits = Waits.of(
            ((count.seconds, count.requests) for count in totals.served),
            ((count.seconds, count.requests) for count in totals.gave_up),
        )
        cursor = self.cursors.pop((name, since), None)
        if cursor is None:
            new, after = self._at_first_sight(demand, since, Cursor(waits, now), allocations)
        else:
            new = _increase(cursor.waits, waits)
            after = cursor.seen_at
            if waits.requests < cursor.waits.requests:  # An older write has overtaken a newer one.
                waits = cursor.waits
        self.cursors[name, since] = Cursor(waits, now)
        if len(self.cursors) > _MAX_CURSORS:
            forgotten = self.cursors.pop(next(iter(self.cursors)))
            self.known_from = max(self.known_from, forgotten.seen_at + MAX_CLOCK_SKEW_SECONDS)
        return new if new.requests <= MAX_REQUESTS else Waits(), after

    def _at_first_sight(
        self, demand: FleetDemand, since: float, first: Cursor, allocations: int
    ) -> tuple[Waits, float]:
        if self.known_from <= since <= first.seen_at + MAX_CLOCK_SKEW_SECONDS:
            return first.waits, since
        # A reporter that has long been running creates the object at the first request for this autoscaler.
        created = demand.metadata.creation_timestamp
        is_new = created is not None and created.timestamp() >= self.known_from
        if created and is_new and first.waits.served_requests <= allocations + _UNSEEN_ALLOCATIONS:
            return first.waits, created.timestamp()
        return Waits(), first.seen_at


def _increase(old: Waits, new: Waits) -> Waits:
    """A reporter may merge its buckets to keep its lists short, so no more are taken than the sums have grown by."""
    more = new - old
    return Waits(
        _shortest(more.served, new.served_requests - old.served_requests),
        _shortest(more.gave_up, new.gave_up_requests - old.gave_up_requests),
    )


def _shortest(buckets: Buckets, number: int) -> Buckets:
    if sum(requests for _, requests in buckets) <= number:
        return buckets
    taken = []
    for seconds, requests in buckets:
        if number > 0:
            taken.append((seconds, min(requests, number)))
        number -= requests
    return tuple(taken)
