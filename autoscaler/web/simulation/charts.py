"""Lays out a simulation's charts: the demand, and a line in each chart for each run."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from autoscaler.simulation.results import SimulationReport
from autoscaler.web.charts.axes import TimeAxis
from autoscaler.web.charts.figures import ChartSeries, Figure, Paint
from autoscaler.web.charts.tooltip import Tooltip, TooltipRow

# Okabe and Ito's colour-blind-safe palette, less its yellow, which is too faint on white.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")
_DASHES = ("none", "6 3", "2 3")


class SimulationCharts(NamedTuple):
    size: Figure
    # Both are None if no run could be played.
    spare: Figure | None
    missed: Figure | None
    tooltip: Tooltip


def period_in_words(times: Sequence[float]) -> str:
    """Says when the intervals that start at these times begin and end."""
    if not times:
        return ""
    return f"{_moment(times[0])} to {_moment(times[-1] + _interval_seconds(times))} UTC"


def paint_of(run_index: int) -> Paint:
    """Gives each run a colour, and another kind of dashes once the colours have all been used."""
    lap, place = divmod(run_index, len(_COLOURS))
    return Paint("run", "line", _COLOURS[place], _DASHES[lap % len(_DASHES)])


def simulation_charts(report: SimulationReport, labels: Sequence[str]) -> SimulationCharts | None:
    """Returns None if there is nothing to draw."""
    demand = ChartSeries("Demand", Paint("demand", "area"), report.demand)
    rows = [TooltipRow(demand, [report.demand, [], []])]
    sizes, spare, missed = [], [], []
    for index, run in enumerate(report.runs):
        if run.series:
            paint = paint_of(index)
            sizes.append(ChartSeries(labels[index], paint, run.series.size))
            spare.append(ChartSeries(labels[index], paint, run.series.spare))
            missed.append(ChartSeries(labels[index], paint._replace(shape="bars"), run.series.missed))
            rows.append(TooltipRow(sizes[-1], [run.series.size, run.series.spare, run.series.missed]))
    if not report.times or not (sizes or report.demand):
        return None
    axis = TimeAxis(report.times[0], _interval_seconds(report.times), len(report.times))
    step = axis.step_in_words()
    return SimulationCharts(
        Figure("size", "Demand and fleet size", "servers", [demand, *sizes], axis),
        Figure("spare", "Spare servers", f"mean over {step}", spare, axis) if spare else None,
        Figure("missed", "Missed requests", f"total per {step}", missed, axis) if missed else None,
        Tooltip(axis, ["Servers", "Spare", "Missed"], rows),
    )


def _interval_seconds(times: Sequence[float]) -> float:
    """Returns the spacing of evenly spaced times, or one second if there is only one time."""
    return (times[-1] - times[0]) / (len(times) - 1) if times[-1] > times[0] else 1.0


def _moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S").removesuffix(":00")
