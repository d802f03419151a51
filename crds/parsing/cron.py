"""Parses the cron dialect of Agones, which is that of robfig/cron 3.

No Python library agrees with it on the numbering of weekdays, on when day and weekday are alternatives, and on
changes of the clock.
"""

import re
from dataclasses import dataclass
from datetime import UTC, date, tzinfo
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from crds.parsing.durations import parse_duration

_NUMBER = re.compile(r"\+?[0-9]{1,10}")
_DESCRIPTORS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}


class _Field(NamedTuple):
    name: str
    low: int
    high: int
    words: tuple[str, ...] = ()


_FIELDS = (
    _Field("minute", 0, 59),
    _Field("hour", 0, 23),
    _Field("day of the month", 1, 31),
    _Field("month", 1, 12, ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")),
    _Field("day of the week", 0, 6, ("sun", "mon", "tue", "wed", "thu", "fri", "sat")),
)


@dataclass(frozen=True, slots=True)
class Cron:
    """Holds the values that each field of a cron line admits, in rising order."""

    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    days: tuple[int, ...]
    months: tuple[int, ...]
    weekdays: tuple[int, ...]
    # True if both the day and the weekday are restricted, in which case either may match.
    either_day: bool

    def on(self, day: date) -> bool:
        matches = day.day in self.days, day.isoweekday() % 7 in self.weekdays
        return day.month in self.months and (any(matches) if self.either_day else all(matches))

    @property
    def ever_fires(self) -> bool:
        longest = {2: 29, 4: 30, 6: 30, 9: 30, 11: 30}
        a_day_exists = any(day <= longest.get(month, 31) for month in self.months for day in self.days)
        days = (a_day_exists, bool(self.weekdays))
        has_a_day = any(days) if self.either_day else all(days)
        return has_a_day and bool(self.minutes and self.hours and self.months)


class Every(NamedTuple):
    """Holds a line such as `@every 1h`, which has a period but no moment to count it from."""

    seconds: float


def parse_cron(text: str) -> Cron | Every:
    """Parses a cron line of five fields, or a descriptor such as `@daily`. Raises ValueError."""
    if "TZ" in text:
        raise ValueError("can't name a time zone; use activePeriod.timezone")
    if text.startswith("@every "):
        return Every(max(1, parse_duration(text.removeprefix("@every "))))
    if text.startswith("@") and text not in _DESCRIPTORS:
        raise ValueError(f"is not one of {', '.join(_DESCRIPTORS)}")
    parts = _DESCRIPTORS.get(text, text).split()
    if len(parts) != len(_FIELDS):
        raise ValueError(f"has {len(parts)} fields, not 5: minute, hour, day of the month, month, day of the week")
    values, unrestricted = zip(*map(_values, parts, _FIELDS), strict=True)
    minutes, hours, days, months, weekdays = values
    return Cron(minutes, hours, days, months, weekdays, either_day=not (unrestricted[2] or unrestricted[4]))


def _values(text: str, field: _Field) -> tuple[tuple[int, ...], bool]:
    values: set[int] = set()
    unrestricted = False
    for item in filter(None, dict.fromkeys(text.split(","))):
        span, slash, step_text = item.partition("/")
        first, dash, last = span.partition("-")
        step = _number(step_text, _Field(f"step of the {field.name}", 1, 10**9)) if slash else 1
        if first in ("*", "?"):
            start, end = field.low, field.high
            unrestricted = unrestricted or step == 1
        else:
            start = _number(first, field)
            end = field.high if slash else start
            if dash:
                end = _number(last, field)
        if start > end:
            raise ValueError(f"has the range {item}, which runs backwards; write it as two, such as fri-sat,sun-mon")
        values.update(range(start, end + 1, step))
    return tuple(sorted(values)), unrestricted


def _number(text: str, field: _Field) -> int:
    words = field.words
    if text.lower() in words:
        return field.low + words.index(text.lower())
    if _NUMBER.fullmatch(text) and field.low <= int(text) <= field.high:
        return int(text)
    names = f", or {words[0]} to {words[-1]}" if words else ""
    raise ValueError(f"has {text!r} as its {field.name}, which must be from {field.low} to {field.high}{names}")


@cache  # Only names in the zone database are kept, so it is bounded and nothing is ever evicted.
def parse_zone(name: str) -> tzinfo:
    """Looks up a time zone by name. Raises ValueError. "Local" is UTC, as it is in Agones's container."""
    if name in ("", "UTC", "Local"):
        return UTC
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        raise ValueError("is not a time zone's name, such as Europe/Berlin") from None
