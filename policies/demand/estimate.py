"""Learns the rate of requests, the rate at which slots are freed, and a server's start-up time, from the past alone."""

from copy import copy
from math import sqrt

from crds.fields.adaptive import Learned
from policies.demand.backlog import Backlog
from policies.demand.batches import Batches
from policies.demand.bursts import Bursts
from policies.demand.freed import FreedSlots
from policies.demand.patience import Promise
from policies.demand.rate import Rate

# Until they are measured.
_FIRST_STARTUP_SECONDS = 60.0
_FIRST_MATCH_SECONDS = 1200.0
_FIRST_OBSERVED_SECONDS = 60.0
# If no server has started in this time, the guess is no longer needed.
_SETTLED_SECONDS = 300.0
_MAX_STARTUP_SECONDS = 1800.0
# After this long without a request, the rate is estimated anew.
_QUIET_SECONDS = 30.0
_STARTUPS_AVERAGED = 20
# Waits for a node come in spells, hours apart.
_WAITS_AVERAGED = 1000
# The requests and the misses are counted over about so many.
_REQUESTS_REMEMBERED = 1_000_000
# Misses are counted for at most so many start-up times in a row.
_EXHAUSTED_STARTUPS = 3
# A rate that rests on fewer requests than about this is in doubt.
_THIN_EVIDENCE = 30
# The pace at which the room runs out is taken over so many gaps between requests.
_RECENT_GAPS = 4


