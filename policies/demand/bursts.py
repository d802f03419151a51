"""Keeps a single burst out of the rate, while those who wait are reported.

Without reports, a sudden rise has to be taken for the start of a surge, and met with a buffer for all that may follow.
With them, everybody who comes gets a server within one start-up anyway. So requests beyond what chance explains are
learned from only once the rise has lasted, or has come again.
"""

from collections import deque
from math import sqrt

_WINDOW_SECONDS = 20.0
# A window is believed once so many more have begun, and then until it is this many windows old.
_WINDOWS_TO_LAST = 3
_WINDOWS_REMEMBERED = 45
# Chance explains so many deviations over a whole window, and so many at once. Steady traffic is seldom beyond that.
_DEVIATIONS = 2.5
_DEVIATIONS_AT_ONCE = 1.5
# A report may be wildly wrong, so a rise is believed only up to so many times what chance explains, step by step.
_MAX_RISE = 4


class Bursts:
    """Lets requests through as a token bucket does."""

    def __init__(self) -> None:
        # The number of each recent window that had requests, and how many.
        self._earlier: deque[tuple[int, int]] = deque()
        self._window = 0
        self._count = 0
        self._per_second = 0.0
        self._at_once = 0.0
        # How much of `_at_once` is used up, as of a time.
        self._used = 0.0
        self._used_at = 0.0

    def believed(self, number: int, now: float, rate: float, batch_size: float) -> int:
        """Returns how many of these requests to learn from."""
        window = int(now // _WINDOW_SECONDS)
        if window != self._window:
            self._begin(window, rate, batch_size)
        self._count += number
        used = max(0.0, self._used - self._per_second * abs(now - self._used_at))
        number = max(0, min(number, int(self._at_once - used)))
        self._used = used + number
        self._used_at = now
        return number

    def _begin(self, window: int, rate: float, batch_size: float) -> None:
        earlier = self._earlier
        earlier.append((self._window, self._count))
        while earlier and not window - _WINDOWS_REMEMBERED <= earlier[0][0] <= window:
            earlier.popleft()
        self._window = window
        self._count = 0
        busiest = max((count for number, count in earlier if number <= window - _WINDOWS_TO_LAST), default=0)
        usual = rate * _WINDOW_SECONDS
        deviation = sqrt(usual * batch_size)
        by_chance = usual + _DEVIATIONS * deviation
        self._at_once = _DEVIATIONS_AT_ONCE * deviation + batch_size + 1
        busiest = min(busiest, int(_MAX_RISE * (by_chance + self._at_once)))
        self._per_second = max(by_chance, busiest) / _WINDOW_SECONDS
        if busiest > by_chance + self._at_once:
            self._at_once = busiest
