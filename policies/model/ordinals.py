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
        for span in sorted(filter(None, ranges), key=lambda span: span.start):
            if merged and span.start <= merged[-1].stop:
                merged[-1] = range(merged[-1].start, max(merged[-1].stop, span.stop))
            else:
                merged.append(span)
        return cls(merged)

    def has(self, ordinal: int) -> bool:
        index = bisect_right(self, ordinal, key=lambda span: span.start)
        return index > 0 and ordinal in self[index - 1]

    def gaps(self, stop: int) -> Iterator[range]:
        """Yields the ranges between 0 and `stop` that are not in the set."""
        start = 0
        for span in chain(self, [range(stop, stop)]):
            gap = range(start, min(span.start, stop))
            if gap:
                yield gap
            start = span.stop

    def count_free(self, stop: int) -> int:
        """Returns how many ordinals below `stop` are not in the set."""
        return sum(map(len, self.gaps(stop)))

    def end_of_free(self, number: int) -> int:
        """Returns one more than the highest of the first `number` ordinals that are not in the set, or 0 for none."""
        end = number
        for span in self:
            if span.start < end:
                end += len(span)
        return end
