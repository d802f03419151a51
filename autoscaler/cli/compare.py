"""Implements `fleetscale compare`, with the parts that `simulate` and `tune` share."""

import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from autoscaler import InputError, load_files
from autoscaler.cli.dry_run import reading
from autoscaler.cli.history_options import AutoscalerName, Controller, read, since_seconds
from autoscaler.cli.option_groups import with_option_groups
from autoscaler.cli.options import Context, Format, Kubeconfig
from autoscaler.cli.output.progress import progress_bar
from autoscaler.cli.output.terminal import complain, print_json
from autoscaler.cli.requests import Namespace, place
from autoscaler.cli.scenario_options import ServerOptions

if TYPE_CHECKING:
    from autoscaler.history.reader import Reader
    from autoscaler.simulation.recorded.fetching import Present, RecordedPeriod
    from autoscaler.simulation.results import SimulationReport


class ReportFormat(StrEnum):
    table = "table"
    json = "json"
    html = "html"


ReportOutput = Annotated[ReportFormat, typer.Option("--output", "-o", help="html is one whole page.")]


@with_option_groups
def compare(
    *,
    name: AutoscalerName,
    since: Annotated[str, typer.Option(metavar="DURATION", help="How far back.")] = "7d",
    files: Annotated[
        list[str] | None,
        typer.Option("--filename", "-f", help="Other autoscalers to replay on the same target. Repeatable."),
    ] = None,
    server_options: ServerOptions,
    output: ReportOutput = ReportFormat.table,
    namespace: Namespace = None,
    controller: Controller = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Replay the recorded requests under this autoscaler's policy and others, beside what really ran."""
    from autoscaler.cli.output.simulation_tables import show_answer, show_simulation
    from autoscaler.simulation.recorded import compare as comparing

    seconds, as_json = since_seconds(since), Format.json if output is ReportFormat.json else Format.table
    with reading(as_json, lambda problems: {"runs": [], "errors": problems}):
        others = load_files(*files) if files else None
        past, present = read_record(name, namespace, seconds, controller, kubeconfig, context)
        scenario = server_options.applied_to(past.recording.scenario())
        with progress_bar("Replaying") as progress:
            found = comparing.compare(past, present, others, scenario, progress)
    report = found.report
    if output is ReportFormat.table:
        show_simulation(report)
        show_answer(found.answer)
    elif output is ReportFormat.html:
        print_page(msgspec.structs.replace(report, notes=[*found.answer, *report.notes]))
    else:
        check = found.check and msgspec.structs.replace(found.check, series=None)
        print_json(
            report_json(report)
            | {
                "observedSeconds": round(past.recording.seconds, 3),
                "estimatedRequests": report.runs[0].missed,
                "check": check,
                "replayError": found.error and round(found.error, 4),
                "verdicts": found.verdicts,
                "answer": " ".join(found.answer),
            }
        )
    raise typer.Exit(0 if found.ok else 1)


def report_json(report: "SimulationReport") -> dict[str, object]:
    runs = [msgspec.structs.replace(run, series=None) for run in report.runs]
    yardsticks = {"baseline": report.baseline, "bestBuffer": report.best_buffer}
    return {"runs": runs, "matchmaker": report.matchmaker, "notes": report.notes, "errors": report.errors, **yardsticks}


def print_page(report: "SimulationReport") -> None:
    from autoscaler.web.simulation.page import render_page

    sys.stdout.buffer.write(render_page(report).encode(errors="replace"))
    for problem in report.errors:
        complain(problem)


def read_record(
    name: str,
    namespace: str | None,
    seconds: float,
    controller: str | None,
    kubeconfig: str | None,
    context: str | None,
    seed: int = 0,
) -> "tuple[RecordedPeriod, Present]":
    """Raises InputError, or exits as the other commands that read the record do."""
    from autoscaler.history.client import Unknown, Unreachable
    from autoscaler.simulation.recorded.fetching import fetch_past, fetch_present

    namespace, name = place(name, namespace)

    async def question(reader: "Reader") -> "tuple[RecordedPeriod, Present]":
        key = await reader.locate(name, namespace)
        try:
            past = await fetch_past(reader.controllers, key, seconds, seed)
        except Unreachable as error:
            raise InputError(f"can't reach the controller, which alone has the requests: {error}") from None
        except Unknown as error:
            raise Unknown(f"{error}; to record one of Agones's, see `migrate --advise`") from None
        return past, await fetch_present(reader.cluster, key)

    return read(question, controller, kubeconfig, context)
