"""Finds the table in a CSV export, and the times and the demand in the table."""

import csv
import io
import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from autoscaler.traces import csv_times
from autoscaler.traces.csv_numbers import is_blank, looks_like_number, read_numbers
from autoscaler.traces.trace import Trace, TraceError

__all__ = ["CsvOptions", "read_csv"]

_MAX_BYTES = 64 * 2**20
_SAMPLE_ROWS = 200
_DELIMITERS = "\t;,|"  # The first wins a tie: commas also turn up inside numbers and dates.
_DECLARED_DELIMITER = re.compile(r'"?sep=(.)"?[;,\t]*(?=[\r\n])', re.IGNORECASE)
_TIME_NAME = re.compile(r"time|date|datum|epoch|^ts$|^day$", re.IGNORECASE)
_ROW_NUMBER_NAME = re.compile(r"#|id|index|row|no\.?|nr\.?|unnamed: 0", re.IGNORECASE)
_DEMAND_NAME = re.compile(r"player|ccu|concurren|online|allocated|users|demand", re.IGNORECASE)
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


class _Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class _Table:
    """Holds the rows from the first dated one on, and the header above them, which is empty if there is none."""

    def __init__(self, rows: list[_Row]) -> None:
        first = _first_data_row(rows)
        self.header = _header(rows[:first])
        self.rows = rows[first:]
        self.titles = first - bool(self.header.cells)
        # Spread over the file, as a column may be blank for its first months.
        self.sample = self.rows[:: max(1, len(self.rows) // _SAMPLE_ROWS)]
        usual_width = Counter(len(row.cells) for row in self.sample).most_common(1)[0][0]
        self.width = len(self.header.cells) or usual_width

    def label(self, column: int) -> str:
        name = self.header.cell(column)
        return f"column {column + 1} ({name!r})" if name else f"column {column + 1}"

    def filled(self, column: int) -> list[str]:
        for rows in (self.sample, self.rows):
            if cells := [row.cell(column) for row in rows if not is_blank(row.cell(column))]:
                return cells[: 2 * _SAMPLE_ROWS]
        return []

    def columns_of(self, kind: Callable[[str], object]) -> list[int]:
        filled = map(self.filled, range(self.width))
        return [at for at, cells in enumerate(filled) if cells and 2 * len(list(filter(kind, cells))) >= len(cells)]

    def named(self, columns: Sequence[int], name: re.Pattern[str]) -> list[int]:
        return [each for each in columns if name.search(self.header.cell(each))]

    def chosen(self, choice: str, flag: str) -> int:
        wanted = choice.strip().casefold()
        found = [at for at, name in enumerate(self.header.cells) if name.casefold() == wanted]
        found = found or [at for at in range(self.width) if str(at + 1) == wanted]
        if not found:
            labels = ", ".join(map(self.label, range(self.width)))
            raise TraceError(f"{flag} {choice!r} matches no column; there are {labels}")
        return self.only(found, f"be {choice!r}", flag)

    def only(self, columns: Sequence[int], role: str, flag: str) -> int:
        if len(columns) == 1:
            return columns[0]
        row = self.rows[0]
        shown = ", ".join(f"{self.label(each)} has {row.cell(each)[:40]!r}" for each in columns or range(self.width))
        raise TraceError(
            f"line {row.line}: {'more than one' if columns else 'no'} column could {role}: {shown}; "
            f"pass {flag} with a name or a number"
        )


def read_csv(path: str, options: CsvOptions = CsvOptions()) -> Trace:  # noqa: B008, RUF100 (the options are frozen)
    """Reads a trace from a CSV file, or from standard input if the path is "-". Raises only TraceError."""
    if options.date_order not in (None, "dmy", "mdy"):
        raise TraceError(f"--date-order is dmy or mdy, not {options.date_order!r}")
    if options.decimal not in (None, ".", ","):
        raise TraceError(f"--decimal is '.' or ',', not {options.decimal!r}")
    try:
        return _trace(_Table(_rows(_text(path))), options)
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
    return text


def _rows(text: str) -> list[_Row]:
    if declared := _DECLARED_DELIMITER.match(text):
        return list(_split(text[declared.end() :], declared[1]))
    head = text[: 2**16]

    def dated_rows(delimiter: str) -> int:
        rows = islice(_split(head, delimiter), _SAMPLE_ROWS)
        return sum(len(row.cells) > 1 and _is_dated(row) for row in rows)

    return list(_split(text, max(_DELIMITERS, key=lambda each: (dated_rows(each), each in head))))


def _split(text: str, delimiter: str) -> Iterator[_Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for raw in reader:
            # Spreadsheets keep a cell as text with 'this or ="this".
            cells = [cell.strip().strip("\ufeff\u200b\x1a'=\"") for cell in raw]
            if any(cells) and not (cells[0].startswith("#") and not any(cells[1:])):
                yield _Row(line, cells)
            # An unclosed quote would otherwise swallow the rest of the file unnoticed.
            if reader.line_num > line + 1 and _swallowed_rows(raw, delimiter):
                raise csv.Error("a quote is never closed")
            line = reader.line_num + 1
    except (csv.Error, ValueError) as error:
        raise TraceError(f"line {line}: not valid CSV: {error}") from None


def _swallowed_rows(cells: list[str], delimiter: str) -> bool:
    lines = (line for cell in cells for line in cell.splitlines()[1:] if delimiter in line)
    return any(_is_dated(_Row(0, line.split(delimiter))) for line in lines)


def _is_dated(row: _Row) -> bool:
    return any(map(csv_times.looks_like_time, row.cells))


def _first_data_row(rows: list[_Row]) -> int:
    if not rows:
        raise TraceError("is empty; a trace needs at least two samples")
    for is_time in (csv_times.looks_like_time, csv_times.looks_like_serial):
        dated = [{at for at, cell in enumerate(row.cells) if is_time(cell)} for row in rows[:_SAMPLE_ROWS]]
        for column, _ in Counter(at for columns in dated for at in columns).most_common(1):
            # A title may hold a date too, but alone or beside words.
            for index, row in enumerate(rows[:_SAMPLE_ROWS]):
                others = row.cells[:column] + row.cells[column + 1 :]
                if column in dated[index] and (any(map(looks_like_number, others)) or _follows_header(rows, index)):
                    return index
    row = rows[min(1, len(rows) - 1)]
    raise TraceError(
        f"line {row.line}: found no time with a number beside it in {', '.join(row.cells)[:80]!r}; "
        "a trace needs at least two rows like 2024-01-31 18:00,1500"
    )


def _follows_header(rows: list[_Row], index: int) -> bool:
    return index > 0 and all(rows[index - 1].cells[1:] or [""]) and not _is_dated(rows[index - 1])


def _header(above: list[_Row]) -> _Row:
    """Picks the header: the last of the fullest rows of words, unless that holds units under a row of known names."""

    def likeness(row: _Row) -> tuple[int, bool, int]:
        known = any(_TIME_NAME.search(cell) or _DEMAND_NAME.search(cell) for cell in row.cells)
        return sum(map(bool, row.cells)), known, row.line

    worded = [row for row in above if any(row.cells[1:]) and not _is_dated(row)]
    return max(worded, key=likeness, default=_Row(0, []))


def _time_columns(table: _Table, choice: str | None) -> tuple[int, int | None]:
    """Finds the column of times, or else the column of dates and that of the time of day."""
    clocks = table.columns_of(csv_times.looks_like_clock)
    column = table.chosen(choice, "--time-column") if choice else None
    if column is None or column in clocks:
        clocks = clocks if column is None else [column]
        found = table.columns_of(csv_times.looks_like_time)
        found = found or table.named(table.columns_of(csv_times.looks_like_serial), _TIME_NAME)
        # Pass over a constant "exported at", and over large numbers that merely could be epoch times.
        found = [each for each in found if clocks or len(set(table.filled(each))) > 1] or found
        evident = {*table.columns_of(csv_times.looks_like_date), *table.named(found, _TIME_NAME)}
        column = table.only([each for each in found if each in evident] or found, "hold the times", "--time-column")
    if clocks and all(map(csv_times.bare_date, filter(csv_times.looks_like_time, table.filled(column)))):
        return column, table.only(clocks, "hold the time of day", "--time-column")
    return column, None


def _value_column(table: _Table, time_column: int, notes: list[str]) -> int:
    numeric = set(table.columns_of(looks_like_number))
    # A damaged column of players must be reported, not passed over for a clean column of something else.
    numeric.update(table.named(table.columns_of(lambda cell: cell[0].isdecimal()), _DEMAND_NAME))
    others = sorted(numeric - {time_column, *table.columns_of(csv_times.looks_like_time)})
    found = [each for each in others if not _numbers_the_rows(table, each)] or others
    demand = table.named(found, _DEMAND_NAME)
    plain = [each for each in demand if each not in table.named(demand, _DERIVED_NAME)]
    column = table.only(plain or demand or found, "hold the demand", "--value-column")
    if passed_over := ", ".join(table.label(each) for each in others if each != column):
        notes.append(f"Read demand from {table.label(column)}, not {passed_over}; --value-column overrides this.")
    return column


def _numbers_the_rows(table: _Table, column: int) -> bool:
    if name := table.header.cell(column):
        return _ROW_NUMBER_NAME.fullmatch(name) is not None
    cells = [row.cell(column) for row in table.rows[:_SAMPLE_ROWS]]
    return column == 0 and any(cells == [str(start + at) for at in range(len(cells))] for start in (0, 1))


def _trace(table: _Table, options: CsvOptions) -> Trace:
    notes: list[str] = []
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
    merged = _merge_repeats(time_cells, times, values, notes)
    if len(merged) < 2:
        raise TraceError(
            f"a trace needs at least two samples at different times, and {table.label(value_column)} has {len(merged)}"
        )
    if times != sorted(times):
        notes.append("Sorted the rows by time.")
    times = sorted(merged)
    return Trace(times, [merged[each] for each in times], tuple(notes))


def _time_text(row: _Row, time_column: int, clock_column: int | None) -> str:
    text = row.cell(time_column)
    if clock_column is None:
        return text
    if not csv_times.looks_like_clock(clock := row.cell(clock_column)):
        raise TraceError(f"line {row.line}: {clock[:60]!r} is not a time of day; write it like 18:00")
    return f"{csv_times.bare_date(text) or text} {clock}"


def _sample_rows(table: _Table, time_column: int, value_column: int, notes: list[str]) -> list[_Row]:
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
    cells: Sequence[tuple[int, str]], times: Sequence[float], values: Sequence[float], notes: list[str]
) -> dict[float, float]:
    merged: dict[float, float] = {}
    disputed: dict[float, tuple[int, str]] = {}
    for cell, time, value in zip(cells, times, values, strict=True):
        if merged.setdefault(time, value) != value:
            disputed.setdefault(time, cell)
            # Understating demand would flatter every policy.
            merged[time] = max(merged[time], value)
    if len(disputed) > max(1, len(merged) / 2):
        line, text = next(iter(disputed.values()))
        raise TraceError(
            f"line {line}: {text!r} comes again with another value, as most times do; "
            "if the file holds several series, export one or their sum, or else check --time-column"
        )
    if repeats := len(times) - len(merged):
        notes.append(f"Merged {_count(repeats)} with a repeated time, keeping the highest value.")
    return merged


def _count(rows: int) -> str:
    return "1 row" if rows == 1 else f"{rows:,} rows"
