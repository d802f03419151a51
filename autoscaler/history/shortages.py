"""Finds the shortages of a range of time, and what each did inside it. The list and the charts both go by that.

A shortage may have room between its stretches, and a range may cut it anywhere. Its figures are shared out over its
moments with no room, which are those where the chart of spare room is at 0 or has a gap. Those who were counted as
giving up go where they did.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from autoscaler.history.entries import Kind, ServerEvent
from autoscaler.history.levels import Interval, Stretch, gaps_between, overlaps
from autoscaler.history.reading import RecordRange
from crds.conditions import from_timestamp
from crds.fields.shortage import Shortage, with_earlier
from policies.shortages.figures import IN_RANGE, whole_figures

# Of a shortage that a range cuts, so much is read on either side, and at most twice that inside. Any more is taken to
# be like the rest.
_READ_SECONDS = 1800.0
# A request may be reported to have given up so long after there was room again.
_REPORT_LAG_SECONDS = 5.0
# A shortage that is outside a range by the record may be inside by another account, so rows this near are merged too.
_ACCOUNTS_DIFFER_SECONDS = 60.0


class Latest(NamedTuple):
    """Holds the shortages that are known outside the record: those that this process has seen, and those in status."""

    seen: Sequence[Shortage]
    in_status: Sequence[Shortage]

    def with_recorded(self, recorded: Sequence[Shortage]) -> list[Shortage]:
        """Returns one account of each, oldest first. Only one that this process sees can still be going on."""
        return with_earlier(self.seen, with_earlier(recorded, self.in_status))


class Listed(NamedTuple):
    start: float
    end: float
    # A Shortage, with the figures of its part inside the range if that cuts it.
    fields: dict[str, Any]


class Moment(NamedTuple):
    """Holds a time, and how much of a shortage goes to it."""

    start: float
    end: float
    weight: float


class NoRoom:
    """Holds the times that had no room or were not observed, and when requests gave up."""

    def __init__(self, record: RecordRange, parts: Iterable[Stretch], events: Iterable[ServerEvent]) -> None:
        self._empty = [(part.start, part.end) for part in parts if not part.least_spare]
        self._unobserved = gaps_between(record.observed, record.start, record.end)
        self._gave_up = [(event.millisecond / 1000, event.amount) for event in events if event.kind == Kind.GAVE_UP]

    def moments(self, shortage: Listed, start: float, end: float) -> list[Moment]:
        """Returns its moments with no room between two times, in order."""
        start = max(start, shortage.start)
        end = min(end, shortage.end)
        density = shortage.fields["seconds"] / max(shortage.end - shortage.start, 1e-3)
        empty = [Moment(since, until, until - since) for since, until in _within(self._empty, start, end)]
        unobserved = _within(self._unobserved, start, end)
        found = sorted(empty + [Moment(since, until, density * (until - since)) for since, until in unobserved])
        # There may have been room, but too little for those who waited.
        is_whole = (start, end) == (shortage.start, shortage.end)
        if not found or (is_whole and 2 * _weight(found) < shortage.fields["seconds"] - 2):
            return [Moment(start, max(start, end), 1.0)]
        return found

    def of_misses(self, shortage: Listed, moments: list[Moment]) -> list[Moment]:
        """Returns the moments of its misses. Each who gave up goes to the last moment before that with no room."""
        if "waits" not in shortage.fields:
            return moments
        first = bisect_left(self._gave_up, (moments[0].start, 0))
        last = bisect_left(self._gave_up, (moments[-1].end + _REPORT_LAG_SECONDS, 0))
        placed = []
        for at, number in self._gave_up[first:last]:
            moment = moments[bisect_right(moments, at, key=lambda moment: moment.start) - 1]
            inside = max(moment.start, min(at, moment.end - 1e-3))
            placed.append(Moment(inside, inside, number))
        return placed or moments


def shortages_in(record: RecordRange, latest: Latest | None) -> list[Listed]:
    """Returns those that had no room at some time in the range, oldest first. Without `latest`, none goes on."""
    around = record.between(record.start - _ACCOUNTS_DIFFER_SECONDS, record.end + _ACCOUNTS_DIFFER_SECONDS)
    recorded = [Listed(*row) for row in around.shortages()][::-1]
    found = []
    for shortage in _with_latest(recorded, latest or Latest([], [])):
        if not _touches(shortage, record.start, record.end):
            continue
        if record.start <= shortage.start and shortage.end <= record.end:
            found.append(shortage)
        elif part := _cut_by_room(shortage, record):
            found.append(part)
    return found


def without_record(shortages: Iterable[Shortage], start: float, end: float) -> list[dict[str, Any]]:
    """Returns those of a range of which nothing else is known. One that it cuts is shared out by time."""
    found = []
    for shortage in map(_by_timestamps, shortages):
        if not _touches(shortage, start, end):
            continue
        if shortage.start < start or end < shortage.end:
            share = _share([Moment(shortage.start, shortage.end, 1.0)], start, end)
            shortage = _cut(shortage, share, share)
        found.append(shortage.fields)
    return found


def _touches(shortage: Listed, start: float, end: float) -> bool:
    """One that goes on reaches beyond the last time at which it was counted."""
    return shortage.start <= end and (start <= shortage.end or bool(shortage.fields.get("ongoing")))


def _by_timestamps(shortage: Shortage) -> Listed:
    return Listed(from_timestamp(shortage.start) or 0, from_timestamp(shortage.end) or 0, shortage.model_dump())


def _with_latest(recorded: list[Listed], latest: Latest) -> list[Listed]:
    """Merges them. The record's times are exact, and the others' are rounded down to the second."""
    first = min((shortage.start for shortage in (*latest.seen, *latest.in_status)), default=None)
    older = []
    exact = {}
    for row in recorded:
        if first is None or row.fields["end"] < first:
            older.append(row._replace(fields=row.fields | {"ongoing": False}))
        else:
            exact[row.fields["start"], row.fields["cause"]] = row
    newer = []
    for shortage in latest.with_recorded([Shortage(**row.fields) for row in exact.values()]):
        listed = _by_timestamps(shortage)
        if same := exact.get((shortage.start, shortage.cause)):
            end = same.end if same.fields["end"] == shortage.end else max(same.start, listed.end)
            listed = Listed(same.start, end, listed.fields)
        newer.append(listed)
    return older + newer


def _cut_by_room(shortage: Listed, record: RecordRange) -> Listed | None:
    """Returns None if it had room throughout the range."""
    inside = min(shortage.end, record.end) - max(shortage.start, record.start)
    seconds = max(shortage.end - shortage.start, 1e-3)
    if inside > 2 * _READ_SECONDS:
        return _cut(shortage, inside / seconds, inside / seconds)
    start = max(shortage.start, record.start - _READ_SECONDS)
    end = min(shortage.end, record.end + _READ_SECONDS)
    around = record.between(start, end + _REPORT_LAG_SECONDS)
    parts = (part for block in around.blocks for part in around.stretches(block))
    is_counted = "waits" in shortage.fields and shortage.fields["estimatedMisses"]
    events = (event for block in around.blocks for event in around.events(block)) if is_counted else ()
    no_room = NoRoom(around, parts, events)
    moments = no_room.moments(shortage, start, end)
    read = max(0.0, end - start) / seconds
    share = read * _share(moments, record.start, record.end)
    if not share and not (shortage.fields.get("ongoing") and shortage.end <= record.start):
        return None
    return _cut(shortage, share, read * _share(no_room.of_misses(shortage, moments), record.start, record.end))


def _cut(shortage: Listed, share: float, share_of_misses: float) -> Listed:
    part = whole_figures(shortage.fields).part(share, share_of_misses)
    return shortage._replace(fields=shortage.fields | {IN_RANGE: part.as_json()})


def _share(moments: Sequence[Moment], start: float, end: float) -> float:
    """Returns how much of their weight lies between two times."""
    inside = 0.0
    for moment in moments:
        if moment.start == moment.end:
            inside += moment.weight if start <= moment.start < end else 0.0
        else:
            seconds = max(0.0, min(end, moment.end) - max(start, moment.start))
            inside += moment.weight * seconds / (moment.end - moment.start)
    return inside / _weight(moments) if inside else 0.0


def _weight(moments: Iterable[Moment]) -> float:
    return sum(moment.weight for moment in moments)


def _within(intervals: Sequence[Interval], start: float, end: float) -> list[Interval]:
    first = bisect_right(intervals, start, key=lambda interval: interval[1])
    return overlaps(intervals[first : bisect_left(intervals, (end, end))], start, end)
