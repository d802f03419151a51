"""Defines the slim record of one game server, whatever platform it came from."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from crds.fleetautoscaler import TargetId

READY = "Ready"
ALLOCATED = "Allocated"
RESERVED = "Reserved"
SHUTDOWN = "Shutdown"
UNHEALTHY = "Unhealthy"
ERROR = "Error"
# Of pods: one that has run to its end, and one whose containers are being swapped.
EXITED = "Exited"
UPDATING = "Updating"
STARTING = "Starting"
# Ours, for a server that exists but could not be decoded. It may be in use.
UNREADABLE = "Unreadable"


class Key(NamedTuple):
    """Names a counter or a list. The two may share a name."""

    kind: str
    name: str

    def __str__(self) -> str:
        return f'{self.kind.lower()} "{self.name}"'


class Usage(NamedTuple):
    """Holds the count and capacity of a counter or a list. A list's count is its number of values."""

    used: int
    capacity: int

    @property
    def free(self) -> int:
        return self.capacity - self.used


ABSENT = Usage(0, 0)


KILL = "Kill"
WAIT_TO_BE_DELETED = "WaitToBeDeleted"
MAINTAINING = "Maintaining"


class Child(msgspec.Struct, frozen=True, gc=False):
    """Holds the extra facts that we keep about a server on platforms where we choose the victims."""

    owner_uid: str = ""
    deletion_cost: int = 0
    ops_state: str = ""
    open_gates: frozenset[str] = frozenset()
    draining: bool = False
    draining_since: float | None = None
    errored_at: float | None = None
    players: Usage | None = None
    # Annotations that count as unset because they can't be read, in words.
    complaints: tuple[str, ...] = ()
    # Kept only to match against allocationOverflow, which is for Allocated servers, and against inUse.
    labels: Mapping[str, str] = {}
    annotations: Mapping[str, str] = {}
    # For a pod of our set: pods of one shape differ only in their images.
    shape: str = ""


class Standing(msgspec.Struct, frozen=True, gc=False):
    """Holds how another platform's controller would treat a server in a scale-down, and our fence on it."""

    # The controller removes a lower tier first, whatever the costs.
    tier: int = 0
    # Whether, within the tier, a cost that we write would put another server before this one.
    heeds_cost: bool = True
    # It is below the top tier, so the controller would take it before any server that we have given a low cost.
    goes_first: bool = False
    # It has the field that a probe clears. By restoring that, the controller shows that it has seen our fences.
    can_probe: bool = False
    ordinal: int = 0
    # We have marked it as a victim. The record shows the server as it was before that.
    fenced: bool = False
    # Nobody has written over that mark since.
    fence_holds: bool = False
    # The field that a fence overwrites, as its owner wrote it.
    original: str | None = None
    # Why this server keeps the whole workload from shrinking, if it does.
    obstacle: str = ""
    conditions: Mapping[str, str] = {}


NO_STANDING = Standing()


NO_CHILD = Child()


class Server(msgspec.Struct, frozen=True, gc=False):
    name: str
    state: str
    owner: TargetId | None = None
    node: str = ""
    created: float = 0.0
    usage: Mapping[Key, Usage] = {}
    terminating: bool = False
    # Servers made from different versions of the template differ in this.
    revision: str = ""
    # Rises with each change to the server. 0 if it is not known.
    version: int = 0
    child: Child = NO_CHILD
    standing: Standing = NO_STANDING

    @property
    def dying(self) -> bool:
        return self.terminating or self.state == SHUTDOWN

    @property
    def pinned(self) -> bool:
        """Whether it is or may be in use, so that no scale-down takes it."""
        return self.state in (ALLOCATED, RESERVED, UNREADABLE)

    @property
    def serving(self) -> bool:
        return self.state in (READY, ALLOCATED, RESERVED)

    @property
    def starting(self) -> bool:
        return self.state in ("", "PortAllocation", "Creating", STARTING, "Scheduled", "RequestReady", UPDATING)

    @property
    def broken(self) -> bool:
        return self.state in (UNHEALTHY, ERROR, EXITED)
