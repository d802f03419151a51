"""Renders a simulation's report as one HTML page that needs no other file and no network."""

import base64
import hashlib
from collections import Counter
from collections.abc import Sequence
from html import escape
from importlib.resources import files

from autoscaler.charts.figures import asset
from autoscaler.simulation.page_charts import charts, interval_seconds, moment, swatch
from autoscaler.simulation.results import Run, SimulationReport

_FIGURES = ["Requests", "Missed", "Success", "Idle server-hours", "Server-hours", "Node-hours", "Created", "Removed"]


def run_labels(runs: Sequence[Run]) -> list[str]:
    """Return the shortest names that tell the runs apart."""
    namespaced = len({run.namespace for run in runs}) > 1
    names = [f"{run.namespace}/{run.name}" if namespaced else run.name for run in runs]
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} #{place}" for place, name in enumerate(names, 1)]


def run_figures(run: Run, *, priced: bool) -> list[str]:
    """Return a run's cells in the comparison table, from requests to cost."""
    hours = (run.idle_server_hours, run.server_hours, run.node_hours)
    # Small figures keep their decimals, so that a short trace does not read as nothing.
    cells = [f"{run.requests:,}", f"{run.missed:,}", _success(run)]
    cells += [f"{value:,.{0 if value >= 100 or not value else 1 if value >= 1 else 2}f}" for value in hours]
    cells += [f"{run.created:,}", f"{run.removed:,}"]
    return [*cells, "-" if run.cost is None else f"{run.cost:,.2f}"] if priced else cells


def _success(run: Run) -> str:
    if not run.requests:
        return "-"
    # Round down, because a run that missed anything must not read as 100%.
    return f"{(run.requests - run.missed) * 10_000 // run.requests / 100:.2f}%"


def render_page(report: SimulationReport) -> str:
    labels = run_labels(report.runs)
    style, script = asset("charts.css") + files(__package__).joinpath("page.css").read_text("utf-8"), asset("charts.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # In case escaping fails, this policy lets the browser run only our script, and fetch nothing.
    policy = f"default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-{digest}'"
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
{_table(report.runs, labels)}
{charts(report, labels)}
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
    items = "".join(f"<li>{escape(message)}</li>" for message in messages)
    return f'<section class="{title.lower()}"><h2>{title}</h2><ul>{items}</ul></section>' if items else ""


def _table(runs: Sequence[Run], labels: Sequence[str]) -> str:
    if not runs:
        return "<section><p>Nothing was simulated.</p></section>"
    priced = any(run.cost is not None for run in runs)
    titles = [*_FIGURES, "Cost"] if priced else _FIGURES
    rows = []
    for index, (run, label) in enumerate(zip(runs, labels, strict=True)):
        if run.error is None:
            figures = zip(titles, run_figures(run, priced=priced), strict=True)
            cells = "".join(f'<td data-title="{title}">{figure}</td>' for title, figure in figures)
        else:
            cells = f'<td class="error" colspan="{len(titles)}">{escape(run.error)}</td>'
        name = f'<th scope="row">{swatch(index) if run.series else ""}{escape(label)}</th>'
        rows.append(f'<tr>{name}<td class="text">{escape(run.policy or "-")}</td>{cells}</tr>')
    head = '<th class="text">Name</th><th class="text">Policy</th>' + "".join(f"<th>{title}</th>" for title in titles)
    return (
        f'<section class="comparison"><table><thead><tr>{head}</tr></thead>'
        f"<tbody>{''.join(rows)}</tbody></table></section>"
    )
