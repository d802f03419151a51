"""Learns the rate of requests and a server's start-up time, from the past alone."""

from math import exp, log

from crds.adaptive import Learned

# Averages over several spans of seconds. The longest is the estimate, and the others are there to notice a change.
_SPANS = (10.0, 60.0, 240.0, 900.0)
# How far a shorter span must disagree, as a log-likelihood ratio. At about 3.5 standard deviations, a rise is
# followed for as long as it lasts. At over five, what came before is forgotten.
_LIKELY, _CERTAIN = 6.0, 15.0
# Until they are measured.
_FIRST_STARTUP_SECONDS = 60.0
_FIRST_MATCH_SECONDS = 1200.0
_FIRST_OBSERVED_SECONDS = 60.0
_SETTLED_SECONDS = 300.0
_LONGEST_STARTUP_SECONDS = 1800.0
_QUIET_SECONDS = 30.0
_STARTUPS_AVERAGED = 20
_REQUESTS_REMEMBERED = 1_000_000
_EXHAUSTED_STARTUPS = 3
_THIN_EVIDENCE = 30


class Demand:
    """Estimates the rate of requests, and the start-up time.

    A refused request can't be seen, so time with nothing free is left out: the rate is requests per open second.
    """

    def __init__(self, learned: Learned) -> None:
        self.startup = max(1.0, learned.startup_seconds)
        self.startups = learned.startups
        self.requests = learned.requests
        self.missed = learned.missed
        self.exhausted = False
        self._at: float | None = None
        self._open = [min(span, learned.observed_seconds) for span in _SPANS]
        self._seen = [seconds * learned.requests_per_minute / 60 for seconds in self._open]
        self._quiet_seconds = self._exhausted_seconds = 0.0
        # Requests a second, and how many requests that figure rests on.
        self.rate, self.evidence = self._estimate()

    @classmethod
    def guessed(cls, in_use: int) -> "Demand":
        """Makes a weak first guess: what is in use now came at the rate that typical matches end."""
        rate = in_use / _FIRST_MATCH_SECONDS
        return cls(
            Learned(
                requestsPerMinute=60 * rate,
                observedSeconds=_FIRST_OBSERVED_SECONDS,
                startupSeconds=_FIRST_STARTUP_SECONDS,
            )
        )

    @property
    def only_guessed(self) -> bool:
        """True until a server has started, or some minutes have shown that none needs to."""
        return not self.startups and self._open[-1] < _SETTLED_SECONDS

    def pass_time(self, now: float) -> None:
        """Counts the time since the last call as observed. Call it before each change, and on each tick."""
        last, self._at = self._at, now
        if last is None or now <= last:
            return
        if self.exhausted:
            # Only so long, as a fleet that can't start servers at all is not mended by a larger buffer.
            seconds = min(now - last, max(0, _EXHAUSTED_STARTUPS * self.startup - self._exhausted_seconds))
            # Running out on thin evidence means that the true rate is above the measured one.
            self.missed += self.rate * seconds * (1 + _THIN_EVIDENCE / (self.evidence + _THIN_EVIDENCE / 2))
            self._exhausted_seconds += seconds
            return
        self._exhausted_seconds = 0.0
        seen, open_seconds = self._seen, self._open
        for index, span in enumerate(_SPANS):
            kept = exp((last - now) / span)
            seen[index] *= kept
            open_seconds[index] = open_seconds[index] * kept + span * (1 - kept)
        self._quiet_seconds += now - last
        if self._quiet_seconds > _QUIET_SECONDS:
            self.rate, self.evidence = self._estimate()

    def copy(self) -> "Demand":
        twin = Demand.__new__(Demand)
        twin.__dict__.update(self.__dict__, _seen=list(self._seen), _open=list(self._open))
        return twin

    def skip_time(self) -> None:
        """Leaves the time since the last call of `pass_time` out of the rate, as it was not observed."""
        self._at = None

    def requested(self, number: int = 1) -> None:
        self._seen = [seen + number for seen in self._seen]
        kept = 1 - min(1, number / _REQUESTS_REMEMBERED)
        self.requests, self.missed = self.requests * kept + number, self.missed * kept
        # It falls only as requests come, and by less than each takes. So a spare too many is used up, where
        # otherwise a tick would remove it, perhaps just before it is Ready.
        rate, self.evidence = self._estimate()
        self.rate, self._quiet_seconds = max(rate, self.rate - number / (2 * self.startup)), 0.0

    def started(self, seconds: float) -> None:
        # Servers that waited out an outage say little about the next start, and would call for a vast buffer.
        seconds = min(seconds, _LONGEST_STARTUP_SECONDS, 2 * self.startup + 60 if self.startups else seconds)
        self.startups = min(self.startups + 1, _STARTUPS_AVERAGED)
        self.startup += (max(1.0, seconds) - self.startup) / self.startups

    def _estimate(self) -> tuple[float, float]:
        """Returns the rate and its evidence. An extra half request keeps a quiet spell from reading as a rate of 0."""
        seen, open_seconds = self._seen, self._open
        rate = steady = (seen[-1] + 0.5) / open_seconds[-1]
        for index in (2, 1, 0):
            count, expected = seen[index] + 1e-9, steady * open_seconds[index]
            # An exponential average is as steady as a plain count over twice its span.
            surprise = 2 * (count * log(count / expected) - count + expected)
            if surprise > _CERTAIN:
                seen[index:] = [seen[index]] * len(seen[index:])
                open_seconds[index:] = [open_seconds[index]] * len(open_seconds[index:])
                rate = steady = (count + 0.5) / open_seconds[index]
            elif surprise > _LIKELY and index:  # The shortest span is too jumpy to follow on less than certainty.
                rate = max(rate, count / open_seconds[index])
        return rate, seen[-1] + 0.5

    def learned(self, key: str) -> Learned:
        """Returns what to store. It is rounded, so that the status of a fleet at rest comes to rest too."""
        return Learned(
            key=key,
            requestsPerMinute=round(60 * self._seen[-1] / self._open[-1], 2),
            observedSeconds=max(1, round(self._open[-1])),
            startupSeconds=round(self.startup, 1),
            startups=self.startups,
            requests=round(self.requests),
            missed=round(self.missed, 1),
        )
