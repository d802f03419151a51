"""Puts a simulation's runs into the cells of its two tables, the bill and the servers, for text and for the page."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from autoscaler.simulation.results import BestBuffer, Run, Saving
from crds.parsing.text import printable


class Column(NamedTuple):
    title: str
    # For a terminal.
    short: str
    # One for each run.
    cells: list[str]


def run_labels(runs: Sequence[Run]) -> list[str]:
    """Returns the shortest names that tell the runs apart."""
    namespaced = len({run.namespace for run in runs}) > 1
    names = [printable(f"{run.namespace}/{run.name}" if namespaced else run.name) for run in runs]
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} #{place}" for place, name in enumerate(names, 1)]


def quantity(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def hours(value: float) -> str:
    """Formats hours. Small figures keep their decimals, so that a short trace does not read as nothing."""
    if value >= 100 or not value:
        return f"{value:,.0f}"
    return f"{value:,.1f}" if value >= 1 else f"{value:,.2f}"


def success(run: Run, digits: int = 2) -> str:
    """Formats the share of requests served. It rounds down, so that a run that missed any does not read as 100%."""
    if not run.requests:
        return "-"
    scale = 10**digits
    percent = (run.requests - run.missed) * 100 * scale // run.requests / scale
    return f"{percent:.{digits}f}%"


def _money(amount: float) -> str:
    return f"{amount:,.0f}" if abs(amount) >= 100 else f"{amount:,.2f}"


def _saved(saving: Saving | None) -> str:
    if saving is None:
        return "-"
    return f"{saving.share:.1%}" if saving.per_month is None else f"{_money(saving.per_month)} ({saving.share:.1%})"


def _has_figures(column: Column) -> bool:
    return set(column.cells) != {"-"}


def wait_columns(runs: Sequence[Run]) -> list[Column]:
    """Returns no column unless requests have queued."""
    waits = [run.wait_seconds for run in runs]
    names = [("p50", "Median wait"), ("p95", "95th percentile"), ("p99", "99th percentile"), ("max", "Longest wait")]
    columns = []
    for name, title in names:
        cells = [_seconds(getattr(wait, name)) if wait else "-" for wait in waits]
        columns.append(Column(title, "WAIT-P50" if name == "p50" else name.upper(), cells))
    return columns if any(waits) else []


def _seconds(value: float) -> str:
    return f"{value:,.0f}s" if value >= 100 or not value else f"{value:.1f}s"


def bill_columns(runs: Sequence[Run], baseline: str | None, digits: int = 2) -> list[Column]:
    """Returns the columns of the bill, without those that no run has a figure for."""
    over = [f"{run.node_hours / run.floor_node_hours - 1:.1%}" if run.floor_node_hours else "-" for run in runs]
    monthly = ["-" if run.cost_per_month is None else _money(run.cost_per_month) for run in runs]
    against_best = [_saved(run.saving_against_best_buffer) for run in runs]
    name = printable(baseline)
    optional = [
        Column("Cost a month", "A MONTH", monthly),
        Column(f"Saves against {name}", f"SAVES vs {name}", [_saved(run.saving) for run in runs]),
        Column("Saves against the best buffer", "SAVES vs BEST BUFFER", against_best),
    ]
    return [
        Column("Success", "SUCCESS", [success(run, digits) for run in runs]),
        Column("Node-hours", "NODE-H", [hours(run.node_hours) for run in runs]),
        Column("Floor", "FLOOR", [hours(run.floor_node_hours) for run in runs]),
        Column("Over the floor", "OVER", over),
        *filter(_has_figures, optional),
    ]


def server_columns(runs: Sequence[Run]) -> list[Column]:
    costs = ["-" if run.cost is None else f"{run.cost:,.2f}" for run in runs]
    return [
        Column("Requests", "REQUESTS", [f"{run.requests:,}" for run in runs]),
        Column("Missed", "MISSED", [f"{run.missed:,}" for run in runs]),
        *wait_columns(runs),
        Column("Idle server-hours", "IDLE-H", [hours(run.idle_server_hours) for run in runs]),
        Column("Server-hours", "SERVER-H", [hours(run.server_hours) for run in runs]),
        Column("Created", "CREATED", [f"{run.created:,}" for run in runs]),
        Column("Removed", "REMOVED", [f"{run.removed:,}" for run in runs]),
        *filter(_has_figures, [Column("Cost", "COST", costs)]),
    ]


def best_buffer_in_words(best: BestBuffer) -> str:
    run = best.run
    cost = "" if run.cost_per_month is None else f", which is {_money(run.cost_per_month)} a month"
    return (
        f"With hindsight, the cheapest way for Agones's own autoscaler to serve {best.target_success} is "
        f"{best.summary}: it serves {success(run)} with {hours(run.node_hours)} node-hours{cost}."
    )
