"""Finds the ticket that an attempt continues.

Tickets with one key are *twins*: the same request from the same client. Nothing tells them apart, and a server that
was allocated for one is exactly what another asked for, so they may stand in for each other.
"""

import math
from itertools import chain

from autoscaler.gateway.line.pauses import usual_pause
from autoscaler.gateway.line.tickets import Ticket

# How many arrivals and departures are kept for finding the pause, and how often it is looked for.
_ARRIVALS = 32
_DEPARTURES = 256
_REVIEW_SECONDS = 0.5
# A retry may come this much sooner than the usual pause, since a departure may be noticed late.
_EARLY = 0.05
# For the same reason, a retry may be seen this long before the departure.
_OVERLAP = 0.1


class Twins:
    """The tickets of one key."""

    __slots__ = ("_arrivals", "_departures", "_found_at", "_pause", "_reviewed_at", "away", "owed", "tickets")

    def __init__(self) -> None:
        self.tickets: dict[Ticket, None] = {}  # In the order in which they came.
        self.away: list[Ticket] = []  # In the order in which they left.
        self.owed: list[Ticket] = []  # Those that left a call in flight, or have a server.
        self._arrivals: list[float] = []
        self._departures: list[float] = []
        self._pause = 0.0
        self._found_at = -math.inf
        self._reviewed_at = -math.inf

    def leave(self, ticket: Ticket, now: float) -> None:
        self.away.append(ticket)
        if ticket.server or ticket.called_at is not None:
            self.owed.append(ticket)
        self._departures.append(now)
        del self._departures[:-_DEPARTURES]

    def claim(self, now: float, window: float) -> Ticket | None:
        """Returns the ticket that a new attempt continues, if any, which is then no longer away."""
        if self._departures:
            self._arrivals.append(now)
            del self._arrivals[:-_ARRIVALS]
        ticket = self._choose(now, window)
        if ticket:
            self.come_back(ticket)
        return ticket

    def come_back(self, ticket: Ticket) -> None:
        for group in (self.away, self.owed):
            if ticket in group:
                group.remove(ticket)

    def early_retry_of(self, ticket: Ticket, now: float) -> Ticket | None:
        """Returns a twin that came just before `ticket` hung up, and so is most likely its retry."""
        newest = next(reversed(self.tickets))
        is_new = newest is not ticket and newest.since >= now - _OVERLAP
        if is_new and newest.attempt and newest.called_at is None and self._pause <= _EARLY:
            return newest
        return None

    def with_server(self) -> Ticket | None:
        return next((ticket for ticket in self.owed if ticket.server), None)

    def first_held(self) -> Ticket | None:
        return next((ticket for ticket in self.tickets if ticket.attempt and ticket.called_at is None), None)

    def _choose(self, now: float, window: float) -> Ticket | None:
        self.owed = [ticket for ticket in self.owed if ticket.server or ticket.called_at is not None]
        if self.away and now >= self._reviewed_at + _REVIEW_SECONDS:
            self._review_pause(now, window)
        if now > self._found_at + 2 * window:
            self._pause = 0
        # Whoever left last is preferred. Taking them in turn would let a few clients keep alive the tickets of many.
        left_by = now - self._pause + _EARLY
        due = (ticket for ticket in chain(self.owed, reversed(self.away)) if ticket.left_at <= left_by)
        return next(chain(due, (ticket for ticket in self.away if ticket.stands_in)), None)

    def _review_pause(self, now: float, window: float) -> None:
        self._reviewed_at = now
        # One ticket alone has no twin to be mistaken for, so it may come back whenever it likes.
        pause = usual_pause(self._departures, self._arrivals, window) if len(self.tickets) > 1 else 0
        if pause is not None:
            self._pause = pause
            self._found_at = now
