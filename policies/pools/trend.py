"""Forecasts a pool's growth for fleets that keep no spare server.

The difference between two samples is largest just when chance has brought the servers in use to a high. Room that
follows it calls for nodes at each such high, and those stay until their last match ends. So this smooths the level and
its slope, as in Holt's method, and goes by a difference only if that is too large for chance.
"""

from collections import deque
from math import exp, sqrt

# The level is averaged over about this time, and its slope over this.
_LEVEL_SECONDS = 900.0
_SLOPE_SECONDS = 3600.0
# A rise within this time, of so many deviations, is a ramp that the slope would be slow to follow.
_RAMP_SECONDS = 360.0
_RAMP_DEVIATIONS = 2.5


class SmoothTrend:
    """Takes a sample every `step` seconds."""

    def __init__(self, step: float, match_seconds: float) -> None:
        self._step = step
        # The share of the matches that begin or end within the time of a ramp.
        self._turnover = 2 * (1 - exp(-_RAMP_SECONDS / match_seconds))
        self._recent: deque[int] = deque(maxlen=round(_RAMP_SECONDS / step))
        self._level = 0.0
        self._slope = 0.0

    def skip(self) -> None:
        self._recent.clear()

    def sample(self, level: int, variance: float) -> float:
        """Returns the growth a second. `variance` is that of the servers in use, by chance."""
        recent = self._recent
        if not recent:
            self._level = level
            self._slope = 0.0
        self._level += self._slope * self._step
        correction = (level - self._level) * self._step / _LEVEL_SECONDS
        self._level += correction
        self._slope += correction / _SLOPE_SECONDS

        rise = level - recent[0] if recent else 0
        recent.append(level)
        by_chance = sqrt(variance * self._turnover)
        if rise > _RAMP_DEVIATIONS * by_chance:
            return max(self._slope, rise / _RAMP_SECONDS)
        # The slope outlasts a steep fall by hours. It must not take the margin away once the fall has ended.
        return max(self._slope, min(0.0, (rise - by_chance) / _RAMP_SECONDS))
