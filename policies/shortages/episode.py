"""Joins the stretches with nothing free that follow each other closely into one shortage, and names its cause."""

from collections import defaultdict
from math import inf

import msgspec
from msgspec.structs import replace

from crds.fields.shortage import COUNTED, DERIVED, ESTIMATED, Cause
from policies.shortages.aftermath import NOTHING_SEEN, SURGE_SECONDS, Aftermath, Harm, judge
from policies.shortages.causes import Finding
from policies.shortages.reported import Reported
from policies.shortages.requests import Burst, RequestRate, stands_out

# Room that comes back for less than this does not end a shortage.
JOIN_SECONDS = 30.0
# At its maximum, a target has room whenever matches happen to end. The rush is over only if that lasts this long.
RUSH_SECONDS = 180.0
_MIN_DRAINED_FOR_A_SURGE = 5
# After so many like it in the last minutes, a burst is usual.
_USUAL_AFTER = 2


class Episode(msgspec.Struct, frozen=True):
    """Holds one shortage. `seconds` is how much of the time from `start` to `end` nothing was free."""

    start: float
    end: float
    seconds: float
    # The rate of requests when it began, and the misses if each stretch's rate went on. None if none had been seen.
    rate: RequestRate | None
    guess: float | None
    # The requests of the start-up before it.
    burst: Burst
    startup_seconds: float
    # The requests that a server takes, and how many the target had served when it began and when it ended.
    slots: int
    served_from: int
    served_to: int
    # How many were being served at those two times.
    demand_from: int = 0
    demand_to: int = 0
    # The requests that were served in a second before it, leaving out what came in one burst.
    usual_rate: float = 0.0
    # The seconds of each cause that was found, and the end of the last stretch that had one.
    found: tuple[tuple[Finding, float], ...] = ()
    found_until: float = -inf
    # No server had been seen to start, so `startup_seconds` is assumed.
    is_startup_guessed: bool = False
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
    # How long a request may wait by plan, if at all, and whether that rests on an assumed start-up.
    allowed_wait: float | None = None
    is_wait_guessed: bool = False
    # Another autoscaler was slower to grow it than this one would have been.
    was_behind: bool = False
    ongoing: bool = False
    # The controller stopped seeing the target before there was room again.
    is_cut_short: bool = False

    @property
    def finding(self) -> Finding | None:
        """What kept the target from growing for the longest, if anything did."""
        return max(self.found, key=lambda found: found[1])[0] if self.found else None

    @property
    def served(self) -> int:
        """How many requests were served while it lasted, or as soon as it was over."""
        return self.served_to - self.served_from + self.after.prompt

    @property
    def left(self) -> int:
        """How many matches ended, or players left, while it lasted."""
        return self.served_to - self.served_from - (self.demand_to - self.demand_from)

    @property
    def join_seconds(self) -> float:
        """For how long after its end a further stretch may be part of it."""
        finding = self.finding
        return RUSH_SECONDS if finding and finding.cause == "AtMaximum" else JOIN_SECONDS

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
    def affected(self) -> int:
        """The requests that found no room, whether they then waited or left. Without reports, it is an estimate."""
        reported = self.reported
        if reported:
            return max(reported.most_waiting, reported.waits.waited + (reported.waiting if self.ongoing else 0))
        harm = self.harm
        seen = self.aftermath
        if seen.allows(self.usual_rate):
            came = harm.projected or self.usual_rate * self.seconds
        else:  # Demand fell at some time in between.
            later_rate = seen.later / seen.later_seconds
            came = max(harm.projected, (self.usual_rate + later_rate) / 2 * self.seconds)
            if harm.drained and later_rate < self.usual_rate / 2:  # The line that drained may have been all of it.
                came = min(came, self.served)
        return round(max(came, harm.misses + harm.drained))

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
        if not self._goes_on_in(later):
            return None
        guesses = [guess for guess in (self.guess, later.guess) if guess is not None]
        both_reported = self.reported and later.reported and self.reported.joined(later.reported)
        # What came within one start-up is counted anew once the length of that is known.
        counted = later if self.is_startup_guessed and not later.is_startup_guessed else self
        if both_reported and counted is later and later.reported:
            both_reported = both_reported._replace(most_came=later.reported.most_came)
        return replace(
            later,
            start=self.start,
            seconds=self.seconds + later.seconds,
            rate=self.rate or later.rate,
            guess=sum(guesses) if guesses else None,
            burst=counted.burst,
            startup_seconds=counted.startup_seconds,
            is_startup_guessed=counted.is_startup_guessed,
            served_from=self.served_from,
            demand_from=self.demand_from,
            usual_rate=max(self.usual_rate, later.usual_rate),
            found=_summed((*self.found, *later.found)),
            found_until=max(self.found_until, later.found_until),
            turned_away=self.turned_away + later.turned_away,
            reported=both_reported or later.reported or self.reported,
            between=self.aftermath.plus(later.between),
            earlier_peaks=self.earlier_peaks,
            clients_retry=self.clients_retry,
            was_cold=self.was_cold,
            had_room=self.had_room and later.had_room,
            was_behind=self.was_behind or later.was_behind,
        )

    def _goes_on_in(self, later: "Episode") -> bool:
        """Whether a later stretch is the same trouble, so that one remedy has to cover both."""
        gap = later.start - self.end
        if self.is_cut_short or gap > self.join_seconds:
            return False
        ours = self.finding
        theirs = later.finding
        if gap > JOIN_SECONDS:
            is_rush = theirs is None or theirs.cause == "AtMaximum"
            if not is_rush or bool(self.reported) != bool(later.reported):
                return False
        if ours and theirs:
            return ours.cause == theirs.cause or min(self.seconds, later.seconds) < JOIN_SECONDS
        # Demand outruns the buffer on the way into a fault, and while the line drains afterwards. But not for long.
        if ours:
            return later.start - self.found_until <= SURGE_SECONDS
        return theirs is None or self.end - self.start <= SURGE_SECONDS


def _summed(found: tuple[tuple[Finding, float], ...]) -> tuple[tuple[Finding, float], ...]:
    """Returns the latest finding of each cause, with all of that cause's seconds."""
    latest = {finding.cause: finding for finding, _ in found}
    seconds: defaultdict[Cause, float] = defaultdict(float)
    for finding, more in found:
        seconds[finding.cause] += more
    return tuple((finding, seconds[cause]) for cause, finding in latest.items())
