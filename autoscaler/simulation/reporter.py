"""Tells a Scaler who waits, as the gateway and the API server would: in writes that are spaced out, and take time.

The gateway also renews a report that has not changed, every few seconds. That heartbeat only keeps it from lapsing, and
would be most of a run's events. So here a report lasts for as long as the gateway would go on renewing it.
"""

from math import inf

from autoscaler.simulation.scaler import VirtualScaler
from policies.waiting.report import Report

# No FleetDemand of the input can have this name.
NAME = "(gateway)"
# From counting the line until the controller's watch delivers that.
DELAY_SECONDS = 0.1
# These are the gateway's: the least time between two writes, and for how long after the last request it goes on saying
# that nobody waits.
CHANGE_SECONDS = 0.5
REMEMBER_SECONDS = 4 * 3600.0


def renewed_report(waiting: int, now: float) -> Report:
    return Report(waiting, now, ttl_seconds=inf)


class VirtualReporter:
    """Reports on one line. The Scaler must already have been told that it is empty."""

    def __init__(self, driver: VirtualScaler, now: float) -> None:
        self._driver = driver
        # The line sets it when a request joins or leaves, even if another takes its place before the next write.
        self.has_news = False
        self.wake_at = inf
        self._last = renewed_report(0, now)
        # Whether the last report is being renewed, or has been left to lapse.
        self._is_renewing = True
        # When it arrives, if it is still on its way.
        self._arrives_at = inf

    def deliver(self, now: float) -> bool:
        """Hands over the report that is on its way, if its time has come. Returns whether it has."""
        if now < self._arrives_at:
            return False
        self._arrives_at = inf
        self._driver.report(now, NAME, self._last)
        return True

    def follow(self, waiting: int, now: float) -> None:
        """Writes a report if one is due. Call it after each request or change to the line, and at `wake_at`."""
        forgets_at = inf if waiting else self._driver.last_served_at + REMEMBER_SECONDS
        is_renewing = now < forgets_at
        if self.has_news or is_renewing != self._is_renewing:
            write_at = self._last.renewed_at + CHANGE_SECONDS
        else:
            write_at = forgets_at if is_renewing else inf
        if now >= write_at:
            self._last = renewed_report(waiting, now) if is_renewing else Report(0, now)
            self._is_renewing = is_renewing
            self._arrives_at = now + DELAY_SECONDS
            self.has_news = False
        self.wake_at = self._arrives_at if self._arrives_at < inf else write_at
