"""Rebuilds one autoscaler's stored entries from the answers of the query routes.

Requests, start-ups, decisions, shortages and marks come back as they were, and so do the samples if the timeline has
a point for every second. No route gives the Ready servers or the nodes over time, so those two are worked out.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from math import ceil, floor
from typing import Any

import msgspec

from autoscaler.history.answers import DecisionThen, DemandPage, History, Observed, Timeline
from autoscaler.history.copying.excerpts import cut
from autoscaler.history.copying.intervals import difference
from autoscaler.history.copying.messages import Excerpt, ShortageRow
from autoscaler.history.entries import ChangeMark, Decided, Piece, Sample, Span
from autoscaler.history.levels import LEVELS, overlaps
from autoscaler.history.writing import columns_of
from crds.conditions import from_timestamp

# A history rounds its gaps to seconds, and leaves out the shortest.
_HISTORY_SLACK_SECONDS = 3
_NODES = LEVELS.index("nodes")


@dataclass
class RouteAnswers:
    """Holds what the routes say of one autoscaler in the range of an excerpt. Each list is in order of time."""

    history: History
    demand: list[DemandPage] = field(default_factory=list)
    timelines: list[Timeline] = field(default_factory=list)


def add_autoscaler(excerpt: Excerpt, name: str, answers: RouteAnswers) -> None:
    """Adds its entries to an excerpt whose blocks are there already."""
    observed = [span for page in answers.demand for span in page.observed]
    excerpt.spans += (Span(name, span.start, span.end, span.slots, span.key) for span in observed)
    _add_dropped_times(excerpt, name, answers.history, observed)
    excerpt.marks += _marks(name, answers.history)
    excerpt.shortages += _shortages(name, (shortage for page in answers.demand for shortage in page.shortages))
    piece = Piece(
        list(_samples(answers.timelines, observed)),
        [event for page in answers.demand for event in page.events],
        [_decided(decision) for decision in answers.history.decisions],
    )
    intervals = [(span.start, span.end) for span in observed]
    for block in excerpt.blocks:
        part = cut(piece, floor(block.start), block.end)
        inside = overlaps(intervals, block.start, block.end)
        if inside or part.decisions:
            block.pieces[name] = columns_of(part, inside)


def add_earlier_events(excerpt: Excerpt, name: str, history: History, since: float) -> None:
    """Adds the history's shortages and marks from before the excerpt. That does not make their time a held one."""
    excerpt.shortages += (row for row in _shortages(name, history.shortages) if since <= row.start < excerpt.start)
    excerpt.marks += (mark for mark in _marks(name, history) if since <= mark.at < excerpt.start)


def _decided(decision: DecisionThen) -> Decided:
    second = int(seconds_of(decision.time))
    return Decided(second, decision.current_replicas, decision.desired_replicas, decision.applied, decision.reason)


def _marks(name: str, history: History) -> Iterator[ChangeMark]:
    return (ChangeMark(name, seconds_of(mark.time), mark.kind, mark.text) for mark in history.marks)


def seconds_of(timestamp: str) -> float:
    return from_timestamp(timestamp) or 0.0


def _add_dropped_times(excerpt: Excerpt, name: str, history: History, observed: Sequence[Observed]) -> None:
    """Adds the times that were watched, but whose blocks had been dropped for room."""
    gaps = [(seconds_of(gap.start), seconds_of(gap.end)) for gap in history.unobserved]
    until = observed[0].start if observed else excerpt.end
    for start, end in difference([(excerpt.start, until)], gaps):
        if end - start > _HISTORY_SLACK_SECONDS:
            excerpt.spans.append(Span(name, start, end, 1, ""))
            excerpt.blocks_from = max(excerpt.blocks_from, end)


def _shortages(name: str, shortages: Iterable[dict[str, Any]]) -> Iterator[ShortageRow]:
    # Of one that two pages tell of, the later account stands.
    told = {(shortage["start"], shortage["cause"]): shortage for shortage in shortages}
    for _, in_one_second in groupby(told.values(), lambda shortage: shortage["start"]):
        for number, shortage in enumerate(in_one_second):
            start = seconds_of(shortage["start"]) + number / 1000  # The start is the row's key.
            yield ShortageRow(name, start, max(start, seconds_of(shortage["end"])), msgspec.json.encode(shortage))


@dataclass
class _Run:
    """Holds a time in which the means stay the same."""

    start: int
    seconds: float
    # As in LEVELS.
    means: list[float]
    least_spare: int
    # With fewer nodes, one of them would seem to hold more servers than any did.
    min_nodes: int


def _samples(timelines: Sequence[Timeline], observed: Sequence[Observed]) -> Iterator[Sample]:
    """Makes whole numbers of the means. What rounding takes from one sample goes to the next, so the totals hold."""
    owed = [0.0] * len(LEVELS)
    for run in _runs(timelines, observed):
        levels = []
        for index, mean in enumerate(run.means):
            level = min(ceil(mean), max(floor(mean), round(mean + owed[index] / run.seconds)))
            if index == _NODES:
                level = max(level, run.min_nodes)
            owed[index] += (mean - level) * run.seconds
            levels.append(level)
        yield Sample._make([run.start, *levels, min(run.least_spare, levels[-1])])


def _runs(timelines: Sequence[Timeline], observed: Sequence[Observed]) -> list[_Run]:
    runs: list[_Run] = []
    starts = [span.start for span in observed]
    for line in timelines if observed else ():
        columns = (line.size, line.in_use, line.starting, line.cordoned, line.replicas, line.demand, line.spare)
        for index, point in enumerate(zip(*columns, line.least_spare, strict=True)):
            if point[0] is None:
                continue
            start = round(line.start + index * line.step)
            span = observed[max(0, bisect_right(starts, start + line.step) - 1)]
            run = _run(start, line.step, [value or 0.0 for value in point], span)
            if runs and runs[-1].means == run.means and run.least_spare == run.means[-1]:
                runs[-1].seconds += run.seconds
            else:
                runs.append(run)
    return runs


def _run(start: int, seconds: float, point: Sequence[float], span: Observed) -> _Run:
    size, in_use, starting, cordoned, replicas, demand, spare, least_spare = point
    ready = max(0.0, size - in_use - starting)
    nodes = size * span.node_seconds / span.server_seconds if span.server_seconds else 0.0
    min_nodes = ceil((in_use + ready) / span.servers_per_node) if span.servers_per_node else 0
    means = [size, in_use, ready, starting, cordoned, round(nodes, 2), replicas, demand, spare]
    return _Run(start, seconds, means, int(least_spare), min_nodes)
