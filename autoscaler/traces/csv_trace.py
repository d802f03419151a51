"""Reads a trace from a CSV export: it finds the times and the demand in the table."""

import json
import re
import sys
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from autoscaler.traces import csv_times
from autoscaler.traces.csv_numbers import is_blank, looks_like_number, read_numbers
from autoscaler.traces.csv_recent import recent_rows
from autoscaler.traces.csv_table import DEMAND_NAME, SAMPLE_ROWS, TIME_NAME, Row, Table, with_delimiter
from autoscaler.traces.strays import without_strays
from autoscaler.traces.trace import Trace, TraceError
from policies.wording import listed

__all__ = ["CsvOptions", "read_csv"]

_MAX_BYTES = 64 * 2**20
_JSON = re.compile(r'\s*(\[\s*[\[{]|\{\s*")')
_SUM = "sum"
_MAX_SERIES = 200
_MAX_BLANKS_AT_AN_END = 2
_TOTAL_NAME = re.compile(r"(?<![a-z])(total|sum|overall)(?![a-z])|^all( |$)", re.IGNORECASE)
_ROW_NUMBER_NAME = re.compile(r"#|id|index|row|no\.?|nr\.?|unnamed: 0", re.IGNORECASE)
_DERIVED_NAME = re.compile(
    r"(?<![a-z])(average|avg|mean|median|min|minimum|max|maximum|peak|trend|gain|change|new|unique)|%", re.IGNORECASE
)


@dataclass(frozen=True)
class CsvOptions:
    time_column: str | None = None  # A header's name, or a number counted from 1.
    value_column: str | None = None
    date_order: str | None = None  # "dmy" | "mdy"
    decimal: str | None = None  # "." | ","
    timezone: str | None = None
    # In a file with several: the name of one, or "sum".
    series: str | None = None
    # Only so much of the end will be used, so a large file need not be read whole.
    last_seconds: float | None = None
    keep_outliers: bool = False


def read_csv(path: str, options: CsvOptions = CsvOptions()) -> Trace:  # noqa: B008, RUF100 (the options are frozen)
    """Reads a trace from a CSV file, or from standard input if the path is "-". Raises only TraceError."""
    if options.date_order not in (None, "dmy", "mdy"):
        raise TraceError(f"--date-order is dmy or mdy, not {options.date_order!r}")
    if options.decimal not in (None, ".", ","):
        raise TraceError(f"--decimal is '.' or ',', not {options.decimal!r}")
    try:
        text, delimiter = with_delimiter(_text(path))
        rows = recent_rows(text, delimiter, options.last_seconds, lambda some: _times_by_line(Table(some), options))
        return _trace(Table(rows), options)
    except TraceError as error:
        raise TraceError(f"{'standard input' if path == '-' else path}: {error}") from None


