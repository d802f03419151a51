"""Estimates how long a revision's matches last, from those that have ended and those that still run.

It is a life table. For each step of age it has the matches that were watched at that age, and those that ended there.
Only watched time counts, so neither a match that was found half played nor one that ended unseen biases it.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from math import log, log2, sqrt
from typing import NamedTuple

import msgspec

# The first step ends at 2 s, and each later one at a 12% greater age. The last has no end.
_FIRST_STEP_SECONDS = 2.0
_STEPS_PER_DOUBLING = 6
_LAST_STEP = 120
# Older matches fade from a step that holds more than this, so that the table follows a game that changes.
MAX_MATCHES = 400
FEW_MATCHES = 10
MIN_ENDED = 3
# A peak is an age at which at least this share ends, and far more than just after it, or than at any age alike.
_MIN_PEAK = 0.03


def end_of(step: int) -> float:
    """Returns the age at which a step ends."""
    return float(_FIRST_STEP_SECONDS * 2 ** (step / _STEPS_PER_DOUBLING))


def seconds_in(step: int) -> float:
    return end_of(step) - (end_of(step - 1) if step else 0.0)


def _position(age: float) -> float:
    """Returns the step that an age is in, plus the part of that step that has passed."""
    if age < _FIRST_STEP_SECONDS:
        return max(0.0, age) / _FIRST_STEP_SECONDS
    return min(_LAST_STEP, 1 + _STEPS_PER_DOUBLING * log2(age / _FIRST_STEP_SECONDS))


class EndedBy(NamedTuple):
    """Says which share of matches end by an age, and how many matches that estimate is worth."""

    age: float
    share: float
    matches: float


class Lengths(msgspec.Struct, frozen=True, omit_defaults=True):
    # By step. A match that was watched for a part of a step counts as that part.
    watched: tuple[float, ...] = ()
    ended: tuple[float, ...] = ()
    # Over all ages, and with the matches whose age is not known.
    all_seconds: float = 0.0
    all_ended: float = 0.0

    def ended_by(self) -> Iterator[EndedBy]:
        """Yields the Kaplan-Meier estimate at the end of each step, as far as every age has been watched."""
        lasting = 1.0
        worth = float(MAX_MATCHES)
        for step, (watched, ended) in enumerate(zip(self.watched, self.ended, strict=True)):
            if watched <= ended:
                return
            worth = min(worth, watched / lasting)
            lasting *= 1 - ended / watched
            yield EndedBy(end_of(step), 1 - lasting, worth)

    def median(self) -> float | None:
        """Returns the age by which half of the matches have ended, or None if that has not been seen."""
        if sum(self.ended) < MIN_ENDED:
            return None
        lasting = 1.0
        for step, (watched, ended) in enumerate(zip(self.watched, self.ended, strict=True)):
            # The end of the only match that was watched at some age must not stand for all.
            after = lasting * (1 - ended / max(watched, ended, MIN_ENDED))
            if after <= 0.5:
                return end_of(step) - seconds_in(step) * (0.5 - after) / (lasting - after)
            lasting = after
        return None

    def watched_at(self, age: float) -> float:
        step = int(_position(age))
        return self.watched[step] if step < len(self.watched) else 0.0

    def has_a_peak(self, from_age: float, to_age: float, usual: float | None) -> bool:
        """Whether matches often end at one age in this range, as no-shows do, or those of a mode with a time limit."""
        for step in range(int(_position(from_age)), min(len(self.ended), int(_position(to_age)) + 1)):
            # Two steps, since the age may lie on their border.
            ended = sum(self.ended[step : step + 2])
            if_even = log(2) * (seconds_in(step) + seconds_in(step + 1)) / usual if usual else 0.0
            just_after = sum(self.ended[step + 2 : step + 4]) / max(FEW_MATCHES, sum(self.watched[step + 2 : step + 3]))
            expected = self.watched[step] * max(if_even, just_after)
            if ended >= max(2, _MIN_PEAK * self.watched[step], expected + 2.5 * sqrt(expected) + 1):
                return True
        return False

    def expected_ends(self, later: "Lengths") -> float:
        """Returns how many of the ends in `later` this table would have foretold. Where it is silent, that is all."""
        ends_per_second = self.all_ended / self.all_seconds if self.all_seconds else 0.0
        ageless_seconds = later.all_seconds
        expected = 0.0
        for step, (watched, ended) in enumerate(zip(later.watched, later.ended, strict=True)):
            seconds = watched * seconds_in(step)
            ageless_seconds -= seconds
            if step < len(self.watched) and self.watched[step] >= 1:
                expected += watched * self.ended[step] / self.watched[step]
            elif self.all_seconds >= FEW_MATCHES * end_of(step):
                expected += seconds * ends_per_second
            else:
                expected += ended
        return expected + max(0.0, ageless_seconds) * ends_per_second

    def followed_by(self, later: "Lengths") -> "Lengths":
        watched = [a + b for a, b in zip_longest(self.watched, later.watched, fillvalue=0.0)]
        ended = [a + b for a, b in zip_longest(self.ended, later.ended, fillvalue=0.0)]
        for step, matches in enumerate(watched):
            if matches > MAX_MATCHES:
                watched[step] = MAX_MATCHES
                ended[step] *= MAX_MATCHES / matches
        all_ended = self.all_ended + later.all_ended
        kept = MAX_MATCHES / max(MAX_MATCHES, all_ended)
        return Lengths(tuple(watched), tuple(ended), (self.all_seconds + later.all_seconds) * kept, all_ended * kept)

    def rounded(self) -> "Lengths":
        """Returns the table with few digits, for status."""
        watched = tuple(_short(matches) for matches in self.watched)
        ended = tuple(_short(matches) for matches in self.ended)
        return Lengths(watched, ended, round(self.all_seconds), _short(self.all_ended))

    @property
    def is_sound(self) -> bool:
        """Whether it could be one of ours. Anybody may have written to status."""
        numbers = (*self.watched, *self.ended, self.all_seconds, self.all_ended)
        return len(self.watched) == len(self.ended) <= _LAST_STEP + 1 and all(0 <= n < 1e15 for n in numbers)


def _short(number: float) -> float:
    rounded = round(number, 2 if number < 10 else None)
    return int(rounded) if rounded == int(rounded) else rounded


class LengthsBuilder:
    """Gathers stretches of matches, each in constant time however many steps it covers."""

    def __init__(self) -> None:
        # By step: how many more matches are watched in it than in the step before.
        self._changes: defaultdict[int, float] = defaultdict(float)
        self._ended: defaultdict[int, float] = defaultdict(float)
        self._all_seconds = 0.0
        self.all_ended = 0

    def add(self, from_age: float, to_age: float, *, has_ended: bool) -> None:
        self.add_ageless(to_age - from_age, has_ended=has_ended)
        last = _position(to_age)
        if has_ended:
            self._ended[int(last)] += 1
            last = int(last) + 1  # It had the whole step in which to end.
        self._change(_position(from_age), +1)
        self._change(last, -1)

    def add_ageless(self, seconds: float, *, has_ended: bool) -> None:
        self._all_seconds += max(0.0, seconds)
        self.all_ended += has_ended

    def _change(self, position: float, by: int) -> None:
        step = int(position)
        passed = position - step
        self._changes[step] += by * (1 - passed)
        if passed:
            self._changes[step + 1] += by * passed

    def build(self) -> Lengths:
        watched = []
        matches = 0.0
        for step in range(max(self._changes, default=0)):
            matches += self._changes.get(step, 0.0)
            watched.append(max(0.0, round(matches, 6)))
        ended = tuple(self._ended.get(step, 0.0) for step in range(len(watched)))
        return Lengths(tuple(watched), ended, self._all_seconds, self.all_ended)
