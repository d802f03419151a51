"""Joins an autoscaler's reports with what happens to its servers, and keeps the outlook that follows."""

from math import ceil, inf

from crds.conditions import from_timestamp
from policies.census import Members
from policies.demand import Demand
from policies.demand.patience import Promise
from policies.model.room import counted_room
from policies.servers import ALLOCATED, Key
from policies.waiting.coverage import Coverage
from policies.waiting.expected import ExpectedRequests
from policies.waiting.lateness import Lateness
from policies.waiting.ledger import Ledger
from policies.waiting.outlook import NO_OUTLOOK, Outlook
from policies.waiting.overdue import OverdueStarts
from policies.waiting.passed_over import PassedOver
from policies.waiting.report import Report
from policies.waiting.startup import StartupTime

# Servers for expected requests are ordered so many deviations of a start-up early, and so many seconds besides.
_LEAD_DEVIATIONS = 2
_LEAD_SECONDS = 2
# The servers of a report that has lapsed are kept for one start-up and this long, in which its players can try again.
_RETRY_SECONDS = 5
# How often what fades with time is brought up to date.
_TIDY_SECONDS = 300.0


class WaitingTracker:
    """While it is not `is_active`, it needs to be told only of reports and starts."""

    def __init__(self, now: float) -> None:
        self.is_active = False
        self.unit: Key | None = None
        self.startup = StartupTime()
        # What Adaptive may count on. None while no report is fresh, or the reports seem to miss requests.
        self.promise: Promise | None = None
        # When time alone next changes the outlook.
        self.changes_at = inf
        self.expected = ExpectedRequests(now)

        self._reports: dict[str, Report] = {}
        self._ledger = Ledger()
        self._coverage = Coverage()
        self._passed_over = PassedOver()
        self._overdue = OverdueStarts()
        self._lateness: Lateness | None = None
        self._callout_spare = 0
        self._outlook = NO_OUTLOOK
        # Whether every fresh report says that it may miss requests, and whether one has been served since they did.
        self._is_in_doubt = False
        self._has_served_in_doubt = False
        self._updated_at = -inf
        self._is_stale = self._is_promise_stale = False
        self._tidied_at = now
        # The line's length as of the last report or serving.
        self._line = 0
        # Servings before this time were not seen, and have yet to be read from the servers. None once they have been.
        self._unread_before: float | None = None

    @property
    def lead_seconds(self) -> float:
        """How long before a request is due its server is ordered."""
        return ceil(self.startup.seconds + _LEAD_DEVIATIONS * self.startup.spread) + _LEAD_SECONDS

    def needs_servers(self, now: float) -> bool:
        """Whether `follow` has anything to learn from them."""
        if self._unread_before is not None or self._overdue.needs_servers or now >= self._overdue.look_at:
            return True
        return bool(self.unit and self.outlook(now).waiting)

    def for_another_target(self, now: float) -> "WaitingTracker":
        """Returns a tracker with the same reports, which are the autoscaler's, and nothing that the servers showed."""
        tracker = WaitingTracker(now)
        for name, report in self._reports.items():
            tracker.report(name, report, now, late=True)
        return tracker

    def set_goal(self, goal: tuple[float, float] | None) -> None:
        """Takes the shortest `maxWait` in the policy, in seconds, and the share of requests that may wait longer."""
        if goal != (self._lateness and self._lateness.goal):
            self._lateness = Lateness(*goal) if goal else None
            self._coverage = Coverage()
            self._is_promise_stale = True

    def set_unit(self, unit: Key | None) -> None:
        if unit != self.unit:
            self.unit = unit
            self._ledger.forget_servings()
            self._passed_over.line_ended()
            self.promise = None
            self._is_stale = self._is_promise_stale = True

    def set_callout_spare(self, servers: int) -> None:
        self._callout_spare = servers
        self._is_stale = True

    def started(self, seconds: float) -> None:
        self.startup.note(seconds)
        self._is_promise_stale = True
        if self.expected.ramps:
            self._is_stale = True

    def report(self, name: str, report: Report | None, now: float, *, late: bool) -> int:
        """Returns how many requests have come by this report, besides those that were expected."""
        if report is None:
            if self._reports.pop(name, None) is None:
                return 0
        else:
            self._reports[name] = report
        if not self.is_active:
            self._begin(now)
        self._ledger.report(name, report, now, late=late)
        self.expected.report(name, report.expected if report else (), now)
        self._is_promise_stale |= self._coverage.report(name, report)
        self._is_stale = True
        return self._came(max(0, self._line_change(now)), now)

    def served(self, number: int, now: float) -> int:
        """Returns how many of these requests were neither in the line nor expected."""
        self._coverage.served(now)
        if self._is_in_doubt:  # If the request did reach a reporter, its next report ends the doubt.
            self._has_served_in_doubt = True
            self._is_promise_stale = True
        self._overdue.to_serve -= number
        unreported = self._ledger.served(number, now)
        self._is_stale = True
        return self._came(max(0, unreported + self._line_change(now)), now)

    def note_rate(self, demand: Demand | None, now: float) -> None:
        """Takes what Adaptive has learned, just after a request has come."""
        if demand and self._lateness:
            together = demand.batches.size
            self._coverage.arrived(now, demand.rate / together, demand.evidence / together)

    def follow(self, members: Members, now: float) -> None:
        """Looks at the servers, before a decision."""
        unit = self.unit
        if self._unread_before is not None:
            self._read_servings(members, self._unread_before)
            self._unread_before = None
            self._line = self._ledger.balance(now).waiting
        if unit and self.outlook(now).waiting:
            before = self._passed_over.slots
            self._passed_over.note(counted_room(members, unit, allocated_only=True), self._ledger.last_counted_at())
            self._is_stale = self._passed_over.slots != before
        self.outlook(now)  # That tells whether a look is due.
        if self._overdue.needs_servers:
            self._overdue.follow(members, self.startup, now)
            self._is_stale = True

    def tick(self, now: float) -> None:
        if self._coverage.needs_check(now):
            self._coverage.check(now, self._ledger.fresh_reports(now), self.lead_seconds)
            self._is_promise_stale = True
        if not 0 <= now - self._tidied_at < _TIDY_SECONDS:
            self._tidied_at = now
            self.expected.forget_past(now)
            self._is_promise_stale = True

    def outlook(self, now: float) -> Outlook:
        """Returns the same object for as long as nothing in it changes."""
        if self._is_stale or not self._updated_at <= now < self.changes_at:
            self._update(now)
        if self._is_promise_stale:
            self._update_promise(now)
        return self._outlook

    def _begin(self, now: float) -> None:
        self.is_active = True
        self._unread_before = now
        self._ledger = Ledger()
        self.expected = ExpectedRequests(now)

    def _read_servings(self, members: Members, before: float) -> None:
        """Agones notes on each server when it last allocated it, which tells of servings that we were not watching."""
        stamps = [from_timestamp(server.last_allocated) for server in members.pinned.values() if server.last_allocated]
        times = [at for at in stamps if at is not None and at <= before]
        self._ledger.served_earlier(times)
        in_use = members.states[ALLOCATED]
        if not in_use or (self.unit is None and len(stamps) >= in_use):
            self.expected.arrivals.add_earlier(times)
            self.expected.arrivals.known_since = -inf
        self._is_stale = True

    def _line_change(self, now: float) -> int:
        waiting = self.outlook(now).waiting
        change = waiting - self._line
        self._line = waiting
        if change and self._lateness:
            self._is_promise_stale |= self._lateness.line_changed(change, now)
        return change

    def _came(self, number: int, now: float) -> int:
        if not number:
            return 0
        if self._lateness:
            self._lateness.came(number)
        if self.expected.ramps:
            self._is_stale = True
        return self.expected.arrive(number, now)

    def _update_promise(self, now: float) -> None:
        self._is_promise_stale = False
        promise = None
        if self._outlook.is_reported and not self._has_served_in_doubt and self._coverage.is_whole(now):
            share = self._lateness.share_of_wait(now) if self._lateness else 1.0
            spread = round(self.startup.spread, 1)
            promise = Promise(round(self.startup.seconds, 1), spread, share, bool(self._lateness), self._is_in_doubt)
        if promise != self.promise:
            self.promise = promise

    def _update(self, now: float) -> None:
        self._is_stale = False
        self._updated_at = now
        self._ledger.linger_seconds = self.startup.seconds + _RETRY_SECONDS
        balance = self._ledger.balance(now)
        self.changes_at = balance.changes_at
        if balance.is_in_doubt != self._is_in_doubt:
            self._is_in_doubt = balance.is_in_doubt
            self._has_served_in_doubt = False
            self._is_promise_stale = True
        expected = 0
        if self.expected.ramps:
            lead = self.lead_seconds
            expected = self.expected.to_order(lead, now)
            self.changes_at = min(self.changes_at, self.expected.next_change(lead, now))
        if balance.waiting:
            self._overdue.line_goes_on(balance.waiting, now, self.startup)
            self.changes_at = min(self.changes_at, self._overdue.look_at)
        else:
            self._passed_over.line_ended()
            self._overdue.line_ended()
        outlook = Outlook(
            waiting=balance.waiting,
            expected=expected,
            is_reported=balance.is_reported,
            unit=self.unit,
            parties=balance.parties if self.unit else (),
            at_most=balance.at_most + expected,
            passed_over=self._passed_over.slots,
            callout_spare=self._callout_spare if balance.at_most else 0,
            overdue=self._overdue.names if balance.at_most else (),
        )
        if not self._reports and self._ledger.is_empty and not outlook.at_most:
            self.is_active = False
            self._line = 0
            self._unread_before = None
            outlook = NO_OUTLOOK
        if outlook != self._outlook:
            self._is_promise_stale |= outlook.is_reported != self._outlook.is_reported
            self._outlook = outlook
