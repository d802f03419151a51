"""Measures how long a target's servers take to start, and how much that varies, whatever its policy."""

from math import sqrt

from crds.fields.startup import Startup, stored_startup
from crds.fleetautoscaler import FleetAutoscaler

# Until a server has started.
_FIRST_SECONDS = 60.0
_FIRST_SPREAD = 30.0
# One start says little about the next. It counts as varying by this share of itself, which fades as more are seen.
_FIRST_SPREAD_SHARE = 0.2
_STARTS_AVERAGED = 50
_MAX_SECONDS = 1800.0


class StartupTime:
    def __init__(self, stored: Startup | None = None) -> None:
        self.seconds = min(stored.seconds, _MAX_SECONDS) if stored else _FIRST_SECONDS
        self.starts = min(stored.starts, _STARTS_AVERAGED) if stored else 0
        self._variance = min(stored.deviation_seconds, _MAX_SECONDS) ** 2 if stored else 0.0
        self._stored = stored

    @classmethod
    def from_status(cls, autoscaler: FleetAutoscaler) -> "StartupTime":
        """Adaptive's own figure will do too. It has no deviation, so it counts as a single start."""
        stored = stored_startup(autoscaler.status)
        measured = [learned.startup_seconds for learned in autoscaler.learned() if learned.startups]
        if stored is None and measured:
            stored = Startup(seconds=measured[0])
        return cls(stored)

    @property
    def spread(self) -> float:
        """The standard deviation to expect of the next start."""
        if not self.starts:
            return _FIRST_SPREAD
        return sqrt(self._variance + (_FIRST_SPREAD_SHARE * self.seconds) ** 2 / self.starts)

    def note(self, seconds: float) -> None:
        seconds = max(0.0, min(seconds, _MAX_SECONDS))
        if self.starts:  # A server that waited out an outage says little about the next.
            seconds = min(seconds, 2 * self.seconds + 60)
        self.starts = min(self.starts + 1, _STARTS_AVERAGED)
        before = seconds - self.seconds
        self.seconds += before / self.starts
        self._variance += (before * (seconds - self.seconds) - self._variance) / self.starts
        self._stored = None

    def to_store(self) -> Startup | None:
        if self.starts and self._stored is None:
            deviation = round(sqrt(max(0.0, self._variance)), 1)
            self._stored = Startup(seconds=round(self.seconds, 1), deviationSeconds=deviation, starts=self.starts)
        return self._stored
