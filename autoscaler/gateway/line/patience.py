"""Learns after how long a queue's clients hang up for good, where they state no deadline.

In a lasting shortage, the head of a line is always about to give up. A call takes half a second, so most servers would
be allocated for clients that have just gone, and would stay Allocated and empty. Timeouts are fixed, so they show.
"""

from collections import deque

_KEPT = 16
# One hang-up at some age may be a player who has left.
_MIN_ALIKE = 2
_JITTER = 0.1


class Patience:
    """An age is the time since a ticket's first attempt."""

    __slots__ = ("_ages", "_has_seen_retry")

    def __init__(self) -> None:
        self._ages: deque[float] | None = None  # Most queues never need it.
        self._has_seen_retry = False

    def hung_up(self, age: float) -> None:
        """Takes a hang-up for final, until any client of this queue has come back."""
        if not self._has_seen_retry:
            self._note(age)

    def came_back(self) -> None:
        if not self._has_seen_retry:
            self._has_seen_retry = True
            self._ages = None

    def stayed_away(self, age: float) -> None:
        """Notes that a client that hung up at this age has not come back."""
        if self._has_seen_retry:
            self._note(age)

    def may_end_within(self, age: float, seconds: float) -> bool:
        """Returns whether others have gone between this age and so many seconds later."""
        return sum(age - _JITTER <= other <= age + seconds for other in self._ages or ()) >= _MIN_ALIKE

    def _note(self, age: float) -> None:
        self._ages = self._ages or deque(maxlen=_KEPT)
        self._ages.append(age)
