"""Reads a trace from a CSV export: it finds the times and the demand in the table."""

import json
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from autoscaler.traces import csv_times
from autoscaler.traces.csv_numbers import is_blank, looks_like_number, read_numbers
from autoscaler.traces.csv_recent import recent_rows
from autoscaler.traces.csv_table import DEMAND_NAME, SAMPLE_ROWS, TIME_NAME, Row, Table, with_delimiter
from autoscaler.traces.trace import Trace, TraceError
from policies.wording import listed

__all__ = ["CsvOptions", "read_csv"]

_MAX_BYTES = 64 * 2**20
_JSON = re.compile(r'\s*(\[\s*[\[{]|\{\s*")')
_SUM, _MOST_SERIES = "sum", 200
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


def read_csv(path: str, options: CsvOptions = CsvOptions()) -> Trace:  # noqa: B008, RUF100 (the options are frozen)
    """Reads a trace from a CSV file, or from standard input if the path is "-". Raises only TraceError."""
    if options.date_order not in (None, "dmy", "mdy"):
        raise TraceError(f"--date-order is dmy or mdy, not {options.date_order!r}")
    if options.decimal not in (None, ".", ","):
        raise TraceError(f"--decimal is '.' or ',', not {options.decimal!r}")
    try:
        text, delimiter = with_delimiter(_text(path))
        rows = recent_rows(text, delimiter, options.last_seconds, lambda some: _samples(Table(some), options, []).times)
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
        found = [each for each in found if clocks or len(set(table.filled(each))) > 1] or found
        evident = {*table.columns_of(csv_times.looks_like_date), *table.named(found, TIME_NAME)}
        column = table.only([each for each in found if each in evident] or found, "hold the times", "--time-column")
    if clocks and all(map(csv_times.bare_date, filter(csv_times.looks_like_time, table.filled(column)))):
        return column, table.only(clocks, "hold the time of day", "--time-column")
    return column, None


def _value_column(table: Table, time_column: int, notes: list[str]) -> int:
    numeric = set(table.columns_of(looks_like_number))
    # A damaged column of players must be reported, not passed over for a clean column of something else.
    numeric.update(table.named(table.columns_of(lambda cell: cell[0].isdecimal()), DEMAND_NAME))
    others = sorted(numeric - {time_column, *table.columns_of(csv_times.looks_like_time)})
    found = [each for each in others if not _numbers_the_rows(table, each)] or others
    demand = table.named(found, DEMAND_NAME)
    plain = [each for each in demand if each not in table.named(demand, _DERIVED_NAME)]
    column = table.only(plain or demand or found, "hold the demand", "--value-column")
    if passed_over := ", ".join(table.label(each) for each in others if each != column):
        notes.append(f"Read demand from {table.label(column)}, not {passed_over}; --value-column overrides this.")
    return column


def _numbers_the_rows(table: Table, column: int) -> bool:
    if name := table.header.cell(column):
        return _ROW_NUMBER_NAME.fullmatch(name) is not None
    cells = [row.cell(column) for row in table.rows[:SAMPLE_ROWS]]
    return column == 0 and any(cells == [str(start + at) for at in range(len(cells))] for start in (0, 1))


class _Samples(NamedTuple):
    rows: list[Row]
    time_cells: list[tuple[int, str]]
    # By line.
    times: dict[int, float]
    values: list[float]
    value_column: int
    # The columns of words, which may name a series.
    name_columns: list[int]


def _samples(table: Table, options: CsvOptions, notes: list[str]) -> _Samples:
    zone = csv_times.zone_named(options.timezone) if options.timezone else None
    time_column, clock_column = _time_columns(table, options.time_column)
    if options.value_column:
        value_column = table.chosen(options.value_column, "--value-column")
    else:
        value_column = _value_column(table, time_column, notes)
    if value_column == time_column:
        raise TraceError(f"{table.label(time_column)} holds the times; pass another as --value-column")
    rows = _sample_rows(table, time_column, value_column, notes)
    time_cells = [(row.line, _time_text(row, time_column, clock_column)) for row in rows]
    values = read_numbers([(row.line, row.cell(value_column)) for row in rows], options.decimal, notes)
    times = csv_times.read_times(time_cells, options.date_order, zone, notes) if rows else []
    words = table.columns_of(lambda cell: not (looks_like_number(cell) or csv_times.looks_like_time(cell)))
    names = [each for each in words if each not in (time_column, clock_column, value_column)]
    return _Samples(
        rows, time_cells, dict(zip((row.line for row in rows), times, strict=True)), values, value_column, names
    )


def _trace(table: Table, options: CsvOptions) -> Trace:
    notes: list[str] = []
    samples = _samples(table, options, notes)
    times, traces = list(samples.times.values()), []
    for places in _series(samples, options.series, notes):
        merged = _merge_repeats(samples, times, places, notes)
        traces += [Trace(sorted(merged), [merged[each] for each in sorted(merged)])] if merged else []
    moments = sorted({each for trace in traces for each in trace.times})
    if len(moments) < 2:
        label = table.label(samples.value_column)
        raise TraceError(f"a trace needs at least two samples at different times, and {label} has {len(moments)}")
    if times != sorted(times):
        notes.append("Sorted the rows by time.")
    values = traces[0].values if len(traces) == 1 else [sum(_within(each, at) for each in traces) for at in moments]
    return Trace(moments, values, tuple(dict.fromkeys(notes)))


def _within(trace: Trace, moment: float) -> float:
    """A series counts only from its first sample to its last."""
    if not trace.times[0] <= moment <= trace.times[-1]:
        return 0.0
    return trace.at(moment) if len(trace.times) > 1 else trace.values[0]


def _series(samples: _Samples, choice: str | None, notes: list[str]) -> list[Sequence[int]]:
    """Returns the series to add up, each as the places of its rows."""
    if choice is None:
        return [range(len(samples.rows))]
    by_name: dict[tuple[str, ...], list[int]] = {}
    for place, row in enumerate(samples.rows):
        by_name.setdefault(tuple(map(row.cell, samples.name_columns)), []).append(place)
    named = [places for name, places in by_name.items() if choice.casefold() in map(str.casefold, name)]
    if not (chosen := named or (list(by_name.values()) if choice == _SUM and samples.name_columns else [])):
        raise TraceError(f"--series {choice!r} matches no row; {_choices(samples) or 'no column names a series'}")
    if len(chosen) > _MOST_SERIES:
        raise TraceError(f"--series would add up {len(chosen):,} series, and the limit is {_MOST_SERIES}")
    notes += [f"Added up {len(chosen)} series."] * (len(chosen) > 1)
    return list(chosen)


def _choices(samples: _Samples) -> str:
    names = dict.fromkeys(row.cell(each)[:40] for row in samples.rows[:SAMPLE_ROWS] for each in samples.name_columns)
    return f"pass --series with one of {listed(list(names), 10)}, or with {_SUM}" if names else ""


def _time_text(row: Row, time_column: int, clock_column: int | None) -> str:
    text = row.cell(time_column)
    if clock_column is None:
        return text
    if not csv_times.looks_like_clock(clock := row.cell(clock_column)):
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


def _merge_repeats(
    samples: _Samples, times: Sequence[float], places: Sequence[int], notes: list[str]
) -> dict[float, float]:
    merged: dict[float, float] = {}
    disputed: dict[float, tuple[int, str]] = {}
    for place in places:
        cell, time, value = samples.time_cells[place], times[place], samples.values[place]
        if merged.setdefault(time, value) != value:
            disputed.setdefault(time, cell)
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
