"""The size of a run."""

from dataclasses import dataclass

from autoscaler.sandbox.stand_in import Pace
from tests.support.source import TODAY, Source


@dataclass(frozen=True)
class Settings:
    # A run lasts this long, and up to three times as long while it is short of claims.
    seconds: float = 60
    # The largest buffer. Each large scale-down takes it to a tenth of this or less.
    servers: int = 200
    # The fewest claims that must be won.
    claims: int = 250
    # The version of fleetscale that is tried.
    source: Source = TODAY
    # With the chart's Lease, a run would spend much of its time waiting for a takeover.
    lease_seconds: int = 4
    # The real controllers default to between 20 and 400 requests a second.
    pace: Pace = Pace(lag=0.15, rate=40, burst=30, startup=0.5, termination=0.5)  # noqa: RUF009
    # How long the platform may take to fill at the start, and to come to rest at the end.
    patience: float = 120
    # Whether the autoscaler is in a FleetPool.
    pool: bool = False
    # How many games a mixed run has.
    games: int = 5

    def shortened(self, seconds):
        """The length of a match or a fault that lasts this long in a run of a minute or more."""
        return seconds * min(1, max(0.3, self.seconds / 60))
