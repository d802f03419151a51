"""Gathers what the page of one fleet shows."""

import asyncio
import time
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import TypeVar

from autoscaler.history.answers import Detail, History, Timeline
from autoscaler.history.client import Unknown, Unreachable, When
from autoscaler.history.reader import Reader
from autoscaler.kube.resources import ObjectKey
from autoscaler.web.charts.axes import TimeAxis
from autoscaler.web.dashboard.ranges import Range

T = TypeVar("T")
# Clocks that differ by less than this count as the same.
_SKEW_SECONDS = 2.0


@dataclass(frozen=True)
class FleetView:
    key: ObjectKey
    now: float
    axis: TimeAxis
    # None if the autoscaler has been deleted, and only its record is left.
    detail: Detail | None
    history: History
    # None if no controller has given it.
    timeline: Timeline | None
    notes: list[str]


class FleetReader:
    """Reads fleets by the controller's clock, which may differ from this machine's."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._skew = 0.0

    async def read(self, key: ObjectKey, shown: Range) -> FleetView:
        """Asks the controller. Raises Unknown, Unreachable or BadRange."""
        asked_at = time.time()
        fleet = await self._read_at(key, shown, asked_at + self._skew)
        # The controller read its clock at some time between the question and the answer.
        earliest = asked_at + self._skew - _SKEW_SECONDS
        latest = time.time() + self._skew + _SKEW_SECONDS
        if fleet.timeline and not earliest <= fleet.now <= latest:
            self._skew = fleet.now - time.time()
            return await self._read_at(key, shown, fleet.now)
        return fleet

    async def read_status(self, key: ObjectKey, shown: Range) -> FleetView:
        """Asks the API server, and raises the same."""
        axis = shown.intervals(time.time())
        detail, history = await self._reader.stored_fleet(key, When(axis.end - axis.start, axis.end))
        return FleetView(key=key, now=detail.now, axis=axis, detail=detail, history=history, timeline=None, notes=[])

    async def _read_at(self, key: ObjectKey, shown: Range, now: float) -> FleetView:
        controllers = self._reader.controllers
        axis = shown.intervals(now)
        when = When(axis.end - axis.start, axis.end)
        detail, history, timeline = await asyncio.gather(
            _or_failure(controllers.detail(key)),
            _or_failure(controllers.history(key, when)),
            _or_failure(controllers.timeline(key, when, axis.number)),
        )
        if isinstance(history, Exception):
            raise history
        if isinstance(detail, Unreachable):
            raise detail
        answers = [answer for answer in (detail, history, timeline) if not isinstance(answer, Exception)]
        notes = list(dict.fromkeys(note for answer in answers for note in answer.notes))
        if isinstance(timeline, Exception):
            notes.append(f"The charts are missing: {timeline}.")
        return FleetView(
            key=key,
            now=detail.now if isinstance(detail, Detail) else now,
            axis=axis,
            detail=detail if isinstance(detail, Detail) else None,
            history=history,
            timeline=timeline if isinstance(timeline, Timeline) else None,
            notes=notes,
        )


async def _or_failure(answer: Awaitable[T]) -> T | Unknown | Unreachable:
    try:
        return await answer
    except (Unknown, Unreachable) as error:
        return error
