"""Tells a Scaler who waits, as the gateway and the API server would: in writes that are spaced out, and take time.

The gateway also renews a report that has not changed, every few seconds. That heartbeat only keeps it from lapsing, and
would be most of a run's events. So here a report lasts for as long as the gateway would go on renewing it.
"""

from dataclasses import dataclass
from math import inf

from autoscaler.simulation.scaler import VirtualScaler
from policies.waiting.report import Report
from policies.waiting.silence import REMEMBER_SECONDS, vouched_until

# No FleetDemand of the input can have this name.
NAME = "(gateway)"
# From counting the line until the controller's watch delivers that.
DELAY_SECONDS = 0.1
# These are the gateway's: the least time between two writes, and how often it says that nobody waits.
CHANGE_SECONDS = 0.5
IDLE_SECONDS = 10.0


def renewed_report(waiting: int, now: float, *, may_miss_requests: bool = False) -> Report:
    return Report(waiting, now, ttl_seconds=inf, may_miss_requests=may_miss_requests)


@dataclass(slots=True)
class LastHeard:
    """Holds the time of the last request for any fleet. They all have one matchmaker, which never goes round."""

    at: float


class VirtualReporter:
    """Reports on one line. The Scaler must already have been told that it is empty."""

    def __init__(self, driver: VirtualScaler, heard: LastHeard, now: float) -> None:
        self._driver = driver
        self._heard = heard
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
        last_request = now if waiting else self._driver.last_served_at
        if last_request > self._heard.at:
            self._heard.at = last_request
        forgets_at = last_request + REMEMBER_SECONDS
        doubts_at = vouched_until(last_request, self._heard.at)
        is_renewing = now < forgets_at
        may_miss = now >= doubts_at
        has_flipped = is_renewing and may_miss != self._last.may_miss_requests
        if self.has_news or has_flipped or is_renewing != self._is_renewing:
            write_at = self._last.renewed_at + CHANGE_SECONDS
        elif not is_renewing:
            write_at = inf
        elif may_miss:
            write_at = now + IDLE_SECONDS  # By then, another fleet may have had a request.
        else:
            write_at = min(forgets_at, doubts_at)
        if now >= write_at:
            make_report = renewed_report if is_renewing else Report
            self._last = make_report(waiting, now, may_miss_requests=may_miss)
            self._is_renewing = is_renewing
            self._arrives_at = now + DELAY_SECONDS
            self.has_news = False
        self.wake_at = self._arrives_at if self._arrives_at < inf else write_at
