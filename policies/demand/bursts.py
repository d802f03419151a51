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
_DEVIATIONS = 3.0


class Bursts:
    def __init__(self) -> None:
        # The number of each recent window that had requests, and how many.
        self._earlier: deque[tuple[int, int]] = deque()
        self._window = 0
        self._count = 0
        # How many requests this window may have.
        self._allowed = 0

    def believed(self, number: int, now: float, rate: float, batch_size: float) -> int:
        """Returns how many of these requests to learn from."""
        window = int(now // _WINDOW_SECONDS)
        if window != self._window:
            self._begin(window, rate, batch_size)
        room = max(0, self._allowed - self._count)
        self._count += number
        return min(number, room)

    def _begin(self, window: int, rate: float, batch_size: float) -> None:
        earlier = self._earlier
        earlier.append((self._window, self._count))
        while earlier and not window - _WINDOWS_REMEMBERED <= earlier[0][0] <= window:
            earlier.popleft()
        self._window = window
        self._count = 0
        busiest = max((count for number, count in earlier if number <= window - _WINDOWS_TO_LAST), default=0)
        usual = rate * _WINDOW_SECONDS
        by_chance = usual + _DEVIATIONS * sqrt(usual * batch_size) + batch_size
        self._allowed = max(int(by_chance), busiest + int(sqrt(busiest)))
