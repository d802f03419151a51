"""Prints a simulation's report as a table and text charts."""

import math
import sys
from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import fmean

from autoscaler.cli.output.terminal import complain, labelled, say, table
from autoscaler.simulation.figures import Column, best_buffer_in_words, bill_columns, run_labels, server_columns
from autoscaler.simulation.results import Run, SimulationReport
from autoscaler.web.simulation.charts import period_in_words

_MAX_COLUMNS = 60
# The first character stands for exactly zero, so that a single missed request still shows.
_BLOCK_MARKS = "·▁▂▃▄▅▆▇█"
_ASCII_MARKS = "_.:-=+*#@"


def show_simulation(report: SimulationReport) -> None:
    runs = list(zip(run_labels(report.runs), report.runs, strict=True))
    if runs:
        _show_table(runs, bill_columns(report.runs, report.baseline))
        if report.best_buffer:
            say(best_buffer_in_words(report.best_buffer))
    else:
        say("Nothing was simulated.")
    played = [(label, run) for label, run in runs if run.error is None]
    if played:
        say()
        _show_table(played, server_columns([run for _, run in played]))
    if report.times and any(run.series for run in report.runs):
        _show_charts(report, runs)
    warnings = [f"{label}: {warning}" for label, run in runs for warning in run.warnings]
    failures = [f"{label}: {run.error}" for label, run in runs if run.error is not None]
    if report.notes or warnings or failures:
        say()
    labelled("Note", report.notes)
    labelled("Warning", warnings, colour="yellow")
    labelled("Error", failures, colour="red")
    for problem in report.errors:
        complain(problem)


def show_answer(sentences: Sequence[str]) -> None:
    say()
    for sentence in sentences:
        say(sentence, bold=True)


def _show_table(runs: Sequence[tuple[str, Run]], columns: Sequence[Column]) -> None:
    figures = [[column.short for column in columns]]
    for index, (_, run) in enumerate(runs):
        if run.error:
            figures.append(["error"] + ["-"] * (len(columns) - 1))
        else:
            figures.append([column.cells[index] for column in columns])
    widths = [max(map(len, column)) for column in zip(*figures, strict=True)]
    header, *rows = (list(map(str.rjust, row, widths)) for row in figures)
    table(
        ["NAME", "POLICY", *header],
        ([label, run.policy or "-", *row] for (label, run), row in zip(runs, rows, strict=True)),
    )


def _show_charts(report: SimulationReport, runs: Sequence[tuple[str, Run]]) -> None:
    drawn = [(label, run.series) for label, run in runs if run.series]
    gaps = set(report.unobserved)

    def columns(values: Sequence[float], merge: Callable[[Sequence[float]], float] = fmean) -> list[float | None]:
        return _columns([None if index in gaps else value for index, value in enumerate(values)], merge)

    def extent(values: Sequence[float]) -> str:
        return _range([value for index, value in enumerate(values) if index not in gaps])

    # Charts of the same quantity share one scale, so that runs can be compared by eye.
    most_servers = max([*report.demand, *(size for _, series in drawn for size in series.size)], default=0)
    most_spare = max((spare for _, series in drawn for spare in series.spare), default=0)
    most_missed = max((total or 0 for _, series in drawn for total in columns(series.missed, sum)), default=0)
    say()
    say(period_in_words(report.times), bold=True)
    _show_line("demand", columns(report.demand), most_servers, extent(report.demand))
    for label, series in drawn:
        say(label, bold=True)
        _show_line("size", columns(series.size), most_servers, extent(series.size))
        _show_line("spare", columns(series.spare), most_spare, extent(series.spare))
        missed = columns(series.missed, sum)
        _show_line("missed", missed, most_missed, f"{_range(_known(missed))} each, {sum(series.missed):,} in all")


def _known(values: Sequence[float | None]) -> list[float]:
    return [value for value in values if value is not None]


def _columns(values: Sequence[float | None], merge: Callable[[Sequence[float]], float]) -> list[float | None]:
    """Merges the values into as many as a line has room for."""
    count = min(len(values), _MAX_COLUMNS)
    edges = [index * len(values) // count for index in range(count + 1)] if count else []
    groups = [_known(values[first:last]) for first, last in pairwise(edges)]
    return [merge(group) if group else None for group in groups]


def _range(values: Sequence[float]) -> str:
    ends = (min(values, default=0), max(values, default=0))
    return " to ".join(f"{value:,.{1 if value < 10 else 0}f}".removesuffix(".0") for value in ends)


def _marks() -> str:
    try:
        _BLOCK_MARKS.encode(sys.stdout.encoding or "ascii")
    except UnicodeEncodeError:
        return _ASCII_MARKS
    return _BLOCK_MARKS


def _show_line(label: str, columns: Sequence[float | None], top: float, summary: str) -> None:
    marks = _marks()
    line = "".join(_mark(value, top, marks) for value in columns)
    say(f"  {label:<8} {line}  {summary}")


def _mark(value: float | None, top: float, marks: str) -> str:
    if value is None:
        return " "
    if value <= 0:
        return marks[0]
    tallest = len(marks) - 1
    return marks[min(tallest, math.ceil(value / top * tallest))]
