"""Tells when requests wait too long, under a policy whose plan is to let them wait for a server to start."""

from math import inf

from policies.shortages.causes import slow_after
from policies.shortages.line import EndedWaits, ReportedLine
from policies.shortages.supply import FIRST_START_SECONDS, Supply

# The plan of a buffer of 0, which names no time.
ONE_STARTUP = 0.0
# A few players always change their minds. If more than this share of the recent ones give up, they waited too long.
_GAVE_UP_SHARE = 0.05
# Waits that have ended keep a shortage going for this long.
_LINGER_SECONDS = 1.0


class WaitPlan:
    def __init__(self, began: float) -> None:
        self._began = began
        # The policy's longest wait, or ONE_STARTUP. None if it plans to have room at once.
        self.seconds: float | None = None
        # Whether a buffer is kept for now in spite of that.
        self.is_set_aside = False
        # What that comes to at present.
        self.allowed: float | None = None
        self._ends_at = inf
        self._lacked_room_at = -inf
        # When the waits began that have turned out too long, and when that was found.
        self._overdue = (inf, -inf)

    @property
    def is_ending(self) -> bool:
        return self._ends_at < inf

    def update(self, line: ReportedLine | None, supply: Supply, now: float) -> None:
        """When the policy goes back to keeping a buffer, waits stay allowed until that can have started."""
        keeps_buffer = self.seconds is None or self.is_set_aside
        if keeps_buffer and self.allowed is None:
            return
        slow = slow_after(supply.startup_seconds)
        if keeps_buffer:
            self._ends_at = min(self._ends_at, now + slow)
            if now >= self._ends_at:
                self.allowed = None
                self._ends_at = inf
            return
        self._ends_at = inf
        if self.seconds == ONE_STARTUP:
            self.allowed = FIRST_START_SECONDS if supply.starting and not supply.has_seen_a_start else slow
        else:  # A longest wait holds only while demand is reported.
            reported_until = max(self._began, line.reported_until if line else -inf)
            self.allowed = self.seconds if now < reported_until + slow else None

    def note_ended(self, ended: EndedWaits, line: ReportedLine, last_shortage_end: float) -> None:
        """Catches the waits that were too long, but were over before any report could show that."""
        if self.allowed is None:
            return
        waits = ended.waits
        came = ended.after - waits.longest
        recent, _ = line.recent.sum_at(ended.at)
        have_left = bool(waits.gave_up) and recent.gave_up_requests > _GAVE_UP_SHARE * recent.requests
        # Waits are rounded up.
        were_late = waits.longest - 1 >= self.allowed and came > last_shortage_end
        if (have_left or were_late) and self._lacked_room_at >= came:
            self._overdue = (ended.at - waits.longest, ended.at)

    def late_since(self, line: ReportedLine | None, now: float, *, lacks_room: bool) -> float | None:
        """Returns since when a request has been waiting, if that is for too long."""
        came = None
        if lacks_room:
            self._lacked_room_at = now
            came = line.first_came() if line else None
        if came is not None and self.allowed is not None and now - came > self.allowed:
            return came
        came, found_at = self._overdue
        return came if now < found_at + _LINGER_SECONDS else None
