"""Chooses the ticks of a chart's axes. A `zone` of None is this machine's."""

import math
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple

_MAX_TIME_TICKS = 8
_MINUTE = 60
_HOUR = 3600
_DAY = 86_400
_TICK_SECONDS = (
    *(count * unit for unit in (1, _MINUTE) for count in (1, 2, 5, 10, 15, 30)),
    *(count * _HOUR for count in (1, 2, 3, 6, 12)),
    *(count * _DAY for count in (1, 2, 4, 7, 14)),
)


class TimeAxis(NamedTuple):
    """Divides a chart's time into `number` intervals of `step` seconds."""

    start: float
    step: float
    number: int
    zone: tzinfo | None = UTC

    @property
    def end(self) -> float:
        return self.start + self.step * self.number

    def share(self, moment: float) -> float:
        """Returns how far across the chart a moment is, from 0 to 1."""
        return min(1.0, max(0.0, (moment - self.start) / (self.step * self.number)))

    def labels(self) -> list[str]:
        """Returns when each interval starts."""
        form = "%Y-%m-%d %H:%M:%S %Z" if self.step % _MINUTE else "%Y-%m-%d %H:%M %Z"
        return [_at(self.start + index * self.step, self.zone).strftime(form) for index in range(self.number)]

    def step_in_words(self) -> str:
        for unit, seconds in (("days", _DAY), ("h", _HOUR), ("min", _MINUTE)):
            if self.step >= 2 * seconds:
                return f"{self.step / seconds:.3g} {unit}"
        return f"{self.step:.3g} s"


def _at(moment: float, zone: tzinfo | None) -> datetime:
    return datetime.fromtimestamp(moment, UTC).astimezone(zone)


def value_ticks(highest: float) -> list[int]:
    """Returns the ticks of the value axis: round whole numbers from 0 to at least `highest`."""
    highest = max(highest, 1)
    magnitude = 10 ** max(0, math.floor(math.log10(highest / 5)))
    step = next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude * 5 >= highest)
    return [index * step for index in range(math.ceil(highest / step) + 1)]


def time_ticks(start: float, end: float, zone: tzinfo | None = UTC) -> list[tuple[float, str]]:
    """Returns the moments that are round on that zone's clock, with their labels."""
    step = next((seconds for seconds in _TICK_SECONDS if (end - start) / seconds <= _MAX_TIME_TICKS), None)
    if step is None:
        return _month_ticks(start, end)
    # The clock may be changed within the range, so every quarter of an hour is tried.
    grain = math.gcd(step, 15 * _MINUTE)
    time_of_day = "%H:%M:%S" if step < _MINUTE else "%H:%M"
    ticks = []
    for tick in range(math.ceil(start / grain) * grain, math.floor(end) + 1, grain):
        local = _at(tick, zone)
        on_clock = local.replace(tzinfo=UTC).timestamp()
        if on_clock % step == 0:
            is_midnight = on_clock % _DAY == 0
            ticks.append((float(tick), local.strftime("%b %d" if is_midnight else time_of_day)))
    return ticks


def _month_ticks(start: float, end: float) -> list[tuple[float, str]]:
    first = _month_number(start)
    last = _month_number(end)
    least = (last - first) / _MAX_TIME_TICKS
    step = next((months for months in (1, 2, 3, 6) if months >= least), 12 * math.ceil(least / 12))
    ticks = []
    for month in range(first, last + 1):
        day = datetime(month // 12, month % 12 + 1, 1, tzinfo=UTC)
        if month % step == 0 and day.timestamp() >= start:
            ticks.append((day.timestamp(), day.strftime("%b %Y" if step < 12 else "%Y")))
    return ticks


def _month_number(moment: float) -> int:
    """Counts the months since the year 0."""
    day = _at(moment, UTC)
    return day.year * 12 + day.month - 1
