"""The requests that wait for one fleet's servers."""

from array import array
from collections.abc import Callable
from math import inf
from typing import NamedTuple

from autoscaler.simulation.fleet import VirtualFleet
from autoscaler.simulation.reporter import VirtualReporter
from autoscaler.simulation.scaler import VirtualScaler
from autoscaler.simulation.waits import WaitCounts

# Times since 1970 are exact only to about this, and a wait of just the patience is in time.
_ROUNDING_SECONDS = 1e-6


class Patience(NamedTuple):
    # A request that waits longer than this is missed.
    seconds: float
    # Whether it then leaves. If not, it keeps its place until it is served.
    gives_up: bool


class Line:
    """Serves its requests in order, as soon as the fleet has room. It is stepped in place of the fleet's scaler.

    `seat` is called with a request's stay and the time, and puts it on a server.
    """

    def __init__(
        self,
        fleet: VirtualFleet,
        driver: VirtualScaler,
        reporter: VirtualReporter | None,
        patience: Patience,
        waits: WaitCounts,
        seat: Callable[[float, float], object],
    ) -> None:
        self._fleet = fleet
        self._driver = driver
        self._timer = driver.timer
        self._reporter = reporter
        self._allowed_seconds = patience.seconds + _ROUNDING_SECONDS
        self._gives_up = patience.gives_up
        self._waits = waits
        self._seat = seat
        self.length = 0
        # When each came, and how long it will stay. A line that is never served holds millions, so these are arrays.
        self._arrivals = array("d")
        self._stays = array("d")
        # The places in them of the first who still waits, and of the first who is not yet known to be in time or late.
        self._first = 0
        self._unjudged = 0
        self._missed = 0
        # The fleet's figures after the scaler's last step.
        self._stepped_on = (0, 0, 0)
        # When to step again, if nothing more happens.
        self.wake_at = -inf

    def join(self, stay: float, now: float) -> None:
        """Adds a request that has found no room. A `step` must follow."""
        self._arrivals.append(now)
        self._stays.append(stay)
        self.length += 1
        if self._reporter:
            self._reporter.has_news = True

    def step(self, now: float) -> None:
        """Follows a change to the fleet, its scaler or the line, or comes at `wake_at`."""
        fleet = self._fleet
        reporter = self._reporter
        if self.length:
            self._serve(now)
        # Many of a reporter's events are of nothing that the Scaler can see yet.
        has_changed = (fleet.size, fleet.ready, fleet.playing) != self._stepped_on
        if reporter is None or reporter.deliver(now) or has_changed or now >= self._timer.wake_at:
            self._driver.step(now)
            while self.length and not fleet.exhausted:  # The step has lifted a cordon.
                self._serve(now)
                self._driver.step(now)
            self._stepped_on = fleet.size, fleet.ready, fleet.playing

        self.wake_at = self._timer.wake_at
        if self._gives_up:
            self._drop_overdue(now)
        if reporter:
            reporter.follow(self.length, now)
            if reporter.wake_at < self.wake_at:
                self.wake_at = reporter.wake_at

    def take_missed(self, now: float) -> int:
        """Returns how many have run out of patience since the last call, whether or not they still wait."""
        arrivals = self._arrivals
        while self._unjudged < len(arrivals) and now > arrivals[self._unjudged] + self._allowed_seconds:
            self._unjudged += 1
            self._missed += 1
        missed = self._missed
        self._missed = 0
        return missed

    def close(self, now: float) -> None:
        """Counts the waits so far of those who are still in line as the run ends."""
        for place in range(self._first, len(self._arrivals)):
            self._waits.add(now - self._arrivals[place])

    def _serve(self, now: float) -> None:
        while self.length and not self._fleet.exhausted:
            stay = self._stays[self._first]
            self._leave(now, is_late=now > self._arrivals[self._first] + self._allowed_seconds)
            self._seat(stay, now)

    def _drop_overdue(self, now: float) -> None:
        while self.length and now >= self._arrivals[self._first] + self._allowed_seconds:
            self._leave(now, is_late=True)
        if self.length:
            self.wake_at = min(self.wake_at, self._arrivals[self._first] + self._allowed_seconds)

    def _leave(self, now: float, *, is_late: bool) -> None:
        """Takes the first out of the line."""
        self._waits.add(now - self._arrivals[self._first])
        if self._unjudged == self._first:
            self._unjudged += 1
            self._missed += is_late
        self._first += 1
        self.length -= 1
        if self._reporter:
            self._reporter.has_news = True
        if self._first > self.length:  # Most of the arrays is of those who have left.
            del self._arrivals[: self._first]
            del self._stays[: self._first]
            self._unjudged -= self._first
            self._first = 0
