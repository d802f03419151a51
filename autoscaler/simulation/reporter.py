"""Tells a Scaler who waits, as the gateway and the API server would: in writes that are spaced out, and take time."""

from math import inf

from autoscaler.simulation.scaler import VirtualScaler
from policies.waiting.report import Report

# No FleetDemand of the input can have this name.
NAME = "(gateway)"
# From counting the line until the controller's watch delivers that. It is slow for a healthy API server.
DELAY_SECONDS = 0.1
# The least and the most time between two writes.
MIN_GAP_SECONDS = 0.25
HEARTBEAT_SECONDS = 5.0


def report_at(now: float, waiting: int) -> Report:
    """The renewals of an empty line all say the same. One report that never lapses stands for millions of them."""
    return Report(waiting, now) if waiting else Report(0, now, ttl_seconds=inf)


class VirtualReporter:
    """Reports on one line. The Scaler must already have been told that it is empty."""

    def __init__(self, driver: VirtualScaler, now: float) -> None:
        self._driver = driver
        self._last = report_at(now, 0)
        # When the last report arrives, if it is still on its way.
        self._arrives_at = inf
        self.wake_at = inf

    def deliver(self, now: float) -> None:
        """Hands over the report that is on its way, if its time has come. A step of the Scaler must follow."""
        if now >= self._arrives_at:
            self._arrives_at = inf
            self._driver.report(now, NAME, self._last)

    def follow(self, waiting: int, now: float) -> None:
        """Writes a report if one is due. Call it after each change to the line, and at `wake_at`."""
        last = self._last
        write_at = inf
        if waiting != last.waiting:
            write_at = last.renewed_at + MIN_GAP_SECONDS
        elif last.ttl_seconds < inf:
            write_at = last.renewed_at + HEARTBEAT_SECONDS
        if now >= write_at:
            self._last = report_at(now, waiting)
            self._arrives_at = now + DELAY_SECONDS
        self.wake_at = self._arrives_at if self._arrives_at < inf else write_at
