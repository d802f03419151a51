"""Tests whether the new revision's matches end far sooner than the old one's, whatever their exit code.

A good revision's matches are at least 60% as long. So if a tenth of the old matches end within 100 s, no more than a
tenth of the new ones should end within 60 s. That is tested at a few such ages, which the old matches alone decide.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from math import exp
from typing import NamedTuple

from policies.verdict.chance import FALSE_ALARMS, Odds, chance_of
from policies.verdict.lengths import FEW_MATCHES, MAX_MATCHES, EndedBy, Lengths, end_of, seconds_in
from policies.verdict.matches import FIRST_MATCHES, Matches

SHORTEST_GOOD = 0.6
# The ages to test are the last by which no more than these shares of the old matches end.
_SHARES = (0.04, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8)
# The question is asked when so many have ended short. Each has an equal part of the false alarms.
_COUNTS = (4, 5, 6, 8, 10, 13, 17, 22, 30, 42, FIRST_MATCHES)
# However steady the old lengths are, this share is taken to be abandoned early.
_MIN_SHARE = 0.03
_STEPS_TO_A_DAY = 94
# Servers that stay in use for longer than this are lobbies. One of those empties when demand falls, at any age.
_LOBBY_SECONDS = 3600


class CutShort(NamedTuple):
    """Says that `short` of the `among` first matches ended within `seconds`."""

    short: int
    among: int
    seconds: float


class _Limit(NamedTuple):
    seconds: float
    # Of a good revision's match ending within that time.
    odds: Odds
    alarms: float


def too_many_short(matches: Matches, broken_percent: int) -> CutShort | None:
    """Returns the evidence that, beyond those that usually do, `broken_percent` of the new matches end too soon."""
    old = matches.old
    ended = matches.new.first_ended
    if old.usual_seconds is None or old.usual_seconds > _LOBBY_SECONDS:
        ended = tuple(match for match in ended if not match.was_emptied)
    if len(ended) < _COUNTS[0]:
        return None
    for limit in _limits(old.lengths, old.ebb):
        short = [match for match in ended if match.seconds < limit.seconds * old.pace]
        matters = limit.odds.share + (1 - limit.odds.share) * broken_percent / 100
        for count in _COUNTS:
            if count > len(short):
                break
            among = short[count - 1].number
            if count >= matters * among and chance_of(count, among, limit.odds) <= limit.alarms / len(_COUNTS):
                return CutShort(count, among, max(match.seconds for match in short[:count]))
    return None


@lru_cache(maxsize=256)  # The table changes far less often than the verdict is asked for.
def _limits(lengths: Lengths, ebb: float) -> tuple[_Limit, ...]:
    by_age = list(lengths.ended_by())
    estimates = [by_age]
    # If few old matches were watched from their start, older ones have to stand in for young ones. A young match is
    # then taken to be no likelier to end than they were.
    if not by_age or by_age[0].matches < FEW_MATCHES:
        estimates = [list(_up_to_each_age(lengths)), list(_at_any_age(lengths))]
    parts = Counter(choice for estimate in estimates for choice in _chosen(estimate, ebb))
    total = parts.total()
    return tuple(_Limit(SHORTEST_GOOD * age, odds, FALSE_ALARMS * part / total) for (age, odds), part in parts.items())


def _up_to_each_age(lengths: Lengths) -> Iterator[EndedBy]:
    """Yields an estimate that pools all the time watched below an age. It suits matches of a steady length."""
    all_seconds = 0.0
    all_ended = 0.0
    for step, (watched, ended) in enumerate(zip(lengths.watched, lengths.ended, strict=True)):
        all_seconds += watched * seconds_in(step)
        all_ended += ended
        if all_seconds and watched:
            yield _pooled(end_of(step), all_ended, all_seconds)


def _pooled(age: float, ended: float, seconds: float) -> EndedBy:
    return EndedBy(age, 1 - exp(-age * ended / seconds), min(MAX_MATCHES, seconds / age))


def _at_any_age(lengths: Lengths) -> Iterator[EndedBy]:
    """Yields an estimate that pools all the time watched. It suits lobbies, which are found long after their start."""
    if not lengths.all_seconds:
        return
    for step in range(_STEPS_TO_A_DAY):
        yield _pooled(end_of(step), lengths.all_ended, lengths.all_seconds)


def _chosen(estimate: Iterable[EndedBy], ebb: float) -> Iterator[tuple[float, Odds]]:
    """Yields the age to test for each of the shares that has one, and the odds that an old match ends by then."""
    candidates = []
    for age, share, matches in estimate:
        ended = matches * (1 - (1 - share) * exp(-ebb * age))
        if matches - ended >= 1:
            candidates.append((age, Odds(max(ended + 1, _MIN_SHARE * matches), matches - ended)))
    for most in _SHARES:
        fitting = [(age, odds) for age, odds in candidates if odds.share <= most]
        if fitting:
            yield fitting[-1]
