"""Tells whether the reports miss requests, as when a matchmaker goes round the gateway, which then says that none wait.

There are two signs. Where the reporters keep totals, they count plainly fewer requests than we see served. Or requests
stop too suddenly for chance, since with no spare server an unreported one can't be seen. A buffer is then kept for long
enough to find out, and stays if it is used while the reports say nothing.
"""

from collections import deque
from math import expm1, inf
from typing import NamedTuple

from policies.waiting.report import Report

_MARK_SECONDS = 10.0
_COMPARED_SECONDS = 600.0
# The totals may be this far behind, and miss so many requests besides.
_TOTALS_LAG_SECONDS = 30.0
_MISSED_REQUESTS = 2
_MISSED_SHARE = 0.1
# A silence is suspect once it has lasted this long, and its chance is below one in e to this power.
_MIN_SILENCE_SECONDS = 120.0
_SURPRISE = 14.0
# The buffer then stays Ready for this long. If it is used, it stays for the longer time.
_PROBE_SECONDS = 30.0
_SUSPECT_SECONDS = 1800.0


class _Mark(NamedTuple):
    at: float
    seen: int
    counted: int


class Coverage:
    def __init__(self) -> None:
        # Servings since we began: as we saw them, and by the reporters' totals.
        self._seen = 0
        self._counted = 0
        self._totals: dict[str, tuple[str, int]] = {}
        self._marks: deque[_Mark] = deque()
        self._totals_fall_short = False
        # When the silence since the last request becomes suspect, and until when the reports are.
        self._suspect_from = inf
        self._suspect_until = -inf

    def is_whole(self, now: float) -> bool:
        return not self._totals_fall_short and now >= self._suspect_until

    def needs_check(self, now: float) -> bool:
        return bool(self._totals or self._marks) or now >= self._suspect_from or self._suspect_until > -inf

    def report(self, name: str, report: Report | None) -> bool:
        """Returns whether it ends a suspicion, by showing that requests do reach the reporter."""
        suspect_until = self._suspect_until
        old = self._totals.pop(name, None)
        if report and report.served is not None:
            self._totals[name] = report.served_since, report.served
            if old:
                more = report.served - old[1] if old[0] == report.served_since else report.served
                self._counted += max(0, more)
                if more > 0:
                    self._suspect_until = -inf
        if report and report.waiting:
            self._suspect_until = -inf
        return self._suspect_until != suspect_until

    def served(self, now: float) -> None:
        """Notes one change to a server that served at least one request."""
        self._seen += 1
        if now < self._suspect_until:
            self._suspect_until = now + _SUSPECT_SECONDS

    def arrived(self, now: float, rate: float, evidence: float) -> None:
        """Notes a request. `rate` is that of independent arrivals a second, and rests on `evidence` of them."""
        # Allowing for doubt about the rate, a silence of t has a chance of (1 + rate * t / evidence) ** -evidence.
        exponent = _SURPRISE / evidence
        seconds = evidence / rate * expm1(exponent) if exponent < _SURPRISE else inf
        self._suspect_from = now + max(_MIN_SILENCE_SECONDS, seconds)

    def check(self, now: float, fresh: list[Report], startup_seconds: float) -> None:
        if now >= self._suspect_until:
            self._suspect_until = -inf
        if now >= self._suspect_from:
            self._suspect_from = inf
            self._suspect_until = max(self._suspect_until, now + startup_seconds + _PROBE_SECONDS)
        marks = self._marks
        if not (self._totals and fresh) or any(report.served is None for report in fresh):
            marks.clear()
            self._totals_fall_short = False
            return
        if marks and 0 <= now - marks[-1].at < _MARK_SECONDS:
            return
        marks.append(_Mark(now, self._seen, self._counted))
        while len(marks) > 2 and marks[1].at < now - _COMPARED_SECONDS:
            marks.popleft()
        settled = next((mark for mark in reversed(marks) if mark.at <= now - _TOTALS_LAG_SECONDS), marks[0])
        seen = settled.seen - marks[0].seen
        self._totals_fall_short = seen - (self._counted - marks[0].counted) > _MISSED_REQUESTS + _MISSED_SHARE * seen
