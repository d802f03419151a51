"""Renders a simulation's report as one HTML page."""

import base64
import hashlib

from autoscaler.simulation.figures import best_buffer_in_words, bill_columns, run_labels, server_columns
from autoscaler.simulation.results import SimulationReport
from autoscaler.web.rendering import TEMPLATES, read_assets
from autoscaler.web.simulation.charts import paint_of, period_in_words, simulation_charts


def render_page(report: SimulationReport) -> str:
    labels = run_labels(report.runs)
    script = read_assets("charts/charts.js")
    return TEMPLATES.get_template("simulation.html").render(
        report=report,
        labels=labels,
        paint_of=paint_of,
        period=period_in_words(report.times),
        bill_columns=bill_columns(report.runs, report.baseline),
        server_columns=server_columns(report.runs),
        best_buffer=best_buffer_in_words(report.best_buffer) if report.best_buffer else "",
        charts=simulation_charts(report, labels),
        warnings=[f"{label}: {text}" for label, run in zip(labels, report.runs, strict=True) for text in run.warnings],
        style=read_assets("charts/charts.css", "simulation/page.css"),
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
