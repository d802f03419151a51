"""Counts requests by how long they waited, in a histogram that can be added and subtracted, and stays small."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil
from operator import itemgetter

from crds.fields.waits import WaitFigures

# Pairs of a wait in seconds and a number of requests, shortest wait first.
Buckets = tuple[tuple[int, int], ...]

# Up to each limit, waits are rounded up to a multiple of the step. A longer one counts as the last limit.
_LIMITS_AND_STEPS = ((100, 1), (300, 5), (1200, 30), (3600, 300), (86_400, 7200))
_requests_in = itemgetter(1)


def bucket_of(seconds: float) -> int:
    """Rounds a wait up: to the second until 100 s, and more coarsely from there. Only no wait at all gives 0."""
    for limit, step in _LIMITS_AND_STEPS:
        if seconds <= limit:
            return max(0, ceil(seconds / step) * step)
    return _LIMITS_AND_STEPS[-1][0]


# Most waits come rounded already, and looking them up is faster.
_OWN_BUCKETS: dict[float, int] = {seconds: seconds for seconds in range(_LIMITS_AND_STEPS[0][0] + 1)}


@dataclass(frozen=True, slots=True)
class Waits:
    """Holds the waits of the requests that were served, and of those that gave up. It is false if there are none.

    The quantiles are of both together. Leaving out those who gave up would make the worst times look best.
    """

    served: Buckets = ()
    gave_up: Buckets = ()

    @classmethod
    def of(cls, served: Iterable[tuple[float, int]] = (), gave_up: Iterable[tuple[float, int]] = ()) -> "Waits":
        """Makes a histogram from pairs of a wait and a number of requests, in any order."""
        return cls(_buckets(served), _buckets(gave_up))

    def __add__(self, other: "Waits") -> "Waits":
        if not (self and other):
            return self or other
        return Waits(_merged(self.served, other.served, +1), _merged(self.gave_up, other.gave_up, +1))

    def __sub__(self, earlier: "Waits") -> "Waits":
        """Returns what has been added since `earlier`. A count that has fallen gives nothing."""
        return Waits(_merged(self.served, earlier.served, -1), _merged(self.gave_up, earlier.gave_up, -1))

    def __bool__(self) -> bool:
        return bool(self.served or self.gave_up)

    @property
    def served_requests(self) -> int:
        return sum(map(_requests_in, self.served))

    @property
    def gave_up_requests(self) -> int:
        return sum(map(_requests_in, self.gave_up))

    @property
    def requests(self) -> int:
        return self.served_requests + self.gave_up_requests

    @property
    def waited(self) -> int:
        """How many requests were not served at once."""
        return self.requests - self.served_within(0)

    @property
    def total_seconds(self) -> int:
        return sum(seconds * requests for seconds, requests in (*self.served, *self.gave_up))

    @property
    def longest(self) -> int:
        return self.quantile(100)

    def served_within(self, limit: float) -> int:
        """Returns how many requests got a server after at most `limit` seconds."""
        return sum(requests for seconds, requests in self.served if seconds <= limit)

    def of_at_least(self, seconds: float) -> "Waits":
        """Returns the requests that waited this long or longer."""
        return Waits(
            tuple(bucket for bucket in self.served if bucket[0] >= seconds),
            tuple(bucket for bucket in self.gave_up if bucket[0] >= seconds),
        )

    def quantile(self, percent: int) -> int:
        """Returns the shortest wait that at least this share of the requests did not exceed, or 0 if there are none."""
        left = self.requests * percent
        for seconds, requests in sorted((*self.served, *self.gave_up)):
            left -= 100 * requests
            if left <= 0:
                return seconds
        return 0

    def figures(self, *, derived: bool = False) -> WaitFigures:
        return WaitFigures.model_construct(
            requests=self.requests,
            waited=self.waited,
            gave_up=self.gave_up_requests,
            median_seconds=self.quantile(50),
            p95_seconds=self.quantile(95),
            longest_seconds=self.longest,
            derived=derived,
        )


def _buckets(pairs: Iterable[tuple[float, int]]) -> Buckets:
    counts: dict[int, int] = {}
    for seconds, requests in pairs:
        bucket = _OWN_BUCKETS.get(seconds) or bucket_of(seconds)
        counts[bucket] = counts.get(bucket, 0) + requests
    return _sorted(counts)


def _merged(first: Buckets, second: Buckets, sign: int) -> Buckets:
    if not second:
        return first
    counts = dict(first)
    for seconds, requests in second:
        counts[seconds] = counts.get(seconds, 0) + sign * requests
    return _sorted(counts)


def _sorted(counts: dict[int, int]) -> Buckets:
    return tuple(sorted([bucket for bucket in counts.items() if bucket[1] > 0]))
