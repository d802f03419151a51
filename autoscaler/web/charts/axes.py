"""Chooses the ticks of a chart's axes. A `zone` of None is this machine's."""

import math
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple

_MAX_TIME_TICKS = 8
_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
_TICK_SECONDS = (
    *(count * unit for unit in (1, _MINUTE) for count in (1, 2, 5, 10, 15, 30)),
    *(count * _HOUR for count in (1, 2, 3, 6, 12)),
    *(count * _DAY for count in (1, 2, 4, 7, 14)),
)


class Intervals(NamedTuple):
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

    def length(self) -> str:
        """Returns the length of one interval in words."""
        units = (("days", _DAY), ("h", _HOUR), ("min", _MINUTE))
        unit, seconds = next((each for each in units if self.step >= 2 * each[1]), ("s", 1))
        return f"{self.step / seconds:.3g} {unit}"


def _at(moment: float, zone: tzinfo | None) -> datetime:
    return datetime.fromtimestamp(moment, UTC).astimezone(zone)


def value_ticks(highest: float) -> list[int]:
    """Return the ticks of the value axis: round whole numbers from 0 to at least `highest`."""
    highest = max(highest, 1)
    magnitude = 10 ** max(0, math.floor(math.log10(highest / 5)))
    step = next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude * 5 >= highest)
    return [index * step for index in range(math.ceil(highest / step) + 1)]


def time_ticks(start: float, end: float, zone: tzinfo | None = UTC) -> list[tuple[float, str]]:
    """Returns the moments that are round on that zone's clock, with their labels."""
    step = next((each for each in _TICK_SECONDS if (end - start) / each <= _MAX_TIME_TICKS), None)
    if step is None:
        return _month_ticks(start, end)
    # The clock may be changed within the range, so every quarter of an hour is tried.
    grain, ticks = math.gcd(step, 15 * _MINUTE), []
    for tick in range(math.ceil(start / grain) * grain, math.floor(end) + 1, grain):
        local = _at(tick, zone)
        if not (on_clock := local.replace(tzinfo=UTC).timestamp()) % step:
            clock = "%H:%M:%S" if step < _MINUTE else "%H:%M"
            ticks.append((float(tick), local.strftime(clock if on_clock % _DAY else "%b %d")))
    return ticks


def _month_ticks(start: float, end: float) -> list[tuple[float, str]]:
    first, last = (day.year * 12 + day.month - 1 for day in (datetime.fromtimestamp(at, UTC) for at in (start, end)))
    least = (last - first) / _MAX_TIME_TICKS
    step = next((months for months in (1, 2, 3, 6) if months >= least), 12 * math.ceil(least / 12))
    days = (
        datetime(month // 12, month % 12 + 1, 1, tzinfo=UTC) for month in range(first, last + 1) if not month % step
    )
    return [(day.timestamp(), day.strftime("%b %Y" if step < 12 else "%Y")) for day in days if day.timestamp() >= start]
