"""Works out who waited how long from the line's length and the allocations, taking the first come to be served first.

Those who both come and go between two reports are not seen, and the others are seen to come only with the next report.
So the waits, and the number who gave up, are lower bounds.
"""

from collections import Counter, deque
from dataclasses import dataclass

from policies.shortages.waits import Waits

# An allocation may get here so much later than a report that no longer counts its request.
_LAG_SECONDS = 2.0
# Past this, those who come join the last group.
_MAX_GROUPS = 1000


@dataclass(slots=True)
class _Group:
    came: float
    size: int
    left: float = 0.0


class DerivedQueue:
    def __init__(self) -> None:
        self.length = 0
        self._waiting: deque[_Group] = deque()
        # They are no longer reported, and have given up unless an allocation follows at once.
        self._leaving: deque[_Group] = deque()
        # So many of the last who came may have been served already, with the reporter's count behind.
        self._doubtful = 0
        self._served: Counter[int] = Counter()

    @property
    def first_came(self) -> float | None:
        return self._waiting[0].came if self._waiting else None

    @property
    def is_idle(self) -> bool:
        return not (self._waiting or self._leaving or self._served)

    def serve(self, number: int, now: float) -> None:
        for group in _take(self._leaving, number):
            self._served[round(group.left - group.came)] += group.size
            number -= group.size
        for group in _take(self._waiting, number):
            self._served[round(now - group.came)] += group.size
            self.length -= group.size
            number -= group.size
        if number:
            self._served[0] += number

    def recount(self, least: int, most: int, at: float, doubtful: int) -> None:
        """Takes note that the line is from `least` to `most` long, of whom up to `doubtful` may not be waiting."""
        self.forget_beyond(max(most, self.length - self._doubtful))
        for group in _take(self._waiting, self.length - most):
            self._leaving.append(_Group(group.came, group.size, at))
            self.length -= group.size
        more = max(0, least - self.length)
        if more and len(self._waiting) >= _MAX_GROUPS:
            self._waiting[-1].size += more
        elif more:
            self._waiting.append(_Group(at, more))
        self.length += more
        self._doubtful = min(more, doubtful)

    def forget_beyond(self, length: int) -> None:
        """Drops the last who came, of whom nothing more will be known."""
        while self.length > length:
            last = self._waiting[-1]
            dropped = min(last.size, self.length - length)
            last.size -= dropped
            self.length -= dropped
            if not last.size:
                self._waiting.pop()

    def collect(self, now: float) -> Waits:
        """Returns the waits that have ended since the last call."""
        gave_up = []
        while self._leaving and self._leaving[0].left + _LAG_SECONDS <= now:
            group = self._leaving.popleft()
            gave_up.append((round(group.left - group.came), group.size))
        waits = Waits.of(self._served.items(), gave_up)
        self._served.clear()
        return waits


def _take(groups: deque[_Group], number: int) -> list[_Group]:
    """Takes up to so many from the front."""
    taken = []
    while groups and number > 0:
        first = groups[0]
        size = min(first.size, number)
        taken.append(_Group(first.came, size, first.left))
        first.size -= size
        number -= size
        if not first.size:
            groups.popleft()
    return taken
