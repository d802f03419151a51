"""Finds the table in a CSV export: its delimiter, its header and its first row."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from autoscaler.traces import csv_times
from autoscaler.traces.csv_numbers import is_blank, looks_like_number
from autoscaler.traces.trace import TraceError

SAMPLE_ROWS = 200
_DELIMITERS = "\t;,|"  # The first wins a tie: commas also turn up inside numbers and dates.
_DECLARED_DELIMITER = re.compile(r'"?sep=(.)"?[;,\t]*(?=[\r\n])', re.IGNORECASE)
TIME_NAME = re.compile(r"time|date|datum|epoch|^ts$|^day$", re.IGNORECASE)
DEMAND_NAME = re.compile(r"player|ccu|concurren|online|allocated|users|demand", re.IGNORECASE)
_MONTH = re.compile(r"[a-z]{3,9}\.?[ -]\d{4}|\d{4}-\d\d|\d\d?/\d{4}", re.IGNORECASE)


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class Table:
    """Holds the rows from the first dated one on, and the header above them, which is empty if there is none."""

    def __init__(self, rows: list[Row]) -> None:
        first = _first_data_row(rows)
        self.header = _header(rows[:first])
        self.rows = rows[first:]
        self.titles = first - bool(self.header.cells)
        # Spread over the file, as a column may be blank for its first months.
        self.sample = self.rows[:: max(1, len(self.rows) // SAMPLE_ROWS)]
        usual_width = Counter(len(row.cells) for row in self.sample).most_common(1)[0][0]
        self.width = len(self.header.cells) or usual_width

    def label(self, column: int) -> str:
        name = self.header.cell(column)
        return f"column {column + 1} ({name!r})" if name else f"column {column + 1}"

    def filled(self, column: int) -> list[str]:
        """Returns a sample of the column's cells that are not blank."""
        for rows in (self.sample, self.rows):
            if cells := [row.cell(column) for row in rows if not is_blank(row.cell(column))]:
                return cells[: 2 * SAMPLE_ROWS]
        return []

    def columns_of(self, kind: Callable[[str], object]) -> list[int]:
        """Returns the columns in which at least half of the filled cells are of this kind."""
        filled = map(self.filled, range(self.width))
        return [at for at, cells in enumerate(filled) if cells and 2 * len(list(filter(kind, cells))) >= len(cells)]

    def named(self, columns: Sequence[int], name: re.Pattern[str]) -> list[int]:
        return [column for column in columns if name.search(self.header.cell(column))]

    def chosen(self, choice: str, flag: str) -> int:
        """Returns the column that the user has named or numbered."""
        wanted = choice.strip().casefold()
        found = [at for at, name in enumerate(self.header.cells) if name.casefold() == wanted]
        found = found or [at for at in range(self.width) if str(at + 1) == wanted]
        if not found:
            labels = ", ".join(map(self.label, range(self.width)))
            raise TraceError(f"{flag} {choice!r} matches no column; there are {labels}")
        return self.only(found, f"be {choice!r}", flag)

    def only(self, columns: Sequence[int], role: str, flag: str) -> int:
        """Returns the one column of these. With none or several, it raises a TraceError that asks for `flag`."""
        if len(columns) == 1:
            return columns[0]
        row = self.rows[0]
        candidates = columns or range(self.width)
        shown = ", ".join(f"{self.label(column)} has {row.cell(column)[:40]!r}" for column in candidates)
        raise TraceError(
            f"line {row.line}: {'more than one' if columns else 'no'} column could {role}: {shown}; "
            f"pass {flag} with a name or a number"
        )


def with_delimiter(text: str) -> tuple[str, str]:
    """Returns the text without a line that declares its delimiter, and the delimiter."""
    if declared := _DECLARED_DELIMITER.match(text):
        return text[declared.end() :], declared[1]
    head = text[: 2**16]

    def dated_rows(delimiter: str) -> int:
        rows = islice(split_rows(head, delimiter), SAMPLE_ROWS)
        return sum(len(row.cells) > 1 and _is_dated(row) for row in rows)

    return text, max(_DELIMITERS, key=lambda delimiter: (dated_rows(delimiter), delimiter in head))


def split_rows(text: str, delimiter: str, first_line: int = 1) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    line = first_line
    try:
        for raw in reader:
            # Spreadsheets keep a cell as text with 'this or ="this".
            cells = [cell.strip().strip("\ufeff\u200b\x1a'=\"") for cell in raw]
            if any(cells) and not (cells[0].startswith("#") and not any(cells[1:])):
                yield Row(line, cells)
            # An unclosed quote would otherwise swallow the rest of the file unnoticed.
            if reader.line_num + first_line > line + 2 and _swallowed_rows(raw, delimiter):
                raise csv.Error("a quote is never closed")
            line = reader.line_num + first_line
    except (csv.Error, ValueError) as error:
        raise TraceError(f"line {line}: not valid CSV: {error}") from None


def _swallowed_rows(cells: list[str], delimiter: str) -> bool:
    lines = (line for cell in cells for line in cell.splitlines()[1:] if delimiter in line)
    return any(_is_dated(Row(0, line.split(delimiter))) for line in lines)


def _is_dated(row: Row) -> bool:
    return any(map(csv_times.looks_like_time, row.cells))


def _first_data_row(rows: list[Row]) -> int:
    if not rows:
        raise TraceError("is empty; a trace needs at least two samples")
    for is_time in (csv_times.looks_like_time, csv_times.looks_like_serial):
        dated = [{at for at, cell in enumerate(row.cells) if is_time(cell)} for row in rows[:SAMPLE_ROWS]]
        for column, _ in Counter(at for columns in dated for at in columns).most_common(1):
            # A title may hold a date too, but alone or beside words.
            for index, row in enumerate(rows[:SAMPLE_ROWS]):
                others = row.cells[:column] + row.cells[column + 1 :]
                if column in dated[index] and (any(map(looks_like_number, others)) or _follows_header(rows, index)):
                    return index
    if months := [row for row in rows[:SAMPLE_ROWS] if any(map(_MONTH.fullmatch, row.cells))]:
        raise TraceError(
            f"line {months[0].line}: it has a row for each month, and monthly is too coarse to show a day's peak; "
            "export a few days with a sample every hour or less"
        )
    row = rows[min(1, len(rows) - 1)]
    raise TraceError(
        f"line {row.line}: found no time with a number beside it in {', '.join(row.cells)[:80]!r}; "
        "a trace needs at least two rows like 2024-01-31 18:00,1500"
    )


def _follows_header(rows: list[Row], index: int) -> bool:
    return index > 0 and all(rows[index - 1].cells[1:] or [""]) and not _is_dated(rows[index - 1])


def _header(above: list[Row]) -> Row:
    """Picks the header: the last of the fullest rows of words, unless that holds units under a row of known names."""

    def likeness(row: Row) -> tuple[int, bool, int]:
        known = any(TIME_NAME.search(cell) or DEMAND_NAME.search(cell) for cell in row.cells)
        return sum(map(bool, row.cells)), known, row.line

    worded = [row for row in above if any(row.cells[1:]) and not _is_dated(row)]
    return max(worded, key=likeness, default=Row(0, []))
