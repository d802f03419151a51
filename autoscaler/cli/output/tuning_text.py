"""Prints the result of `tune` as comments and a manifest, so that the whole output can be applied."""

import typer

from autoscaler.cli.output.terminal import aligned, complain, say
from autoscaler.manifests.writer import to_yaml
from autoscaler.simulation.figures import best_buffer_in_words, bill_columns, hours, success, wait_columns
from autoscaler.simulation.results import Run
from autoscaler.simulation.tune import TUNED_SHARE, TunedPolicy, Tuning

_NEEDS_REPORTER = (
    "This needs a reporter: `fleetscale gateway`, or a matchmaker that writes a FleetDemand for this autoscaler.",
    "With none, these figures don't hold, and a buffer of 0 starts no server. For that case, tune with --no-demand.",
)


def _rows(candidates: list[TunedPolicy], today: Run | None = None) -> list[str]:
    """Returns the lines of a table with each candidate, and today's policy."""
    named = [(candidate.target_success, candidate.summary, candidate.tuned) for candidate in candidates]
    if today:
        named.append(("-", "today's policy", today))
    runs = [run for *_, run in named]
    columns = [*bill_columns(runs, "TODAY", digits=3), *wait_columns(runs)]
    rows = [["TARGET", "SETTING", *(column.short for column in columns), "IDLE-H", "SERVER-H"]]
    for index, (target, summary, run) in enumerate(named):
        bill = [column.cells[index] for column in columns]
        rows.append([target, summary, *bill, hours(run.idle_server_hours), hours(run.server_hours)])
    return aligned(rows)


def show_tuning(tuning: Tuning) -> None:
    within = "" if tuning.wait_goal_seconds is None else f" within {tuning.wait_goal_seconds:g} s"
    if not (tuning.manifest and tuning.check):
        why = " ".join(tuning.warnings)
        today = f" Today's policy serves {success(tuning.today, 3)}." if tuning.today else ""
        complain(f"no setting serves {tuning.target_success}{within}. {why}{today}")
        return
    best = tuning.candidates[0]
    check = tuning.check
    advice = f"consider {tuning.nines[0].summary}" if tuning.nines else "tune on a trace that has such a time early on"
    verdict = "so it holds" if tuning.holds else f"which MISSES the target; {advice}"
    checked = f"On the rest, {best.summary} serves {success(check, 3)} of {check.requests:,}{within}, {verdict}."
    lines = [
        f"The cheapest of each kind for {tuning.target_success}{within}, on the first {TUNED_SHARE:.0%} of the trace:",
        *_rows(tuning.candidates, tuning.today),
        *([best_buffer_in_words(tuning.best_buffer)] if tuning.best_buffer else []),
        "",
        checked if check.requests else "The rest has no request, so this could not be checked.",
        *(_NEEDS_REPORTER if tuning.needs_reporter else ()),
        *tuning.warnings,
        *(["", "Each further nine:", *_rows(tuning.nines)] if tuning.nines else []),
        "",
        *tuning.notes,
    ]
    for line in lines:
        say(f"# {line}".rstrip())
    typer.echo(to_yaml([tuning.manifest]), nl=False)
    if not tuning.holds:
        complain(f"{best.summary} misses {tuning.target_success} on the part of the trace that it was not tuned on")
