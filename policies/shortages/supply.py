"""Follows how a target's servers start, and how it loses room other than to requests."""

from collections import deque
from collections.abc import Iterator
from itertools import takewhile
from math import inf
from statistics import median
from typing import NamedTuple

from policies.servers import ERROR, UPDATING, Server

# Until a server has been seen to start.
ASSUMED_STARTUP_SECONDS = 30.0
# The first start that is seen may take this long without being slow.
FIRST_START_SECONDS = 300.0
_MAX_ORDERS = 1000
# A server that takes longer than this to appear was held up, as by a quota. That is no part of a start-up.
_MAX_ORDER_SECONDS = 10.0
_MIN_OVERDUE_SECONDS = 5.0


class Losses:
    """Keeps the latest losses of room of one kind, one for each server."""

    def __init__(self, max_kept: int) -> None:
        self._losses: deque[tuple[float, int]] = deque(maxlen=max_kept)

    def add(self, now: float, room: int) -> None:
        self._losses.append((now, room))

    def since(self, moment: float) -> list[int]:
        """Returns how much room went with each server from this moment on."""
        return [room for at, room in self._losses if at >= moment]


class Startup(NamedTuple):
    ordered_at: float
    created_at: float


class Orders:
    """Holds since when each server that should exist has been missing. A platform takes a moment to create one."""

    def __init__(self) -> None:
        self._since: deque[float] = deque()

    def follow(self, missing: int, now: float) -> None:
        missing = min(missing, _MAX_ORDERS)
        while len(self._since) > missing:
            self._since.pop()
        while len(self._since) < missing:
            self._since.append(now)

    def fill(self, now: float) -> float:
        """Takes note of a new server, and returns how long it took to appear."""
        seconds = now - self._since.popleft() if self._since else 0.0
        return seconds if seconds <= _MAX_ORDER_SECONDS else 0.0


class Supply:
    def __init__(self) -> None:
        # By name, oldest first: since when each server has been starting, and since when on a node.
        self.starting: dict[str, float] = {}
        self.placed: dict[str, float] = {}
        # The names of the starting servers that have no node, and of those in Error, oldest first.
        self.unplaced: dict[str, None] = {}
        self.errored: dict[str, None] = {}
        self.orders = Orders()
        # By name: how long each starting server took to appear.
        self._appeared_in: dict[str, float] = {}
        # When the newest server appeared.
        self.created_at = -inf
        self.broken = Losses(50)
        self.closed = Losses(50)
        self.lost_with_node = Losses(500)  # One node can have many.
        self._startups: deque[float] = deque(maxlen=15)

    def observe(self, name: str, server: Server | None, since: float) -> Startup | None:
        """Takes note of a server as it is now. Returns its start-up, if it has just finished."""
        if server is None or server.dying:
            for names in (self.starting, self.placed, self.unplaced, self.errored, self._appeared_in):
                names.pop(name, None)
            return None
        is_starting = server.starting
        _file(self.errored, name, belongs=server.state == ERROR)
        _file(self.unplaced, name, belongs=is_starting and not server.node)
        if is_starting and server.node:
            self.placed.setdefault(name, since)
        else:
            self.placed.pop(name, None)
        if is_starting:
            if name not in self.starting and server.state != UPDATING:
                self.starting[name] = self.created_at = since
                self._appeared_in[name] = self.orders.fill(since)
            return None
        began = self.starting.pop(name, None)
        if began is None:
            return None
        appeared_in = self._appeared_in.pop(name)
        return Startup(began - appeared_in, began) if server.serving else None

    def note_start(self, seconds: float) -> None:
        self._startups.append(seconds)

    @property
    def startup_seconds(self) -> float:
        """How long a server usually takes."""
        return median(self._startups) if self._startups else ASSUMED_STARTUP_SECONDS

    @property
    def has_seen_a_start(self) -> bool:
        return bool(self._startups)

    def longest_wait(self, now: float) -> float:
        return now - min(self.starting.values(), default=now)

    def overdue(self, now: float) -> Iterator[str]:
        """Yields the servers that have been starting on their nodes for longer than usual, oldest first."""
        if self.placed:
            usual = self.startup_seconds if self.has_seen_a_start else 0.0
            limit = now - max(_MIN_OVERDUE_SECONDS, 1.25 * usual)
            yield from takewhile(lambda name: self.placed[name] <= limit, self.placed)


def _file(names: dict[str, None], name: str, *, belongs: bool) -> None:
    if belongs:
        names[name] = None
    else:
        names.pop(name, None)
