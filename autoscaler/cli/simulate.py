"""Implements `fleetscale simulate` and `fleetscale tune`."""

from dataclasses import fields, replace
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from autoscaler import InputError, Inventory, load_objects
from autoscaler.cli.compare import ReportFormat, ReportOutput, print_page, read_record, report_json
from autoscaler.cli.dry_run import load, reading
from autoscaler.cli.history_options import MAX_DAYS
from autoscaler.cli.option_groups import with_option_groups
from autoscaler.cli.options import Context, Files, Format, Kubeconfig, Name, Namespace, Output
from autoscaler.cli.output.progress import progress_bar
from autoscaler.cli.output.terminal import print_json
from autoscaler.cli.scenario_options import ScenarioOptions
from autoscaler.cli.trace_options import USUAL_SECONDS, TraceOptions
from crds.base import API_VERSION, INT32_MAX

if TYPE_CHECKING:
    from autoscaler.simulation.simulate import Scenario, Source
    from autoscaler.traces.trace import Trace


class _Inputs(NamedTuple):
    inventory: Inventory
    demand: "Trace | Source"
    scenario: "Scenario"
    name: str | None


@with_option_groups
def simulate(
    *,
    name: Name = None,
    files: Files = None,
    trace_options: TraceOptions,
    scenario_options: ScenarioOptions,
    baseline: Annotated[
        str | None, typer.Option(metavar="NAME", help="Count savings against this autoscaler. Default: Agones's.")
    ] = None,
    output: ReportOutput = ReportFormat.table,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Replay a trace of players against each autoscaler, and compare what they miss and what they cost."""
    from autoscaler.cli.output.simulation_tables import show_simulation
    from autoscaler.simulation import simulate as simulation
    from autoscaler.simulation.results import SimulationReport

    as_json = Format.json if output is ReportFormat.json else Format.table
    with reading(as_json, lambda problems: SimulationReport([], errors=problems)):
        scenario = scenario_options.scenario()
        if trace_options.recorded is not None:
            inputs = _recorded(name, files, trace_options, scenario_options, namespace, kubeconfig, context)
        else:
            inputs = _traced(load(files, namespace, kubeconfig, context), name, trace_options, scenario)
        if scenario.best_buffer is None and (scenario.server_hour_price, scenario.node_hour_price) != (None, None):
            inputs = inputs._replace(scenario=replace(inputs.scenario, best_buffer=True))
        with progress_bar("Simulating") as progress:
            report = simulation.simulate(*inputs, progress=progress, baseline=baseline)
    if output is ReportFormat.table:
        show_simulation(report)
    elif output is ReportFormat.html:
        print_page(report)
    else:
        print_json(report_json(report))
    raise typer.Exit(0 if report.ok else 1)


@with_option_groups
def tune(
    *,
    name: Name = None,
    files: Annotated[
        list[str] | None,
        typer.Option("--filename", "-f", help="The autoscaler to start from. Default: the recorded or a plain one."),
    ] = None,
    target_success: Annotated[str, typer.Option("--target", help="The share of requests to serve.")] = "99.9%",
    trace_options: TraceOptions,
    scenario_options: ScenarioOptions,
    output: Output = Format.table,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Find the cheapest settings that meet a success target on a trace, and print them as a manifest."""
    from autoscaler.cli.output.tuning_text import show_tuning
    from autoscaler.simulation import tune as tuner

    with reading(output, lambda problems: {"errors": problems}):
        scenario = scenario_options.scenario()
        if trace_options.recorded is not None:
            inputs = _recorded(name, files, trace_options, scenario_options, namespace, kubeconfig, context)
        elif files:
            inputs = _traced(load(files, namespace, None, None), name, trace_options, scenario)
        else:
            unlimited = {"type": "Adaptive", "adaptive": {"maxReplicas": INT32_MAX}}
            spec = {"fleetName": name or "game", "policy": unlimited}
            plain = {"apiVersion": API_VERSION, "kind": "FleetAutoscaler", "metadata": {"name": name or "game"}}
            inventory = load_objects([plain | {"spec": spec}], namespace=namespace)
            inputs = _traced(inventory, name, trace_options, scenario)
        with progress_bar("Trying settings") as progress:
            wanted = target_success.removesuffix("%") + "%"
            is_todays = bool(files) or trace_options.recorded is not None
            tuning = tuner.tune(*inputs, target_success=wanted, progress=progress, is_todays=is_todays)
    (print_json if output is Format.json else show_tuning)(tuning)
    raise typer.Exit(0 if tuning.holds else 1)


def _traced(inventory: Inventory, name: str | None, trace: TraceOptions, scenario: "Scenario") -> _Inputs:
    return _Inputs(inventory, trace.read(inventory, name, scenario.last_seconds), scenario, name)


def _recorded(
    name: str | None,
    files: list[str] | None,
    trace: TraceOptions,
    options: ScenarioOptions,
    namespace: str | None,
    kubeconfig: str | None,
    context: str | None,
) -> _Inputs:
    """Reads the record. With no file and no NAME, the autoscaler to play is the recorded one."""
    given = [each.name for each in fields(trace) if getattr(trace, each.name)]
    of_traces = "peak_servers", "players_per_server", "match", "match_cv", "batch", "fleets"
    given += [each for each in of_traces if getattr(options, each) is not None]
    if flags := [f"--{each.replace('_', '-')}" for each in given if each not in ("recorded", "controller")]:
        raise InputError(f"--recorded replays the real requests, so it can't go with {', '.join(flags)}")
    if (seconds := options.scenario().last_seconds or USUAL_SECONDS) > MAX_DAYS * 86_400:
        raise InputError(f"--last can be at most {MAX_DAYS}d with --recorded, which is all that is kept")
    inventory = load(files, namespace, kubeconfig, context) if files or name else None
    recorded = trace.recorded or ""
    past, present = read_record(recorded, namespace, seconds, trace.controller, kubeconfig, context, options.seed)
    if inventory is None and present.autoscaler is None:
        raise InputError(
            f"the policy of {past.recording.key} is not known, because {present.missing}; give one with -f"
        )
    return _Inputs(inventory or present.alone(), past.recording, options.applied_to(past.recording.scenario()), name)
