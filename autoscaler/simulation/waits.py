"""Counts a run's requests by how long they waited. It is finer than the histogram that a controller keeps."""

from collections import Counter
from math import ceil

from autoscaler.simulation.results import WaitSeconds

# Waits are kept to a tenth of a second up to here, and then to three digits, so that no run needs many counts.
_FINE_SECONDS = 100


class WaitCounts:
    def __init__(self) -> None:
        self._counts: Counter[float] = Counter()
        self._longest = 0.0

    def add(self, seconds: float) -> None:
        """Counts a request that was not served at once."""
        self._longest = max(self._longest, seconds)
        self._counts[round(seconds, 1) if seconds < _FINE_SECONDS else float(f"{seconds:.3g}")] += 1

    def figures(self, requests: int) -> WaitSeconds:
        """Returns the quantiles among so many requests, of which those that were not counted did not wait."""
        longest = round(self._longest, 1)
        p50, p95, p99 = (min(longest, self._quantile(percent, requests)) for percent in (50, 95, 99))
        return WaitSeconds(p50, p95, p99, longest)

    def _quantile(self, percent: int, requests: int) -> float:
        may_be_longer = requests - ceil(requests * percent / 100)
        for seconds in sorted(self._counts, reverse=True):
            may_be_longer -= self._counts[seconds]
            if may_be_longer < 0:
                return seconds
        return 0.0
