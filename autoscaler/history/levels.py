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
    start: float
    end: float
    # How much of it was observed.
    seconds: float
    levels: Sequence[float]
    least_spare: int


def overlaps(intervals: Iterable[Interval], start: float, end: float) -> list[Interval]:
    return [(max(a, start), min(b, end)) for a, b in intervals if max(a, start) < min(b, end)]


def gaps_between(observed: Iterable[Interval], start: float, end: float) -> list[Interval]:
    gaps = []
    for a, b in (*sorted(observed), (end, end)):
        if a > start:
            gaps.append((start, a))
        start = max(start, b)
    return gaps


def stretches(samples: Sequence[Sample], observed: Sequence[Interval]) -> Iterator[Stretch]:
    """Yields the observed time of each sample. Both are in order."""
    index, last = 0, len(samples) - 1
    for start, end in observed if samples else ():
        while index < last and samples[index + 1].second <= start:
            index += 1
        while (sample := samples[index]).second < end:
            since, until = max(start, sample.second), min(end, samples[index + 1].second if index < last else inf)
            if sample.least_spare < sample.spare and since < sample.second + 1 < until:
                yield Stretch(since, sample.second + 1, sample.second + 1 - since, sample[1:-1], sample.least_spare)
                since = sample.second + 1
            if since < until:
                least = sample.least_spare if since < sample.second + 1 else sample.spare
                yield Stretch(since, until, until - since, sample[1:-1], least)
            if until >= end:
                break
            index += 1


def summary(parts: Sequence[Stretch]) -> Stretch | None:
    """Returns one stretch with the means of them all, or None if there are none."""
    if not parts:
        return None
    weights = [each.seconds for each in parts]
    seconds, columns = sum(weights), zip(*(each.levels for each in parts), strict=True)
    means = [sum(map(mul, weights, column)) / seconds for column in columns]
    return Stretch(parts[0].start, parts[-1].end, seconds, means, min(each.least_spare for each in parts))


def spread(start: float, end: float, origin: float, step: float, count: int) -> Iterator[tuple[int, float]]:
    """Yields each of `count` intervals from `origin` that this time touches, and the share of the time in it."""
    first, last = int((start - origin) // step), int((end - 1e-6 - origin) // step)
    if first >= last:
        if 0 <= first < count:
            yield first, 1.0
        return
    for index in range(max(0, first), min(count - 1, last) + 1):
        yield index, (min(end, origin + (index + 1) * step) - max(start, origin + index * step)) / (end - start)


def by_interval(parts: Iterable[Stretch], origin: float, step: float, count: int) -> list[Stretch | None]:
    groups: list[list[Stretch]] = [[] for _ in range(count)]
    for part in parts:
        for index, share in spread(part.start, part.end, origin, step, count):
            groups[index].append(part if share == 1 else part._replace(seconds=part.seconds * share))
    return [summary(each) for each in groups]
