"""Gives a simulated server the start-up time of a real one that was created at about the same moment."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from statistics import median

# Servers that were created this close together were asked for together.
_TOGETHER_SECONDS = 0.25


class RecordedStartups:
    """Gives start-up times, so that a slow hour slows every policy alike. It needs at least one real start-up."""

    def __init__(self, startups: Iterable[tuple[float, float]]) -> None:
        self._created, self._seconds = zip(*sorted(startups), strict=True)
        self.usual: float = median(self._seconds)

    def __call__(self, now: float, server: int) -> float:
        created = self._created
        after = bisect_left(created, now)
        nearest = min(created[max(0, after - 1) : after + 1], key=lambda moment: abs(moment - now))
        first = bisect_left(created, nearest - _TOGETHER_SECONDS)
        last = bisect_right(created, nearest + _TOGETHER_SECONDS)
        return float(self._seconds[first + server % (last - first)])

    def __str__(self) -> str:
        least = min(self._seconds)
        most = max(self._seconds)
        return f"{len(self._seconds):,} real ones, from {least:.1f} to {most:.1f} s with a median of {self.usual:.1f} s"
