"""Turns samples, which each stand until the next, into means over time. Only observed time counts."""

from collections.abc import Iterable, Iterator, Sequence
from math import inf
from operator import mul
from typing import NamedTuple

from autoscaler.history.entries import Sample

Interval = tuple[float, float]
# The fields of a Sample that have a mean.
LEVELS = Sample._fields[1:-1]


class Stretch(NamedTuple):
    """Holds a time, and the mean over it of each of LEVELS."""

    start: float
    end: float
    # How much of it was observed.
    seconds: float
    levels: Sequence[float]
    least_spare: int


def overlaps(intervals: Iterable[Interval], start: float, end: float) -> list[Interval]:
    """Returns the parts of the intervals that lie between `start` and `end`."""
    clipped = ((max(since, start), min(until, end)) for since, until in intervals)
    return [(since, until) for since, until in clipped if since < until]


def gaps_between(observed: Iterable[Interval], start: float, end: float) -> list[Interval]:
    """Returns the times from `start` to `end` that no interval covers."""
    gaps = []
    for since, until in (*sorted(observed), (end, end)):
        if since > start:
            gaps.append((start, since))
        start = max(start, until)
    return gaps


def stretches(samples: Sequence[Sample], observed: Sequence[Interval]) -> Iterator[Stretch]:
    """Yields the observed time of each sample. Both are in order."""
    if not samples:
        return
    index = 0
    last = len(samples) - 1
    for start, end in observed:
        while index < last and samples[index + 1].second <= start:
            index += 1
        while samples[index].second < end:
            sample = samples[index]
            since = max(start, sample.second)
            until = min(end, samples[index + 1].second if index < last else inf)
            # A dip of the spare room lasted only for the sample's own second.
            second_end = sample.second + 1
            if sample.least_spare < sample.spare and since < second_end < until:
                yield Stretch(since, second_end, second_end - since, sample[1:-1], sample.least_spare)
                since = second_end
            if since < until:
                least = sample.least_spare if since < second_end else sample.spare
                yield Stretch(since, until, until - since, sample[1:-1], least)
            if until >= end:
                break
            index += 1


def summary(parts: Sequence[Stretch]) -> Stretch | None:
    """Returns one stretch with the means of them all, or None if there are none."""
    if not parts:
        return None
    weights = [part.seconds for part in parts]
    seconds = sum(weights)
    columns = zip(*(part.levels for part in parts), strict=True)
    means = [sum(map(mul, weights, column)) / seconds for column in columns]
    return Stretch(parts[0].start, parts[-1].end, seconds, means, min(part.least_spare for part in parts))


def spread(start: float, end: float, origin: float, step: float, count: int) -> Iterator[tuple[int, float]]:
    """Yields each of `count` intervals from `origin` that this time touches, and the share of the time in it."""
    first = int((start - origin) // step)
    last = int((end - 1e-6 - origin) // step)
    if first >= last:
        if 0 <= first < count:
            yield first, 1.0
        return
    for index in range(max(0, first), min(count - 1, last) + 1):
        seconds = min(end, origin + (index + 1) * step) - max(start, origin + index * step)
        yield index, seconds / (end - start)


def by_interval(parts: Iterable[Stretch], origin: float, step: float, count: int) -> list[Stretch | None]:
    """Returns the means in each of `count` intervals from `origin`, or None for one that was not observed."""
    groups: list[list[Stretch]] = [[] for _ in range(count)]
    for part in parts:
        for index, share in spread(part.start, part.end, origin, step, count):
            groups[index].append(part if share == 1 else part._replace(seconds=part.seconds * share))
    return [summary(group) for group in groups]
