"""Notices when many matches of all ages end at one moment, as at a daily reset. That is not a revision's doing."""

from collections import deque

_WINDOW_SECONDS = 10.0
# In a window of this part of the usual match, some 3% of the matches end anyway. A reset ends all.
_WINDOWS_TO_A_MATCH = 30
_MIN_SHARE = 0.2
_MIN_ENDS = 3


class Resets:
    def __init__(self) -> None:
        # When matches ended that began at another time than the one that ended before them.
        self._ends: deque[float] = deque()
        self._last_start = 0.0

    def note_end(self, started_at: float, running: int, usual: float | None, now: float) -> float | None:
        """Takes note of a finished match, and of how many still run. If this is a reset, returns since when."""
        window = min(_WINDOW_SECONDS, usual / _WINDOWS_TO_A_MATCH) if usual else _WINDOW_SECONDS
        ends = self._ends
        if abs(started_at - self._last_start) > window:
            ends.append(now)
        self._last_start = started_at
        while ends and ends[0] < now - window:
            ends.popleft()
        return now - window if len(ends) >= max(_MIN_ENDS, _MIN_SHARE * (running + len(ends))) else None
