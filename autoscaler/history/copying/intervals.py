"""Adds, intersects and subtracts sets of times, each given as a list of intervals."""

from collections.abc import Iterable

from autoscaler.history.levels import Interval, gaps_between, overlaps


def union(intervals: Iterable[Interval]) -> list[Interval]:
    """Returns them in order, with those that touch made one."""
    joined: list[Interval] = []
    for start, end in sorted(intervals):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(joined[-1][1], end))
        elif start < end:
            joined.append((start, end))
    return joined


def intersection(some: list[Interval], others: list[Interval]) -> list[Interval]:
    return union(part for start, end in some for part in overlaps(others, start, end))


def difference(some: list[Interval], others: list[Interval]) -> list[Interval]:
    return union(gap for start, end in some for gap in gaps_between(overlaps(others, start, end), start, end))
