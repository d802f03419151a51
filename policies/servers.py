"""The slim record of one game server, whatever platform it came from."""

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
# Ours, for a server that exists but could not be decoded. It may be in use.
UNREADABLE = "Unreadable"


class Key(NamedTuple):
    """Names a counter or a list. The two may share a name."""

    kind: str
    name: str

    def __str__(self) -> str:
        return f'{self.kind.lower()} "{self.name}"'


class Usage(NamedTuple):
    """A counter or a list. A list's count is its number of values."""

    used: int
    capacity: int

    @property
    def free(self) -> int:
        return self.capacity - self.used


ABSENT = Usage(0, 0)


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

    @property
    def dying(self) -> bool:
        return self.terminating or self.state == SHUTDOWN

    @property
    def pinned(self) -> bool:
        """In use, so no scale-down takes it."""
        return self.state in (ALLOCATED, RESERVED, UNREADABLE)

    @property
    def starting(self) -> bool:
        return self.state in ("", "PortAllocation", "Creating", "Starting", "Scheduled", "RequestReady")

    @property
    def broken(self) -> bool:
        return self.state in (UNHEALTHY, ERROR)
