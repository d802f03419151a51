"""Reads the events of a time with no gap in it, and pairs each request with the end of its stay."""

from array import array
from collections import Counter, deque
from math import inf

from autoscaler.history.answers import Observed
from autoscaler.history.entries import Kind, ServerEvent
from autoscaler.history.levels import Interval
from policies.rules.arithmetic import divide_up

# Stands in a server's queue for one who was there at the start.
_EARLIER = -1


class Period:
    """Call `extend` with each observed span that it goes on into, and `add` with the events in order.

    The record does not say which of a lobby's players left, so it is taken to be the one who came first.
    """

    def __init__(self, first: Observed) -> None:
        self.first = first
        self.spans = [first]
        self.arrivals = array("d")
        # When each of the arrivals left, or infinity if that was not seen.
        self.departures = array("d")
        # When each server that became Ready was asked for, and how long it took.
        self.startups: list[tuple[float, float]] = []
        # When each idle server was removed, and how many of those were still starting.
        self.removals: list[float] = []
        self.cancelled = 0
        # The places in `arrivals` at which an allocation took more than one slot, and how many.
        self.parties: dict[int, int] = {}
        # Where demand was reported: the events about waits that have ended, and the last about the line.
        self.waits: list[ServerEvent] = []
        self.line: ServerEvent | None = None
        self.line_grew_at = first.start
        # Of the empty servers that players were sent to: how many in all, and how many while another had room.
        self.opened = self.opened_early = 0
        # The players now, and those from the start whose server has yet to be heard of.
        self._demand = first.demand
        self._unseen = first.demand
        # By the hash of a server's name: the places in `arrivals` of those on it, and when the earlier ones left.
        self._queues: dict[int, deque[int]] = {}
        self._earlier: dict[int, list[float]] = {}
        # How many servers hold each number of players.
        self._fullness = Counter[int]()
        self._blind: list[Interval] = []
        self._has_room: bool | None = None

    @property
    def start(self) -> float:
        return self.first.start

    @property
    def end(self) -> float:
        return self.spans[-1].end

    @property
    def unit(self) -> tuple[str, int]:
        return self.first.key, self.first.slots

    @property
    def blind(self) -> list[Interval]:
        """The times in which nothing was free, so that no request could be seen."""
        return [(start, min(end, self.end)) for start, end in self._blind]

    def extend(self, span: Observed) -> bool:
        """Takes a span in if it follows with no gap, and nobody has come or gone unseen. Returns whether it did."""
        has_no_gap = abs(span.start - self.end) < 1e-3
        follows = has_no_gap and (span.key, span.slots) == self.unit and span.demand == self._demand
        if follows:
            self.spans.append(span)
        return follows

    def add(self, event: ServerEvent) -> None:
        millisecond, kind, amount, server, players = event
        # The controller's clock may have been set back.
        at = max(millisecond / 1000, self.arrivals[-1] if self.arrivals else self.start)
        if kind == Kind.JOINED:
            self._join(at, amount, server, players)
        elif kind == Kind.LEFT:
            self._leave(at, amount, server, players)
        elif kind == Kind.STARTED:
            self.startups.append((at - amount / 1000, amount / 1000))
        elif kind in (Kind.REMOVED, Kind.CANCELLED):
            self.removals.append(at)
            if kind == Kind.CANCELLED:
                self.cancelled += 1
        elif kind == Kind.WAITING:
            if event.amount > (self.line.amount if self.line else 0):
                self.line_grew_at = at
            self.line = event
        elif kind in (Kind.SERVED, Kind.GAVE_UP):
            self.waits.append(event)
        elif kind == Kind.RAN_OUT and self._has_room is not False:
            self._blind.append((at, inf))
            self._has_room = False
        elif kind == Kind.HAS_ROOM and not self._has_room:
            since = self._blind.pop()[0] if self._blind else self.start
            self._blind.append((since, at))
            self._has_room = True

    def running(self) -> list[list[float]]:
        """Returns when those who were there at the start left, server by server."""
        slots = self.first.slots
        groups = []
        for server, left in self._earlier.items():
            everyone = [*left, *[inf] * self._queues[server].count(_EARLIER)]
            groups += [everyone[index : index + slots] for index in range(0, len(everyone), slots)]
        # The rest stayed throughout, on the servers in use of which nothing was heard.
        quiet = min(self._unseen, max(self.first.in_use - len(groups), divide_up(self._unseen, slots)))
        return groups + [[inf] * ((self._unseen + index) // quiet) for index in range(quiet)]

    def _queue(self, server: int, players: int) -> deque[int]:
        """Returns who is on a server, which the record says has so many players."""
        if server not in self._queues:
            self._queues[server] = deque()
            self._fullness[players] += 1
        queue = self._queues[server]
        # It has more than is known if it is new to us, or has the same hash as another.
        unknown = min(players - len(queue), self._unseen)
        if unknown > 0:
            self._unseen -= unknown
            self._earlier.setdefault(server, [])
            queue.extendleft([_EARLIER] * unknown)
        return queue

    def _join(self, at: float, amount: int, server: int, players: int) -> None:
        self._queue(server, players).extend(range(len(self.arrivals), len(self.arrivals) + amount))
        if amount > 1:
            self.parties[len(self.arrivals)] = amount
        self.arrivals.extend([at] * amount)
        self.departures.extend([inf] * amount)
        # A server with up to so many players could have taken these too.
        fullest = self.first.slots - amount
        if fullest and not players:
            self.opened += 1
            if any(servers > 0 for seated, servers in self._fullness.items() if 0 < seated <= fullest):
                self.opened_early += 1
        self._count(players, amount)

    def _leave(self, at: float, amount: int, server: int, players: int) -> None:
        queue = self._queue(server, players)
        for _ in range(min(amount, len(queue))):
            index = queue.popleft()
            if index == _EARLIER:
                self._earlier[server].append(at)
            else:
                self.departures[index] = at
        self._count(players, -amount)

    def _count(self, players: int, change: int) -> None:
        self._demand += change
        self._fullness[players] -= 1
        self._fullness[players + change] += 1
