"""Defines the line's state: attempts, tickets and queues."""

import math
from bisect import bisect_left, insort
from dataclasses import dataclass, field
from operator import attrgetter

from autoscaler.gateway.demand import Route
from autoscaler.gateway.line.patience import Patience
from autoscaler.gateway.messages import Message, Reply
from autoscaler.gateway.request import Request

_PLACE = attrgetter("place")


@dataclass(eq=False, slots=True)
class Attempt:
    """One call of a client. Its times are on the driver's clock."""

    key: bytes  # Equal for the same request from the same client, and for no other.
    request: Request
    message: Message
    hold_until: float  # A call in flight at this time is still waited for.
    answer_by: float = math.inf  # A later answer would not reach the client before its deadline.
    has_room: bool = True  # False while the process is short of open files.
    is_named: bool = False  # Whether the client has named its ticket, which then has no twins.
    ticket: "Ticket | None" = None

    @property
    def ends_at(self) -> float:
        return min(self.hold_until, self.answer_by)


@dataclass(eq=False, slots=True)
class Ticket:
    key: bytes
    queue: "Queue"
    place: int  # Lower is earlier, across all queues.
    since: float
    is_named: bool
    attempt: Attempt | None = None  # None while the client is away.
    left_at: float = -math.inf
    called_at: float | None = None  # Set while a call is in flight.
    server: Reply | None = None  # A server that was allocated while the client was away.
    held_bytes: int | None = None  # Set while its attempt counts against the limits.
    stands_in: bool = False  # Whether it waits for the retry of a twin, whose server its own client took.
    successor: "Ticket | None" = None  # A ticket that came while it was away, and may be its retry.
    has_waited: bool = False
    has_hung_up: bool = False  # Whether its latest attempt ended so.
    has_failed: bool = False  # Whether any call for it has.
    is_tallied: bool = False
    due_at: float = math.inf  # When its attempt is refused or, if the client is away, when it is forgotten.

    @property
    def is_replaced(self) -> bool:
        """Whether its successor counts in its stead, or has been served."""
        return self.successor is not None and (self.successor.has_waited or self.successor.is_tallied)


@dataclass(eq=False, slots=True)
class Queue:
    """The tickets that ask for one kind of server."""

    request: Request
    route: Route
    patience: Patience
    tickets: int = 0
    # Those that count as demand unless they are replaced, whether or not their clients are connected.
    waiting: set[Ticket] = field(default_factory=set)
    # Those whose clients are connected, and for which a call may be made, by place.
    held: list[Ticket] = field(default_factory=list)
    called: set[Ticket] = field(default_factory=set)

    # The rest is the pacer's.
    is_short: bool = False  # Whether servers are believed to be lacking.
    refused_at: float = -math.inf
    probed_at: float = -math.inf
    credit: int = 0  # The calls of the present probe that are yet to be made.
    served: int = 0  # Since the present probe began.
    recently_served: float = 0

    def hold(self, ticket: Ticket) -> None:
        insort(self.held, ticket, key=_PLACE)

    def release(self, ticket: Ticket) -> None:
        """Takes a ticket out of `held`, if it is there."""
        index = bisect_left(self.held, ticket.place, key=_PLACE)
        if index < len(self.held) and self.held[index] is ticket:
            del self.held[index]

    def is_first(self, ticket: Ticket) -> bool:
        """Returns whether no ticket that is held or called came before this one."""
        return all(ticket.place < other.place for other in (*self.held[:1], *self.called))
