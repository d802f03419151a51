"""Follows one target's servers, and finds its shortages. It is told of each change, so it misses no short one."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from crds.fields.shortage import Cause
from crds.fleetdemand import FleetDemand
from policies.servers import Server
from policies.shortages.causes import Finding, Lately, Sizing, find_cause
from policies.shortages.episode import JOIN_SECONDS, Episode
from policies.shortages.line import EndedWaits, ReportedLine
from policies.shortages.log import EpisodeLog
from policies.shortages.occupancy import Occupancy
from policies.shortages.plan import ONE_STARTUP, WaitPlan
from policies.shortages.reported import Reported, thinned
from policies.shortages.requests import Burst, RequestLog, RequestRate
from policies.shortages.supply import FIRST_START_SECONDS, Supply
from policies.shortages.waits import Waits

_MIN_STARTUP_SECONDS = 1.0
# With so many requests since a shortage began, those before it no longer count for the rate.
_ENOUGH_REQUESTS = 5
# A target that is starting its first servers has a shortage only for one of these, unless someone waits.
_WHILE_COLD = ("Unschedulable", "CreationRefused", "ServersFailing", "SlowStart")


class Seen(NamedTuple):
    """Says what a change to one server meant."""

    # Matches or players that came, or as a negative number that left.
    demand: int
    # How long it took from being asked for, if it has just become Ready.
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
    allowed_wait: float | None
    served_from: int
    demand_from: int
    usual_rate: float
    is_startup_guessed: bool
    seconds_by_cause: defaultdict[Cause, float] = field(default_factory=lambda: defaultdict(float))
    findings: dict[Cause, Finding] = field(default_factory=dict)
    seconds_behind: float = 0.0
    # These are as in an Episode.
    reported: Reported | None = None
    earlier_peaks: tuple[int, ...] = ()
    clients_retry: bool = False
    was_cold: bool = False
    had_room: bool = True


class ShortageTracker:
    """Call `resume` with the target's servers, then `observe` and `report` for each change, and `sync` each second."""

    def __init__(self, occupancy: Occupancy, now: float) -> None:
        self.occupancy = occupancy
        self.sizing = Sizing()
        self.supply = Supply()
        self._requests = RequestLog(now)
        self._served = 0
        self._began = now
        # Infinity while the servers can't be seen.
        self._observed_since = inf
        self.log = EpisodeLog()
        self.plan = WaitPlan(now)
        # None until demand is reported.
        self.line: ReportedLine | None = None
        # Whether the occupancy's unit is that of the reports. A schedule may change the former.
        self._counts_like_reports = True
        self._stretch: _Stretch | None = None
        # Since when it has been without servers to play on, if it has had none since it was new or at rest.
        self._cold_since: float | None = None
        # The rate of a shortage that was under way before this tracker, or this gap in what it saw.
        self.earlier_rate: RequestRate | None = None
        self.earlier_usual_rate = 0.0
        # The length of the stretches that have ended, and the most misses that all shortages have ever come to.
        self._seconds = 0.0
        self._misses = 0.0

    @property
    def waits(self) -> Waits | None:
        """All the waits that it has seen, or None until demand is reported. No count ever falls."""
        return self.line.waits if self.line else None

    @property
    def allowed_wait(self) -> float | None:
        """How long a request may wait by plan, or None if the plan is to have room for it at once."""
        return self.plan.allowed

    @property
    def needs_sync(self) -> bool:
        """Whether time alone can change what it has found."""
        is_line_moving = self.line is not None and not self.line.is_idle
        is_judging = self.log.is_watching or bool(self.log.tallies)
        return self.is_short or self.is_cold or is_judging or self.plan.is_ending or is_line_moving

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
        """The seconds with nothing free, and the requests that were turned away at least. Neither ever falls."""
        misses = self.log.earlier_misses + sum(episode.harm.misses for episode in self.episodes())
        self._misses = max(self._misses, misses)
        stretch = self._stretch
        return self._seconds + (stretch.counted_until - stretch.start if stretch else 0.0), self._misses

    def resume(self, occupancy: Occupancy, servers: Iterable[Server], now: float) -> None:
        """Counts the servers anew, at the start or when the unit has changed."""
        if occupancy.key != self.occupancy.key:
            self.log.stop_watching()
            self._requests = RequestLog(now)
        self.occupancy = occupancy
        self.supply.orders.follow(0, now)
        live = {server.name: server for server in servers}
        for name in {*self.supply.starting, *self.supply.placed, *self.supply.errored} - live.keys():
            self.supply.observe(name, None, now)
        for server in sorted(live.values(), key=lambda server: server.created):
            occupancy.count(server, +1)
            self.supply.observe(server.name, server, min(now, server.created or now))
        if self._stretch is None:
            self._cold_since = None if occupancy.in_use or occupancy.ready else now
        self._observed_since = min(self._observed_since, now)
        if self.line:
            self.line.resume(now)
        self.plan.update(self.line, self.supply, now)
        self._follow_room(now)

    def suspend(self, now: float) -> None:
        """Takes note that nothing has been seen since this time."""
        if self._stretch:
            self.earlier_rate = self._stretch.rate
            self.earlier_usual_rate = self._stretch.usual_rate
            self._end(max(now, self._stretch.start), is_cut_short=True)
        self._requests = RequestLog(now)
        self._observed_since = inf
        self.log.stop_watching()
        if self.line:
            self.line.suspend()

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
        startup = self.supply.observe(server.name, new, now)
        if startup:
            self.supply.note_start(now - startup.created_at)
        if demand > 0 and old:  # One that appears with players has been adopted.
            self._requests.add(now, demand)
            self._served += demand
            if self.line:
                self.line.serve(demand, now)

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
        return Seen(demand, now - startup.ordered_at if startup else None, was_removed)

    def note_orders(self, now: float) -> None:
        """Call it whenever the target's size, or the size that it should have, may have changed."""
        # We create ours at once. If a set lacks one for longer, that is because it is not needed yet.
        self.supply.orders.follow(0 if self.sizing.is_managed_by_us else self.missing, now)

    def set_policy(self, planned_wait: float | None, now: float, *, counts_like_reports: bool) -> None:
        self.plan.seconds = planned_wait
        self.plan.update(self.line, self.supply, now)
        self._counts_like_reports = counts_like_reports

    def report(self, name: str, demand: FleetDemand | None, now: float) -> None:
        """Takes a FleetDemand's new state, or with None its end. Call `sync` next, if the servers can be seen."""
        if self.line is None and demand and (demand.spec.waiting is not None or demand.spec.totals):
            self.begin_line()
        if self.line:
            self.line.report(name, demand, now, self._served)

    def begin_line(self) -> ReportedLine:
        self.line = ReportedLine(self._began, lambda moment: self._requests.count_since(moment))
        if self._observed_since == inf:
            self.line.suspend()
        return self.line

    def sync(self, now: float) -> list[EndedWaits]:
        """Finds what is wrong now, and counts the time since the last call as that cause's.

        Returns the waits that have ended since the last call.
        """
        line = self.line
        all_ended = line.collect(now) if line else []
        if self._observed_since == inf:
            return all_ended
        self.plan.is_set_aside = self.sizing.sets_plan_aside
        self.plan.update(line, self.supply, now)
        if line:
            for ended in all_ended:
                self.plan.note_ended(ended, line, self.log.last_end)
        self._follow_room(now)
        if self._cold_since is not None and self.is_cold and self.plan.allowed is None:
            finding = self._find(self._cold_since, now)
            may_be_usual = not self.supply.has_seen_a_start and now < self._cold_since + FIRST_START_SECONDS
            if finding and finding.cause in _WHILE_COLD and not (finding.cause == "SlowStart" and may_be_usual):
                self._begin(self._cold_since)
                self._cold_since = None
        if self._stretch:
            self._count(self._stretch, now)
        else:
            self.log.watch(self._requests, self._served, now)
        self.log.settle(self._requests, self._served, now, is_short=self.is_short)
        for ended in all_ended:
            self.add_waits(ended)
        return all_ended

    def add_waits(self, ended: EndedWaits) -> None:
        """Counts waits as those of the shortage to which they belong, if any."""
        stretch = self._stretch
        if stretch and stretch.reported:
            stretch.reported = stretch.reported.with_waits(ended.waits, derived=ended.derived)
        else:
            self.log.add_waits(ended)

    def episodes(self) -> list[Episode]:
        """Returns the latest shortages, oldest first."""
        if self._stretch is None:
            return self.log.episodes
        reported = self._stretch.reported
        if reported and self.line:  # Some may have been served since the last sync.
            reported = reported._replace(waiting=self.line.length)
        return self.log.with_later(replace(self._episode(self._stretch), reported=reported, ongoing=True))

    @property
    def _lead_seconds(self) -> float:
        """How long it takes for more room to come."""
        return max(_MIN_STARTUP_SECONDS, self.supply.startup_seconds)

    def _count(self, stretch: _Stretch, now: float) -> None:
        elapsed = max(0.0, now - stretch.counted_until)
        finding = self._find(stretch.start, now)
        if finding:
            stretch.seconds_by_cause[finding.cause] += elapsed
            stretch.findings[finding.cause] = finding
        if self.sizing.is_behind:
            stretch.seconds_behind += elapsed
        stretch.counted_until += elapsed
        stretch.had_room = stretch.had_room and not self.occupancy.is_exhausted
        line = self.line
        if line and (stretch.reported or (now < line.reported_until and not line.is_bypassed(now))):
            self._count_line(stretch, line, now)
        self.log.note_change(stretch.start)

    def _count_line(self, stretch: _Stretch, line: ReportedLine, now: float) -> None:
        reported = stretch.reported
        if reported is None:
            before = line.backlog - line.length
            reported = Reported(derived=line.is_derived(now), backlog_from=before, backlog=((stretch.start, before),))
            since = stretch.start - stretch.startup_seconds
            if self.log.joinable(stretch.start):
                since = min(since, self.log.last_end)
            for ended in self.log.claim_waits(since):
                reported = reported.with_waits(ended.waits, derived=ended.derived)
        first_came = line.first_came()
        taken = self.occupancy.demand + self.occupancy.withheld
        stretch.reported = reported._replace(
            most_waiting=max(reported.most_waiting, line.length),
            most_came=max(reported.most_came, line.came_within(stretch.startup_seconds, now)),
            most_backlog=max(reported.most_backlog, line.backlog),
            most_with_served=max(reported.most_with_served, line.backlog + taken),
            backlog=thinned((*reported.backlog, (now, line.backlog))),
            waiting=line.length,
            waiting_seconds=0.0 if first_came is None else now - first_came,
            is_partial=line.lost_at >= stretch.start,
        )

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
        waiting = self.line.length if self.line else 0
        lacks_room = occupancy.is_exhausted or (waiting > 0 and self._is_outgrown(waiting))
        if self.plan.allowed is not None:
            self._follow_waits(now, lacks_room=lacks_room)
            return
        is_at_rest = sizing.is_relieved or not (occupancy.in_use or sizing.wanted or sizing.limit or waiting)
        if is_at_rest or not lacks_room:
            self._cold_since = now if occupancy.is_exhausted else None
            if self._stretch:
                self._end(now)
        elif self._stretch is None and (self._cold_since is None or occupancy.in_use or waiting):
            stretch = self._begin(now)
            stretch.was_cold = self._cold_since is not None and not occupancy.in_use
            self._cold_since = None
            self._count(stretch, now)

    def _is_outgrown(self, waiting: int) -> bool:
        """Whether the room that there is can't take those who wait."""
        if not self._counts_like_reports:
            return False
        # Free slots may be spread too thinly for a party, and at a limit no emptier server comes.
        return waiting > self.occupancy.spare or bool(self.occupancy.key and self.sizing.limit)

    def _follow_waits(self, now: float, *, lacks_room: bool) -> None:
        """Where nothing free is the plan, a stretch lasts only while someone has waited too long."""
        self._cold_since = None if self.occupancy.in_use or self.occupancy.ready else now
        since = None if self.sizing.is_relieved else self.plan.late_since(self.line, now, lacks_room=lacks_room)
        if since is None:
            if self._stretch:
                self._end(now)
        elif self._stretch is None:
            self._count(self._begin(max(since, self.log.last_end, self._observed_since)), now)

    def _begin(self, now: float) -> _Stretch:
        self.log.begin(self._requests, self._served, now)
        lead = self._lead_seconds
        last = self.log.joinable(now)
        burst = self._burst_of(last, lead) if last and last.finding is None else self._burst(now, lead)
        is_new_level = burst.is_surge or (last and self._requests.count_since(last.start) >= _ENOUGH_REQUESTS)
        level_since = last.burst.since if last else burst.since
        rate = self._requests.rate(now, lead, level_since if is_new_level else 0.0)
        self._stretch = _Stretch(
            start=now,
            counted_until=now,
            rate=rate or self.earlier_rate,
            burst=burst,
            startup_seconds=lead,
            allowed_wait=self.plan.allowed,
            served_from=self._served,
            demand_from=self.occupancy.demand,
            usual_rate=max(self._lasting_rate(now, last), self.earlier_usual_rate),
            is_startup_guessed=not self.supply.has_seen_a_start,
        )
        if last:
            self._stretch.earlier_peaks = last.earlier_peaks
            self._stretch.clients_retry = last.clients_retry
        else:
            self._stretch.earlier_peaks = tuple(episode.peak for episode in self.log.outrun_lately(now))
            self._stretch.clients_retry = self.log.has_seen_retries(now)
        self.earlier_rate = None
        self.earlier_usual_rate = 0.0
        return self._stretch

    def _lasting_rate(self, now: float, last: Episode | None) -> float:
        """Returns the rate of the minutes before, or that of a rush which stands out from it."""
        usual = self._requests.usual_rate(now)
        # A line that drains looks like a rush.
        may_be_a_line = last is not None and (last.finding is not None or last.harm.is_line_proven)
        rush = 0.0 if may_be_a_line else self._requests.rush_rate(now)
        return rush if rush > 2 * usual else usual

    def _burst_of(self, last: Episode, lead: float) -> Burst:
        """Returns the burst that began a shortage, counted over a real start-up if it went by a guess."""
        if not (last.is_startup_guessed and self.supply.has_seen_a_start):
            return last.burst
        requests = self._requests.count_since(last.start - lead) - self._requests.count_since(last.start + 1e-6)
        has_usual = last.burst.usual != last.burst.requests
        usual = last.burst.usual * lead / last.startup_seconds if has_usual else requests
        return last.burst._replace(requests=requests, usual=usual)

    def _burst(self, now: float, lead: float) -> Burst:
        """Judges the requests of the last start-up.

        An earlier burst that emptied the buffer was not seen whole. So one like it, soon afterwards, is no surge.
        """
        burst = self._requests.burst(now, lead)
        earlier = (episode.burst.requests for episode in self.log.outrun_lately(now))
        return burst if burst.requests > 2 * max(earlier, default=0) else burst._replace(is_surge=False)

    def _end(self, now: float, *, is_cut_short: bool = False) -> None:
        stretch = self._stretch
        assert stretch is not None
        stretch.counted_until = max(stretch.counted_until, now)
        self._seconds += stretch.counted_until - stretch.start
        if is_cut_short:
            stretch.counted_until = now
        if stretch.reported and self.line:
            stretch.reported = stretch.reported._replace(is_partial=self.line.lost_at >= stretch.start)
        self._requests.blind_seconds += stretch.counted_until - stretch.start
        self.log.add(replace(self._episode(stretch), is_cut_short=is_cut_short))
        self._stretch = None

    def _episode(self, stretch: _Stretch) -> Episode:
        seconds = stretch.counted_until - stretch.start
        return Episode(
            start=stretch.start,
            end=stretch.counted_until,
            seconds=seconds,
            rate=stretch.rate,
            guess=stretch.rate.misses(seconds) if stretch.rate else None,
            burst=stretch.burst,
            startup_seconds=stretch.startup_seconds,
            slots=self.occupancy.slots,
            served_from=stretch.served_from,
            served_to=self._served,
            demand_from=stretch.demand_from,
            demand_to=self.occupancy.demand,
            usual_rate=stretch.usual_rate,
            found=tuple((finding, stretch.seconds_by_cause[cause]) for cause, finding in stretch.findings.items()),
            found_until=stretch.counted_until if stretch.findings else -inf,
            is_startup_guessed=stretch.is_startup_guessed,
            reported=stretch.reported,
            earlier_peaks=stretch.earlier_peaks,
            clients_retry=stretch.clients_retry,
            was_cold=stretch.was_cold,
            had_room=stretch.had_room,
            allowed_wait=stretch.allowed_wait,
            is_wait_guessed=stretch.is_startup_guessed and self.plan.seconds == ONE_STARTUP,
            was_behind=stretch.seconds_behind >= _MIN_STARTUP_SECONDS,
        )
