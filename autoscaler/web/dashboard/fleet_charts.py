"""Lays out one fleet's charts, with its shortages, its changes and the time that nobody observed across them."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from autoscaler.history.answers import History, Timeline
from autoscaler.history.entries import RELEASE_MARK
from autoscaler.history.levels import Interval, spread
from autoscaler.history.summary import total_of
from autoscaler.web.charts.axes import TimeAxis
from autoscaler.web.charts.figures import Band, ChartSeries, Figure, Paint, Values
from autoscaler.web.charts.tooltip import Tooltip, TooltipRow
from autoscaler.web.dashboard.fleet import FleetView
from autoscaler.web.dashboard.ranges import Range
from crds.conditions import from_timestamp

# The record lags the present by a moment, which is no gap.
_LAG_SECONDS = 2.0
# A maximum is drawn if it is within so many times the highest value. A higher one would flatten the rest.
_NEAR = 3
_MAX_REMARKS = 3


class FleetCharts(NamedTuple):
    figures: list[Figure]
    # They lie across every figure, and have their tabs on the first.
    bands: list[Band]
    tooltip: Tooltip


def range_of(shortage: dict[str, Any]) -> Range:
    """Returns the range that a link to a shortage shows."""
    return Range.around(_at(shortage["start"]), _at(shortage["end"]))


def fleet_charts(fleet: FleetView, timeline: Timeline) -> FleetCharts:
    axis = fleet.axis
    step = axis.step_in_words()
    present = fleet.detail.autoscaler if fleet.detail else None
    in_slots = timeline.unit != "servers"
    unit = f"slots of {timeline.unit}" if in_slots else "servers"

    demand = ChartSeries("Demand", Paint("demand", "area"), timeline.demand)
    servers = [
        ChartSeries("In use", demand.paint, timeline.in_use),
        ChartSeries("Asked for", Paint("asked"), timeline.replicas),
        ChartSeries("Size", Paint("size"), timeline.size),
    ]
    if any(timeline.cordoned):
        servers.append(ChartSeries("Cordoned", Paint("cordoned"), timeline.cordoned))
    spare = ChartSeries("Least spare", Paint("spare", "steps"), timeline.least_spare)
    served = ChartSeries("Served", Paint("served", "bars"), timeline.requests)
    missed = ChartSeries(_label_of_misses(fleet.history), Paint("missed", "bars"), timeline.estimated_misses)

    size = [*servers, *_maximum(present.max_replicas if present else None, timeline.size, axis)]
    figures = [
        Figure("size", "Size" if in_slots else "Demand and size", f"servers, mean over {step}", size, axis),
        Figure("spare", "Spare room", f"{unit}, the least in each {step}", [spare], axis),
        Figure("requests", "Requests", f"per {step}", [_stacked(missed, on=served), served], axis),
    ]
    in_tooltip = [*servers, spare, served, missed]
    if any(timeline.affected):
        label = "Affected (about)" if total_of(fleet.history).estimated else "Affected"
        affected = ChartSeries(label, Paint("affected", "bars"), timeline.affected)
        figures.insert(2, Figure("affected", "Found no room", f"requests per {step}", [affected], axis))
        in_tooltip.append(affected)
    if timeline.most_waiting and timeline.longest_wait_seconds:
        waiting = ChartSeries("Waiting", Paint("waiting", "bars"), timeline.most_waiting)
        wait = ChartSeries("Longest wait (s)", Paint("wait", "bars"), timeline.longest_wait_seconds)
        figures[2:2] = [
            Figure(
                "waiting",
                "Waiting",
                f"{'players' if in_slots else 'requests'}, the most in each {step}",
                [waiting],
                axis,
            ),
            Figure("wait", "Longest wait", f"seconds, in each {step}", [wait], axis),
        ]
        in_tooltip += [waiting, wait]
    if in_slots:
        maximum = _maximum(present.max_capacity if present else None, timeline.demand, axis)
        figures.insert(0, Figure("demand", "Demand", f"{unit}, mean over {step}", [demand, *maximum], axis))
        in_tooltip.insert(0, demand)
    bands = [*_unobserved_bands(fleet, timeline), *_event_bands(fleet.history, fleet.now)]
    rows = [TooltipRow(series, [series.values]) for series in in_tooltip]
    return FleetCharts(figures, bands, Tooltip(axis, [""], rows, _remarks(bands, axis)))


def _label_of_misses(history: History) -> str:
    total = total_of(history)
    how = "about" if total.rough else "at least"
    if total.turned_away and total.gave_up:
        return f"Gave up, or turned away ({how})"
    return "Gave up" if total.gave_up or (history.waits and not total.turned_away) else f"Turned away ({how})"


def _at(timestamp: str) -> float:
    return from_timestamp(timestamp) or 0.0


def _stacked(series: ChartSeries, on: ChartSeries) -> ChartSeries:
    """Returns the totals of both. Drawn behind the lower series, they show this one on top of it."""
    pairs = zip(on.values, series.values, strict=True)
    return series._replace(values=[(below or 0) + above if above else None for below, above in pairs])


def _maximum(maximum: int | None, values: Values, axis: TimeAxis) -> list[ChartSeries]:
    if maximum is None or maximum > _NEAR * max(filter(None, values), default=0):
        return []
    return [ChartSeries("Maximum now", Paint("maximum"), [maximum] * axis.number)]


def _unobserved_bands(fleet: FleetView, timeline: Timeline) -> list[Band]:
    """Joins the history's gaps, which are exact but only the latest, with the intervals that have no value."""
    gaps = [(_at(gap.start), _at(gap.end)) for gap in fleet.history.unobserved]
    for start, end in _without_values(timeline.size or [None] * fleet.axis.number, fleet.axis):
        if start < fleet.now - _LAG_SECONDS:
            gaps.append((start, min(end, fleet.now)))
    joined: list[Band] = []
    for start, end in sorted(gaps):
        if joined and start <= joined[-1].end:
            joined[-1] = joined[-1]._replace(end=max(end, joined[-1].end))
        else:
            joined.append(Band("unobserved", start, end, "Not observed"))
    return joined


def _without_values(values: Values, axis: TimeAxis) -> Iterator[Interval]:
    for is_gap, group in groupby(range(len(values)), key=lambda index: values[index] is None):
        if is_gap:
            indexes = list(group)
            yield axis.start + indexes[0] * axis.step, axis.start + (indexes[-1] + 1) * axis.step


def _event_bands(history: History, now: float) -> Iterator[Band]:
    for shortage in history.shortages:
        label = f"Shortage: {shortage['cause']}"
        end = _at(shortage["end"])
        # One that goes on has the last whole second in which it was counted as its end.
        if shortage.get("ongoing") and end > now - 2 * _LAG_SECONDS:
            end = max(end, now)
        yield Band("shortage", _at(shortage["start"]), end, label, range_of(shortage).query())
    for mark in history.marks:
        at = _at(mark.time)
        yield Band("release" if mark.kind == RELEASE_MARK else "change", at, at, mark.text)


def _remarks(bands: Sequence[Band], axis: TimeAxis) -> list[str]:
    """Returns, for each interval, the labels of the first few bands that touch it."""
    by_interval: list[dict[str, None]] = [{} for _ in range(axis.number)]
    for band in bands:
        for index, _ in spread(band.start, band.end, axis.start, axis.step, axis.number):
            by_interval[index][band.label] = None
    return ["\n".join(list(labels)[:_MAX_REMARKS]) for labels in by_interval]
