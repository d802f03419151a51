"""Finds how many requests were turned away at least, where no demand is reported.

A request that retries is served late, but it is served. So the requests that were served are counted from the start of
a shortage until every line has had time to drain. Only if they are too few for chance, both at the rate before and at
the rate after, were some turned away. That holds unless demand was lower in between than on either side.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil, floor, sqrt

from policies.shortages.requests import BIN_SECONDS, RequestLog

CONFIDENCE = "99%"
# A client that retries is taken to try again within this time.
RETRY_SECONDS = 30.0
# Each rate is measured over so many bins, and this is Student's t for that many at the CONFIDENCE.
_BINS = 12
_DEVIATIONS = 2.72


@dataclass
class Tally:
    """Follows stretches with nothing free, with too little time between them for every client to retry."""

    start: float
    # How many requests the target had served at the start, and the number in each bin before it.
    served_from: int
    before: Sequence[int]
    # The end of the last stretch, and the length of them all.
    end: float
    seconds: float = 0.0
    # That length, by the start of the shortage that each stretch is part of.
    shares: defaultdict[float, float] = field(default_factory=lambda: defaultdict(float))

    @classmethod
    def begin(cls, requests: RequestLog, served: int, now: float) -> "Tally":
        return cls(now, served, requests.in_bins(floor(now / BIN_SECONDS) - _BINS, _BINS), now)

    @property
    def due(self) -> float:
        """When the rate after it is known. It is judged only once, since each look is a chance to be wrong."""
        return (self._first_bin_after + _BINS) * BIN_SECONDS

    @property
    def _first_bin_after(self) -> int:
        return ceil((self.end + RETRY_SECONDS) / BIN_SECONDS)

    def turned_away(self, requests: RequestLog, served: int, now: float) -> float:
        """Returns the lower bound. `served` is how many the target has served by now."""
        first = self._first_bin_after
        since = requests.in_bins(first, floor(now / BIN_SECONDS) + 1 - first)
        sides = self.before, since[:_BINS]
        came = min(_fewest(counts, first * BIN_SECONDS - self.start) for counts in sides)
        unserved = came - (served - sum(since) - self.served_from)
        # Demand may also have dipped while there was room, which turns nobody away.
        while_short = min(_fewest(counts, self.seconds) for counts in sides)
        return max(0.0, min(unserved, while_short))


def _fewest(counts: Sequence[int], seconds: float) -> float:
    """Returns the fewest requests that come in so many seconds, at the rate that gave these counts in their bins.

    The square root of a random count has a deviation of 1/2, whatever its mean. For example, 10 in each bin give at
    least 754 in 1,000 s.
    """
    mean = sum(counts) / len(counts)
    if not (mean and seconds):
        return 0.0
    # Batches, parties and a changing rate make counts vary more than single requests at random do.
    variance = sum((count - mean) ** 2 for count in counts) / (len(counts) - 1)
    dispersion = max(1.0, variance / mean)
    deviation = sqrt(dispersion * (1 / (len(counts) * BIN_SECONDS) + 1 / seconds)) / 2
    root = sqrt(mean / BIN_SECONDS) - _DEVIATIONS * deviation
    return max(0.0, root) ** 2 * seconds
