"""Prints the result of `tune` as comments and a manifest, so that the whole output can be applied."""

from math import floor

import typer

from autoscaler.cli.output.terminal import aligned, complain, say
from autoscaler.simulation.results import Run
from autoscaler.simulation.tune import TUNED_SHARE, Candidate, Tuning
from crds.manifests.writer import to_yaml


def _success(run: Run) -> str:
    """Return the share of requests served, rounded down so that a run with a miss never shows 100%."""
    return f"{floor(10**5 * (1 - run.missed / max(1, run.requests))) / 1000:.3f}%"


def _rows(candidates: list[Candidate], best: Run) -> list[str]:
    priced = best.cost is not None

    def row(each: Candidate) -> list[str]:
        run = each.tuned
        extra = run.server_hours / best.server_hours - 1 if best.server_hours else 0
        figures = [_success(run), f"{run.idle_server_hours:,.0f}", f"{run.server_hours:,.0f} ({extra:+.1%})"]
        return [each.target_success, each.summary, *figures, *([f"{run.cost:,.2f}"] if priced else [])]

    return aligned(
        [["TARGET", "SETTING", "SERVED", "IDLE HOURS", "SERVER-HOURS", *["COST"] * priced], *map(row, candidates)]
    )


def show_tuning(tuning: Tuning) -> None:
    if not (tuning.manifest and tuning.check):
        complain(f"no setting serves {tuning.target_success}; a maximum or a rate limit may be in the way")
        return
    best = tuning.candidates[0]
    verdict = "so it holds" if tuning.holds else "which MISSES the target; consider the next nine"
    lines = [
        f"The cheapest of each kind for {tuning.target_success}, on the first {TUNED_SHARE:.0%} of the trace:",
        *_rows(tuning.candidates, best.tuned),
        "",
        f"On the rest, {best.summary} serves {_success(tuning.check)} of {tuning.check.requests:,}, {verdict}.",
        *(["", "Each further nine:", *_rows(tuning.nines, best.tuned)] if tuning.nines else []),
        "",
        *tuning.notes,
    ]
    for line in lines:
        say(f"# {line}".rstrip())
    typer.echo(to_yaml([tuning.manifest]), nl=False)