def _text(path: str) -> str:
    try:
        if path == "-":
            data = sys.stdin.buffer.read(_MAX_BYTES + 1)
        else:
            with open(path, "rb") as file:
                data = file.read(_MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise TraceError(f"can't be read: {getattr(error, 'strerror', None) or error}") from None
    if len(data) > _MAX_BYTES:
        raise TraceError(f"is larger than {_MAX_BYTES // 2**20} MiB; export a shorter period or fewer columns")
    # Times and numbers are ASCII, so a stray byte in a title or a name does no harm.
    text = data.decode(json.detect_encoding(data), errors="replace")
    if "\0" in text:
        raise TraceError("is not text; if it is a workbook or an archive, save the table as CSV")
    if _JSON.match(text):
        raise TraceError(
            "this is JSON, and a trace must be CSV. For a list of pairs, convert it with jq -r '.[] | @csv', and for "
            "CloudWatch's with jq -r '.MetricDataResults[0] | [.Timestamps, .Values] | transpose[] | @csv'"
        )
    return text


def _time_columns(table: Table, choice: str | None) -> tuple[int, int | None]:
    """Finds the column of times, or else the column of dates and that of the time of day."""
    clocks = table.columns_of(csv_times.looks_like_clock)
    column = table.chosen(choice, "--time-column") if choice else None
    if column is None or column in clocks:
        clocks = clocks if column is None else [column]
        found = table.columns_of(csv_times.looks_like_time)
        found = found or table.named(table.columns_of(csv_times.looks_like_serial), TIME_NAME)
        # Pass over a constant "exported at", and over large numbers that merely could be epoch times.
        found = [at for at in found if clocks or len(set(table.filled(at))) > 1] or found
        evident = {*table.columns_of(csv_times.looks_like_date), *table.named(found, TIME_NAME)}
        column = table.only([at for at in found if at in evident] or found, "hold the times", "--time-column")
    if clocks and all(map(csv_times.bare_date, filter(csv_times.looks_like_time, table.filled(column)))):
        return column, table.only(clocks, "hold the time of day", "--time-column")
    return column, None


class _Layout(NamedTuple):
    time_column: int
    clock_column: int | None
    # The columns of words, which may name a series.
    name_columns: list[int]
    # Otherwise any series stand side by side, a column for each.
    has_row_per_series: bool


def _layout(table: Table, options: CsvOptions) -> _Layout:
    time_column, clock_column = _time_columns(table, options.time_column)
    words = table.columns_of(lambda cell: not (looks_like_number(cell) or csv_times.looks_like_time(cell)))
    names = [column for column in words if column not in (time_column, clock_column)]
    # A weekday or a remark changes from row to row too, but never within one moment.
    seen: dict[tuple[str, ...], tuple[str, ...]] = {}
    for row in table.rows if names else ():
        moment = row.cell(time_column), row.cell(time_column if clock_column is None else clock_column)
        name = tuple(map(row.cell, names))
        if moment[0] and seen.setdefault(moment, name) != name:
            return _Layout(time_column, clock_column, names, has_row_per_series=True)
    return _Layout(time_column, clock_column, names, has_row_per_series=False)


def _numeric_columns(table: Table, time_column: int) -> list[int]:
    numeric = set(table.columns_of(looks_like_number))
    # A damaged column of players must be reported, not passed over for a clean column of something else.
    numeric.update(table.named(table.columns_of(lambda cell: cell[0].isdecimal()), DEMAND_NAME))
    return sorted(numeric - {time_column, *table.columns_of(csv_times.looks_like_time)})


def _likeliest(table: Table, numeric: list[int]) -> list[int]:
    """Returns those of the columns whose names say most plainly that they hold the demand."""
    found = [column for column in numeric if not _numbers_the_rows(table, column)] or numeric
    demand = table.named(found, DEMAND_NAME)
    plain = [column for column in demand if column not in table.named(demand, _DERIVED_NAME)]
    return plain or demand or found


def _value_columns(table: Table, options: CsvOptions, layout: _Layout, notes: list[str]) -> list[int]:
    """Returns the column of demand, or all that are to be added up in a file with a column for each series."""
    if options.value_column:
        return [table.chosen(options.value_column, "--value-column")]
    numeric = _numeric_columns(table, layout.time_column)
    columns = _likeliest(table, numeric)
    if options.series and not layout.has_row_per_series:
        columns = _series_columns(table, numeric, options.series) or columns
    if len(columns) != 1 and (options.series != _SUM or layout.has_row_per_series or not columns):
        hint = f"--series {_SUM} to add them up, or " if columns and not layout.has_row_per_series else ""
        table.only(columns, "hold the demand", f"{hint}--value-column")
    if passed_over := ", ".join(table.label(column) for column in numeric if column not in columns):
        read = listed([table.label(column) for column in columns], 10)
        notes.append(f"Read demand from {read}, not {passed_over}; --value-column overrides this.")
    return columns


def _series_columns(table: Table, numeric: list[int], choice: str) -> list[int]:
    """Returns the columns that `--series` names. A sum leaves out the file's own totals and averages."""
    if choice != _SUM:
        return [column for column in numeric if table.header.cell(column).casefold() == choice.casefold()]
    parts = [column for column in numeric if column not in table.named(numeric, _TOTAL_NAME)]
    plain = [column for column in parts if column not in table.named(parts, _DERIVED_NAME)]
    return _likeliest(table, plain or parts)


def _numbers_the_rows(table: Table, column: int) -> bool:
    if name := table.header.cell(column):
        return _ROW_NUMBER_NAME.fullmatch(name) is not None
    cells = [row.cell(column) for row in table.rows[:SAMPLE_ROWS]]
    return column == 0 and any(cells == [str(start + at) for at in range(len(cells))] for start in (0, 1))


class _Samples(NamedTuple):
    rows: list[Row]
    time_cells: list[tuple[int, str]]
    times: list[float]
    values: list[float]
    value_column: int
    name_columns: list[int]


def _columns(table: Table, options: CsvOptions, notes: list[str]) -> Iterator[_Samples]:
    """Yields the samples of each column of demand."""
    zone = csv_times.zone_named(options.timezone) if options.timezone else None
    layout = _layout(table, options)
    time_column = layout.time_column
    time_cells: list[tuple[int, str]] = []
    times: list[float] = []
    value_columns = _value_columns(table, options, layout, notes)
    for value_column in value_columns:
        if value_column == time_column:
            raise TraceError(f"{table.label(time_column)} holds the times; pass another as --value-column")
        rows = _sample_rows(table, time_column, value_column, notes)
        earlier_cells = time_cells
        time_cells = [(row.line, _time_text(row, time_column, layout.clock_column)) for row in rows]
        values = read_numbers([(row.line, row.cell(value_column)) for row in rows], options.decimal, notes)
        if time_cells != earlier_cells:
            times = csv_times.read_times(time_cells, options.date_order, zone, notes) if rows else []
        names = [column for column in layout.name_columns if column != value_column and len(value_columns) == 1]
        yield _Samples(rows, time_cells, times, values, value_column, names)


def _times_by_line(table: Table, options: CsvOptions) -> dict[int, float]:
    columns = _columns(table, options, [])
    return {row.line: time for samples in columns for row, time in zip(samples.rows, samples.times, strict=True)}


def _trace(table: Table, options: CsvOptions) -> Trace:
    notes: list[str] = []
    columns = list(_columns(table, options, notes))
    series = [(samples, places) for samples in columns for places in _series(table, samples, options.series, notes)]
    if len(series) > _MAX_SERIES:
        raise TraceError(f"--series would add up {len(series):,} series, and the limit is {_MAX_SERIES}")
    if len(series) > 1:
        notes.append(f"Added up {len(series)} series.")
    traces = []
    for samples, places in series:
        merged = _merge_repeats(samples, places, notes)
        trace = Trace(sorted(merged), [merged[time] for time in sorted(merged)])
        if not options.keep_outliers:
            # Without its first or last sample, a series would count as 0 there in a sum.
            trace = without_strays(trace, partial(_line_of, samples, places), ends_too=len(series) == 1)
        notes += trace.notes
        if merged:
            traces.append(trace)
    moments = sorted({time for trace in traces for time in trace.times})
    if len(moments) < 2:
        label = table.label(columns[0].value_column)
        raise TraceError(f"a trace needs at least two samples at different times, and {label} has {len(moments)}")
    if any(samples.times != sorted(samples.times) for samples in columns):
        notes.append("Sorted the rows by time.")
    values = traces[0].values if len(traces) == 1 else _sum(traces, moments)
    return Trace(moments, values, tuple(dict.fromkeys(notes)))


def _line_of(samples: _Samples, places: Sequence[int], time: float) -> str:
    place = max((place for place in places if samples.times[place] == time), key=samples.values.__getitem__)
    return f"on line {samples.rows[place].line}"


def _sum(traces: list[Trace], moments: list[float]) -> list[float]:
    """Adds up series. One that begins late or ends early counts as 0 there, unless it lacks only a sample or two."""
    totals = [0.0] * len(moments)
    for trace in traces:
        first = bisect_left(moments, trace.times[0])
        last = bisect_left(moments, trace.times[-1])
        start = 0 if first <= _MAX_BLANKS_AT_AN_END else first
        stop = len(moments) if len(moments) - 1 - last <= _MAX_BLANKS_AT_AN_END else last + 1
        for index in range(start, stop):
            nearest = moments[min(max(index, first), last)]
            totals[index] += trace.at(nearest) if first < last else trace.values[0]
    return totals


def _series(table: Table, samples: _Samples, choice: str | None, notes: list[str]) -> list[Sequence[int]]:
    """Returns the series in one column that are to be added up, each as the places of its rows."""
    if choice is None or choice.casefold() == table.header.cell(samples.value_column).casefold() != _SUM:
        return [range(len(samples.rows))]
    by_name: dict[tuple[str, ...], list[int]] = {}
    for place, row in enumerate(samples.rows):
        by_name.setdefault(tuple(map(row.cell, samples.name_columns)), []).append(place)
    if named := [places for name, places in by_name.items() if choice.casefold() in map(str.casefold, name)]:
        return list(named)
    if choice != _SUM:
        raise TraceError(
            f"--series {choice!r} matches no row or column; {_choices(samples) or 'no row names a series'}"
        )
    parts = [places for name, places in by_name.items() if not any(map(_TOTAL_NAME.fullmatch, name))]
    if 0 < len(parts) < len(by_name):
        notes.append("Left the file's own totals out of the sum.")
    return list(parts or by_name.values())


def _choices(samples: _Samples) -> str:
    rows = samples.rows[:SAMPLE_ROWS]
    names = dict.fromkeys(row.cell(column)[:40] for row in rows for column in samples.name_columns)
    return f"pass --series with one of {listed(list(names), 10)}, or with {_SUM}" if names else ""


def _time_text(row: Row, time_column: int, clock_column: int | None) -> str:
    text = row.cell(time_column)
    if clock_column is None:
        return text
    clock = row.cell(clock_column)
    if not csv_times.looks_like_clock(clock):
        raise TraceError(f"line {row.line}: {clock[:60]!r} is not a time of day; write it like 18:00")
    return f"{csv_times.bare_date(text) or text} {clock}"


def _sample_rows(table: Table, time_column: int, value_column: int, notes: list[str]) -> list[Row]:
    rows = []
    skipped: dict[str, list[int]] = {}
    for row in table.rows:
        time = row.cell(time_column)
        if not time[:1].isdecimal() and not csv_times.looks_like_time(time):
            skipped.setdefault("without a time", []).append(row.line)
        elif is_blank(row.cell(value_column)):
            skipped.setdefault("with a blank value", []).append(row.line)
        elif any(map(looks_like_number, row.cells[table.width :])):
            raise TraceError(
                f"line {row.line}: {','.join(row.cells)[:80]!r} has {len(row.cells)} cells in a table of "
                f"{table.width} columns; put quotes around numbers that contain the separator"
            )
        else:
            rows.append(row)
    if table.titles:
        notes.append(f"Skipped {_count(table.titles)} above the table.")
    notes.extend(f"Skipped {_count(len(lines))} {why}, first on line {lines[0]}." for why, lines in skipped.items())
    return rows


def _merge_repeats(samples: _Samples, places: Sequence[int], notes: list[str]) -> dict[float, float]:
    merged: dict[float, float] = {}
    disputed: dict[float, tuple[int, str]] = {}
    for place in places:
        time = samples.times[place]
        value = samples.values[place]
        if merged.setdefault(time, value) != value:
            disputed.setdefault(time, samples.time_cells[place])
            # Understating demand would flatter every policy.
            merged[time] = max(merged[time], value)
    if len(disputed) > max(1, len(merged) / 2):
        line, text = next(iter(disputed.values()))
        raise TraceError(
            f"line {line}: {text!r} comes again with another value, as most times do; "
            f"if the file holds several series, {_choices(samples) or 'export one or their sum'}; or else check "
            "--time-column"
        )
    if repeats := len(places) - len(merged):
        notes.append(f"Merged {_count(repeats)} with a repeated time, keeping the highest value.")
    return merged


def _count(rows: int) -> str:
    return "1 row" if rows == 1 else f"{rows:,} rows"
