"""Implements `fleetscale simulate` and `fleetscale tune`."""

import sys
from enum import StrEnum
from typing import Annotated

import msgspec
import typer

from autoscaler import load_objects
from autoscaler.cli.dry_run import load, print_json, reading
from autoscaler.cli.option_groups import with_option_groups
from autoscaler.cli.options import Context, Files, Format, Kubeconfig, Name, Namespace, Output
from autoscaler.cli.output.terminal import complain
from autoscaler.cli.trace_options import ScenarioOptions, TraceOptions, progress_bar
from crds.base import API_VERSION


class ReportFormat(StrEnum):
    table = "table"
    json = "json"
    html = "html"


@with_option_groups
def simulate(
    *,
    name: Name = None,
    files: Files = None,
    trace_options: TraceOptions,
    scenario_options: ScenarioOptions,
    output: Annotated[
        ReportFormat, typer.Option("--output", "-o", help="html is one whole page.")
    ] = ReportFormat.table,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Replay a trace of players against each autoscaler, and compare what they miss and what they cost."""
    from autoscaler.cli.output.simulation_tables import show_simulation
    from autoscaler.simulation import simulate as simulation
    from autoscaler.simulation.page import render_page
    from autoscaler.simulation.results import SimulationReport

    as_json = Format.json if output is ReportFormat.json else Format.table
    with reading(as_json, lambda problems: SimulationReport([], errors=problems)):
        scenario, inventory = scenario_options.scenario(), load(files, namespace, kubeconfig, context)
        demand = trace_options.read(inventory, name, scenario.last_seconds)
        with progress_bar("Simulating", measurable=True) as progress:
            report = simulation.simulate(inventory, demand, scenario, name, progress=progress)
    if output is ReportFormat.table:
        show_simulation(report)
    elif output is ReportFormat.html:
        sys.stdout.buffer.write(render_page(report).encode(errors="replace"))
        for problem in report.errors:
            complain(problem)
    else:
        runs = [msgspec.structs.replace(run, series=None) for run in report.runs]
        print_json({"runs": runs, "matchmaker": report.matchmaker, "notes": report.notes, "errors": report.errors})
    raise typer.Exit(0 if report.ok else 1)


@with_option_groups
def tune(
    *,
    name: Name = None,
    files: Annotated[
        list[str] | None, typer.Option("--filename", "-f", help="The autoscaler to start from. Default: a plain one.")
    ] = None,
    target_success: Annotated[str, typer.Option("--target", help="The share of requests to serve.")] = "99.9%",
    trace_options: TraceOptions,
    scenario_options: ScenarioOptions,
    output: Output = Format.table,
    namespace: Namespace = None,
) -> None:
    """Find the cheapest settings that meet a success target on a trace, and print them as a manifest."""
    from autoscaler.cli.output.tuning_text import show_tuning
    from autoscaler.simulation import tune as tuner

    with reading(output, lambda problems: {"errors": problems}):
        scenario = scenario_options.scenario()
        if files:
            inventory = load(files, namespace, None, None)
        else:
            spec = {"fleetName": name or "game", "policy": {"type": "Adaptive", "adaptive": {"maxReplicas": 1}}}
            plain = {"apiVersion": API_VERSION, "kind": "FleetAutoscaler", "metadata": {"name": name or "game"}}
            inventory = load_objects([plain | {"spec": spec}], namespace=namespace)
        demand = trace_options.read(inventory, name, scenario.last_seconds)
        with progress_bar("Trying settings", measurable=False) as progress:
            wanted = target_success.removesuffix("%") + "%"
            tuning = tuner.tune(inventory, demand, scenario, name, target_success=wanted, on_progress=progress)
    (print_json if output is Format.json else show_tuning)(tuning)
    raise typer.Exit(0 if tuning.manifest else 1)
