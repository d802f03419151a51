"""Writes the table that follows the crosshair. A cell lists its text for each interval, and the script picks one."""

import json
from collections.abc import Iterable, Sequence
from html import escape

from autoscaler.web.charts.axes import Intervals
from autoscaler.web.charts.figures import Series

Values = Sequence[float | None]


def tooltip(
    intervals: Intervals,
    titles: Sequence[str],
    rows: Iterable[tuple[Series, Sequence[Values]]],
    remarks: Sequence[str] = (),
) -> str:
    """Each row names a series, and has the values for each title. `remarks` has a text for each interval."""
    lines = [_cell(intervals.labels(), 'class="text"') + "".join(f"<td>{escape(each)}</td>" for each in titles)]
    for series, columns in rows:
        cells = "".join(_cell([_figure(value) for value in values]) for values in columns)
        lines.append(f'<td class="text">{series.name()}</td>{cells}')
    if remarks:
        lines.append(_cell(remarks, f'class="remark" colspan="{len(titles) + 1}"'))
    table = "".join(f"<tr>{each}</tr>" for each in lines)
    return f'<div id="tooltip" role="status" data-count="{intervals.number}" hidden><table>{table}</table></div>'


def _cell(texts: Sequence[str], attributes: str = "") -> str:
    # In single quotes, the many double ones need no escaping.
    listed = escape(json.dumps(texts, separators=(",", ":")), quote=False).replace("'", "&#39;")
    return f"<td {attributes} data-texts='{listed}'></td>"


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:,.{2 if value < 1 else 1}f}".rstrip("0").removesuffix(".")
