"""Guesses whose retry an attempt is, among absent tickets that nothing but timing tells apart.

An attempt is new only if nobody who is away could have made it. So if pauses vary, the count is the most that were
here at once: 20 tickets that pause briefly make the same calls as 30 that pause for longer.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable
from itertools import chain

from autoscaler.gateway.line.pauses import usual_pause
from autoscaler.gateway.line.tickets import Ticket

# How many arrivals and departures are kept for finding the pause, and how often it is looked for.
_ARRIVALS = 32
_DEPARTURES = 256
_REVIEW_SECONDS = 0.5
# A retry may come this much sooner than the usual pause, since a departure may be noticed late.
EARLY = 0.05
# Below this share of the highest rate of retries for each ticket, some of the tickets have probably gone.
_STEADY_SHARE = 0.85


class Absences:
    __slots__ = ("_arrivals", "_departures", "_found_at", "_retries", "_reviewed_at", "_top_rate", "away", "pause")

    def __init__(self) -> None:
        self.away: dict[Ticket, None] = {}  # In the order in which they left.
        self.pause = 0.0
        self._arrivals: list[float] = []
        self._departures: list[float] = []
        self._found_at = -math.inf
        self._reviewed_at = -math.inf
        self._retries: list[float] = []  # Those of the last retry window.
        self._top_rate = 0.0

    def leave(self, ticket: Ticket, now: float) -> None:
        self.away[ticket] = None
        self._departures.append(now)
        del self._departures[:-_DEPARTURES]

    def come_back(self, ticket: Ticket) -> None:
        self.away.pop(ticket, None)

    def guess(self, tickets: int, now: float, window: float, preferred: Iterable[Ticket] = ()) -> Ticket | None:
        """Returns the absent ticket that a new attempt continues, if any. `tickets` includes those that are here."""
        if not self._departures:
            return None
        self._arrivals.append(now)
        del self._arrivals[:-_ARRIVALS]
        if self.away and now >= self._reviewed_at + _REVIEW_SECONDS:
            self._review_pause(tickets, now, window)
        has_pause = now <= self._found_at + 2 * window
        if not has_pause:
            self.pause = 0
        if not self.away:
            self._top_rate = 0  # One ticket more shares the same retries.
            return None
        # If pauses vary, few of the tickets are here at once, and only taking them in turn keeps them all. But that
        # lets a few clients keep alive the tickets of many. So at any sign of that, whoever left last is taken.
        is_steady = self._note_retry(tickets, now, window)
        is_backed_up = now - next(iter(self.away)).left_at > window / 2
        in_order = iter(self.away) if is_steady and not is_backed_up and not has_pause else reversed(self.away)
        left_by = now - self.pause + EARLY
        return next((ticket for ticket in chain(preferred, in_order) if ticket.left_at <= left_by), None)

    def _note_retry(self, tickets: int, now: float, window: float) -> bool:
        """Returns whether each ticket is retried about as often as ever."""
        self._retries.append(now)
        del self._retries[: bisect_left(self._retries, now - window)]
        rate = len(self._retries) / tickets
        self._top_rate = max(self._top_rate, rate)
        return rate >= _STEADY_SHARE * self._top_rate

    def _review_pause(self, tickets: int, now: float, window: float) -> None:
        self._reviewed_at = now
        # One ticket alone has nobody to be mistaken for, so it may come back whenever it likes.
        pause = usual_pause(self._departures, self._arrivals, window) if tickets > 1 else 0
        if pause is not None:
            self.pause = pause
            self._found_at = now
