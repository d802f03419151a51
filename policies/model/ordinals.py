"""Keeps sets of server numbers as ranges, since one reserved entry can stand for billions."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Self


class Ordinals(tuple[range, ...]):
    """Holds ranges in rising order, of which no two touch."""

    @classmethod
    def of(cls, ranges: Iterable[range]) -> Self:
        merged: list[range] = []
        for each in sorted(filter(None, ranges), key=lambda each: each.start):
            if merged and each.start <= merged[-1].stop:
                merged[-1] = range(merged[-1].start, max(merged[-1].stop, each.stop))
            else:
                merged.append(each)
        return cls(merged)

    def has(self, ordinal: int) -> bool:
        index = bisect_right(self, ordinal, key=lambda each: each.start)
        return index > 0 and ordinal in self[index - 1]

    def gaps(self, stop: int) -> Iterator[range]:
        """Yields the ranges between 0 and `stop` that are not in the set."""
        start = 0
        for each in chain(self, [range(stop, stop)]):
            if gap := range(start, min(each.start, stop)):
                yield gap
            start = each.stop

    def count_free(self, stop: int) -> int:
        """Returns how many ordinals below `stop` are not in the set."""
        return sum(map(len, self.gaps(stop)))

    def end_of_free(self, number: int) -> int:
        """Returns one more than the highest of the first `number` ordinals that are not in the set, or 0 for none."""
        end = number
        for each in self:
            if each.start < end:
                end += len(each)
        return end
