"""Keeps what is known of one revision's matches. Besides those that still run, its size is bounded."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from math import sqrt
from operator import attrgetter
from typing import Literal

import msgspec

from policies.model.match_ends import MatchStart
from policies.verdict.breaks import LATER_BREAKS
from policies.verdict.cut_short import SHORTEST_GOOD
from policies.verdict.lengths import MIN_ENDED, Lengths, LengthsBuilder
from policies.verdict.matches import (
    FIRST_FEW,
    FIRST_MATCHES,
    FIRST_SECONDS,
    MIN_WHOLE,
    SAMPLE_SECONDS,
    Counts,
    EndedMatch,
    NewMatches,
    OldMatches,
)

# People are shown matches in bands of age, which begin at these.
BAND_SECONDS = (0, 10, 30, 60, 120, 300, 600, 1800, 7200)
_KEPT_BREAKS = 2 * LATER_BREAKS
_KEPT_LATER_ENDS = 80
# Bringing `lengths` up to date takes a look at each running match. This many looks a second are allowed.
_LOOKS_PER_SECOND = 200
_UPDATES_PER_MATCH = 60
_ENDS_BETWEEN_UPDATES = 100
# Matches have lately been shorter than usual if all but two of the last eight were.
_LATEST_LENGTHS = 8
_LONGER_ONES = 2

_NUMBER = attrgetter("number")

Outcome = Literal["ended", "broken", "unknown"]


@dataclass(slots=True, eq=False)
class Match:
    revision: str
    # The latest and the earliest that it can have begun. They differ if its start was not seen.
    start: MatchStart
    earliest_start: float
    is_age_known: bool
    # Up to when it is in its revision's lengths.
    counted_until: float
    number: int = 0
    # Its place in its revision's sample, or 0.
    place: int = 0
    # The old revision's match that began just before it.
    twin: "Match | None" = None
    # Its length, once it has finished.
    seconds: float | None = None


class Evidence(msgspec.Struct, omit_defaults=True):
    """Holds what counts for or against a revision in one release."""

    started: int = 0
    first_started_at: float | None = None
    # For each outcome, its matches in each band of age. Those that ended at an unknown age are in `unseen`.
    bands: dict[Outcome, list[int]] = {}
    unseen: int = 0
    broken_numbers: list[int] = []
    first_ended: list[EndedMatch] = []
    later_ended: list[EndedMatch] = []
    # How many have been sampled after the first matches.
    sampled: int = 0
    longest_seconds: list[float] = []
    latest_seconds: list[float] = []

    def total(self, outcome: Outcome) -> int:
        return sum(self.bands.get(outcome, ()))


class During(msgspec.Struct, omit_defaults=True):
    """Holds how the old revision has done since the release began."""

    ended_before: int = 0
    broken_before: int = 0
    seconds: float = 0.0
    ends: float = 0.0
    expected_ends: float = 0.0
    pace_before: float = 1.0

    @property
    def ebb(self) -> float:
        """Returns the ends beyond those expected, and beyond chance, for each second of a match."""
        surplus = self.ends - self.expected_ends - sqrt(self.expected_ends)
        return surplus / self.seconds if surplus > 0 and self.seconds else 0.0


class Record:
    def __init__(self, revision: str) -> None:
        self.revision = revision
        self.evidence = Evidence()
        self.during = During()
        # Whether a release has had it as its new or its old revision.
        self.was_compared = False
        self.lengths = Lengths()
        self.usual_seconds: float | None = None
        self._running: set[Match] = set()
        self._starts: list[float] = []  # Of those, in order.
        self._latest = LengthsBuilder()
        self._updated_at = 0.0
        self._lengths_before: Lengths | None = None
        self._deleted = 0
        self._sampled_at = 0.0

    @property
    def counts(self) -> Counts:
        evidence = self.evidence
        unknown = evidence.total("unknown") + evidence.unseen
        return Counts(len(self._running), evidence.total("ended"), evidence.total("broken"), unknown)

    @property
    def oldest_start(self) -> float | None:
        return self._starts[0] if self._starts else None

    def running_by_band(self, now: float) -> list[int]:
        at_least = [len(self._starts), *(bisect_right(self._starts, now - age) for age in BAND_SECONDS[1:]), 0]
        return [at_least[band] - at_least[band + 1] for band in range(len(BAND_SECONDS))]

    def begin(self, match: Match) -> None:
        self.evidence.started += 1
        self._add(match, self.evidence.started)
        if not match.place and match.start.at >= self._sampled_at + SAMPLE_SECONDS:
            self._sampled_at = match.start.at
            self.evidence.sampled += 1
            match.place = FIRST_MATCHES + self.evidence.sampled

    def resume(self, found: Iterable[Match]) -> None:
        """Takes the matches that run at a restart. They get the highest numbers that are not known to be taken."""
        evidence = self.evidence
        matches = sorted(found, key=lambda match: match.start.at)
        open_ended = max(0, evidence.started - self.counts.total)
        evidence.unseen += max(0, open_ended - len(matches))
        evidence.started = max(evidence.started, self.counts.total + len(matches))
        taken = {*evidence.broken_numbers, *map(_NUMBER, evidence.first_ended)}
        free = (number for number in count(evidence.started, -1) if number not in taken)
        for match, number in zip(reversed(matches), free, strict=False):
            self._add(match, number)

    def _add(self, match: Match, number: int) -> None:
        match.number = number
        match.place = number if number <= FIRST_MATCHES else 0
        self._running.add(match)
        insort(self._starts, match.start.at)
        first = self.evidence.first_started_at
        if first is None or match.start.at < first:
            self.evidence.first_started_at = match.start.at

    def stop(self, match: Match) -> None:
        """Takes a match out of those that run. One of the next four methods then says how it ended."""
        self._running.remove(match)
        del self._starts[bisect_left(self._starts, match.start.at)]

    def count_finished(self, match: Match, now: float) -> None:
        match.seconds = round(now - match.earliest_start, 1)
        self._count(match, "ended", now, has_ended=True)
        self._note_length(now - match.start.at)
        if match.is_age_known:
            self.evidence.latest_seconds.append(round(now - match.start.at, 1))
            del self.evidence.latest_seconds[:-_LATEST_LENGTHS]

    def keep_length(self, match: Match, usual: float | None, *, was_emptied: bool) -> None:
        """Keeps a finished match of the sample as evidence. `usual` is the length of the old revision's."""
        assert match.seconds is not None
        evidence = self.evidence
        began = round(match.earliest_start - (evidence.first_started_at or 0), 1)
        ended = EndedMatch(match.place, match.seconds, was_emptied, began, match.twin.seconds if match.twin else None)
        if match.place > FIRST_FEW and began > FIRST_SECONDS:
            return
        if match.place <= FIRST_MATCHES:
            insort(evidence.first_ended, ended, key=_NUMBER)
        elif usual is None or ended.seconds < SHORTEST_GOOD * usual:
            insort(evidence.later_ended, ended, key=_NUMBER)
            del evidence.later_ended[:-_KEPT_LATER_ENDS]

    def drop_lengths(self, since: float) -> None:
        """Takes the matches that have ended since then out of the evidence."""
        until = since - (self.evidence.first_started_at or 0)
        for ended in (self.evidence.first_ended, self.evidence.later_ended):
            ended[:] = [match for match in ended if match.began + match.seconds < until]

    def count_break(self, match: Match, now: float, *, is_the_games: bool) -> None:
        self._count(match, "broken" if is_the_games else "unknown", now, has_ended=is_the_games)
        if is_the_games:
            insort(self.evidence.broken_numbers, match.number)
            del self.evidence.broken_numbers[:-_KEPT_BREAKS]

    def take_back_break(self, match: Match, broke_at: float) -> None:
        """Counts a break as the node's after all."""
        if match.number in self.evidence.broken_numbers and self._bands("broken")[_band(match, broke_at)]:
            self.evidence.broken_numbers.remove(match.number)
            self._bands("broken")[_band(match, broke_at)] -= 1
            self._bands("unknown")[_band(match, broke_at)] += 1

    def count_deleted(self, match: Match, now: float, *, was_hurried: bool) -> None:
        """A deletion hides how long the match would have lasted, unless that is how this game's matches are ended."""
        self._deleted += not was_hurried
        is_the_custom = not was_hurried and self._deleted > max(MIN_ENDED, self.evidence.total("ended"))
        self._count(match, "unknown", now, has_ended=is_the_custom)
        if is_the_custom:
            self._note_length(now - match.start.at)

    def count_unseen(self) -> None:
        self.evidence.unseen += 1

    def _count(self, match: Match, outcome: Outcome, now: float, *, has_ended: bool) -> None:
        self._bands(outcome)[_band(match, now)] += 1
        self._watch(match, now, has_ended=has_ended)
        if self._latest.all_ended >= max(_ENDS_BETWEEN_UPDATES, len(self._running)):
            self.update_lengths(now)

    def _bands(self, outcome: Outcome) -> list[int]:
        return self.evidence.bands.get(outcome) or self.evidence.bands.setdefault(outcome, [0] * len(BAND_SECONDS))

    def _note_length(self, seconds: float) -> None:
        longest = self.evidence.longest_seconds
        if len(longest) < MIN_WHOLE or seconds > longest[0]:
            insort(longest, round(seconds, 1))
            del longest[:-MIN_WHOLE]

    def _watch(self, match: Match, now: float, *, has_ended: bool) -> None:
        until = max(now, match.counted_until)
        if match.is_age_known:
            self._latest.add(match.counted_until - match.start.at, until - match.start.at, has_ended=has_ended)
        else:
            self._latest.add_ageless(until - match.counted_until, has_ended=has_ended)
        match.counted_until = until

    def update_lengths_if_due(self, now: float) -> None:
        has_news = self._running or self._latest.all_ended
        pause = max(1.0, len(self._running) / _LOOKS_PER_SECOND, (self.usual_seconds or 0) / _UPDATES_PER_MATCH)
        if has_news and (now >= self._updated_at + pause or not self._running):
            self.update_lengths(now)

    def update_lengths(self, now: float) -> None:
        for match in self._running:
            self._watch(match, now, has_ended=False)
        latest = self._latest.build()
        self._latest = LengthsBuilder()
        self._updated_at = now
        if self._lengths_before is not None:
            self.during.seconds += latest.all_seconds
            self.during.ends += latest.all_ended
            self.during.expected_ends += self._lengths_before.expected_ends(latest)
        self.set_lengths(self.lengths.followed_by(latest))

    def set_lengths(self, lengths: Lengths) -> None:
        self.lengths = lengths
        self.usual_seconds = lengths.median()

    def become_new(self) -> None:
        """Begins a release of this revision. What an earlier release showed of it no longer counts."""
        if self.was_compared:
            running = list(self._running)
            self.evidence = Evidence()
            self._running.clear()
            self._starts.clear()
            self.resume(running)
        self.was_compared = True
        self._lengths_before = None

    def become_old(self, now: float, *, is_resumed: bool = False) -> None:
        """Begins a release that is compared with this revision, or takes one up again after a restart."""
        self._lengths_before = None
        self.update_lengths(now)
        self._lengths_before = self.lengths
        self.was_compared = True
        if not is_resumed:
            self.during = During(self.counts.ended, self.counts.broken, pace_before=self._pace())

    def _pace(self) -> float:
        """Returns how long the latest matches were, as a part of the usual length, and at most 1."""
        latest = sorted(self.evidence.latest_seconds)
        if len(latest) < _LATEST_LENGTHS or not self.usual_seconds:
            return 1.0
        return min(1.0, latest[-1 - _LONGER_ONES] / self.usual_seconds)

    def as_new(self, unsettled: int, doubtful_numbers: tuple[int, ...]) -> NewMatches:
        evidence = self.evidence
        return NewMatches(
            revision=self.revision,
            counts=self.counts,
            unsettled=unsettled,
            broken_numbers=tuple(evidence.broken_numbers),
            doubtful_numbers=doubtful_numbers,
            first_ended=tuple(evidence.first_ended),
            later_ended=tuple(evidence.later_ended),
            first_started_at=evidence.first_started_at,
            oldest_starts=tuple(self._starts[:MIN_WHOLE]),
            longest_seconds=tuple(evidence.longest_seconds),
            usual_seconds=self.usual_seconds if self.counts.broken < self.counts.total / 2 else None,
        )

    def as_old(self, now: float) -> OldMatches:
        counts = self.counts
        before = self.during
        during = Counts(counts.running, counts.ended - before.ended_before, counts.broken - before.broken_before)
        # Once no more of them begin, the last to end are the longest. So the pace from before counts too.
        pace = min(before.pace_before, self._pace())
        ages = sorted([*self.evidence.longest_seconds, *(now - start for start in self._starts[:MIN_WHOLE])])
        lasted = ages[-MIN_WHOLE] if len(ages) >= MIN_WHOLE else 0.0
        return OldMatches(self.revision, counts, during, self.lengths, self.usual_seconds, lasted, before.ebb, pace)


def _band(match: Match, now: float) -> int:
    return bisect_right(BAND_SECONDS, max(0.0, now - match.start.at)) - 1
