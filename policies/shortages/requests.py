"""Keeps the latest requests, to tell a surge from usual demand, and to estimate the requests that went unseen.

A refused request leaves no trace in the cluster. So the time in which nothing was free is "blind", and the rate comes
from the rest: the latest 60 requests within ten minutes, over the time in which there was room. After a surge, it is
the rate of the surge. That rate times the blind time is a guess at the misses, which `aftermath` tests.
"""

from array import array
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from math import ceil, sqrt
from statistics import fmean, median_low
from typing import NamedTuple

USUAL_SECONDS = 600
# Requests are also counted in bins of this length, which reach back for USUAL_SECONDS however many come.
BIN_SECONDS = 10
# The usual rate is taken from so many bins, or from the last few of them.
_USUAL_BINS = 12
_LATEST_BINS = 4
# With requests in fewer of them, it was one burst.
_MIN_BUSY_BINS = 3
# A rush keeps coming if two times of one of these lengths in a row had about as many requests, and at least so many.
_RUSH_HALVES = (12.0, 6.0, 3.0, 2.0)
_MIN_IN_A_HALF = 4
_MAX_KEPT = 2000
_MAX_FOR_A_RATE = 60
# Agones's allocator serves requests in rounds this far apart, so a shorter time says nothing about their rate.
_MIN_SECONDS = 0.5
# Requests are evenly spaced if the deviation of their gaps is below this share of the mean. At random it is 1.
_EVEN = 0.55
# A rate is steady if so many requests came, in as much time with room as so many start-ups take.
_MIN_FOR_STEADY = 10
_STEADY_STARTUPS = 2


class RequestRate(NamedTuple):
    a_second: float = 0.0
    # The time from one request to the next, if they come like clockwork.
    period: float | None = None
    # It was seen for long enough to be expected to go on.
    is_steady: bool = False

    def misses(self, seconds: float) -> float:
        """Estimates the requests in a blind stretch.

        Even requests lose fewer than random ones: a stretch begins with a request, and the next is a period away.
        """
        at_random = self.a_second * seconds
        return at_random if self.period is None else min(at_random, max(0.0, seconds / self.period - 0.5))


class Burst(NamedTuple):
    """Holds the requests of a span, and how many the spans of that length before it had."""

    requests: int
    usual: float
    is_surge: bool
    # When the rate had risen, as far as can be told.
    since: float


class RequestLog:
    def __init__(self, now: float) -> None:
        self._began = now
        self._since = now
        # For each request: its time, and all the blind seconds up to it.
        self._times = array("d")
        self._blind = array("d")
        self.blind_seconds = 0.0
        # By the bin's number, which is its start over BIN_SECONDS.
        self._bins: dict[int, int] = {}

    def add(self, now: float, number: int) -> None:
        index = int(now // BIN_SECONDS)
        if index not in self._bins:
            oldest = index - USUAL_SECONDS // BIN_SECONDS
            self._bins = {earlier: count for earlier, count in self._bins.items() if earlier >= oldest}
        self._bins[index] = self._bins.get(index, 0) + number
        number = min(number, _MAX_KEPT)
        self._times.extend([now] * number)
        self._blind.extend([self.blind_seconds] * number)
        if len(self._times) > 1.25 * _MAX_KEPT or self._times[0] < now - 1.25 * USUAL_SECONDS:
            old = max(len(self._times) - _MAX_KEPT, bisect_left(self._times, now - USUAL_SECONDS))
            self._since = self._times[old - 1]
            del self._times[:old]
            del self._blind[:old]

    def count_since(self, moment: float) -> int:
        return len(self._times) - bisect_left(self._times, moment)

    def in_bins(self, first: int, number: int) -> list[int]:
        return [self._bins.get(index, 0) for index in range(first, first + number)]

    def usual_rate(self, now: float) -> float:
        """Returns the requests a second that have lasted, however many come. One burst is no rate.

        It is their median over the last few bins, or their mean over the last minutes if that is higher.
        """
        last = int(now // BIN_SECONDS)
        observed = min(_USUAL_BINS, last - ceil(self._began / BIN_SECONDS))
        if observed < 1:
            return 0.0
        counts = self.in_bins(last - observed, observed)
        if sum(map(bool, counts)) < min(observed, _MIN_BUSY_BINS):
            return 0.0
        return max(fmean(counts), median_low(counts[-_LATEST_BINS:])) / BIN_SECONDS

    def rush_rate(self, now: float) -> float:
        """Returns the requests a second of the last moments if they have kept coming, and 0 if they came at once."""
        for seconds in _RUSH_HALVES:
            later = self.count_since(now - seconds)
            earlier = self.count_since(now - 2 * seconds) - later
            if min(earlier, later) >= max(_MIN_IN_A_HALF, max(earlier, later) / 2):
                return (earlier + later) / (2 * seconds)
        return 0.0

    def burst(self, now: float, seconds: float) -> Burst:
        """Judges the last `seconds`. A matchmaker's batch is no surge if the ones before it were as large."""
        times = self._times
        first = bisect_left(times, now - seconds)
        requests = len(times) - first
        before = now - seconds - self._since
        if before < seconds:
            return Burst(requests, requests, False, now - seconds)
        blind_before = self._blind[first - 1] - self._blind[0] if first else 0
        usual = first * seconds / max(seconds, before - blind_before)
        # How many requests the span that ends with each earlier request had.
        earlier = (index + 1 - bisect_left(times, times[index] - seconds) for index in range(first))
        if stands_out(requests, usual) and all(requests > number for number in earlier):
            return Burst(requests, usual, True, times[min(first + ceil(usual), len(times) - 3)])
        return Burst(requests, usual, False, now - seconds)

    def rate(self, now: float, startup_seconds: float, since: float = 0.0) -> RequestRate | None:
        """Returns the rate of the latest requests from `since` on, or None if there were none."""
        first = max(len(self._times) - _MAX_FOR_A_RATE, bisect_left(self._times, max(since, now - USUAL_SECONDS)))
        times = self._times[first:]
        blind = self._blind[first:]
        if not times:
            return None
        if now - times[0] < _MIN_SECONDS:  # One batch. The buffer was meant to last for a start-up.
            return RequestRate(self.count_since(now - startup_seconds) / startup_seconds)
        gaps = _steps(times)
        with_room = now - times[0] - (self.blind_seconds - blind[0])
        period = _period(gaps, _steps(blind))
        is_steady = len(times) >= _MIN_FOR_STEADY and with_room >= _STEADY_STARTUPS * startup_seconds
        return RequestRate(max(1, len(gaps)) / max(_MIN_SECONDS, with_room), period, is_steady)


def stands_out(requests: int, usual: float) -> bool:
    """Whether so many requests are too many to be the usual number and chance."""
    return requests >= 3 and requests > max(2 * usual, usual + 2 * sqrt(usual))


def _steps(values: Sequence[float]) -> list[float]:
    return [later - earlier for earlier, later in pairwise(values)]


def _period(gaps: Sequence[float], blind: Sequence[float]) -> float | None:
    """Returns the mean of the gaps that can have hidden no request, if those are about equal."""
    whole = [gap for gap, unseen in zip(gaps, blind, strict=True) if not unseen]
    if len(whole) < 2 or not sum(whole):
        return None
    mean = sum(whole) / len(whole)
    whole = [gap for gap, unseen in zip(gaps, blind, strict=True) if unseen < mean]
    mean = sum(whole) / len(whole)
    deviation = sqrt(sum((gap - mean) ** 2 for gap in whole) / len(whole))
    return mean if deviation <= _EVEN * mean else None
