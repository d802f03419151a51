"""Draws the page's charts. The SVG stretches to any width; its labels are HTML, so that they keep their size."""

import json
import math
from collections.abc import Sequence
from datetime import UTC, datetime
from html import escape
from typing import NamedTuple

# Okabe and Ito's colour-blind-safe palette, less its yellow, which is too faint on white.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")
_DASHES = ("none", "6 3", "2 3")
_SIDE = 1000
_MOST_TIME_TICKS = 8
_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
_TICK_SECONDS = (
    *(count * unit for unit in (1, _MINUTE) for count in (1, 2, 5, 10, 15, 30)),
    *(count * _HOUR for count in (1, 2, 3, 6, 12)),
    *(count * _DAY for count in (1, 2, 4, 7, 14)),
)


class Line(NamedTuple):
    label: str
    # None for demand, which belongs to no run.
    run_index: int | None
    values: Sequence[float]


def interval_seconds(times: Sequence[float]) -> float:
    """Return the spacing of evenly spaced times, or one second if there is only one time."""
    return (times[-1] - times[0]) / (len(times) - 1) if times[-1] > times[0] else 1.0


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S").removesuffix(":00")


def value_ticks(highest: float) -> list[int]:
    """Return the ticks of the value axis: round whole numbers from 0 to at least `highest`."""
    highest = max(highest, 1)
    magnitude = 10 ** max(0, math.floor(math.log10(highest / 5)))
    step = next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude * 5 >= highest)
    return [index * step for index in range(math.ceil(highest / step) + 1)]


def time_ticks(start: float, end: float) -> list[tuple[float, str]]:
    step = next((each for each in _TICK_SECONDS if (end - start) / each <= _MOST_TIME_TICKS), None)
    if step is None:
        return _month_ticks(start, end)
    ticks = range(math.ceil(start / step) * step, math.floor(end) + 1, step)
    clock = "%H:%M:%S" if step < _MINUTE else "%H:%M"
    return [(tick, datetime.fromtimestamp(tick, UTC).strftime(clock if tick % _DAY else "%b %d")) for tick in ticks]


def _month_ticks(start: float, end: float) -> list[tuple[float, str]]:
    first, last = (day.year * 12 + day.month - 1 for day in (datetime.fromtimestamp(at, UTC) for at in (start, end)))
    least = (last - first) / _MOST_TIME_TICKS
    step = next((months for months in (1, 2, 3, 6) if months >= least), 12 * math.ceil(least / 12))
    days = (
        datetime(month // 12, month % 12 + 1, 1, tzinfo=UTC) for month in range(first, last + 1) if not month % step
    )
    return [(day.timestamp(), day.strftime("%b %Y" if step < 12 else "%Y")) for day in days if day.timestamp() >= start]


def _paint(run_index: int | None) -> str:
    if run_index is None:
        return 'class="demand"'
    lap, place = divmod(run_index, len(_COLOURS))
    return f'class="run" color="{_COLOURS[place]}" stroke-dasharray="{_DASHES[lap % len(_DASHES)]}"'


def swatch(run_index: int | None) -> str:
    shape = "M0 1H18V11H0Z" if run_index is None else "M0 6H18"
    return f'<svg class="swatch" viewBox="0 0 18 12" aria-hidden="true"><path {_paint(run_index)} d="{shape}"/></svg>'


def _path(line: Line, count: int, top: int, *, bars: bool) -> str:
    width = _SIDE / count
    heights = [f"{_SIDE * (1 - value / top):.1f}" for value in line.values]
    if not heights:
        return ""
    if bars:
        outline = "".join(
            f"M{index * width:.1f} {_SIDE}V{height}h{width:.2f}V{_SIDE}"
            for index, height in enumerate(heights)
            if line.values[index]
        )
    else:
        # A value is its interval's mean, so it is drawn at the interval's middle.
        points = " ".join(f"{(index + 0.5) * width:.1f} {height}" for index, height in enumerate(heights))
        outline = f"M0 {heights[0]}L{points}h{width / 2:.2f}"
        if line.run_index is None:
            outline += f"V{_SIDE}H0Z"
    values = json.dumps([round(value, 2) for value in line.values], separators=(",", ":"))
    return f'<path {_paint(line.run_index)} d="{outline}" data-values="{values}"/>'


def chart(
    name: str, title: str, unit: str, lines: Sequence[Line], times: Sequence[float], *, bars: bool = False
) -> str:
    highest = max((value for line in lines for value in line.values), default=0)
    levels = value_ticks(highest)
    top = levels[-1]
    start, span = times[0], interval_seconds(times) * len(times)
    ticks = [((at - start) / span, text) for at, text in time_ticks(start, start + span)]
    grid = "".join(f"M0 {_SIDE * (1 - level / top):.1f}H{_SIDE}" for level in levels)
    grid += "".join(f"M{_SIDE * share:.1f} 0V{_SIDE}" for share, _ in ticks)
    paths = "".join(_path(line, len(times), top, bars=bars) for line in lines)
    y_axis = "".join(f'<span style="bottom:{level / top:.2%}">{level:,}</span>' for level in levels)
    x_axis = "".join(f'<span style="left:{share:.2%}">{text}</span>' for share, text in ticks)
    empty = '<p class="empty">None</p>' if bars and not highest else ""
    return (
        f'<figure id="{name}"><figcaption>{escape(title)} <span>{escape(unit)}</span></figcaption>'
        f'<div class="plot" tabindex="0"><svg viewBox="0 0 {_SIDE} {_SIDE}" preserveAspectRatio="none" role="img" '
        f'aria-label="{escape(title)}"><path class="grid" d="{grid}"/>{paths}</svg>{empty}'
        f'<div class="y-axis">{y_axis}</div><div class="x-axis">{x_axis}</div><div class="crosshair"></div>'
        "</div></figure>"
    )
