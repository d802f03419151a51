"""Tells a line that drains from a surge, where nobody reports the line.

Requests that were refused may try again, and then take new servers as fast as those come. That says nothing of how fast
requests come. So if, after a time with nothing free, they are served far faster than they came just before it, they are
taken to have come during that time, and at that pace. Any more than would fit in it count as a surge.
"""

from math import inf, sqrt

_DEVIATIONS = 3.0
# The line is over once there has been room for this long with no request, or for the longer time in any case.
_QUIET_SECONDS = 3.0
_MAX_OPEN_SECONDS = 30.0


class Backlog:
    """Follows one time with nothing free, and what comes after it. Its clock runs only while something is free."""

    def __init__(self, recent: tuple[float, ...], rate: float, now: float) -> None:
        """`recent` are the times of the last few requests. The fastest run of them counts, as a surge may be young."""
        spans = [(gaps, recent[-1] - recent[-1 - gaps]) for gaps in range(2, len(recent))]
        paces = [gaps / span if span else inf for gaps, span in spans]
        # Requests a second, as the room ran out.
        self._pace = max([rate, *paces]) if paces else inf
        # When the room first ran out, when it last did, and when a request last came.
        self._began_at = self._ran_out_at = self._served_at = now
        # The time with nothing free that no request has been put down to.
        self._closed_seconds = 0.0
        self._served = 0
        self._is_line = False

    def is_over(self, now: float) -> bool:
        return now > self._served_at + _QUIET_SECONDS or now > self._ran_out_at + _MAX_OPEN_SECONDS

    def closed(self, seconds: float, now: float) -> None:
        self._closed_seconds += seconds
        self._ran_out_at = self._served_at = now

    def serve(self, now: float) -> float:
        """Notes a request. Returns by how much of the time with nothing free to put the clock forward for it."""
        self._served += 1
        seconds = 0.0
        if self._pace < inf:
            by_chance = self._pace * (now - self._began_at)
            self._is_line |= self._served > by_chance + _DEVIATIONS * sqrt(by_chance + 1)
            if self._is_line:
                seconds = max(0.0, min(self._closed_seconds, (self._served - by_chance) / self._pace))
        self._closed_seconds -= seconds
        self._ran_out_at += seconds
        self._served_at = now + seconds
        return seconds
