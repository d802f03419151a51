"""Defines what goes into the record. These types are also its stored form, so a change needs a migration."""

from enum import IntEnum
from typing import NamedTuple

import msgspec


class Sample(NamedTuple):
    """Holds a target's totals at the end of one second. They stand until the next sample."""

    second: int
    # Servers: all live ones, and those that are in use, Ready and empty, starting, and cordoned.
    size: int
    in_use: int
    ready: int
    starting: int
    cordoned: int
    nodes: int
    replicas: int
    # In requests: how many are being served, how many more could be, and the least that was during this second.
    demand: int
    spare: int
    least_spare: int


class Kind(IntEnum):
    JOINED = 0
    LEFT = 1
    STARTED = 2
    # An idle server was removed: after it had started, or before.
    REMOVED = 3
    CANCELLED = 4
    # The last free server or slot went, and there was one again. One of them also opens each span.
    RAN_OUT = 5
    HAS_ROOM = 6
    # Where demand is reported: the line's length, and requests whose waits have ended. Older versions pass over these.
    WAITING = 7
    SERVED = 8
    GAVE_UP = 9


class WaitSource(IntEnum):
    COUNTED = 0
    DERIVED = 1
    # Counted, but they ended at some earlier time, while no controller ran.
    CAUGHT_UP = 2


class ServerEvent(NamedTuple):
    """Holds one change to a server, or to the line of requests."""

    millisecond: int
    kind: int
    # For JOINED and LEFT, how many matches or players. For STARTED, how many milliseconds it took. For the last three,
    # how many requests.
    amount: int
    # For JOINED and LEFT, a short hash of the server's name, and the matches or players that it had before.
    # For the last three, a WaitSource, and the seconds of the wait: for WAITING, that of the first in line so far.
    server: int
    held: int = 0


class Decided(NamedTuple):
    second: int
    current: int
    desired: int
    # This process wrote it. It did not if it only advises, is a standby, or was blocked.
    applied: bool
    reason: str


class Piece(msgspec.Struct, array_like=True, gc=False):
    """Holds a stretch of one autoscaler's record, in order of time."""

    samples: list[Sample] = []
    events: list[ServerEvent] = []
    decisions: list[Decided] = []

    def add_sample(self, sample: Sample) -> None:
        """Adds a sample, in place of any for the same second."""
        if self.samples and self.samples[-1].second >= sample.second:
            last = self.samples.pop()
            sample = Sample(last.second, *sample[1:-1], min(last.least_spare, sample.least_spare))
        self.samples.append(sample)

    def extend(self, later: "Piece") -> None:
        if later.samples:
            self.add_sample(later.samples[0])  # A piece may end in the middle of a second.
            self.samples += later.samples[1:]
        self.events += later.events
        self.decisions += later.decisions


class Span(NamedTuple):
    """Holds a time in which an autoscaler was observed."""

    autoscaler: str
    start: float
    # None while it goes on.
    end: float | None
    # How many requests one server takes, and the name of the counter or list that they fill, if any.
    slots: int
    key: str


# The kinds of mark. Before one of the last kind, the record is of another target.
RELEASE_MARK = "Release"
FAILED_RELEASE_MARK = "FailedRelease"
HOLD_MARK = "Hold"
SPEC_MARK = "Spec"
FAULT_MARK = "Fault"
TARGET_MARK = "Target"


class ChangeMark(NamedTuple):
    """Holds something rare that a chart should show, such as a release."""

    autoscaler: str
    at: float
    kind: str
    text: str


class Shortages(NamedTuple):
    """Holds an autoscaler's shortages from `since` on, in place of any earlier account of them."""

    autoscaler: str
    since: float
    # Each as its start, its end and its JSON.
    rows: list[tuple[float, float, bytes]]


class JournalBatch(msgspec.Struct):
    """Holds all that is written at once. Autoscalers go by NAMESPACE/NAME."""

    start: float
    end: float
    pieces: dict[str, Piece] = {}
    spans: list[Span] = []
    marks: list[ChangeMark] = []
    shortages: list[Shortages] = []
    # It ends a block. The next batch has a sample of every autoscaler, so that each block can be read alone.
    ends_block: bool = False
    # It builds on the batch before it. Otherwise it begins every span, and has a sample of every autoscaler.
    follows: bool = False
