"""Joins the stretches with nothing free that follow each other closely into one shortage, and puts that into words."""

from dataclasses import dataclass, replace
from math import ceil

from crds.conditions import to_timestamp
from crds.fields.shortage import Cause, Shortage
from policies.shortages.causes import Finding
from policies.shortages.requests import Burst
from policies.wording import counted, lasted

# Room that comes back for less than this does not end a shortage.
JOIN_SECONDS = 30.0


@dataclass(frozen=True, slots=True)
class Episode:
    """Holds one shortage. `seconds` is how much of the time from `start` to `end` nothing was free."""

    start: float
    end: float
    seconds: float
    # None if no request had been seen to go by.
    misses: float | None
    # None if nothing kept the target from growing.
    finding: Finding | None
    # The requests of the start-up before it.
    burst: Burst
    startup_seconds: float
    # The requests that a server takes, and how many the target had served when it began and when it ended.
    slots: int
    served_from: int
    served_to: int
    # Another autoscaler was slower to grow it than this one would have been.
    was_behind: bool = False
    stretches: int = 1
    ongoing: bool = False
    # The controller stopped seeing the target before there was room again.
    is_cut_short: bool = False

    @property
    def cause(self) -> Cause:
        if self.finding:
            return self.finding.cause
        # A fleet that was idle has no usual rate. If it keeps running out, this is that rate.
        is_unusual = self.burst.usual or self.stretches <= 2
        return "Surge" if self.burst.is_surge and is_unusual else "BufferTooSmall"

    def joined(self, later: "Episode") -> "Episode | None":
        """Returns the two as one, or None if they are two."""
        causes = {episode.finding and episode.finding.cause for episode in (self, later)}
        if len(causes) > 1 or self.is_cut_short or later.start - self.end > JOIN_SECONDS:
            return None
        estimates = [misses for misses in (self.misses, later.misses) if misses is not None]
        return replace(
            later,
            start=self.start,
            seconds=self.seconds + later.seconds,
            misses=sum(estimates) if estimates else None,
            burst=self.burst,
            served_from=self.served_from,
            was_behind=self.was_behind or later.was_behind,
            stretches=self.stretches + later.stretches,
        )

    def as_shortage(self) -> Shortage:
        unknown = " It may have gone on for longer, unobserved." if self.is_cut_short else ""
        return Shortage.model_construct(
            start=to_timestamp(self.start),
            end=to_timestamp(self.end),
            seconds=round(self.seconds, 2),
            estimated_misses=round(self.misses or 0.0, 1),
            cause=self.cause,
            explanation=f"Nothing free for {_span(self.seconds)}, {self._harm()}. {self._why()}{unknown}",
            ongoing=self.ongoing,
        )

    def _harm(self) -> str:
        if self.misses is None:
            return "and no earlier request to estimate the misses from"
        if self.misses < 0.5:
            return "probably no request turned away"
        return f"about {counted(round(self.misses), 'request')} turned away"

    def _why(self) -> str:
        if self.finding is None:
            return self._outrun()
        return self.finding.why or self._at_maximum(self.finding.replicas)

    def _at_maximum(self, most: int) -> str:
        misses = self.misses or 0.0
        # In a long shortage, each further server would have served as many as each that was there.
        turns = max(1.0, (self.served_to - self.served_from) / max(1, most * self.slots))
        servers = " servers" if self.slots > 1 else ""
        if misses < 0.5:
            return f"It was at its maximum of {most}{servers}."
        enough = most + ceil(ceil(misses) / turns / self.slots)
        return f"It was at its maximum of {most}{servers}; {enough} would have served them."

    def _outrun(self) -> str:
        """Explains a shortage that had no cause but demand."""
        startup = _span(self.startup_seconds)
        burst = self.burst
        came = f"{counted(burst.requests, 'request')} came in the {startup} that a server takes to start"
        if self.cause == "Surge":
            why = f"It was a surge: {came}, where {round(burst.usual)} would be usual."
        elif burst.requests:
            why = f"The buffer was too small for the demand: {came}."
        else:
            why = "Its spare servers were still starting."
        # What is turned away during one start-up is what the buffer lacked.
        short = round(self.misses or 0.0) * min(1.0, self.startup_seconds / max(self.end - self.start, 1e-3))
        if short > 0:
            more = counted(ceil(short), "more spare slot" if self.slots > 1 else "more spare server")
            why += f" About {more} would have served them."
        if self.was_behind:
            why += " Its own autoscaler was slower to grow it than fleetscale would have been."
        return why


def _span(seconds: float) -> str:
    if seconds < 0.1:
        return "under 0.1 s"
    return f"{seconds:.1f} s".replace(".0 ", " ") if seconds < 10 else lasted(round(seconds))
