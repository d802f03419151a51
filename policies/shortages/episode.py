"""Joins the stretches with nothing free that follow each other closely into one shortage, and names its cause."""

from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from crds.fields.shortage import COUNTED, DERIVED, ESTIMATED, Cause
from policies.shortages.aftermath import NOTHING_SEEN, SURGE_SECONDS, Aftermath, Harm, judge
from policies.shortages.causes import Finding
from policies.shortages.requests import Burst, RequestRate, stands_out
from policies.shortages.waits import Waits

# Room that comes back for less than this does not end a shortage.
JOIN_SECONDS = 30.0
_MIN_DRAINED_FOR_A_SURGE = 5
# After so many like it in the last minutes, a burst is usual.
_USUAL_AFTER = 2


class Reported(NamedTuple):
    """Holds what the FleetDemands have said of a shortage."""

    waits: Waits = Waits()
    derived: bool = False
    # The most who waited at once, and the most who came within one start-up.
    most_waiting: int = 0
    most_came: int = 0
    # The line's backlog when it began, and the highest since: alone, and together with those who were being served.
    backlog_from: int = 0
    most_backlog: int = 0
    most_with_served: int = 0
    # As last seen: how many wait, and for how long the first has.
    waiting: int = 0
    waiting_seconds: float = 0.0
    # A reporter fell silent with requests in its line.
    is_partial: bool = False

    def with_waits(self, waits: Waits, *, derived: bool) -> "Reported":
        return self._replace(waits=self.waits + waits, derived=self.derived or derived)

    def joined(self, later: "Reported") -> "Reported":
        return later._replace(
            waits=self.waits + later.waits,
            derived=self.derived or later.derived,
            most_waiting=max(self.most_waiting, later.most_waiting),
            most_came=max(self.most_came, later.most_came),
            backlog_from=self.backlog_from,
            most_backlog=max(self.most_backlog, later.most_backlog),
            most_with_served=max(self.most_with_served, later.most_with_served),
            is_partial=self.is_partial or later.is_partial,
        )


class Episode(msgspec.Struct, frozen=True):
    """Holds one shortage. `seconds` is how much of the time from `start` to `end` nothing was free."""

    start: float
    end: float
    seconds: float
    # The rate of requests when it began, and the misses if each stretch's rate went on. None if none had been seen.
    rate: RequestRate | None
    guess: float | None
    # None if nothing kept the target from growing.
    finding: Finding | None
    # The requests of the start-up before it.
    burst: Burst
    startup_seconds: float
    # The requests that a server takes, and how many the target had served when it began and when it ended.
    slots: int
    served_from: int
    served_to: int
    # None if no demand was reported.
    reported: Reported | None = None
    # The requests in the times with room: between its stretches, and after the last.
    between: Aftermath = NOTHING_SEEN
    after: Aftermath = NOTHING_SEEN
    # The requests that it is known to have turned away unreported, which is found some minutes after its end.
    turned_away: int = 0
    # Of the shortages shortly before it: each one's peak, and whether a line drained after any.
    earlier_peaks: tuple[int, ...] = ()
    clients_retry: bool = False
    # It began with no server to play on.
    was_cold: bool = False
    # There was room throughout, but too little for those who waited.
    had_room: bool = False
    # How long a request may wait by plan, if at all.
    allowed_wait: float | None = None
    # Another autoscaler was slower to grow it than this one would have been.
    was_behind: bool = False
    ongoing: bool = False
    # The controller stopped seeing the target before there was room again.
    is_cut_short: bool = False

    @property
    def aftermath(self) -> Aftermath:
        return self.between.plus(self.after)

    @property
    def harm(self) -> Harm:
        if self.reported:
            return Harm(DERIVED if self.reported.derived else COUNTED, self.reported.waits.gave_up_requests)
        harm = judge(self.seconds, self.guess or 0.0, self.rate, self.aftermath, clients_retry=self.clients_retry)
        return harm._replace(basis=ESTIMATED, misses=self.turned_away) if self.turned_away else harm

    @property
    def peak(self) -> int:
        """The most requests that are known to have come within one start-up."""
        return max(self.burst.requests, self.reported.most_came if self.reported else 0)

    @property
    def cause(self) -> Cause:
        if self.finding:
            return self.finding.cause
        if self.end - self.start > SURGE_SECONDS:
            # A fleet that was idle has no usual rate. If it keeps running out, this is that rate.
            return "Surge" if self.burst.is_surge and self.burst.usual else "BufferTooSmall"
        if self.was_cold:
            return "ColdStart"
        return "Surge" if self.burst.is_surge or self._hides_a_surge else "BufferTooSmall"

    @property
    def _hides_a_surge(self) -> bool:
        """Whether far more came than the buffer let through."""
        if self.reported:
            alike = sum(2 * peak >= self.peak for peak in self.earlier_peaks)
            return stands_out(self.peak, self.burst.usual) and alike < _USUAL_AFTER
        harm = self.harm
        is_long_line = harm.drained >= max(_MIN_DRAINED_FOR_A_SURGE, self.burst.requests)
        return is_long_line and not self.earlier_peaks and (harm.is_line_proven or self.after.later_seconds > 0)

    def joined(self, later: "Episode") -> "Episode | None":
        """Returns the two as one, or None if they are two."""
        causes = {episode.finding and episode.finding.cause for episode in (self, later)}
        if len(causes) > 1 or self.is_cut_short or later.start - self.end > JOIN_SECONDS:
            return None
        guesses = [guess for guess in (self.guess, later.guess) if guess is not None]
        both_reported = self.reported and later.reported and self.reported.joined(later.reported)
        return replace(
            later,
            start=self.start,
            seconds=self.seconds + later.seconds,
            rate=self.rate or later.rate,
            guess=sum(guesses) if guesses else None,
            burst=self.burst,
            served_from=self.served_from,
            reported=both_reported or later.reported or self.reported,
            between=self.aftermath.plus(later.between),
            earlier_peaks=self.earlier_peaks,
            clients_retry=self.clients_retry,
            was_cold=self.was_cold,
            had_room=self.had_room and later.had_room,
            was_behind=self.was_behind or later.was_behind,
        )
