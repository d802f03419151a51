"""Gathers what the page of one fleet shows."""

import asyncio
import time
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import TypeVar

from autoscaler.history.answers import FROM_STATUS, Detail, History, Timeline
from autoscaler.history.client import Unknown, Unreachable, When
from autoscaler.history.reader import Reader
from autoscaler.kube.resources import ObjectKey
from autoscaler.web.charts.axes import Intervals
from autoscaler.web.dashboard.ranges import Range

T = TypeVar("T")
# Clocks that differ by less than this count as the same.
_SKEW_SECONDS = 2.0


@dataclass(frozen=True)
class Fleet:
    key: ObjectKey
    now: float
    intervals: Intervals
    # None if the autoscaler has been deleted, and only its record is left.
    detail: Detail | None
    story: History
    # None if no controller has given it.
    timeline: Timeline | None
    notes: list[str]


class Fleets:
    """Reads fleets by the controller's clock, which may differ from this machine's."""

    def __init__(self, reader: Reader) -> None:
        self._reader, self._skew = reader, 0.0

    async def read(self, key: ObjectKey, shown: Range) -> Fleet:
        """Raises Unknown, Unreachable or BadRange."""
        asked_at = time.time()
        fleet = await self._read_at(key, shown, asked_at + self._skew)
        # The controller read its clock at some time between the question and the answer.
        latest = time.time() + self._skew
        if fleet.timeline and not asked_at + self._skew - _SKEW_SECONDS <= fleet.now <= latest + _SKEW_SECONDS:
            self._skew = fleet.now - time.time()
            return await self._read_at(key, shown, fleet.now)
        return fleet

    async def _read_at(self, key: ObjectKey, shown: Range, now: float) -> Fleet:
        reader, intervals = self._reader, shown.intervals(now)
        when = When(intervals.end - intervals.start, intervals.end)
        detail, story, timeline = await asyncio.gather(
            _or_failure(reader.detail(key)),
            _or_failure(reader.history(key, when)),
            _or_failure(reader.controllers.timeline(key, when, intervals.number)),
        )
        if isinstance(story, Exception):
            raise story
        if isinstance(detail, Unreachable):
            raise detail
        answers = [each for each in (detail, story, timeline) if not isinstance(each, Exception)]
        notes = list(dict.fromkeys(note for each in answers for note in each.notes))
        is_explained = isinstance(timeline, Unreachable) and any(answer.problem == FROM_STATUS for answer in answers)
        if isinstance(timeline, Exception) and not is_explained:
            notes.append(f"The charts are missing: {timeline}.")
        present = detail if isinstance(detail, Detail) else None
        past = timeline if isinstance(timeline, Timeline) else None
        return Fleet(key, present.now if present else now, intervals, present, story, past, notes)


async def _or_failure(answer: Awaitable[T]) -> T | Unknown | Unreachable:
    try:
        return await answer
    except (Unknown, Unreachable) as error:
        return error
