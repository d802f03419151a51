"""Picks the rows at the recent end of a large file, so that the cost follows the part that is used."""

from collections.abc import Callable, Mapping
from itertools import pairwise

from autoscaler.traces.csv_table import Row, split_rows

_LARGE = 2**21
_PIECES = 200


def recent_rows(
    text: str, delimiter: str, last_seconds: float | None, times_of: Callable[[list[Row]], Mapping[int, float]]
) -> list[Row]:
    """Returns every row, or in a large file that is in order of time, those of its `last_seconds` and a few more.

    The file is cut into pieces, and the first row of each shows whether that is needed. Those rows are kept too, since
    they may settle the order of day and month. `times_of` gives the times of a table's rows, by line.
    """
    if not last_seconds or len(text) < _LARGE or "\n" not in text:
        return list(split_rows(text, delimiter))
    line_starts = (text.find("\n", len(text) * piece // _PIECES) + 1 for piece in range(1, _PIECES))
    cuts = sorted({0, len(text), *line_starts})
    lines = [1]
    for start, end in pairwise(cuts):
        if text.count('"', start, end) % 2:  # The cut is within quotes.
            return list(split_rows(text, delimiter))
        lines.append(lines[-1] + text.count("\n", start, end))

    def rows_of(piece: int) -> list[Row]:
        return list(split_rows(text[cuts[piece] : cuts[piece + 1]], delimiter, lines[piece]))

    def first_of(piece: int) -> list[Row]:
        row = next(split_rows(text[cuts[piece] : cuts[piece + 1]], delimiter, lines[piece]), None)
        return [row] if row else []

    pieces = [rows_of(0), *map(first_of, range(1, len(cuts) - 1))]
    by_line = times_of([row for rows in pieces for row in rows])
    times = {piece: by_line[rows[-1].line] for piece, rows in enumerate(pieces) if rows and rows[-1].line in by_line}
    moments = list(times.values())
    old = [piece for piece, at in times.items() if at < max(moments) - last_seconds]
    needed = range(len(pieces))
    if old and moments == sorted(moments):
        needed = needed[old[-1] :]
    elif old and moments == sorted(moments, reverse=True):
        needed = needed[: old[0] + 1]
    return [row for piece, rows in enumerate(pieces) for row in (rows_of(piece) if piece in needed else rows)]
