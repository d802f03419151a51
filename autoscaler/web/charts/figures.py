"""Draws charts as HTML. The SVG stretches to any width; its labels are HTML, so that they keep their size."""

from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from itertools import groupby
from typing import Literal, NamedTuple

from autoscaler.web.charts.axes import Intervals, time_ticks, value_ticks

_SIDE = 1000


class Paint(NamedTuple):
    """Says how a series looks. `kind` is its class in the style sheet, which may also give the colour."""

    kind: str
    # A line and an area go through the middle of each interval, as suits a mean. Steps and bars span it.
    shape: Literal["line", "area", "steps", "bars"] = "line"
    colour: str = ""
    dashes: str = "none"

    def path(self, outline: str) -> str:
        own = f' color="{self.colour}" stroke-dasharray="{self.dashes}"' if self.colour else ""
        return f'<path class="{self.kind}"{own} d="{outline}"/>'

    def swatch(self) -> str:
        outline = "M0 6H18" if self.shape == "line" else "M0 1H18V11H0Z"
        return f'<svg class="swatch" viewBox="0 0 18 12" aria-hidden="true">{self.path(outline)}</svg>'


class Series(NamedTuple):
    label: str
    paint: Paint
    # One for each interval. None leaves a gap.
    values: Sequence[float | None]

    def name(self) -> str:
        return f"{self.paint.swatch()}<span>{escape(self.label)}</span>"


class Band(NamedTuple):
    """Marks a time or a moment across a chart's whole height. With a `label` it gets a tab, which may be a link."""

    kind: str
    start: float
    end: float
    label: str = ""
    link: str = ""


def asset(name: str) -> str:
    """Returns `charts.css` or `charts.js`, which a page with charts needs."""
    return files(__package__).joinpath(name).read_text("utf-8")


def legend(series: Iterable[Series]) -> str:
    return f'<ul class="legend">{"".join(f"<li>{each.name()}</li>" for each in series)}</ul>'


def figure(
    name: str,
    title: str,
    unit: str,
    series: Sequence[Series],
    intervals: Intervals,
    *,
    bands: Iterable[Band] = (),
    has_legend: bool = False,
    if_empty: str = "",
) -> str:
    highest = max((value for each in series for value in each.values if value), default=0)
    levels = value_ticks(highest)
    top = levels[-1]
    ticks = [(intervals.share(at), text) for at, text in time_ticks(intervals.start, intervals.end, intervals.zone)]
    grid = "".join(f"M0 {_SIDE * (1 - level / top):.1f}H{_SIDE}" for level in levels)
    grid += "".join(f"M{_SIDE * share:.1f} 0V{_SIDE}" for share, _ in ticks)
    paths = "".join(each.paint.path(_outline(each, _SIDE / intervals.number, top)) for each in series if each.values)
    y_axis = "".join(f'<span style="bottom:{level / top:.2%}">{level:,}</span>' for level in levels)
    x_axis = "".join(f'<span style="left:{share:.2%}">{text}</span>' for share, text in ticks)
    empty = f'<p class="empty">{escape(if_empty)}</p>' if if_empty and not highest else ""
    return (
        f'<figure id="{name}"><figcaption><b>{escape(title)} <span>{escape(unit)}</span></b>'
        f"{legend(series) if has_legend else ''}</figcaption>"
        f'<div class="plot" tabindex="0" role="group" aria-label="{escape(title)}. The arrow keys read its values.">'
        f'<div class="bands">{"".join(_band(each, intervals) for each in bands)}</div>'
        f'<svg viewBox="0 0 {_SIDE} {_SIDE}" preserveAspectRatio="none" role="img" aria-label="{escape(title)}">'
        f'<path class="grid" d="{grid}"/>{paths}</svg>'
        f'<div class="y-axis">{y_axis}</div><div class="x-axis">{x_axis}</div><div class="crosshair"></div>{empty}'
        "</div></figure>"
    )


def _outline(series: Series, width: float, top: int) -> str:
    """Returns the path of a series, with one piece for each run of intervals that have a value."""
    shape, pieces = series.paint.shape, []
    points = [
        (index, f"{_SIDE * (1 - value / top):.1f}")
        for index, value in enumerate(series.values)
        if value is not None and (value or shape != "bars")
    ]
    for _, group in groupby(enumerate(points), key=lambda each: each[1][0] - each[0]):
        run = [point for _, point in group]
        left, right = f"{run[0][0] * width:.1f}", f"{(run[-1][0] + 1) * width:.1f}"
        if shape in ("steps", "bars"):
            edge = "".join(f"V{height}H{(index + 1) * width:.1f}" for index, height in run)
        else:
            edge = "".join(f"L{(index + 0.5) * width:.1f} {height}" for index, height in run) + f"H{right}"
        pieces.append(f"M{left} {run[0][1]}{edge}" + f"V{_SIDE}H{left}Z" * (shape != "line"))
    return "".join(pieces)


def _band(band: Band, intervals: Intervals) -> str:
    left, right = intervals.share(band.start), intervals.share(band.end)
    link = f' href="{escape(band.link)}" tabindex="-1"' if band.link else ""
    tab = f'<a{link} title="{escape(band.label)}"></a>' if band.label else ""
    return f'<div class="band {band.kind}" style="left:{left:.3%};width:{right - left:.3%}">{tab}</div>'
