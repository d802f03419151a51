"""Tests whether many of the new revision's matches end at one and the same early age, as when a timer ends them.

An ebb or a shift in what people play does not do that. So this test needs no old matches that run at the same time,
and only a few that have lasted longer. It takes in the whole sample, and so finds a fault that begins late.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from statistics import median

from policies.verdict.chance import Odds, chance_of
from policies.verdict.cut_short import (
    SHORTEST_GOOD,
    UNPLAYED_SECONDS,
    CutShort,
    is_a_common_end,
    knows_all_modes,
    telling,
    twins_ended_too,
)
from policies.verdict.matches import EndedMatch, Matches, OldMatches

# Lengths count as the same within this factor, or this many seconds.
_SAME_FACTOR = 1.05
_SAME_SECONDS = 2
# Of lengths that vary, no more than about 8% are the same.
_BY_CHANCE = Odds(32, 368)
# An old match ends as early with no more than these odds, or the release is not the cause.
_TWINS_BY_CHANCE = Odds(12, 18)
# This is for each question. A busy hour has some thousands.
_ALARMS = 1e-8
_COUNTS = (13, 25, 40)
# Where no-shows or a mode may be the cause, nearly all the matches that get to the age have to end there.
_NEARLY_ALL = 0.9
_MIN_WITH_OTHER_CAUSES = 25
# No burst of no-shows is taken to last longer.
_BURST_SECONDS = 300


def too_many_at_one_age(matches: Matches, broken_percent: int) -> CutShort | None:
    old = matches.old
    too_soon = SHORTEST_GOOD * old.pace * (old.usual_seconds or old.lasted_seconds)
    ended = telling((*matches.new.first_ended, *matches.new.later_ended), old)
    short = sorted((match for match in ended if match.seconds < too_soon), key=lambda match: match.seconds)
    for run in _runs(short):
        among = run[-1].number - run[0].number + 1
        if len(run) * 100 < broken_percent * among or chance_of(len(run), among, _BY_CHANCE) > _ALARMS:
            continue
        seconds = median(match.seconds for match in run)
        if not _has_another_cause(run, seconds, short, old):
            return CutShort(len(run), among, seconds, at_one_age=True)
    return None


def _runs(by_length: Sequence[EndedMatch]) -> Iterator[Sequence[EndedMatch]]:
    """Yields the latest few of each group with the same length, and more of them, in the order in which they began."""
    lengths = [match.seconds for match in by_length]
    last_end = 0
    for first, seconds in enumerate(lengths):
        end = bisect_right(lengths, max(seconds * _SAME_FACTOR, seconds + _SAME_SECONDS))
        if end > last_end and end - first >= _COUNTS[0]:
            alike = sorted(by_length[first:end], key=lambda match: match.number)
            yield from (alike[-count:] for count in _COUNTS if count < len(alike))
            yield alike
        last_end = end


def _has_another_cause(run: Sequence[EndedMatch], seconds: float, short: Sequence[EndedMatch], old: OldMatches) -> bool:
    """Whether these may be no-shows, or the matches of a short mode. Those end at one age too, but not all do."""
    if twins_ended_too(run, seconds / SHORTEST_GOOD, _TWINS_BY_CHANCE):
        return True
    comes_in_bursts = seconds <= UNPLAYED_SECONDS or is_a_common_end(seconds, old)
    if comes_in_bursts and run[-1].began - run[0].began < _BURST_SECONDS:
        return True
    if not comes_in_bursts and knows_all_modes(seconds, old):
        return False
    places = range(run[0].number, run[-1].number + 1)
    shortest = min(match.seconds for match in run)
    got_so_far = len(places) - sum(match.number in places and match.seconds < shortest for match in short)
    return len(run) < max(_MIN_WITH_OTHER_CAUSES, _NEARLY_ALL * got_so_far)
