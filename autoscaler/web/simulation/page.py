"""Renders a simulation's report as one HTML page that needs no other file and no network."""

import base64
import hashlib
from collections.abc import Sequence
from html import escape
from importlib.resources import files

from autoscaler.simulation.figures import Column, best_buffer_in_words, bill_columns, run_labels, server_columns
from autoscaler.simulation.results import Run, SimulationReport
from autoscaler.web.charts.figures import asset
from autoscaler.web.simulation.charts import charts, interval_seconds, moment, swatch
from crds.parsing.text import printable


def _text(text: object) -> str:
    """The page may go to a terminal first, so control characters are spelled out too."""
    return escape(printable(text))


def render_page(report: SimulationReport) -> str:
    labels = run_labels(report.runs)
    style, script = asset("charts.css") + files(__package__).joinpath("page.css").read_text("utf-8"), asset("charts.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # In case escaping fails, this policy lets the browser run only our script, and fetch nothing.
    policy = f"default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-{digest}'"
    best = f"<p>{_text(best_buffer_in_words(report.best_buffer))}</p>" if report.best_buffer else ""
    warnings = [f"{label}: {text}" for label, run in zip(labels, report.runs, strict=True) for text in run.warnings]
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>fleetscale simulation</title>
<style>{style}</style>
</head>
<body>
<header><h1>fleetscale <span>simulation</span></h1><p>{_period(report.times)}</p></header>
{_messages("Errors", [str(problem) for problem in report.errors])}
{_table(report.runs, labels, bill_columns(report.runs, report.baseline), best)}
{charts(report, labels)}
{_table(report.runs, labels, server_columns(report.runs)) if report.runs else ""}
{_messages("Warnings", warnings)}
{_messages("Notes", report.notes)}
<script>{script}</script>
</body>
</html>
"""


def _period(times: Sequence[float]) -> str:
    if not times:
        return ""
    return f"{moment(times[0])} to {moment(times[-1] + interval_seconds(times))} UTC"


def _messages(title: str, messages: Sequence[str]) -> str:
    items = "".join(f"<li>{_text(message)}</li>" for message in messages)
    return f'<section class="{title.lower()}"><h2>{title}</h2><ul>{items}</ul></section>' if items else ""


def _table(runs: Sequence[Run], labels: Sequence[str], columns: Sequence[Column], below: str = "") -> str:
    if not runs:
        return "<section><p>Nothing was simulated.</p></section>"
    rows = []
    for index, (run, label) in enumerate(zip(runs, labels, strict=True)):
        if run.error is None:
            cells = "".join(f'<td data-title="{_text(each.title)}">{each.cells[index]}</td>' for each in columns)
        else:
            cells = f'<td class="error" colspan="{len(columns)}">{_text(run.error)}</td>'
        name = f'<th scope="row">{swatch(index) if run.series else ""}{_text(label)}</th>'
        rows.append(f'<tr>{name}<td class="text">{_text(run.policy or "-")}</td>{cells}</tr>')
    titles = "".join(f"<th>{_text(each.title)}</th>" for each in columns)
    return (
        f'<section class="comparison"><table><thead><tr><th class="text">Name</th><th class="text">Policy</th>{titles}'
        f"</tr></thead><tbody>{''.join(rows)}</tbody></table>{below}</section>"
    )
