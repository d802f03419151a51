"""Counts the requests that wait longer than `maxWait`, so that a fleet which keeps too many waiting gets a buffer.

The start-up time does not show every cause of a long wait: a node may have to boot first, or the matchmaker may be slow
to try again. Reports give only the line's length, so its requests are taken to leave it in order.
"""

from collections import deque
from math import exp, inf

# The wait that is planned for shrinks by a factor of e for so many late requests beyond the allowance.
_LATE_PER_FACTOR = 20.0
_MAX_OWED = 40.0
_MAX_SAVED = 20.0
# So that a fleet with few requests, and so a small allowance, does not pay for one bad minute for ever.
_FADE_SECONDS = 6 * 3600.0
_MAX_LINE = 1000


class Lateness:
    def __init__(self, max_wait_seconds: float, allowed_misses: float) -> None:
        self.goal = max_wait_seconds, allowed_misses
        # When requests joined the line, and how many of them are still in it.
        self._line: deque[tuple[float, int]] = deque()
        self._owed = 0.0
        self._faded_at = inf

    def came(self, number: int) -> None:
        """Adds to the allowance, for requests that came, whether or not they have to wait."""
        self._owed = max(-_MAX_SAVED, self._owed - self.goal[1] * number)

    def line_changed(self, change: int, now: float) -> bool:
        """Returns whether any of those who have left the line were late."""
        line = self._line
        owed = self._owed
        if change > 0 and len(line) >= _MAX_LINE:
            line[-1] = line[-1][0], line[-1][1] + change
        elif change > 0:
            line.append((now, change))
        while change < 0 and line:
            joined_at, number = line.popleft()
            leaving = min(number, -change)
            change += leaving
            if leaving < number:
                line.appendleft((joined_at, number - leaving))
            if now - joined_at > self.goal[0]:
                self._owed = min(_MAX_OWED, self._owed + leaving)
        return self._owed != owed

    def share_of_wait(self, now: float) -> float:
        """Returns the share of `maxWait` to plan for."""
        if self._owed > 0 and now > self._faded_at:
            self._owed *= exp((self._faded_at - now) / _FADE_SECONDS)
        self._faded_at = now
        return round(exp(-self._owed / _LATE_PER_FACTOR), 2) if self._owed > 0 else 1.0
