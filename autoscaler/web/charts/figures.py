"""Works out where everything in one chart goes. Places are shares of its width or height, from 0 to 1."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from autoscaler.web.charts.axes import TimeAxis, time_ticks, value_ticks

# The width and the height of the SVG, in its own units.
_SIDE = 1000

# One for each interval. None leaves a gap.
Values = Sequence[float | None]


class Paint(NamedTuple):
    """Says how a series looks. `kind` is its class in the style sheet, which may also give the colour."""

    kind: str
    # A line and an area go through the middle of each interval, as suits a mean. Steps and bars span it.
    shape: Literal["line", "area", "steps", "bars"] = "line"
    colour: str = ""
    dashes: str = "none"


class ChartSeries(NamedTuple):
    label: str
    paint: Paint
    values: Values


class Band(NamedTuple):
    """Marks a time or a moment across a chart's whole height. With a `label` it gets a tab, which may be a link."""

    kind: str
    start: float
    end: float
    label: str = ""
    link: str = ""


class Figure:
    """Holds one chart, ready for the macro `figure`. `name` is its element's id."""

    side = _SIDE

    def __init__(self, name: str, title: str, unit: str, series: Sequence[ChartSeries], axis: TimeAxis) -> None:
        self.name = name
        self.title = title
        self.unit = unit
        self.series = series
        self.axis = axis
        self.highest = max((value for line in series for value in line.values if value), default=0)
        levels = value_ticks(self.highest)
        self._top = levels[-1]
        # Each tick is its place and its label.
        self.y_ticks = [(level / self._top, f"{level:,}") for level in levels]
        self.x_ticks = [(axis.share(at), text) for at, text in time_ticks(axis.start, axis.end, axis.zone)]

    def grid(self) -> str:
        """Returns the SVG path of the grid's lines."""
        across = [f"M0 {_SIDE * (1 - share):.1f}H{_SIDE}" for share, _ in self.y_ticks]
        down = [f"M{_SIDE * share:.1f} 0V{_SIDE}" for share, _ in self.x_ticks]
        return "".join(across + down)

    def outline(self, series: ChartSeries) -> str:
        """Returns the SVG path of a series, with one piece for each run of intervals that have a value."""
        shape = series.paint.shape
        width = _SIDE / self.axis.number
        pieces = []
        for run in _runs(series.values, skips_zero=shape == "bars"):
            points = [(index, f"{_SIDE * (1 - value / self._top):.1f}") for index, value in run]
            first, first_height = points[0]
            last, _ = points[-1]
            left = f"{first * width:.1f}"
            pieces.append(f"M{left} {first_height}")
            if shape in ("steps", "bars"):
                pieces += [f"V{height}H{(index + 1) * width:.1f}" for index, height in points]
            else:
                pieces += [f"L{(index + 0.5) * width:.1f} {height}" for index, height in points]
                pieces.append(f"H{(last + 1) * width:.1f}")
            if shape != "line":
                pieces.append(f"V{_SIDE}H{left}Z")
        return "".join(pieces)

    def placed(self, bands: Iterable[Band]) -> Iterator[tuple[Band, str, str]]:
        """Yields each band with its left edge and its width, as CSS percentages."""
        for band in bands:
            left = self.axis.share(band.start)
            right = self.axis.share(band.end)
            yield band, f"{left:.3%}", f"{right - left:.3%}"


def _runs(values: Values, *, skips_zero: bool) -> Iterator[list[tuple[int, float]]]:
    """Splits the values at their gaps. Each value comes with its index."""
    run: list[tuple[int, float]] = []
    for index, value in enumerate(values):
        if value is not None and (value or not skips_zero):
            run.append((index, value))
        elif run:
            yield run
            run = []
    if run:
        yield run