class Demand:
    """Estimates the rate of requests, and the start-up time.

    A refused request can't be seen, so time with nothing free is left out: the rate is requests per open second.
    That time, multiplied by the rate, estimates the misses. The start-up time is a running mean with outliers trimmed.
    The wait for a node is averaged apart from it and over many more servers, so one slow node swells no buffer.
    """

    def __init__(self, learned: Learned) -> None:
        self.startup = max(1.0, learned.startup_seconds)
        self.startups = learned.startups
        self.node_wait = learned.node_wait_seconds
        self.requests = learned.requests
        self.missed = learned.missed
        # Whether nothing is free.
        self.exhausted = False
        # Set while those who wait are reported. Every request is then seen as it comes, even with nothing free.
        self.promise: Promise | None = None
        self._bursts = Bursts()
        # Without that: the times of the last few requests, and the line that may have formed since the room ran out.
        self._recent: tuple[float, ...] = ()
        self._backlog: Backlog | None = None
        self._at: float | None = None
        # How many requests a new server has room for.
        self.slots = 1
        self.batches = Batches(learned.batch_size, learned.batch_variance)
        self._requests = Rate(learned.requests_per_minute, learned.observed_seconds)
        self._freed = FreedSlots(learned.freed_per_minute, learned.observed_seconds) if learned.key else None
        self._open_seconds = self._quiet_seconds = self._exhausted_seconds = 0.0
        # Requests a second, slots freed a second, and how many of each those figures rest on.
        self.rate = self.evidence = self.freed_rate = self.freed_evidence = 0.0
        # How many of the recent requests weigh as one in judging a surge.
        self._together = self.batches.size
        self._estimate()

    @classmethod
    def guessed(cls, in_use: int, key: str = "") -> "Demand":
        """Makes a weak first guess: what is in use now comes and goes at the rate that typical matches end."""
        rate = in_use / _FIRST_MATCH_SECONDS
        return cls(
            Learned(
                key=key,
                requestsPerMinute=60 * rate,
                freedPerMinute=60 * rate,
                observedSeconds=_FIRST_OBSERVED_SECONDS,
                startupSeconds=_FIRST_STARTUP_SECONDS,
            )
        )

    @property
    def only_guessed(self) -> bool:
        """True until a server has started, or some minutes have shown that none needs to."""
        if self.startups:
            return False
        self._requests.advance(self._open_seconds)
        return self._requests.observed_seconds < _SETTLED_SECONDS

    @property
    def reuses_slots(self) -> bool:
        """Whether players who leave make room for others."""
        return self.slots > 1 and self.freed_rate > 0

    def pass_time(self, now: float) -> None:
        """Counts the time since the last call as observed. Call it before each change, and on each tick."""
        last = self._at
        self._at = now
        if last is None or now <= last:
            return
        if self._freed:  # Players can be seen to leave a full fleet too.
            self._freed.pass_time(now - last)
        promise = self.promise
        if self.exhausted and not (promise and promise.allows_waiting):
            # Only so long, as a fleet that can't start servers at all is not mended by a larger buffer.
            seconds = min(now - last, max(0, _EXHAUSTED_STARTUPS * self.startup - self._exhausted_seconds))
            # Running out on thin evidence means that the true rate is above the measured one.
            self.missed += self.rate * seconds * (1 + _THIN_EVIDENCE / (self.evidence + _THIN_EVIDENCE / 2))
            self._exhausted_seconds += seconds
            if promise is None:
                self._note_closed(now - last)
                return
        else:
            self._exhausted_seconds = 0.0
        self._open_seconds += now - last
        self._quiet_seconds += now - last
        if self._quiet_seconds > _QUIET_SECONDS:
            self._requests.advance(self._open_seconds)
            self._estimate()

    def _note_closed(self, seconds: float) -> None:
        now = self._open_seconds
        backlog = self._backlog
        if backlog is None or backlog.is_over(now):
            backlog = self._backlog = Backlog(self._recent, self.rate, now)
        backlog.closed(seconds, now)

    def _note_served(self, backlog: Backlog) -> None:
        if backlog.is_over(self._open_seconds):
            self._backlog = None
            return
        self._open_seconds += backlog.serve(self._open_seconds)

    def copy(self) -> "Demand":
        twin = Demand.__new__(Demand)
        twin.__dict__.update(self.__dict__, batches=copy(self.batches), _requests=self._requests.copy())
        twin._freed = self._freed and self._freed.copy()
        twin._backlog = self._backlog and copy(self._backlog)
        return twin

    def as_it_was(self, earlier: "Demand") -> "Demand":
        """Returns what an earlier copy knew of the requests, with all that is known now of the servers."""
        twin = earlier.copy()
        twin.startup = self.startup
        twin.startups = self.startups
        twin.node_wait = self.node_wait
        twin.exhausted = self.exhausted
        return twin

    def skip_time(self) -> None:
        """Leaves the time since the last call of `pass_time` out of the rate, as it was not observed."""
        self._at = None

    def requested(self, number: int = 1, *, is_reported: bool = False) -> None:
        """Counts requests that were served or reported. Set `exhausted` first, if they took the last of the room."""
        batches = self.batches
        exhausted = self.exhausted
        if self.promise or is_reported:
            exhausted = False
            number = self._bursts.believed(number, self._at or 0.0, self.rate, batches.size)
            if not number:
                return
        elif self._backlog:
            self._note_served(self._backlog)
        self._recent = (*self._recent[-_RECENT_GAPS:], self._open_seconds)
        self._requests.advance(self._open_seconds)
        self._together = batches.add(self._open_seconds, number, self._requests, exhausted=exhausted)
        self._requests.count(number)
        if exhausted:
            # The rest of a batch is refused at once, however soon there is room again.
            self.missed += min(batches.size - 1, sqrt(batches.variance * self.rate * self.startup)) / 2
        kept = 1 - number / _REQUESTS_REMEMBERED if number < _REQUESTS_REMEMBERED else 0
        self.requests = self.requests * kept + number
        self.missed *= kept
        # It falls only as requests come, and by less than each takes. So a spare too many is used up, where
        # otherwise a tick would remove it, perhaps just before it is Ready.
        least = self.rate - number / (2 * self.startup)
        self._estimate()
        if self.rate < least:
            self.rate = least
        self._quiet_seconds = 0.0

    def freed(self, number: int) -> None:
        """Counts slots that players have freed, or free ones that were lost if `number` is negative."""
        if self._freed:
            self._freed.count(number)

    def started(self, seconds: float, node_wait: float = 0.0) -> None:
        """Counts a start: the time on its node, and before that the wait for one."""
        if node_wait or self.node_wait:
            self.node_wait += (min(node_wait, _MAX_STARTUP_SECONDS) - self.node_wait) / _WAITS_AVERAGED
        if seconds == self.startup and self.startups == _STARTUPS_AVERAGED:
            return
        # Servers that waited out an outage say little about the next start, and would call for a vast buffer.
        seconds = min(seconds, _MAX_STARTUP_SECONDS)
        if self.startups:
            seconds = min(seconds, 2 * self.startup + 60)
        self.startups = min(self.startups + 1, _STARTUPS_AVERAGED)
        self.startup += (max(1.0, seconds) - self.startup) / self.startups

    def _estimate(self) -> None:
        self.rate = self._requests.estimate(self._together)
        self.evidence = self._requests.evidence
        if self._freed:
            self.freed_rate = self._freed.estimate(self.batches.size)
            self.freed_evidence = self._freed.evidence

    def learned(self, key: str) -> Learned:
        """Returns what to store. It is rounded, so that the status of a fleet at rest comes to rest too."""
        self._requests.advance(self._open_seconds)
        return Learned(
            key=key,
            requestsPerMinute=round(60 * self._requests.mean, 2),
            observedSeconds=max(1, round(self._requests.observed_seconds)),
            startupSeconds=round(self.startup, 1),
            startups=self.startups,
            nodeWaitSeconds=round(self.node_wait, 1),
            requests=round(self.requests),
            missed=round(self.missed, 1),
            freedPerMinute=round(60 * self._freed.mean, 2) if self._freed else 0,
            batchSize=round(self.batches.size, 1),
            batchVariance=round(self.batches.variance, 1),
        )
