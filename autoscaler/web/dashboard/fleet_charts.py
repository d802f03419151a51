"""Lays out one fleet's charts, with its shortages, its changes and the time that nobody observed across them."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from autoscaler.history.answers import Timeline
from autoscaler.history.levels import spread
from autoscaler.web.charts.axes import Intervals
from autoscaler.web.charts.figures import Band, Paint, Series, figure
from autoscaler.web.charts.tooltip import tooltip
from autoscaler.web.dashboard.fleet import Fleet
from autoscaler.web.dashboard.ranges import Range
from crds.conditions import from_timestamp

# The record lags the present by a moment, which is no gap.
_LAG_SECONDS = 2.0
# A maximum is drawn if it is within so many times the highest value. A higher one would flatten the rest.
_NEAR = 3
_MAX_REMARKS = 3


def range_of(shortage: dict[str, Any]) -> Range:
    return Range.around(_at(shortage["start"]), _at(shortage["end"]), is_ongoing=bool(shortage.get("ongoing")))


def charts(fleet: Fleet, timeline: Timeline) -> str:
    intervals, present = fleet.intervals, fleet.detail and fleet.detail.autoscaler
    step, in_slots = intervals.length(), timeline.unit != "servers"
    unit = f"slots of {timeline.unit}" if in_slots else "servers"
    bands = [*_unobserved(fleet, timeline), *_events(fleet)]
    untabbed = [each._replace(label="") for each in bands]

    demand = Series("Demand", Paint("demand", "area"), timeline.demand)
    servers = [
        Series("In use", demand.paint, timeline.in_use),
        Series("Asked for", Paint("asked"), timeline.replicas),
        Series("Size", Paint("size"), timeline.size),
        *([Series("Cordoned", Paint("cordoned"), timeline.cordoned)] if any(timeline.cordoned) else []),
    ]
    spare = Series("Least spare", Paint("spare", "steps"), timeline.least_spare)
    served = Series("Served", Paint("served", "bars"), timeline.requests)
    missed = Series("Turned away (estimate)", Paint("missed", "bars"), timeline.estimated_misses)
    # The total is drawn behind those served, so that the misses stand on top of them.
    totals = [(a or 0) + b if b else None for a, b in zip(served.values, missed.values, strict=True)]

    size = [*servers, *_maximum(present.max_replicas if present else None, timeline.size, intervals)]
    plots = [
        ("size", "Size" if in_slots else "Demand and size", f"servers, mean over {step}", size),
        ("spare", "Spare room", f"{unit}, the least in each {step}", [spare]),
        ("requests", "Requests", f"per {step}", [missed._replace(values=totals), served]),
    ]
    if in_slots:
        most = _maximum(present.max_capacity if present else None, timeline.demand, intervals)
        plots.insert(0, ("demand", "Demand", f"{unit}, mean over {step}", [demand, *most]))
    figures = [
        figure(*plot, intervals, bands=untabbed if place else bands, has_legend=len(plot[3]) > 1)
        for place, plot in enumerate(plots)
    ]
    read_out = [*[demand] * in_slots, *servers, spare, served, missed]
    rows = [(each, [each.values]) for each in read_out]
    return "".join(figures) + tooltip(intervals, [""], rows, _remarks(bands, intervals))


def _at(timestamp: str) -> float:
    return from_timestamp(timestamp) or 0.0


def _maximum(most: int | None, values: Sequence[float | None], intervals: Intervals) -> list[Series]:
    if most is None or most > _NEAR * max(filter(None, values), default=0):
        return []
    return [Series("Maximum now", Paint("maximum"), [most] * intervals.number)]


def _unobserved(fleet: Fleet, timeline: Timeline) -> Iterator[Band]:
    """Joins the story's gaps, which are exact but only the latest, with the intervals that have no value."""
    intervals, gaps = fleet.intervals, [(_at(each.start), _at(each.end)) for each in fleet.story.unobserved]
    sizes = timeline.size or [None] * intervals.number
    for is_gap, group in groupby(range(len(sizes)), key=lambda index: sizes[index] is None):
        indexes = list(group)
        start, end = (intervals.start + index * intervals.step for index in (indexes[0], indexes[-1] + 1))
        if is_gap and start < fleet.now - _LAG_SECONDS:
            gaps.append((start, min(end, fleet.now)))
    joined: list[Band] = []
    for start, end in sorted(gaps):
        if joined and start <= joined[-1].end:
            joined[-1] = joined[-1]._replace(end=max(end, joined[-1].end))
        else:
            joined.append(Band("unobserved", start, end, "Not observed"))
    yield from joined


def _events(fleet: Fleet) -> Iterator[Band]:
    for each in fleet.story.shortages:
        yield Band(
            "shortage", _at(each["start"]), _at(each["end"]), f"Shortage: {each['cause']}", range_of(each).query()
        )
    for mark in fleet.story.marks:
        at = _at(mark.time)
        yield Band("release" if mark.kind == "Release" else "change", at, at, mark.text)


def _remarks(bands: Sequence[Band], intervals: Intervals) -> list[str]:
    found: list[dict[str, None]] = [{} for _ in range(intervals.number)]
    for band in bands:
        for index, _ in spread(band.start, band.end, intervals.start, intervals.step, intervals.number):
            found[index][band.label] = None
    return ["\n".join(list(each)[:_MAX_REMARKS]) for each in found]
