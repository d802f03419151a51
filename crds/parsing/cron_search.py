"""Finds the start of a cron line that is nearest to a moment, in a zone whose clocks may change.

The search goes field by field, so its cost depends neither on how often the line fires nor on how far off the start is.
A `direction` is +1 for later and -1 for earlier. A wall time is what the zone's clocks show, in seconds since 1970.
"""

from bisect import bisect_left, bisect_right
from calendar import monthrange
from collections.abc import Iterator
from datetime import MAXYEAR, MINYEAR, date, datetime, timedelta, tzinfo
from math import inf
from typing import Literal

from crds.parsing.cron import Cron

Direction = Literal[-1, 1]
_DAY = 86400
_EPOCH = date(1970, 1, 1).toordinal()
_EVERY_DAY = tuple(range(1, 32))
# No zone changes its clocks twice within this time, or by as much.
_STEADY_SECONDS = 2 * _DAY
# 29 February can be eight years away.
_HORIZON_SECONDS = 8 * 366 * _DAY


def nearest_start(cron: Cron, zone: tzinfo, second: int, direction: Direction) -> float:
    """Returns the first start from `second` on in that direction, or an infinity if there is none.

    A time that a change of the clock skips never starts, and one that it repeats starts twice.
    """
    origin = second
    try:
        while cron.ever_fires and abs(second - origin) <= _HORIZON_SECONDS:
            offset = _offset(zone, second)
            start = _nearest_wall_time(cron, second + offset, direction) - offset
            distance = abs(start - second)
            # That is the start only if the clocks don't change on the way. Changes matter near either end of it.
            if change := _seconds_to_change(zone, second, direction, min(distance, _STEADY_SECONDS)):
                second += direction * change
            elif distance <= _STEADY_SECONDS:
                return start
            else:
                second += direction * max(_STEADY_SECONDS, distance - _STEADY_SECONDS)
    except (OverflowError, ValueError):  # The search has left the years 1 to 9999.
        pass
    return direction * inf


def _offset(zone: tzinfo, second: int) -> int:
    return int((datetime.fromtimestamp(second, zone).utcoffset() or timedelta()).total_seconds())


def _seconds_to_change(zone: tzinfo, second: int, direction: Direction, reach: int) -> int | None:
    """Returns how far off the zone has another offset than at `second`, or None if that is beyond `reach`."""
    offset = _offset(zone, second)

    def differs(distance: int) -> bool:
        return _offset(zone, second + direction * distance) != offset

    return bisect_left(range(reach), True, key=differs) if differs(reach) else None


def _nearest_wall_time(cron: Cron, wall: int, direction: Direction) -> int:
    """Returns the first matching wall time from `wall` on. Raises OverflowError if the calendar ends first."""
    days, minutes = divmod(wall // 60 if direction < 0 else -(-wall // 60), 24 * 60)
    today = date.fromordinal(_EPOCH + days)
    this_hour, this_minute = divmod(minutes, 60)
    for day in _matching_days(cron, today, direction):
        for hour in _onward(cron.hours, direction, this_hour if day == today else None):
            for minute in _onward(cron.minutes, direction, this_minute if (day, hour) == (today, this_hour) else None):
                return (day.toordinal() - _EPOCH) * _DAY + hour * 3600 + minute * 60
    raise OverflowError


def _matching_days(cron: Cron, today: date, direction: Direction) -> Iterator[date]:
    candidates = _EVERY_DAY if cron.either_day and cron.weekdays else cron.days
    for year in range(today.year, MAXYEAR + 1 if direction > 0 else MINYEAR - 1, direction):
        for month in _onward(cron.months, direction, today.month if year == today.year else None):
            days = candidates[: bisect_right(candidates, monthrange(year, month)[1])]
            for number in _onward(days, direction, today.day if (year, month) == (today.year, today.month) else None):
                day = date(year, month, number)
                if cron.on(day):
                    yield day


def _onward(values: tuple[int, ...], direction: Direction, first: int | None) -> tuple[int, ...]:
    """Returns sorted `values` in that direction, without those that come before `first`."""
    if first is not None:
        values = values[bisect_left(values, first) :] if direction > 0 else values[: bisect_right(values, first)]
    return values[::direction]
