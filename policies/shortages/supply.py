"""Follows how a target's servers start, and how it loses room other than to requests."""

from collections import deque
from collections.abc import Iterator
from itertools import takewhile
from math import inf
from statistics import median

from policies.servers import ERROR, UPDATING, Server

# Until a server has been seen to start.
ASSUMED_STARTUP_SECONDS = 30.0
_MIN_OVERDUE_SECONDS = 5.0


class Supply:
    def __init__(self) -> None:
        # Since when each has been starting, and the names of those that have no node or are in Error, oldest first.
        self.starting: dict[str, float] = {}
        self.unplaced: dict[str, None] = {}
        self.errored: dict[str, None] = {}
        # Since when each of those that have a node has been starting on it, oldest first.
        self.placed: dict[str, float] = {}
        self.created_at = -inf
        self._startups: deque[float] = deque(maxlen=15)
        # When it lost room to a server that broke and to one that was closed, and how much.
        self._broken: deque[tuple[float, int]] = deque(maxlen=50)
        self._closed: deque[tuple[float, int]] = deque(maxlen=50)
        # The same for a server that went with its node. One node can have many.
        self._lost: deque[tuple[float, int]] = deque(maxlen=500)

    def observe(self, name: str, server: Server | None, since: float) -> float | None:
        """Takes note of a server as it is now. Returns since when it was starting, if it has just finished."""
        is_live = server is not None and not server.dying
        _file(self.errored, name, server is not None and is_live and server.state == ERROR)
        _file(self.unplaced, name, server is not None and is_live and server.starting and not server.node)
        if server and is_live and server.starting and server.node:
            self.placed.setdefault(name, since)
        else:
            self.placed.pop(name, None)
        if server and is_live and server.starting:
            if name not in self.starting and server.state != UPDATING:
                self.starting[name] = self.created_at = since
            return None
        began = self.starting.pop(name, None)
        return began if server and is_live and server.serving else None

    def note_start(self, seconds: float) -> None:
        self._startups.append(seconds)

    def note_broken(self, now: float, room: int) -> None:
        self._broken.append((now, room))

    def note_closed(self, now: float, room: int) -> None:
        self._closed.append((now, room))

    def note_lost(self, now: float, room: int) -> None:
        self._lost.append((now, room))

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

    def broken_since(self, moment: float) -> list[int]:
        return [room for at, room in self._broken if at >= moment]

    def lost_since(self, moment: float) -> list[int]:
        return [room for at, room in self._lost if at >= moment]

    def closed_since(self, moment: float) -> int:
        return sum(room for at, room in self._closed if at >= moment)


def _file(names: dict[str, None], name: str, belongs: bool) -> None:
    if belongs:
        names[name] = None
    else:
        names.pop(name, None)
