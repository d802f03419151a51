"""Lays out a simulation's charts: the demand, and a line in each chart for each run."""

from collections.abc import Sequence
from datetime import UTC, datetime

from autoscaler.simulation.results import SimulationReport
from autoscaler.web.charts.axes import Intervals
from autoscaler.web.charts.figures import Paint, Series, figure, legend
from autoscaler.web.charts.tooltip import Values, tooltip

# Okabe and Ito's colour-blind-safe palette, less its yellow, which is too faint on white.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")
_DASHES = ("none", "6 3", "2 3")


def interval_seconds(times: Sequence[float]) -> float:
    """Return the spacing of evenly spaced times, or one second if there is only one time."""
    return (times[-1] - times[0]) / (len(times) - 1) if times[-1] > times[0] else 1.0


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S").removesuffix(":00")


def _paint(run_index: int) -> Paint:
    lap, place = divmod(run_index, len(_COLOURS))
    return Paint("run", "line", _COLOURS[place], _DASHES[lap % len(_DASHES)])


def swatch(run_index: int) -> str:
    return _paint(run_index).swatch()


def charts(report: SimulationReport, labels: Sequence[str]) -> str:
    drawn = [(labels[index], _paint(index), run.series) for index, run in enumerate(report.runs) if run.series]
    times = report.times
    if not times or not (drawn or report.demand):
        return ""
    intervals = Intervals(times[0], interval_seconds(times), len(times))
    demand = Series("Demand", Paint("demand", "area"), report.demand)
    sizes = [Series(label, paint, run.size) for label, paint, run in drawn]
    figures = [figure("size", "Demand and fleet size", "servers", [demand, *sizes], intervals)]
    if drawn:
        spare = [Series(label, paint, run.spare) for label, paint, run in drawn]
        missed = [Series(label, paint._replace(shape="bars"), run.missed) for label, paint, run in drawn]
        step = intervals.length()
        figures.append(figure("spare", "Spare servers", f"mean over {step}", spare, intervals))
        figures.append(figure("missed", "Missed requests", f"total per {step}", missed, intervals, if_empty="None"))
    rows: list[tuple[Series, list[Values]]] = [(demand, [report.demand, [], []])]
    rows += [(Series(label, paint, run.size), [run.size, run.spare, run.missed]) for label, paint, run in drawn]
    return (
        f'<section id="charts">{legend([demand, *sizes])}{"".join(figures)}<p class="axis-title">Time (UTC)</p>'
        f"{tooltip(intervals, ['Servers', 'Spare', 'Missed'], rows)}</section>"
    )
