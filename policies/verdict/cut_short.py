"""Tests whether the new revision's matches end far sooner than the old one's, whatever their exit code.

A good revision's matches are at least 60% as long. So if a tenth of the old matches end within 100 s, no more than a
tenth of the new ones should end within 60 s. That is tested at a few such ages, which the old matches alone decide.

Matches are not always independent, though. Smoke tests, a burst of no-shows and a shift between modes each end many
early, and `_has_another_cause` looks for them.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from math import exp, inf
from statistics import median
from typing import NamedTuple

from policies.verdict.chance import FALSE_ALARMS, Odds, chance_of
from policies.verdict.lengths import FEW_MATCHES, MAX_MATCHES, EndedBy, Lengths, end_of, seconds_in
from policies.verdict.matches import FIRST_MATCHES, EndedMatch, Matches, OldMatches

SHORTEST_GOOD = 0.6
# The ages to test are the last by which no more than these shares of the old matches end.
_SHARES = (0.04, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8)
# The question is asked when so many have ended short. Each has an equal part of the false alarms.
_COUNTS = (4, 5, 6, 8, 10, 13, 17, 22, 30, 42, FIRST_MATCHES)
# However steady the old lengths are, this share is taken to be abandoned early.
_MIN_SHARE = 0.03
# A match of this part of the usual length is never short, however few old ones end so soon.
_NEARLY_USUAL = 0.9
_STEPS_TO_A_DAY = 94
# Servers that stay in use for longer than this are lobbies. One of those empties when demand falls, at any age.
_LOBBY_SECONDS = 3600
# A match that is over within this, and within a quarter of the usual length, may never have been played.
UNPLAYED_SECONDS = 75
# Fewer than so many of those may be smoke tests, unless every match is one, and most did not begin together.
_MAX_SMOKE_TESTS = 20
_MIN_IN_A_ROW = 5
_APART_SECONDS = 3
# The odds that a match is of a shorter mode may have grown by this factor.
_MIX_SHIFT = 5
# With fewer old matches than this, a mode that they did not show may have any share up to the second figure.
_ENOUGH_FOR_MODES = 100
_MAX_OF_A_MODE = 0.75


class CutShort(NamedTuple):
    """Says that `short` of the `among` first matches ended within `seconds`."""

    short: int
    among: int
    seconds: float
    # They are of a sample instead, and ended after about that long.
    at_one_age: bool = False


class _Limit(NamedTuple):
    seconds: float
    # Of a good revision's match ending within that time.
    odds: Odds
    alarms: float


def too_many_short(matches: Matches, broken_percent: int) -> CutShort | None:
    """Returns the evidence that, beyond those that usually do, `broken_percent` of the new matches end too soon."""
    old = matches.old
    ended = telling(matches.new.first_ended, old)
    if len(ended) < _COUNTS[0]:
        return None
    for limit in _limits(old.lengths, old.ebb):
        too_soon = min(limit.seconds * old.pace, _NEARLY_USUAL * (old.usual_seconds or inf))
        short = [match for match in ended if match.seconds < too_soon]
        matters = _share_that_matters(limit, old, broken_percent)
        for count in _COUNTS:
            if count > len(short):
                break
            among = short[count - 1].number
            if count < matters * among or chance_of(count, among, limit.odds) > limit.alarms / len(_COUNTS):
                continue
            if not _has_another_cause(short[:count], limit, old):
                return CutShort(count, among, max(match.seconds for match in short[:count]))
    return None


def telling(ended: Sequence[EndedMatch], old: OldMatches) -> Sequence[EndedMatch]:
    """Leaves out the lobbies that emptied."""
    if old.usual_seconds is None or old.usual_seconds > _LOBBY_SECONDS:
        return [match for match in ended if not match.was_emptied]
    return ended


def _may_be_unplayed(seconds: float, old: OldMatches) -> bool:
    return seconds <= UNPLAYED_SECONDS and (old.usual_seconds is None or seconds <= old.usual_seconds / 4)


def is_a_common_end(seconds: float, old: OldMatches) -> bool:
    """Whether many old matches end at this age, or at one that a good patch may have shortened to it."""
    return old.lengths.has_a_peak(0.9 * seconds, seconds / SHORTEST_GOOD, old.usual_seconds)


def twins_ended_too(short: Sequence[EndedMatch], seconds: float, odds: Odds) -> bool:
    """Whether the old matches that began beside these also ended within `seconds`, more often than `odds` explain."""
    twins = sum(match.twin_seconds is not None and match.twin_seconds < seconds for match in short)
    return 4 * twins >= len(short) and chance_of(twins, len(short), odds) <= 0.1


def knows_all_modes(seconds: float, old: OldMatches) -> bool:
    """Whether enough old matches were watched at an age to have shown any mode that ends there."""
    return old.lengths.watched_at(seconds) >= _ENOUGH_FOR_MODES


def _share_that_matters(limit: _Limit, old: OldMatches, broken_percent: int) -> float:
    """Returns the least share of short matches that is more than players turning to a shorter mode would give."""
    known = max(0.0, limit.odds.share - _MIN_SHARE)
    usually = max(limit.odds.share, _MIX_SHIFT * known / (_MIX_SHIFT * known + 1 - known))
    share = usually + (1 - usually) * broken_percent / 100
    return share if knows_all_modes(limit.seconds, old) else max(share, _MAX_OF_A_MODE)


def _has_another_cause(short: Sequence[EndedMatch], limit: _Limit, old: OldMatches) -> bool:
    if twins_ended_too(short, limit.seconds, limit.odds):
        return True
    seconds = median(match.seconds for match in short)
    if is_a_common_end(seconds, old):
        return True
    if len(short) >= _MAX_SMOKE_TESTS or not _may_be_unplayed(seconds, old):
        return False
    are_in_a_row = short[-1].number == len(short) >= _MIN_IN_A_ROW
    return not (are_in_a_row and short[len(short) // 2].began - short[0].began >= _APART_SECONDS)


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
