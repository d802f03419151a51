"""Prints the report of `simulate` or `compare` as JSON, or as a page."""

import sys

from msgspec.structs import replace

from autoscaler.cli.output.terminal import complain
from autoscaler.simulation.results import SimulationReport


def report_json(report: SimulationReport) -> dict[str, object]:
    """Leaves out the series, which only the charts need."""
    return {
        "runs": [replace(run, series=None) for run in report.runs],
        "matchmaker": report.matchmaker,
        "notes": report.notes,
        "errors": report.errors,
        "baseline": report.baseline,
        "bestBuffer": report.best_buffer,
    }


def print_page(report: SimulationReport) -> None:
    from autoscaler.web.simulation.page import render_page

    sys.stdout.buffer.write(render_page(report).encode(errors="replace"))
    for problem in report.errors:
        complain(problem)
