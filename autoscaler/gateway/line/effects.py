"""Lists what the line asks its driver to do."""

from enum import StrEnum
from typing import NamedTuple

from autoscaler.gateway.line.tickets import Attempt, Ticket
from autoscaler.gateway.messages import Message, Reply
from autoscaler.kube.resources import ObjectKey


class NotHeld(StrEnum):
    """Why a refused request was answered at once."""

    FULL = "full"
    NO_NEW_SERVER = "no_new_server"
    MULTI_CLUSTER = "multi_cluster"
    UNREADABLE = "unreadable"
    NO_TIME = "no_time"
    STOPPING = "stopping"


class Call(NamedTuple):
    """Send this to the allocator, and report its end with `Line.answered`. It outlives its client."""

    ticket: Ticket
    message: Message


class Withdraw(NamedTuple):
    """Cancel this ticket's call, and report nothing of it. The allocator skips a cancelled call that it has queued."""

    ticket: Ticket


class Answer(NamedTuple):
    """End this attempt. With no reply, the client gets the allocator's latest refusal."""

    attempt: Attempt
    reply: Reply | None
    not_held: NotHeld | None = None


class Follow(NamedTuple):
    """End a named ticket's earlier attempt as its later one ends. The line is done with the earlier."""

    earlier: Attempt
    later: Attempt


class Ended(NamedTuple):
    """Count a ticket that was served or gave up. It comes once for each ticket."""

    autoscaler: ObjectKey | None
    wait: float  # 0 if it never waited.
    is_served: bool


class Unclaimed(NamedTuple):
    """This server was allocated for a client that had hung up, and that did not ask again."""

    reply: Reply


Effect = Call | Withdraw | Answer | Follow | Ended | Unclaimed
