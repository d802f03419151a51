"""Adds the requests that a shortage turned away unreported, where there is evidence of them. They leave no trace."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from math import inf
from random import Random
from typing import NamedTuple

from autoscaler.history.levels import Interval, overlaps
from autoscaler.simulation.recorded.period import Period
from crds.conditions import from_timestamp
from crds.fields.shortage import ESTIMATED, Shortage
from policies.shortages.aftermath import DRAIN_SECONDS

# An estimated request stays as long as one of so many real ones before it.
_NEIGHBOURS = 200
_LONG_SECONDS = 30
# The rate at which a line formed is that of so many requests before it. More would reach back to before a surge.
_LAST_REQUESTS = 6


class Unseen(NamedTuple):
    # For each period: when each estimated request came, and how long it would have stayed.
    requests: list[list[tuple[float, float]]]
    by_cause: Counter[str]
    shortages: int
    # The length of the long shortages that have no estimate.
    unknown_seconds: float
    # The requests that took room as soon as it came. They had probably waited, for a time that is not known.
    drained: int
    # The misses that are not added, since those requests may have retried.
    left_out: int
    # Only those are added that are known to have been turned away, so there may have been more.
    is_lower_bound: bool


def estimate(
    periods: Sequence[Period], shortages: Sequence[Shortage], seed: int, *, no_retries: bool, for_tuning: bool
) -> Unseen:
    """Spreads each shortage's estimated misses, the ones that `why` gives, evenly over its moments with nothing free.

    Fractions are carried on to the next shortage, so that many short ones add up to what they should.
    """
    requests: list[list[tuple[float, float]]] = [[] for _ in periods]
    by_cause = Counter[str]()
    random = Random(seed)
    fraction = 0.5
    # The places of the shortages that fall in a period.
    met = set()
    shortages = [shortage for shortage in shortages if shortage.waits is None]
    misses = [misses_of(shortage, no_retries=no_retries, for_tuning=for_tuning) for shortage in shortages]
    # The times of a shortage are given in whole seconds, rounded down.
    starts = [from_timestamp(shortage.start) or 0 for shortage in shortages]
    ends = [(from_timestamp(shortage.end) or 0) + 1 for shortage in shortages]
    for period, found in zip(periods, requests, strict=True):
        blind = period.blind
        for index in range(bisect_right(ends, period.start), bisect_left(starts, period.end)):
            shortage = shortages[index]
            parts = _moments(blind, max(period.start, starts[index]), min(period.end, ends[index]))
            if not parts:
                continue
            seconds = sum(end - start for start, end in parts)
            is_whole = period.start < starts[index] + 1 and ends[index] - 1 <= period.end
            share = 1 if is_whole else min(1, seconds / max(shortage.seconds, 1e-3))
            number, fraction = divmod(fraction + misses[index] * share, 1)
            found += ((at, stay_like(period, at, random)) for at in _evenly(parts, seconds, int(number)))
            by_cause[shortage.cause] += int(number)
            met.add(index)
        found.sort()
    blank = [shortages[index] for index in met if not misses[index]]
    return Unseen(
        requests,
        by_cause,
        shortages=len(met) - len(blank),
        unknown_seconds=sum(shortage.seconds for shortage in blank if shortage.seconds >= _LONG_SECONDS),
        drained=0 if no_retries else sum(shortages[index].drained or 0 for index in met),
        left_out=round(sum(misses_of(shortages[index], no_retries=True) - misses[index] for index in met)),
        is_lower_bound=not (no_retries or for_tuning),
    )


def misses_of(shortage: Shortage, *, no_retries: bool, for_tuning: bool = False) -> float:
    """Returns how many of a shortage's misses are replayed.

    With `no_retries` the user vouches that whoever found no server has left, so that the rate before is evidence
    enough. Tuning takes that to be so unless a line drained, since without them today's buffer would always do.
    """
    if no_retries or (for_tuning and not shortage.drained):
        return shortage.misses_without_retries or shortage.estimated_misses
    return shortage.estimated_misses if shortage.basis == ESTIMATED else 0.0


def with_lines_undone(
    period: Period, requests: Iterable[tuple[float, float]], shortages: Sequence[Shortage]
) -> list[tuple[float, float]]:
    """Moves back the requests that waited unreported, as if they had kept coming at the rate before their shortage.

    That adds none. It is the earliest that they are likely to have come, and so the hardest case for a buffer.
    """
    moved = list(requests)
    times = [at for at, _ in moved]
    blind = period.blind
    for shortage in shortages:
        end = (from_timestamp(shortage.end) or 0) + 1
        parts = _moments(blind, max(from_timestamp(shortage.start) or 0, period.start), min(end, period.end))
        if not (shortage.drained and parts):
            continue
        began = parts[0][0]
        first = bisect_right(times, began)
        before = times[max(0, first - _LAST_REQUESTS) : first]
        gap = (before[-1] - before[0]) / (len(before) - 1) if len(before) > 1 else 0.0
        last = min(first + shortage.drained, bisect_right(times, end + DRAIN_SECONDS))
        for place in range(first, last):
            at, stay = moved[place]
            moved[place] = (min(at, began + (place - first + 1) * gap), stay)
    return sorted(moved)


def _moments(blind: Sequence[Interval], start: float, end: float) -> list[Interval]:
    """Returns the blind parts of a time. A period that lies wholly within a shortage has no edge to show them."""
    first = bisect_right(blind, start, key=lambda interval: interval[1])
    last = bisect_left(blind, (end, end))
    return overlaps(blind[first:last] if blind else [(start, end)], start, end)


def _evenly(parts: Sequence[Interval], seconds: float, number: int) -> Iterator[float]:
    """Yields so many moments, evenly spread over parts that last `seconds` in all."""
    passed = 0.0
    index = 0
    for start, end in parts:
        while index < number:
            offset = (index + 0.5) * seconds / number - passed
            if offset > end - start:
                break
            yield start + offset
            index += 1
        passed += end - start


def stay_like(period: Period, at: float, random: Random) -> float:
    """Borrows an earlier request's stay. If that one outlasted the period, then so would this one."""
    earlier = bisect_right(period.arrivals, at) or min(_NEIGHBOURS, len(period.arrivals))
    if earlier:
        index = random.randrange(max(0, earlier - _NEIGHBOURS), earlier)
        return period.departures[index] - period.arrivals[index]
    return inf
