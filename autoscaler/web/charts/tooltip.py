"""Fills the table that follows the crosshair. A cell lists its text for each interval, and the script picks one."""

from collections.abc import Sequence
from typing import NamedTuple

from autoscaler.web.charts.axes import TimeAxis
from autoscaler.web.charts.figures import ChartSeries, Values


class TooltipRow(NamedTuple):
    series: ChartSeries
    # The values for each of the tooltip's titles.
    columns: Sequence[Values]

    def cells(self) -> list[list[str]]:
        return [[_text_of(value) for value in values] for values in self.columns]


class Tooltip(NamedTuple):
    axis: TimeAxis
    titles: Sequence[str]
    rows: Sequence[TooltipRow]
    # A text for each interval, to show below the rows.
    remarks: Sequence[str] = ()


def _text_of(value: float | None) -> str:
    if value is None:
        return "-"
    decimals = 2 if value < 1 else 1
    return f"{value:,.{decimals}f}".rstrip("0").removesuffix(".")
