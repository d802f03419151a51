"""Works out how many of the requests that are known in advance need a server to be ordered now.

Those are the ones that are due within one start-up, and the overdue, less those who have come. A request does not say
whether it was expected. So any makes up for one that is overdue, but only those beyond the usual traffic are early.
"""

from math import ceil, floor, inf
from typing import NamedTuple

from policies.waiting.arrivals import Arrivals
from policies.waiting.report import Ramp

# Requests may come this long before their time, and have their servers kept for this long after it.
_EARLY_SECONDS = 10.0
_OVERDUE_SECONDS = 60.0
# The usual traffic is that of this long before a ramp. It is taken to be none if much less of that time was watched.
_USUAL_SECONDS = 300.0
_MIN_USUAL_SECONDS = 30.0
_MAX_USUAL_SAVED = 5.0
# In case the clock is set back.
_MAX_LEAD_SECONDS = 3600.0


def _due(ramp: Ramp, moment: float) -> float:
    """Returns how many of a ramp's requests have come by this time, if all goes to plan."""
    if moment >= ramp.at + ramp.over:
        return ramp.requests
    return ramp.requests * (moment - ramp.at) / ramp.over if moment > ramp.at else 0.0


def _all_due(ramps: list[Ramp], moment: float) -> float:
    return sum(_due(ramp, moment) for ramp in ramps)


class _Progress(NamedTuple):
    """Says how far the ramps that have begun have got."""

    ramps: list[Ramp]
    # All requests since the first of them began, and how many of those are the usual traffic.
    come: float
    usual: float
    usual_rate: float


class ExpectedRequests:
    def __init__(self, now: float) -> None:
        self.arrivals = Arrivals(now)
        self._by_report: dict[str, tuple[Ramp, ...]] = {}
        # Those that are not over, and by each one's time, from when requests count towards it.
        self.ramps: list[Ramp] = []
        self._opens_at: dict[float, float] = {}
        # Servers have been ordered for the requests up to this time.
        self._reach = -inf
        # How many requests of the usual traffic are owed, as of a time.
        self._usual_saved = 0.0
        self._usual_saved_at = now

    def report(self, name: str, ramps: tuple[Ramp, ...], now: float) -> None:
        if ramps == self._by_report.get(name, ()):
            return
        if ramps:
            self._by_report[name] = ramps
        else:
            del self._by_report[name]
        self.ramps = [ramp for ramps in self._by_report.values() for ramp in ramps if ramp.requests]
        # Whoever came before a ramp was announced is not early for it.
        self._opens_at = {
            ramp.at: self._opens_at.get(ramp.at, min(ramp.at, max(ramp.at - _EARLY_SECONDS, now)))
            for ramp in self.ramps
        }
        self.forget_past(now)

    def forget_past(self, now: float) -> None:
        if self.ramps:
            self.ramps = [ramp for ramp in self.ramps if now < ramp.at + ramp.over + _OVERDUE_SECONDS]
        first = min([now, *(ramp.at for ramp in self.ramps)])
        self.arrivals.forget_before(first - _OVERDUE_SECONDS - _USUAL_SECONDS)

    def due_by(self, moment: float, now: float) -> int:
        """Returns how many requests are to come between now and `moment`."""
        if not self.ramps:
            return 0
        begun, come, usual, _ = self._progress(now)
        due = _all_due(begun, now)
        overdue = max(0.0, due - max(come, _all_due(begun, now - _OVERDUE_SECONDS)))
        # A ramp that goes on is not cut short, since the extra requests may be another's, or an unannounced crowd.
        ending = [ramp for ramp in begun if ramp.at + ramp.over <= now + _EARLY_SECONDS]
        early = max(0.0, min(come - usual - due, _all_due(ending, inf) - _all_due(ending, now)))
        to_come = max(0.0, _all_due(begun, moment) - due - early)
        later = _all_due([ramp for ramp in self.ramps if now < self._opens_at[ramp.at]], moment)
        return ceil(overdue + to_come + later - 1e-3)

    def to_order(self, lead_seconds: float, now: float) -> int:
        """Returns how many requests need their servers now. One that did stays so, though the lead time may fall."""
        self._reach = max(now + lead_seconds + 1e-6, min(self._reach, now + _MAX_LEAD_SECONDS))
        return self.due_by(self._reach, now)

    def next_change(self, lead_seconds: float, now: float) -> float:
        """Returns when time alone may next change who is due within `lead_seconds`. A ramp moves once a second."""
        changes_at = inf
        for ramp in self.ramps:
            end = ramp.at + ramp.over + _OVERDUE_SECONDS
            if now < ramp.at - lead_seconds and self._reach < ramp.at:
                changes_at = min(changes_at, ramp.at - lead_seconds)
            elif now < end:
                changes_at = min(changes_at, floor(now) + 1 if ramp.over else end)
        return changes_at

    def arrive(self, number: int, now: float) -> int:
        """Notes requests that have come. Returns how many of them were not expected."""
        progress = self._progress(now) if self.ramps else None
        self.arrivals.add(number, now)
        if progress is None or not progress.ramps:
            return number
        saved = self._usual_saved + progress.usual_rate * (now - self._usual_saved_at)
        usual = min(number, floor(saved))
        self._usual_saved = min(_MAX_USUAL_SAVED, saved - usual)
        self._usual_saved_at = now
        outstanding = _all_due(progress.ramps, now + _EARLY_SECONDS) + progress.usual - progress.come
        return max(usual, number - max(0, floor(outstanding + 1e-6)))

    def _progress(self, now: float) -> _Progress:
        begun = [ramp for ramp in self.ramps if self._opens_at[ramp.at] <= now < ramp.at + ramp.over + _OVERDUE_SECONDS]
        if not begun:
            self._usual_saved_at = now
            return _Progress(begun, 0.0, 0.0, 0.0)
        start = min(self._opens_at[ramp.at] for ramp in begun)
        arrivals = self.arrivals
        if start < arrivals.known_since:  # What we have not seen is taken to have gone to plan.
            come = _all_due(begun, arrivals.known_since) + arrivals.since(arrivals.known_since)
            return _Progress(begun, come, 0.0, 0.0)
        come = arrivals.since(start)
        watched = min(_USUAL_SECONDS, start - arrivals.known_since)
        rate = (arrivals.since(start - watched) - come) / watched if watched >= _MIN_USUAL_SECONDS else 0.0
        return _Progress(begun, come, min(come, rate * (now - start)), rate)
