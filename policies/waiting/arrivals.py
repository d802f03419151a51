"""Remembers when requests came, whether they were served at once or joined the line."""

from bisect import bisect_right
from collections.abc import Iterable

# Beyond so many entries, those of one second are kept as one. Beyond the second number, the oldest are dropped.
_MAX_EXACT = 512
_MAX_KEPT = 20_000


class Arrivals:
    def __init__(self, known_since: float) -> None:
        # What came before this is not known.
        self.known_since = known_since
        self._times: list[float] = []
        # How many had come before each of those times, and how many have in all.
        self._before: list[int] = []
        self._total = 0

    def add(self, number: int, now: float) -> None:
        times = self._times
        if not times or now > times[-1] + (len(times) > _MAX_EXACT):
            times.append(now)
            self._before.append(self._total)
        self._total += number

    def add_earlier(self, times: Iterable[float]) -> None:
        """Notes one request for each of these times, which are before any that `add` was told."""
        earlier = sorted(times)
        first = self._before[0] if self._before else self._total
        self._times[:0] = earlier
        self._before[:0] = range(first - len(earlier), first)

    def since(self, moment: float) -> int:
        index = bisect_right(self._times, moment)
        return self._total - self._before[index] if index < len(self._times) else 0

    def forget_before(self, moment: float) -> None:
        if len(self._times) > _MAX_KEPT:
            moment = max(moment, self._times[-_MAX_KEPT])
        index = bisect_right(self._times, moment)
        if index:
            del self._times[:index]
            del self._before[:index]
            self.known_since = max(self.known_since, moment)
