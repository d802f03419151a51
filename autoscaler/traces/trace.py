"""Defines a trace, which records demand over time."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass


class TraceError(Exception):
    """Says why a trace can't be used, and names the flag that settles it if there is one."""


@dataclass(frozen=True)
class Trace:
    """Holds two or more samples, joined by straight lines. Times rise strictly; values are finite and not negative."""

    times: Sequence[float]  # Seconds since 1970.
    values: Sequence[float]  # Players, or servers in use.
    # What was assumed or passed over in reading it.
    notes: tuple[str, ...] = ()

    def at(self, moment: float) -> float:
        after = min(max(1, bisect_right(self.times, moment)), len(self.times) - 1)
        share = (moment - self.times[after - 1]) / (self.times[after] - self.times[after - 1])
        return self.values[after - 1] + share * (self.values[after] - self.values[after - 1])

    def between(self, start: float, end: float) -> "Trace":
        start = max(start, self.times[0])
        end = min(end, self.times[-1])
        times = [start, *(time for time in self.times if start < time < end), end]
        return Trace(times, [self.at(time) for time in times], self.notes)
