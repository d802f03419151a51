"""Writes this replica's FleetDemand for each autoscaler: who waits here, and how long all requests have waited.

- While anybody waits, each change is written at once, or half a second after the last write.
- Otherwise the totals are written every ten seconds, if they have grown.
- `waiting: 0` tells an autoscaler that it would hear of a request, so that it can do without spare servers. One
  replica renews it, for some hours after a request. It says `mayMissRequests` once the matchmaker may have gone round.

With many autoscalers these periods grow, so that the writes stay within a fixed rate.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf
from zlib import crc32

from autoscaler.gateway.cluster import objects
from autoscaler.gateway.cluster.counting import Parties, count_waiting, units_in, without_heads
from autoscaler.gateway.cluster.matchmakers import LastRequest, Matchmakers
from autoscaler.gateway.cluster.objects import LAST_CLIENT, LAST_REQUEST, WRITE_SECONDS, DemandRecord
from autoscaler.gateway.cluster.records import Sizer
from autoscaler.gateway.cluster.watches import Watches
from autoscaler.gateway.demand import Demand, Figures
from autoscaler.kube.backoff import backoff
from autoscaler.kube.client import Client, Json
from autoscaler.kube.clock import Clock, monotonic
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import AUTOSCALERS, DEMANDS, ClusterError, ObjectKey
from crds.conditions import to_timestamp
from crds.fleetdemand import (
    DEFAULT_TTL_SECONDS,
    MAX_CLOCK_SKEW_SECONDS,
    MAX_PARTY_SIZES,
    MAX_REQUESTS,
    MAX_TTL_SECONDS,
    MAX_WAIT_SECONDS,
    Totals,
    to_micro_timestamp,
)
from policies.shortages.waits import Buckets, Waits
from policies.waiting.silence import REMEMBER_SECONDS

log = logging.getLogger(__name__)
# Each report may resize a Fleet. If that makes a sync of Agones's fail while more than five events wait, Agones leaves
# the Fleet alone for 3 s. The allocator answers only twice a second, so little is gained by writing more often.
_CHANGE_SECONDS = 0.5
_CHANGES_PER_SECOND = 50
_RENEW_WAITING_SECONDS = 3
_IDLE_SECONDS = 10
_IDLE_WRITES_PER_SECOND = 10
_LAST_WRITE_SECONDS = 2
# A timer may ring this early.
_TIMER_SECONDS = 0.002


@dataclass
class _Report:
    """Holds what this replica knows of its object for one autoscaler."""

    key: ObjectKey
    # The last that came here.
    last_request: LastRequest = field(default_factory=LastRequest)
    # When a server was taken for which another replica may yet turn out to have asked, in seconds since 1970.
    taken_at: float | None = None
    # Whether the requests that wait have changed since the last write, even if their number has not.
    has_changed: bool = False
    # Those whom its line passes on to other autoscalers, and those whom the others pass on to it.
    passed_on: dict[ObjectKey, Parties] = field(default_factory=dict)
    received: dict[ObjectKey, Parties] = field(default_factory=dict)

    # What the object holds, as of the last write that is known to have succeeded. `since` is empty before the first.
    since: str = ""
    totals: Waits = field(default_factory=Waits)
    waiting: int = 0
    # The line's own totals at that write. They differ from the object's after a restart or a deletion.
    line_totals: Waits = field(default_factory=Waits)
    # The `since` of a creation that got no answer, and so may have succeeded.
    proposed_since: str = ""

    # On the event loop's clock.
    written_at: float = -inf
    retry_at: float = -inf
    failures: int = 0


class LineReports:
    def __init__(self, client: Client, watches: Watches, demand: Demand, name: str, clock: Clock) -> None:
        self._client = client
        self._watches = watches
        self._demand = demand
        self._name = name
        self._clock = clock
        self._reports: dict[ObjectKey, _Report] = {}
        self._matchmakers = Matchmakers()
        # The autoscalers for which somebody waits, or whose object still says so.
        self._busy: set[ObjectKey] = set()
        self._queue: WorkQueue[ObjectKey] = WorkQueue(self._sync, workers=8, total_workers=32, first_backoff=1)
        # The last cause of failure in each namespace that has one.
        self._complaints: dict[str, str] = {}
        self.writes: Counter[str] = Counter()

    @property
    def is_failing(self) -> bool:
        return any(report.failures for report in self._reports.values())

    async def run(self) -> None:
        try:
            await self._queue.run()
        finally:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LAST_WRITE_SECONDS):
                    await asyncio.gather(*map(self._write_last, list(self._reports)))

    def request_came(self, autoscaler: ObjectKey, client: str, *, has_choice: bool) -> None:
        """`has_choice` says that another autoscaler's server would do too."""
        request = LastRequest(self._clock.now(), client)
        self._report(autoscaler).last_request = request
        self._matchmakers.heard(autoscaler.namespace, request)
        if has_choice:
            self._matchmakers.had_choice(autoscaler.namespace, request.at)

    def server_taken(self, autoscaler: ObjectKey) -> None:
        report = self._reports.get(autoscaler)
        if report and report.taken_at is None:
            report.taken_at = self._clock.now()

    def waiting_changed(self, autoscalers: Iterable[ObjectKey]) -> None:
        for autoscaler in autoscalers:
            self._report(autoscaler).has_changed = True
            self._busy.add(autoscaler)
            self.recount(autoscaler)

    def recount(self, autoscaler: ObjectKey) -> None:
        if autoscaler in self._busy:
            report = self._reports[autoscaler]
            self._queue.add_within(autoscaler, max(0.0, report.written_at + self._change_seconds - monotonic()))

    def servers_came(self, autoscaler: ObjectKey) -> None:
        if autoscaler in self._busy:
            for line in (autoscaler, *self._reports[autoscaler].received):
                self._demand.servers_came(line)

    def autoscaler_deleted(self, autoscaler: ObjectKey) -> None:
        self._demand.forget(autoscaler)
        self._busy.discard(autoscaler)
        if report := self._reports.pop(autoscaler, None):
            self._pass_on(autoscaler, report, {})

    def demand_changed(self, old: DemandRecord | None, new: DemandRecord | None) -> None:
        if new and new.is_gateways:
            self._report(new.autoscaler)  # Its replica may stop, and then this one has to renew the report.
            if new.last_request.at < self._clock.now() + MAX_CLOCK_SKEW_SECONDS:
                self._matchmakers.heard(new.autoscaler.namespace, new.last_request)
        elif new:
            self.recount(new.autoscaler)
        elif old and (report := self._reports.get(old.autoscaler)):
            if old.key == report.key and int(report.last_request.at) <= old.last_request.at:
                # Whoever deletes the objects says that matchmakers no longer come this way.
                report.last_request = LastRequest()
            self.recount(old.autoscaler)

    @property
    def _change_seconds(self) -> float:
        return max(_CHANGE_SECONDS, len(self._busy) / _CHANGES_PER_SECOND)

    @property
    def _idle_seconds(self) -> float:
        return min(MAX_TTL_SECONDS / 3, max(_IDLE_SECONDS, len(self._reports) / _IDLE_WRITES_PER_SECOND))

    def _report(self, autoscaler: ObjectKey) -> _Report:
        report = self._reports.get(autoscaler)
        if report is None:
            report = _Report(objects.object_key(autoscaler, "gateway", self._name))
            self._reports[autoscaler] = report
            self._queue.add(autoscaler, background=True)
        return report

    async def _sync(self, autoscaler: ObjectKey) -> float | None:
        """Writes the object if that is due. Returns the seconds until it should look again."""
        report = self._reports.get(autoscaler)
        record = self._watches.autoscaler(autoscaler)
        if report is None:
            return None
        if record is None:
            if not self._watches.has_read(autoscaler.namespace, AUTOSCALERS):
                return 1.0
            self.autoscaler_deleted(autoscaler)
            return None
        self._account_for_taken(autoscaler, report)
        figures = self._demand.figures(autoscaler)
        parties = self._count(autoscaler, report, figures)
        waiting = _waiting(parties)
        if figures.waiting or waiting or report.waiting:
            self._busy.add(autoscaler)
        else:
            self._busy.discard(autoscaler)
        due_in = self._seconds_to_write(autoscaler, report, figures, waiting)
        if due_in > _TIMER_SECONDS:
            report.failures = 0  # Another replica has renewed the report meanwhile.
        delay = max(due_in, report.retry_at - monotonic())
        if delay > _TIMER_SECONDS:
            return min(delay, _RENEW_WAITING_SECONDS if autoscaler in self._busy else self._idle_seconds)
        await self._try_to_write(record.sizer, report, figures, parties)
        return self._change_seconds

    def _account_for_taken(self, autoscaler: ObjectKey, report: _Report) -> None:
        """Looks for the request that took a server, once any other replica has had the time to write of it."""
        taken_at = report.taken_at
        if taken_at is None or self._clock.now() < taken_at + self._idle_seconds + WRITE_SECONDS:
            return
        report.taken_at = None
        if self._watches.is_fresh(autoscaler.namespace, DEMANDS):
            self._matchmakers.allocated(autoscaler.namespace, self._last_request(autoscaler, report), taken_at)

    def _count(self, autoscaler: ObjectKey, report: _Report, figures: Figures) -> Parties:
        watches = self._watches
        now = self._clock.now()
        queues = sum(
            not demand.is_gateways and demand.waiting > 0 and demand.lapses_at > now
            for demand in watches.demands_for(autoscaler)
        )
        requests = without_heads(figures.requests, queues)
        counted = count_waiting(autoscaler, requests, watches.options, watches.servers_left)
        own = counted.pop(autoscaler, Counter())
        self._pass_on(autoscaler, report, counted)
        return sum(report.received.values(), own)

    def _pass_on(self, autoscaler: ObjectKey, report: _Report, passed: dict[ObjectKey, Parties]) -> None:
        changed = [other for other in report.passed_on | passed if report.passed_on.get(other) != passed.get(other)]
        report.passed_on = passed
        for other in changed:
            received = self._report(other).received
            received.pop(autoscaler, None)
            if other in passed:
                received[autoscaler] = passed[other]
        self.waiting_changed(changed)

    def _seconds_to_write(self, autoscaler: ObjectKey, report: _Report, figures: Figures, waiting: int) -> float:
        age = monotonic() - report.written_at
        # The controller takes those who are served off a report, so the same number of other requests is news.
        if waiting != report.waiting or (waiting and report.has_changed):
            return self._change_seconds - age
        if waiting:
            return _RENEW_WAITING_SECONDS - age
        if _totals_of(figures) != report.line_totals:
            return self._idle_seconds - age
        now = self._clock.now()
        if now > self._last_request(autoscaler, report).at + REMEMBER_SECONDS:
            return inf
        return max(self._idle_seconds - age, self._turn_to_renew(autoscaler, report, now) - now)

    def _turn_to_renew(self, autoscaler: ObjectKey, report: _Report, now: float) -> float:
        """Returns when no other replica's report can be relied on any more. Replicas differ, so that one goes first."""
        share = 0.55 + 0.2 * crc32(report.key.name.encode()) / 2**32
        turns = (
            demand.renewed_at + share * (demand.lapses_at - demand.renewed_at)
            for demand in self._watches.demands_for(autoscaler)
            if demand.is_gateways and demand.key != report.key and demand.renewed_at < now + MAX_CLOCK_SKEW_SECONDS
        )
        return max(turns, default=now)

    def _last_request(self, autoscaler: ObjectKey, report: _Report) -> LastRequest:
        latest = self._clock.now() + MAX_CLOCK_SKEW_SECONDS
        requests = (demand.last_request for demand in self._watches.demands_for(autoscaler))
        return max([report.last_request, *(request for request in requests if request.at < latest)])

    async def _write_last(self, autoscaler: ObjectKey) -> None:
        """Withdraws those who waited here, since they will ask another replica, and saves the totals."""
        report = self._reports.get(autoscaler)
        record = self._watches.autoscaler(autoscaler)
        figures = self._demand.figures(autoscaler)
        if report and record and (autoscaler in self._busy or _totals_of(figures) != report.line_totals):
            await self._try_to_write(record.sizer, report, figures, Counter())

    async def _try_to_write(self, sizer: Sizer, report: _Report, figures: Figures, parties: Parties) -> None:
        waiting = _waiting(parties)
        namespace = sizer.key.namespace
        started = monotonic()
        report.has_changed = False
        try:
            async with asyncio.timeout(WRITE_SECONDS):
                await self._write(sizer, report, figures, parties)
        except (ClusterError, TimeoutError) as error:
            self.writes["failed"] += 1
            report.has_changed = True
            report.failures += 1
            most = _RENEW_WAITING_SECONDS if waiting else self._idle_seconds
            report.retry_at = monotonic() + backoff(report.failures, error, first=_CHANGE_SECONDS, most=most)
            # The object may hold either number now, so the next write is due whatever the line does meanwhile.
            report.waiting = max(report.waiting, waiting)
            cause = str(getattr(error, "status", "no answer"))
            if self._complaints.get(namespace) != cause:
                self._complaints[namespace] = cause
                why = objects.explained(error)
                log.warning("Can't report who waits for %s, though requests are still served: %s", sizer.key, why)
            return
        self.writes["ok"] += 1
        report.written_at = started
        report.waiting = waiting
        report.failures = 0
        if self._complaints.pop(namespace, None):
            log.info("Reporting who waits in %s again", namespace)

    async def _write(self, sizer: Sizer, report: _Report, figures: Figures, parties: Parties) -> None:
        waiting = _waiting(parties)
        now = to_micro_timestamp(self._clock.now())
        line_totals = _totals_of(figures)
        added = line_totals - report.line_totals
        last = self._last_request(sizer.key, report)
        is_vouched = waiting or self._matchmakers.vouches(sizer.key.namespace, last, self._clock.now())
        spec = {
            "waiting": waiting,
            "parties": _largest(parties) or None,
            "mayMissRequests": None if is_vouched else True,
            "renewTime": now,
            "ttlSeconds": DEFAULT_TTL_SECONDS if waiting else round(3 * self._idle_seconds),
            "longestWaitSeconds": round(min(figures.longest_wait, MAX_WAIT_SECONDS), 3) if waiting else None,
        }
        annotations = {LAST_REQUEST: to_timestamp(last.at), LAST_CLIENT: last.client}

        def body(since: str, totals: Waits) -> Json:
            counts = {"since": since, "served": _listed(totals.served), "gaveUp": _listed(totals.gave_up)}
            return objects.manifest(report.key, sizer, "gateway", spec | {"totals": counts}, annotations)

        client = self._client
        if report.since and not await objects.patch_if_there(
            client, report.key, body(report.since, report.totals + added)
        ):
            # The controller has seen what the deleted object held, so a new one starts with only the rest.
            report.since = ""
        if not report.since:
            report.totals = Waits()
            report.proposed_since = report.proposed_since or now
            if await objects.create_if_absent(client, report.key, body(report.proposed_since, added)):
                report.since = report.proposed_since
            else:
                await self._inherit(report)
                await client.patch(DEMANDS.path(*report.key), body(report.since, report.totals + added))
        report.proposed_since = ""
        report.totals += added
        report.line_totals = line_totals

    async def _inherit(self, report: _Report) -> None:
        """Goes on from the totals that an earlier process of this name has left, which the controller may not have."""
        stored = await self._client.get(DEMANDS.path(*report.key))
        report.since = report.proposed_since
        with suppress(ValueError, LookupError):
            totals = Totals.model_validate(stored["spec"]["totals"])
            if totals.since != report.proposed_since:
                report.since = totals.since
                served = [(count.seconds, count.requests) for count in totals.served]
                report.totals = Waits.of(served, [(count.seconds, count.requests) for count in totals.gave_up])
        report.proposed_since = ""


def _waiting(parties: Parties) -> int:
    return min(MAX_REQUESTS, units_in(parties))


def _largest(parties: Parties) -> list[Json]:
    """Lists the parties of more than one, as far as there is room. The rest count as single players."""
    listed: list[Json] = []
    left = MAX_REQUESTS
    for size, number in sorted(parties.items(), reverse=True):
        if size > 1 and size * number <= left and len(listed) < MAX_PARTY_SIZES:
            listed.append({"players": size, "requests": number})
            left -= size * number
    return listed


def _totals_of(figures: Figures) -> Waits:
    return Waits.of(figures.served.items(), figures.gave_up.items())


def _listed(buckets: Buckets) -> list[Json]:
    return [{"seconds": seconds, "requests": requests} for seconds, requests in buckets]
