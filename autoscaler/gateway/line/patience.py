"""Learns when a queue's clients hang up for good, where they state no deadline.

In a lasting shortage, the head of a line is always about to give up. A call takes half a second, so many servers would
be allocated for clients that have just gone, and would stay Allocated and empty. A timeout shows as a band of ages at
which tickets go at a far higher rate than younger ones. Players who leave at any age make no such band, and change
nobody's turn.

An age is the time since a ticket's first attempt.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple, Protocol

_KEPT = 512
_REVIEW_SECONDS = 0.1
_REVIEW_SECONDS_PER_TICKET = 1e-4  # A review looks at every ticket, so a long line gets fewer.
_MIN_BAND_SECONDS = 0.25
_BAND_GROWTH = 1.1
# A band is risky if its tickets go at this many times the rate of younger ones, beyond what chance explains.
_RISK_RATIO = 2
# However soon others have hung up, a ticket has this long to be called for.
_MIN_PATIENCE = 0.3
_JITTER = 0.1
_AHEAD_SECONDS = 1.5
# One or two who never came back may be the exceptions among clients that retry.
_MIN_STAYED_AWAY = 3
# A retry is waited for this many times as long as the slowest took, and these seconds more.
_PAUSE_MARGIN = 2
_RETRY_SECONDS = 0.05

Span = tuple[float, float]  # From one age to a higher one.


class Waiter(Protocol):
    """What is read of a ticket."""

    since: float
    left_at: float
    has_hung_up: bool


class Risks(NamedTuple):
    """The ages at which a call is better not begun, in rising order."""

    raised: Sequence[Span] = ()  # The client is likelier to go during the call than a younger one.
    hopeless: Sequence[Span] = ()  # It is likelier to go than to stay.


class Patience:
    __slots__ = ("_ended", "_known_from", "_review_at", "_risks", "_stayed_away", "retry_seconds")

    def __init__(self) -> None:
        self.retry_seconds = 0.0  # A client that hung up longer ago is not expected back.
        self._stayed_away = 0
        self._ended: dict[Waiter, float] = {}  # When the latest tickets stopped waiting.
        self._known_from = -math.inf  # Those that stopped earlier are forgotten.
        self._risks = Risks()
        self._review_at = math.inf  # There is nothing to review until a client hangs up.

    @property
    def has_lost_clients(self) -> bool:
        return self._stayed_away >= _MIN_STAYED_AWAY

    def hung_up(self, now: float) -> None:
        if self._review_at == math.inf:
            self._review_at = now

    def came_back(self, pause: float) -> None:
        self.retry_seconds = max(self.retry_seconds, _PAUSE_MARGIN * pause + _RETRY_SECONDS)

    def stayed_away(self) -> None:
        self._stayed_away += 1

    def stopped_waiting(self, ticket: Waiter, now: float) -> None:
        self._ended[ticket] = now
        if len(self._ended) > _KEPT:
            self._known_from = self._ended.pop(next(iter(self._ended)))

    def risks(self, waiting: Collection[Waiter], call_seconds: float, now: float) -> Risks:
        if now >= self._review_at:
            self._review_at = now + max(_REVIEW_SECONDS, _REVIEW_SECONDS_PER_TICKET * len(waiting))
            self._risks = self._review(waiting, call_seconds, now)
        return self._risks

    def _review(self, waiting: Collection[Waiter], call_seconds: float, now: float) -> Risks:
        first_ages = []
        last_ages = []
        gone = []
        for ticket, seen_at in (dict.fromkeys(waiting, now) | self._ended).items():
            age = (ticket.left_at if ticket.has_hung_up else seen_at) - ticket.since
            first_ages.append(min(max(self._known_from - ticket.since, 0), age))
            last_ages.append(age)
            if ticket.has_hung_up and now >= ticket.left_at + self.retry_seconds:
                gone.append(age)
        spent = _time_past(last_ages)
        unseen = _time_past(first_ages)
        return _find_risks(sorted(gone), lambda age: spent(age) - unseen(age), call_seconds)


def _time_past(ages: Sequence[float]) -> Callable[[float], float]:
    """Returns a function that gives the seconds by which these ages exceed an age, in all."""
    ages = sorted(ages)
    sums = list(accumulate(ages, initial=0.0))

    def time_past(age: float) -> float:
        younger = bisect_left(ages, age)
        return sums[-1] - sums[younger] - age * (len(ages) - younger)

    return time_past


def _find_risks(gone: Sequence[float], time_past: Callable[[float], float], call_seconds: float) -> Risks:
    """Takes the sorted ages at which tickets went, and the time that all tickets were seen to wait past each age."""
    raised: list[Span] = []
    hopeless: list[Span] = []
    safe_gone = 1  # Not 0, since a short time in which nobody went proves little.
    safe_seconds = 0.0
    is_risky = False
    for start, end in _bands(max(gone, default=0)):
        ages = gone[bisect_left(gone, start) : bisect_left(gone, end)]
        seconds = time_past(start) - time_past(end)
        # Chance moves a count's square root by less than 1. Right after a risky band, no such proof is asked for.
        count = len(ages) if is_risky else max(math.sqrt(len(ages)) - 1, 0) ** 2
        is_risky = count > 0 and count * safe_seconds > _RISK_RATIO * safe_gone * seconds
        if not is_risky:
            safe_gone += len(ages)
            safe_seconds += seconds
            continue
        too_late = max(ages[0] - call_seconds, _MIN_PATIENCE)
        # While a shortage is new, the head of the line grows older than any that has gone so far.
        raised.append((too_late, max(end, ages[-1] + _AHEAD_SECONDS)))
        if len(ages) * call_seconds > time_past(ages[0]) - time_past(ages[0] + call_seconds):
            hopeless.append((too_late, ages[-1] + _JITTER))
    return Risks(raised, hopeless)


def _bands(last_age: float) -> Iterator[Span]:
    start = 0.0
    while start <= last_age:
        end = max(start + _MIN_BAND_SECONDS, start * _BAND_GROWTH)
        yield start, end
        start = end
