"""`fleetscale simulate` and `fleetscale tune`."""

import sys
from enum import StrEnum
from typing import Annotated

import msgspec
import typer

from autoscaler import load_objects
from autoscaler.cli import trace_options as given
from autoscaler.cli.dry_run import load, print_json, reading
from autoscaler.cli.options import Context, Files, Format, Kubeconfig, Name, Namespace, Output
from autoscaler.cli.output.terminal import complain
from crds.base import API_VERSION


class ReportFormat(StrEnum):
    table = "table"
    json = "json"
    html = "html"


def simulate(
    name: Name = None,
    files: Files = None,
    trace: given.TraceFile = None,
    prometheus: given.Prometheus = None,
    query: given.Query = None,
    last: given.Last = None,
    peak_servers: given.PeakServers = None,
    players_per_server: given.PlayersPerServer = None,
    match: given.Match = "20m",
    startup: given.Startup = "60s",
    seed: given.Seed = 0,
    servers_per_node: given.ServersPerNode = 16,
    price: given.Price = None,
    node_price: given.NodePrice = None,
    time_column: given.TimeColumn = None,
    value_column: given.ValueColumn = None,
    date_order: given.Dates = None,
    decimal: given.Decimal = None,
    timezone: given.Timezone = None,
    output: Annotated[
        ReportFormat, typer.Option("--output", "-o", help="html is one whole page.")
    ] = ReportFormat.table,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    prometheus_header: given.PrometheusHeaders = None,
) -> None:
    """Replay a trace of players against each autoscaler, and compare what they miss and what they cost."""
    parameters = dict(locals())
    from autoscaler.cli.output.simulation_tables import show_simulation
    from autoscaler.simulation import simulate as simulation
    from autoscaler.simulation.page import render_page
    from autoscaler.simulation.results import SimulationReport

    as_json = Format.json if output is ReportFormat.json else Format.table
    with reading(as_json, lambda problems: SimulationReport([], errors=problems)):
        scenario, inventory = given.scenario_from(parameters), load(files, namespace, kubeconfig, context)
        demand = given.trace_from(parameters, inventory, scenario.last_seconds)
        with given.progress_bar("Simulating", measurable=True) as progress:
            report = simulation.simulate(inventory, demand, scenario, name, progress=progress)
    if output is ReportFormat.table:
        show_simulation(report)
    elif output is ReportFormat.html:
        sys.stdout.buffer.write(render_page(report).encode(errors="replace"))
        for problem in report.errors:
            complain(problem)
    else:
        runs = [msgspec.structs.replace(run, series=None) for run in report.runs]
        print_json({"runs": runs, "notes": report.notes, "errors": report.errors})
    raise typer.Exit(0 if report.ok else 1)


def tune(
    name: Name = None,
    files: Annotated[
        list[str] | None, typer.Option("--filename", "-f", help="The autoscaler to start from. Default: a plain one.")
    ] = None,
    target_success: Annotated[str, typer.Option("--target", help="The share of requests to serve.")] = "99.9%",
    trace: given.TraceFile = None,
    prometheus: given.Prometheus = None,
    query: given.Query = None,
    last: given.Last = None,
    peak_servers: given.PeakServers = None,
    players_per_server: given.PlayersPerServer = None,
    match: given.Match = "20m",
    startup: given.Startup = "60s",
    seed: given.Seed = 0,
    servers_per_node: given.ServersPerNode = 16,
    price: given.Price = None,
    node_price: given.NodePrice = None,
    time_column: given.TimeColumn = None,
    value_column: given.ValueColumn = None,
    date_order: given.Dates = None,
    decimal: given.Decimal = None,
    timezone: given.Timezone = None,
    output: Output = Format.table,
    namespace: Namespace = None,
    prometheus_header: given.PrometheusHeaders = None,
) -> None:
    """Find the cheapest settings that meet a success target on a trace, and print them as a manifest."""
    parameters = dict(locals())
    from autoscaler.cli.output.tuning_text import show_tuning
    from autoscaler.simulation import tune as tuner

    with reading(output, lambda problems: {"errors": problems}):
        scenario = given.scenario_from(parameters)
        if files:
            inventory = load(files, namespace, None, None)
        else:
            spec = {"fleetName": name or "game", "policy": {"type": "Adaptive", "adaptive": {"maxReplicas": 1}}}
            plain = {"apiVersion": API_VERSION, "kind": "FleetAutoscaler", "metadata": {"name": name or "game"}}
            inventory = load_objects([plain | {"spec": spec}], namespace=namespace)
        demand = given.trace_from(parameters, inventory, scenario.last_seconds)
        with given.progress_bar("Trying settings", measurable=False) as progress:
            wanted = target_success.removesuffix("%") + "%"
            tuning = tuner.tune(inventory, demand, scenario, name, target_success=wanted, on_progress=progress)
    (print_json if output is Format.json else show_tuning)(tuning)
    raise typer.Exit(0 if tuning.manifest else 1)
