"""Tells a line that drains from a surge, where nobody reports the line.

Requests that were refused may try again, and then take new servers as fast as those come. That says nothing of how fast
requests come. So if, after a time with nothing free, they are served far faster than they came just before it, they are
taken to have come during that time, and at that pace. Any more than would fit in it count as a surge.
"""

from math import inf, sqrt
from typing import NamedTuple

_DEVIATIONS = 3.0
# The line is over once there has been room for this long with no request, or for the longer time in any case.
_QUIET_SECONDS = 3.0
_MAX_OPEN_SECONDS = 30.0


class Backlog(NamedTuple):
    """Follows one time with nothing free, and what comes after it. Its clock runs only while something is free."""

    # Requests a second, as the room ran out.
    pace: float
    began_at: float
    # When it last ran out, and when a request last came.
    ran_out_at: float
    served_at: float
    # The time with nothing free that no request has been put down to.
    closed_seconds: float = 0.0
    served: int = 0
    is_line: bool = False

    @classmethod
    def after(cls, recent: tuple[float, ...], rate: float, now: float) -> "Backlog":
        """`recent` are the times of the last few requests. The fastest run of them counts, as a surge may be young."""
        spans = [(gaps, recent[-1] - recent[-1 - gaps]) for gaps in range(2, len(recent))]
        paces = [gaps / span if span else inf for gaps, span in spans]
        return cls(max([rate, *paces]) if paces else inf, now, now, now)

    def is_over(self, now: float) -> bool:
        return now > self.served_at + _QUIET_SECONDS or now > self.ran_out_at + _MAX_OPEN_SECONDS

    def closed(self, seconds: float, now: float) -> "Backlog":
        return self._replace(closed_seconds=self.closed_seconds + seconds, ran_out_at=now, served_at=now)

    def serve(self, now: float) -> tuple["Backlog", float]:
        """Notes a request. Also returns by how much of the time with nothing free to put the clock forward for it."""
        served = self.served + 1
        by_chance = self.pace * (now - self.began_at) if self.pace < inf else inf
        is_line = self.is_line or served > by_chance + _DEVIATIONS * sqrt(by_chance + 1)
        seconds = max(0.0, min(self.closed_seconds, (served - by_chance) / self.pace)) if is_line else 0.0
        closed_seconds = self.closed_seconds - seconds
        ran_out_at = self.ran_out_at + seconds
        return Backlog(self.pace, self.began_at, ran_out_at, now + seconds, closed_seconds, served, is_line), seconds
