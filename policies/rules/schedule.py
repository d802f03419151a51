"""When a schedule's windows open and close. Times are seconds since 1970."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from math import inf
from typing import NamedTuple

from crds.parsing.cron import Cron, Every, parse_cron, parse_zone
from crds.parsing.durations import parse_duration
from crds.schedule import Timetable, parse_time

# 29 February can be eight years away.
_HORIZON_DAYS = 8 * 366
# `between.end` is the last moment that is inside.
_INSTANT = 1e-3


class Window(NamedTuple):
    start: float
    end: float  # The first moment that is outside.


@lru_cache(maxsize=256)
def _starts_on(cron: Cron, zone: tzinfo, day: date) -> tuple[float, ...]:
    """A time that a change of the clock skips never starts, and one that it repeats starts twice."""
    starts = set()
    for wall in (time(hour, minute) for hour in cron.hours for minute in cron.minutes):
        for fold in (0, 1):
            moment = datetime.combine(day, wall.replace(fold=fold), zone).timestamp()
            if datetime.fromtimestamp(moment, zone).time() == wall:
                starts.add(moment)
    return tuple(sorted(starts))


def _starts(cron: Cron, zone: tzinfo, moment: float, direction: int, days: int) -> Iterator[float]:
    """Starts after `moment`, earliest first (+1); or starts up to it, latest first (-1)."""
    today = datetime.fromtimestamp(moment, zone).date()
    for day in (today + timedelta(days=direction * offset) for offset in range(-1, days + 2)):
        if cron.on(day):
            yield from (each for each in _starts_on(cron, zone, day)[::direction] if (each > moment) == (direction > 0))


def window_from(timetable: Timetable, moment: float) -> Window | None:
    """The window that is open at `moment`, or else the next. Of two that overlap, the one that ends later."""
    between, period = timetable.between, timetable.active_period
    first = parse_time(between.start) if between.start else -inf
    last = parse_time(between.end) + _INSTANT if between.end else inf
    moment = max(moment, first)
    cron = parse_cron(period.start_cron) if period.start_cron else None
    duration = parse_duration(period.duration) if period.duration else inf
    if moment >= last or (isinstance(cron, Cron) and not (cron.ever_fires and duration > 0)):
        return None
    if isinstance(cron, Every) and duration <= cron.seconds:
        return None
    if not isinstance(cron, Cron) or duration == inf:
        return Window(first, last)
    zone = parse_zone(period.timezone)
    try:
        start = next(_starts(cron, zone, moment, -1, min(_HORIZON_DAYS, int(duration // 86400) + 1)), -inf)
        if start + duration <= moment:
            start = next(_starts(cron, zone, moment, +1, _HORIZON_DAYS), inf)
    except (OverflowError, ValueError):  # Beyond the year 9999.
        return None
    return Window(max(start, first), min(start + duration, last)) if start < last else None


def lead_seconds(timetable: Timetable) -> float:
    return parse_duration(timetable.lead_time) if timetable.lead_time else 0


def applies(timetable: Timetable, now: float) -> bool:
    window = window_from(timetable, now)
    return window is not None and window.start - lead_seconds(timetable) <= now


def next_edge(timetable: Timetable, now: float) -> float:
    """The next moment at which `applies` may change, or inf."""
    window = window_from(timetable, now)
    if window is None:
        return inf
    opens = window.start - lead_seconds(timetable)
    return opens if opens > now else window.end


def upcoming(timetable: Timetable, now: float, count: int) -> list[Window]:
    """With windows that touch joined into one, as far as a thousand of them go."""
    windows: list[Window] = []
    for _ in range(1000):
        window = window_from(timetable, now) if now < inf else None
        if window is None:
            break
        if windows and window.start <= windows[-1].end:
            windows[-1] = Window(windows[-1].start, window.end)
        elif len(windows) < count:
            windows.append(window)
        else:
            break
        now = window.end
    return windows
