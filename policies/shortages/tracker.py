"""Follows one target's servers, and finds its shortages. It is told of each change, so it misses no short one."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from math import inf
from typing import NamedTuple

from crds.fields.shortage import MAX_IN_STATUS, Cause
from policies.servers import Server
from policies.shortages.causes import Finding, Lately, Sizing, find_cause
from policies.shortages.episode import JOIN_SECONDS, Episode
from policies.shortages.occupancy import Occupancy
from policies.shortages.requests import USUAL_SECONDS, Burst, RequestLog, RequestRate
from policies.shortages.supply import Supply
from policies.shortages.waits import Waits

_MIN_STARTUP_SECONDS = 1.0
# With so many requests since a shortage began, those before it no longer count for the rate.
_ENOUGH_REQUESTS = 5
# A target that is starting its first servers has a shortage only for one of these.
_WHILE_COLD = ("Unschedulable", "CreationRefused", "ServersFailing", "SlowStart")
_FIRST_START_SECONDS = 300.0


class Seen(NamedTuple):
    """Says what a change to one server meant."""

    # Matches or players that came, or as a negative number that left.
    demand: int
    # How long it took to start, if it has just become Ready.
    startup_seconds: float | None
    # It worked and was idle, and has been removed.
    was_removed: bool


@dataclass
class _Stretch:
    """Holds the present time with nothing free."""

    start: float
    counted_until: float
    rate: RequestRate | None
    burst: Burst
    startup_seconds: float
    seconds_by_cause: defaultdict[Cause, float] = field(default_factory=lambda: defaultdict(float))
    findings: dict[Cause, Finding] = field(default_factory=dict)
    seconds_behind: float = 0.0

    @property
    def misses(self) -> float | None:
        return self.rate.misses(self.counted_until - self.start) if self.rate else None


class ShortageTracker:
    """Call `resume` with the target's servers, then `observe` for each change, and `sync` every second or so."""

    def __init__(self, occupancy: Occupancy, now: float) -> None:
        self.occupancy = occupancy
        self.sizing = Sizing()
        self.supply = Supply()
        self._requests = RequestLog(now)
        self._served = 0
        self._ended: deque[Episode] = deque(maxlen=2 * MAX_IN_STATUS)
        self._stretch: _Stretch | None = None
        # Since when it has been without servers to play on, if it has had none since it was new or at rest.
        self._cold_since: float | None = None
        # The rate of a shortage that was under way before this tracker, or this gap in what it saw.
        self.earlier_rate: RequestRate | None = None
        # Of the stretches that have ended.
        self._seconds = 0.0
        self._misses = 0.0
        # The start of the earliest shortage that has changed since a reader last set this to infinity.
        self.changed_from = inf
        # All the waits that it has seen, or None until demand is reported. No count ever falls.
        self.waits: Waits | None = None
        # How long a request may wait by plan, or None if the plan is to have room for it at once.
        self.allowed_wait: float | None = None

    @property
    def is_short(self) -> bool:
        return self._stretch is not None

    @property
    def is_cold(self) -> bool:
        """Whether it is starting its first servers, which may yet turn out to be a shortage."""
        return self._cold_since is not None and self.sizing.wanted > 0 and not self.sizing.is_relieved

    @property
    def missing(self) -> int:
        """How many of the servers that were asked for do not exist."""
        return 0 if self.sizing.is_moving else max(0, self.sizing.wanted - self.occupancy.size)

    @property
    def totals(self) -> tuple[float, float]:
        """The seconds with nothing free, and the estimated misses. Neither ever falls."""
        stretch = self._stretch
        if stretch is None:
            return self._seconds, self._misses
        return self._seconds + (stretch.counted_until - stretch.start), self._misses + (stretch.misses or 0)

    def resume(self, occupancy: Occupancy, servers: Iterable[Server], now: float) -> None:
        """Counts the servers anew, at the start or when the unit has changed."""
        if occupancy.key != self.occupancy.key:
            self._requests = RequestLog(now)
        self.occupancy = occupancy
        live = {server.name: server for server in servers}
        for name in {*self.supply.starting, *self.supply.placed, *self.supply.errored} - live.keys():
            self.supply.observe(name, None, now)
        for server in sorted(live.values(), key=lambda server: server.created):
            occupancy.count(server, +1)
            self.supply.observe(server.name, server, min(now, server.created or now))
        if self._stretch is None:
            self._cold_since = None if occupancy.in_use or occupancy.ready else now
        self._follow_room(now)

    def suspend(self, now: float) -> None:
        """Takes note that nothing has been seen since this time."""
        if self._stretch:
            self.earlier_rate = self._stretch.rate
            self._end(max(now, self._stretch.start), is_cut_short=True)
        self._requests = RequestLog(now)

    def observe(self, old: Server | None, new: Server | None, now: float, *, is_node_lost: bool = False) -> Seen:
        """Applies a change to one server."""
        occupancy = self.occupancy
        withheld_before = occupancy.withheld
        spare_before = occupancy.spare
        demand_before = occupancy.count(old, -1) if old else 0
        demand_after = occupancy.count(new, +1) if new else 0
        demand = demand_after - demand_before

        server = new or old
        assert server is not None
        began = self.supply.observe(server.name, new, now)
        startup_seconds = None if began is None else now - began
        if startup_seconds is not None:
            self.supply.note_start(startup_seconds)
        if demand > 0 and old:  # One that appears with players has been adopted.
            self._requests.add(now, demand)
            self._served += demand

        was_working = old is not None and not (old.dying or old.broken)
        if is_node_lost and occupancy.spare < spare_before and demand <= 0:
            self.supply.lost_with_node.add(now, spare_before - occupancy.spare)
        elif new and new.broken and was_working:
            self.supply.broken.add(now, occupancy.slots if old and old.starting else spare_before - occupancy.spare)
        elif new and occupancy.withheld > withheld_before and demand >= 0:
            self.supply.closed.add(now, occupancy.withheld - withheld_before)
        self._follow_room(now)
        has_gone = new is None or new.dying
        was_removed = bool(has_gone and old and was_working and not (old.pinned or demand))
        return Seen(demand, startup_seconds, was_removed)

    def sync(self, now: float) -> None:
        """Finds what is wrong now, and counts the time since the last call as that cause's."""
        self._follow_room(now)
        if self._cold_since is not None and self.is_cold:
            finding = self._find(self._cold_since, now)
            may_be_usual = not self.supply.has_seen_a_start and now < self._cold_since + _FIRST_START_SECONDS
            if finding and finding.cause in _WHILE_COLD and not (finding.cause == "SlowStart" and may_be_usual):
                self._begin(self._cold_since)
                self._cold_since = None
        stretch = self._stretch
        if stretch:
            elapsed = max(0.0, now - stretch.counted_until)
            finding = self._find(stretch.start, now)
            if finding:
                stretch.seconds_by_cause[finding.cause] += elapsed
                stretch.findings[finding.cause] = finding
            if self.sizing.is_behind:
                stretch.seconds_behind += elapsed
            stretch.counted_until += elapsed
            self._note_change(stretch.start)

    def episodes(self) -> list[Episode]:
        """Returns the latest shortages, oldest first."""
        episodes = list(self._ended)
        if self._stretch:
            _append(episodes, replace(self._episode(self._stretch), ongoing=True))
        return episodes

    @property
    def _lead_seconds(self) -> float:
        """How long it takes for more room to come."""
        return max(_MIN_STARTUP_SECONDS, self.supply.startup_seconds)

    def _find(self, start: float, now: float) -> Finding | None:
        lead = self._lead_seconds
        # What happened before a long stretch explains only its beginning.
        since = max(start, now - max(JOIN_SECONDS, 2 * lead)) - lead
        lately = Lately(since, self._requests.count_since(since), now - start)
        return find_cause(self.sizing, self.occupancy, self.supply, lately, now)

    def _follow_room(self, now: float) -> None:
        """Begins or ends a stretch, if the room has just run out or come back."""
        occupancy = self.occupancy
        sizing = self.sizing
        is_at_rest = sizing.is_relieved or not (occupancy.in_use or sizing.wanted or sizing.limit)
        if is_at_rest or not occupancy.is_exhausted:
            self._cold_since = now if occupancy.is_exhausted else None
            if self._stretch:
                self._end(now)
        elif self._stretch is None and (self._cold_since is None or occupancy.in_use):
            self._cold_since = None
            self._begin(now)
            self.sync(now)

    def _begin(self, now: float) -> None:
        lead = self._lead_seconds
        last = self._ended[-1] if self._ended and now - self._ended[-1].end <= JOIN_SECONDS else None
        burst = last.burst if last and last.finding is None else self._burst(now, lead)
        is_new_level = burst.is_surge or (last and self._requests.count_since(last.start) >= _ENOUGH_REQUESTS)
        level_since = last.burst.since if last else burst.since
        rate = self._requests.rate(now, lead, level_since if is_new_level else 0.0)
        self._stretch = _Stretch(now, now, rate or self.earlier_rate, burst, lead)
        self.earlier_rate = None

    def _burst(self, now: float, lead: float) -> Burst:
        """Judges the requests of the last start-up.

        An earlier burst that emptied the buffer was not seen whole. So one like it, soon afterwards, is no surge.
        """
        burst = self._requests.burst(now, lead)
        recent = (episode for episode in self._ended if episode.end > now - USUAL_SECONDS)
        earlier = (episode.burst.requests for episode in recent if not episode.finding)
        return burst if burst.requests > 2 * max(earlier, default=0) else burst._replace(is_surge=False)

    def _end(self, now: float, *, is_cut_short: bool = False) -> None:
        stretch = self._stretch
        assert stretch is not None
        stretch.counted_until = max(stretch.counted_until, now)
        self._seconds, self._misses = self.totals
        if is_cut_short:
            stretch.counted_until = now
        self._requests.blind_seconds += stretch.counted_until - stretch.start
        self._note_change(stretch.start)
        _append(self._ended, replace(self._episode(stretch), is_cut_short=is_cut_short))
        self._stretch = None

    def _note_change(self, start: float) -> None:
        may_join = self._ended and start - self._ended[-1].end <= JOIN_SECONDS
        self.changed_from = min(self.changed_from, self._ended[-1].start if may_join else start)

    def _episode(self, stretch: _Stretch) -> Episode:
        cause = max(stretch.seconds_by_cause, key=stretch.seconds_by_cause.__getitem__, default=None)
        return Episode(
            start=stretch.start,
            end=stretch.counted_until,
            seconds=stretch.counted_until - stretch.start,
            misses=stretch.misses,
            finding=stretch.findings[cause] if cause else None,
            burst=stretch.burst,
            startup_seconds=stretch.startup_seconds,
            slots=self.occupancy.slots,
            served_from=self._served,
            served_to=self._served,
            was_behind=stretch.seconds_behind >= _MIN_STARTUP_SECONDS,
        )


def _append(episodes: list[Episode] | deque[Episode], later: Episode) -> None:
    """Adds an episode, as part of the last one if it follows that closely."""
    both = episodes[-1].joined(later) if episodes else None
    if both:
        episodes[-1] = both
    else:
        episodes.append(later)
