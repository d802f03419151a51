"""Tests whether the new revision's matches break more often than the old one's."""

from collections.abc import Iterator
from typing import NamedTuple

from policies.verdict.chance import FALSE_ALARMS, Odds, chance_of
from policies.verdict.matches import MIN_BROKEN, Counts, Matches, NewMatches, OldMatches

# With no record of the old revision, 3% of its matches are taken to break, as surely as 20 matches would show it.
_WITHOUT_RECORD = Odds(0.6, 19.4)
# However clean its record, this share is taken to break. A quiet week says little about a busy evening.
_MIN_SHARE = 0.02
# The record counts for no more matches than would hold this many breaks at `brokenPercent`.
_MAX_WEIGHT = 50
# A revision that began well is bad if so many breaks come close together later.
LATER_BREAKS = 25
# The parts of the false alarms: for the first few breaks, by which most bad revisions must be known, for all further
# breaks among the first matches, and for later runs. They add up to 1.
_EARLY_ALARMS = {3: 0.3, 4: 0.1, 5: 0.4}
_FURTHER_ALARMS = 0.15
_LATER_ALARMS = 0.05


class Run(NamedTuple):
    """Holds how many broke among some matches that began one after another."""

    broken: int
    among: int
    first_number: int = 1


def too_many_breaks(matches: Matches, broken_percent: int) -> Run | None:
    """Returns matches of which at least `broken_percent` broke, and too many for chance, if there are any."""
    if matches.new.counts.broken < MIN_BROKEN:
        return None
    odds = _odds_of(matches.old, broken_percent / 100)
    for run, alarms in _runs(matches.new):
        matters = run.broken * 100 >= broken_percent * run.among and run.broken > odds.share * run.among
        if matters and chance_of(run.broken, run.among, odds) <= alarms:
            return run
    return None


def _runs(new: NewMatches) -> Iterator[tuple[Run, float]]:
    """Yields each run to test, with its part of the false alarms. All possible parts add up to FALSE_ALARMS."""
    numbers = [number for number in new.broken_numbers if number not in new.doubtful_numbers]
    forgotten = new.counts.broken - len(new.broken_numbers)
    for broken, number in reversed(list(enumerate(numbers, start=forgotten + 1))):
        if MIN_BROKEN <= broken <= number:
            further = _FURTHER_ALARMS * max(_EARLY_ALARMS) / (broken * (broken - 1))
            yield Run(broken, number), FALSE_ALARMS * _EARLY_ALARMS.get(broken, further)
    for first, last in zip(numbers, numbers[LATER_BREAKS - 1 :], strict=False):
        yield Run(LATER_BREAKS, last - first + 1, first), FALSE_ALARMS * _LATER_ALARMS / (first * (first + 1))


def _odds_of(old: OldMatches, share_that_matters: float) -> Odds:
    """Returns the old revision's odds of a break. Something that breaks both revisions now is not the release's."""
    usual = _odds_from(old.counts, share_that_matters)
    if old.during.broken < MIN_BROKEN:
        return usual
    return max(usual, _odds_from(old.during, share_that_matters), key=lambda odds: odds.share)


def _odds_from(counts: Counts, share_that_matters: float) -> Odds:
    matches = counts.ended + counts.broken + counts.running / 2  # Those that run are half played, on average.
    if not matches:
        return _WITHOUT_RECORD
    share = max(counts.broken / matches, min(_MIN_SHARE, share_that_matters / 4))
    weight = min(matches, _MAX_WEIGHT / share_that_matters)
    return Odds(_WITHOUT_RECORD.wrong + weight * share, _WITHOUT_RECORD.right + weight * (1 - share))
