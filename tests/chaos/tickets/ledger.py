"""The ledger of tickets. It goes by the matchmaker's calls, the servers' annotations and the allocator's log."""

import json
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from math import inf

from autoscaler.sandbox.stand_in import name_of
from tests.chaos.ledger import annotation
from tests.chaos.tickets.calls import TICKET, Outcome

# The allocator stamps a server with this just before it sends the update.
_ALLOCATED_AT = "agones.dev/last-allocated"
_ANSWER = "allocation response is being sent"
_FAILED_UPDATE = "could not update the selected GameServer"
# The allocator may still serve a call whose caller has gone, in its next batch.
_BATCH_SECONDS = 1.0
# The gateway needs this long to learn that a client has hung up.
_NOTICE_SECONDS = 0.2


class Down(StrEnum):
    GATEWAY_KILLED = "the gateway was killed"
    GATEWAY_STOPPED = "the gateway was stopped"
    ALLOCATOR_KILLED = "the allocator was killed"
    API_SERVER = "the API server was down"


class Cause(StrEnum):
    """Says why the matchmaker was never told of a server that was allocated for its ticket."""

    ALLOCATOR = "the allocator took an update that had worked for a failure"
    BROKEN_CALL = "a kill broke the call as it was served"
    CROSSED = "the client hung up as the answer came, and had sent no key"
    NOT_COLLECTED = "the client hung up, and did not ask again"
    NOT_KEPT = "the client hung up, and the gateway ended before it asked again"
    GATEWAY = "the gateway, or nothing that is known"


@dataclass
class Outage:
    what: Down
    began: float
    ended: float = inf


@dataclass
class Ticket:
    calls: list = field(default_factory=list)
    # When each server was allocated for it, by name.
    servers: dict = field(default_factory=dict)
    # When the allocator logged that an update for it had failed.
    failed_updates: list = field(default_factory=list)
    # When it logged its answer, by the server's name.
    answers: dict = field(default_factory=dict)
    # Its calls have an Idempotency-Key.
    has_key: bool = False

    @property
    def told(self):
        """The server that the matchmaker was given, or None."""
        return next((call.text for call in self.calls if call.outcome is Outcome.SERVED), None)


def _seconds(text):
    return datetime.fromisoformat(text).timestamp()


class TicketLedger:
    def __init__(self):
        self.tickets = defaultdict(Ticket)
        self.outages = []

    @contextmanager
    def outage(self, what):
        outage = Outage(what, time.time())
        self.outages.append(outage)
        yield
        outage.ended = time.time()

    def note_server(self, server):
        """Is given each version of each server."""
        ticket = annotation(server, TICKET)
        if ticket:
            self.tickets[ticket].servers.setdefault(name_of(server), _seconds(annotation(server, _ALLOCATED_AT)))

    def read_allocator_log(self, log):
        for line in log.read_text(errors="replace").splitlines():
            if TICKET not in line:
                continue
            entry = json.loads(line)
            if _FAILED_UPDATE in line:
                ticket = self.tickets.get(entry["gsa"]["spec"]["metadata"]["annotations"][TICKET], Ticket())
                ticket.failed_updates.append(_seconds(entry["time"]))
            elif _ANSWER in line:
                response = entry["response"]
                ticket = self.tickets.get(response["metadata"]["annotations"][TICKET], Ticket())
                ticket.answers[response["gameServerName"]] = _seconds(entry["time"])

    def untold(self):
        """Returns the ticket's id, the name and the cause for each server that the matchmaker was not told of."""
        return [
            (ticket_id, name, self._cause(ticket, name))
            for ticket_id, ticket in self.tickets.items()
            for name in ticket.servers
            if name != ticket.told
        ]

    def counts(self):
        tickets = self.tickets.values()
        counts = Counter(
            f"calls {call.outcome.name.lower().replace('_', ' ')}" for ticket in tickets for call in ticket.calls
        )
        counts["tickets"] = len(tickets)
        counts["tickets with two servers"] = sum(len(ticket.servers) > 1 for ticket in tickets)
        counts.update(f"servers that nobody was told of ({cause})" for _, _, cause in self.untold())
        return counts

    def problems(self):
        found = [
            f"{name} was allocated for ticket {ticket_id}, which was not told: {self.tickets[ticket_id]}"
            for ticket_id, name, cause in self.untold()
            if cause is Cause.GATEWAY
        ]
        for ticket_id, ticket in self.tickets.items():
            if ticket.told and ticket.told not in ticket.servers:
                found.append(f"ticket {ticket_id} was given {ticket.told}, which was not allocated for it")
            for call in ticket.calls:
                if call.outcome is Outcome.SILENT:
                    found.append(f"a call for ticket {ticket_id} got no answer in {call.ended - call.began:.0f} s")
                elif call.outcome is Outcome.BROKEN and not self._was_killed_during(call):
                    found.append(f"a call for ticket {ticket_id} broke while nothing was killed: {call}")
        return found

    def _was_down(self, began, ended, *kinds):
        return any(outage.what in kinds and outage.began <= ended and began <= outage.ended for outage in self.outages)

    def _was_killed_during(self, call):
        return self._was_down(call.began, call.ended, Down.GATEWAY_KILLED, Down.ALLOCATOR_KILLED)

    def _cause(self, ticket, name):
        allocated_at = ticket.servers[name]
        failed_at = min((moment for moment in ticket.failed_updates if moment >= allocated_at), default=None)
        if failed_at and self._was_down(allocated_at, failed_at, Down.API_SERVER):
            return Cause.ALLOCATOR

        for call in ticket.calls:
            if call.began <= allocated_at <= call.ended + _BATCH_SECONDS:
                if call.outcome is Outcome.FAILED and self._was_down(allocated_at, call.ended, Down.API_SERVER):
                    return Cause.ALLOCATOR
                if call.outcome is Outcome.BROKEN and self._was_killed_during(call):
                    return Cause.BROKEN_CALL

        # What is left is a server that the gateway got for a client that hung up. It has to keep that for the retry.
        sent = [call for call in ticket.calls if call.outcome is not Outcome.NOT_SENT]
        earlier = [call for call in sent if call.began <= allocated_at]
        if not earlier or earlier[-1].outcome is not Outcome.HUNG_UP:
            return Cause.GATEWAY
        left = earlier[-1]
        answered = (Outcome.SERVED, Outcome.REFUSED)
        back = next((call for call in ticket.calls if call.began >= left.ended and call.outcome in answered), None)
        if back is None:
            return Cause.NOT_COLLECTED
        if self._was_down(left.ended, back.ended, Down.GATEWAY_KILLED, Down.GATEWAY_STOPPED):
            return Cause.NOT_KEPT
        if self._was_down(allocated_at, allocated_at + _BATCH_SECONDS, Down.ALLOCATOR_KILLED):
            return Cause.BROKEN_CALL
        # The gateway sends the server to the call that is open when it gets it, or else to the next.
        answered_at = ticket.answers.get(name, allocated_at)
        receiver = next((call for call in sent if answered_at <= call.ended + _NOTICE_SECONDS), back)
        return Cause.CROSSED if receiver.outcome is Outcome.HUNG_UP and not ticket.has_key else Cause.GATEWAY
