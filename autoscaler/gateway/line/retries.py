"""Finds the ticket that an attempt continues.

Tickets with one key are *twins*: the same request from the same client. Nothing tells them apart, and a server that
was allocated for one is exactly what another asked for, so they may stand in for each other.

A client that puts the time in its metadata has a new key with each attempt. Its retry can't be told from a newcomer, so
it gets a new ticket. But either way there is no sign of one more who waits, so the two count as one.
"""

import math

from autoscaler.gateway.line.absences import EARLY, Absences
from autoscaler.gateway.line.tickets import Ticket

# A retry may be seen this long before the departure, since that may be noticed late.
_OVERLAP = 0.1


class Twins(Absences):
    """The tickets of one key."""

    __slots__ = ("owed", "tickets")

    def __init__(self) -> None:
        super().__init__()
        self.tickets: dict[Ticket, None] = {}  # In the order in which they came.
        self.owed: list[Ticket] = []  # Those that left a call in flight, or have a server.

    def leave(self, ticket: Ticket, now: float) -> None:
        super().leave(ticket, now)
        if ticket.server or ticket.called_at is not None:
            self.owed.append(ticket)

    def claim(self, now: float, window: float) -> Ticket | None:
        """Returns the ticket that a new attempt continues, if any, which is then no longer away."""
        self.owed = [ticket for ticket in self.owed if ticket.server or ticket.called_at is not None]
        ticket = self.guess(len(self.tickets), now, window, self.owed)
        ticket = ticket or next((other for other in self.away if other.stands_in), None)
        if ticket:
            self.come_back(ticket)
        return ticket

    def come_back(self, ticket: Ticket) -> None:
        super().come_back(ticket)
        if ticket in self.owed:
            self.owed.remove(ticket)

    def early_retry_of(self, ticket: Ticket, now: float) -> Ticket | None:
        """Returns a twin that came just before `ticket` hung up, and so is most likely its retry."""
        newest = next(reversed(self.tickets))
        is_new = newest is not ticket and newest.since >= now - _OVERLAP
        if is_new and newest.attempt and newest.called_at is None and self.pause <= EARLY:
            return newest
        return None

    def with_server(self) -> Ticket | None:
        return next((ticket for ticket in self.owed if ticket.server), None)

    def first_held(self) -> Ticket | None:
        return next((ticket for ticket in self.tickets if ticket.attempt and ticket.called_at is None), None)


class Predecessors(Absences):
    """A queue's unnamed tickets whose clients ran out of time, and may ask again under another key."""

    __slots__ = ("_same_key_at", "_succeeded")

    def __init__(self) -> None:
        super().__init__()
        self._succeeded: set[Ticket] = set()
        self._same_key_at = -math.inf  # When one of the queue's clients last asked again with an equal request.

    def come_back(self, ticket: Ticket) -> None:
        super().come_back(ticket)
        self._succeeded.discard(ticket)

    def arrive(self, ticket: Ticket, now: float, window: float) -> None:
        """Lets a new ticket count in the stead of an absent one, unless retries here are known by their keys."""
        if ticket.left_at > -math.inf:
            self._same_key_at = now
            self.come_back(ticket)
        elif now >= self._same_key_at + 2 * window:
            tickets = ticket.queue.tickets - len(self._succeeded) - 1  # The new one is among the queue's.
            if earlier := self.guess(tickets, now, window):
                self.come_back(earlier)
                self._succeeded.add(earlier)
                earlier.successor = ticket
