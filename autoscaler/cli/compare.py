"""Implements `fleetscale compare`."""

from typing import Annotated

import msgspec
import typer

from autoscaler import load_files
from autoscaler.cli.history_options import AutoscalerName, Controller, read_record, since_seconds
from autoscaler.cli.inputs import reading_input
from autoscaler.cli.option_groups import with_option_groups
from autoscaler.cli.options import Context, Kubeconfig, ReportFormat, ReportOutput
from autoscaler.cli.output.progress import progress_bar
from autoscaler.cli.output.terminal import print_json
from autoscaler.cli.requests import Namespace
from autoscaler.cli.scenario_options import ServerOptions


@with_option_groups
def compare(
    *,
    name: AutoscalerName,
    since: Annotated[str, typer.Option(metavar="DURATION", help="How far back.")] = "7d",
    files: Annotated[
        list[str] | None,
        typer.Option("--filename", "-f", help="Other autoscalers to replay on the same target. Repeatable."),
    ] = None,
    no_retries: Annotated[
        bool,
        typer.Option(
            "--no-retries",
            help="Clients never retry. Then each shortage of which no demand was reported is taken to have turned "
            "requests away at the rate before it, and those are replayed too.",
        ),
    ] = False,
    server_options: ServerOptions,
    output: ReportOutput = ReportFormat.table,
    namespace: Namespace = None,
    controller: Controller = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Replay the recorded requests under this autoscaler's policy and others, beside what really ran.

    Autoscalers from -f size this target, whatever target they name. It reads the policy and the target with your own
    rights; without those, -f still works, on a plain Fleet. Recorded start-ups include any wait for a node, so give
    --startup with --node-startup. Where demand was reported, each request comes when it really came, and waits.

    Exits with 0 whatever the answer, with 1 if the name is not known or a policy could not be replayed (one in a file,
    or all), and with 2 if the controller, the record, a flag or a file can't be used.
    """
    from autoscaler.cli.output.simulation_report import print_page, report_json
    from autoscaler.cli.output.simulation_tables import show_answer, show_simulation
    from autoscaler.simulation.recorded import compare as comparing

    seconds = since_seconds(since)
    with reading_input(output, lambda problems: {"runs": [], "errors": problems}):
        others = load_files(*files) if files else None
        period, present = read_record(name, namespace, seconds, controller, kubeconfig, context, no_retries=no_retries)
        scenario = server_options.applied_to(period.recording.scenario())
        server_options.check_no_demand(scenario)
        with progress_bar("Replaying") as progress:
            comparison = comparing.compare(period, present, others, scenario, progress)
    report = comparison.report
    if output is ReportFormat.table:
        show_simulation(report)
        show_answer(comparison.answer)
    elif output is ReportFormat.html:
        print_page(msgspec.structs.replace(report, notes=[*comparison.answer, *report.notes]))
    else:
        check = comparison.check and msgspec.structs.replace(comparison.check, series=None)
        print_json(
            report_json(report)
            | {
                "observedSeconds": round(period.recording.seconds, 3),
                "estimatedRequests": period.recording.unseen.by_cause.total(),
                "check": check,
                "checkPassed": comparison.check_passed,
                "replayError": comparison.error and round(comparison.error, 4),
                "verdicts": comparison.verdicts,
                "answer": " ".join(comparison.answer),
            }
        )
    raise typer.Exit(0 if comparison.ok else 1)
