"""Implements `fleetscale simulate` and `fleetscale tune`."""

from dataclasses import fields, replace
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from autoscaler import InputError, Inventory, load_objects
from autoscaler.cli.history_options import MAX_DAYS, read_record
from autoscaler.cli.inputs import load, reading_input
from autoscaler.cli.option_groups import with_option_groups
from autoscaler.cli.options import (
    Context,
    Files,
    Format,
    Kubeconfig,
    Name,
    Namespace,
    Output,
    ReportFormat,
    ReportOutput,
)
from autoscaler.cli.output.progress import progress_bar
from autoscaler.cli.output.terminal import print_json
from autoscaler.cli.scenario_options import ScenarioOptions
from autoscaler.cli.trace_options import USUAL_SECONDS, TraceOptions

if TYPE_CHECKING:
    from autoscaler.simulation.simulate import Scenario, Source
    from autoscaler.traces.trace import Trace

# The options that say how to turn a trace into requests, which a record has already.
_TRACE_ONLY = ("peak_servers", "players_per_server", "match", "match_cv", "batch", "fleets", "fleet_skew")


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
    from autoscaler.cli.output.simulation_report import print_page, report_json
    from autoscaler.cli.output.simulation_tables import show_simulation
    from autoscaler.simulation import simulate as simulation
    from autoscaler.simulation.results import SimulationReport

    with reading_input(output, lambda problems: SimulationReport([], errors=problems)):
        scenario = scenario_options.scenario()
        if trace_options.recorded is not None:
            inputs = _recorded(name, files, trace_options, scenario_options, namespace, kubeconfig, context)
        else:
            inputs = _traced(load(files, namespace, kubeconfig, context), name, trace_options, scenario_options)
        has_price = scenario.server_hour_price is not None or scenario.node_hour_price is not None
        if has_price and scenario.best_buffer is None:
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
    """Find the cheapest settings that meet a success target on a trace, and print them as a manifest.

    On the first 70% of the trace it finds the leanest integer buffer, percent buffer and Adaptive setting that meet the
    target. It picks the cheapest by price, or else by node-hours, or with instant nodes by server-hours, and checks
    that on the other 30%. It exits with 1 if none meets the target, or if that check fails; after a failed check it
    still prints the manifest.

    With -f it replaces the policy, or in a Chain or Max the first entry that no Schedule limits, and keeps the limits
    and the rest of the spec. Without a maximum it takes about twice the peak. An Agones autoscaler is not offered
    Adaptive.

    With --wait, the target is the share that is served within that time. It then also tries a buffer of 0, and gives
    Adaptive that maxWait. Both need a reporter, such as the gateway, and neither is tried with --no-demand. It
    prefers them to a cheaper buffer whose waits would raise RanOut.
    """
    from autoscaler.cli.output.tuning_text import show_tuning
    from autoscaler.simulation import tune as tuner

    with reading_input(output, lambda problems: {"errors": problems}):
        scenario_options.scenario()  # A bad flag is reported before anything is read.
        if trace_options.recorded is not None:
            inputs = _recorded(
                name, files, trace_options, scenario_options, namespace, kubeconfig, context, for_tuning=True
            )
        elif files:
            inputs = _traced(load(files, namespace, None, None), name, trace_options, scenario_options)
        else:
            inventory = load_objects([tuner.plain_autoscaler(name or "game")], namespace=namespace)
            inputs = _traced(inventory, name, trace_options, scenario_options)
        with progress_bar("Trying settings") as progress:
            wanted = target_success.removesuffix("%") + "%"
            is_todays = bool(files) or trace_options.recorded is not None
            tuning = tuner.tune(*inputs, target_success=wanted, progress=progress, is_todays=is_todays)
    if output is Format.json:
        print_json(tuning)
    else:
        show_tuning(tuning)
    raise typer.Exit(0 if tuning.holds else 1)


def _traced(inventory: Inventory, name: str | None, trace: TraceOptions, options: ScenarioOptions) -> _Inputs:
    scenario = options.scenario()
    options.check_no_demand(scenario)
    if options.fleet_skew is not None and scenario.fleets == 1:
        raise InputError("--fleet-skew shares the demand out among fleets, so it needs --fleets 2 or more")
    return _Inputs(inventory, trace.read(inventory, name, scenario.last_seconds), scenario, name)


def _recorded(
    name: str | None,
    files: list[str] | None,
    trace: TraceOptions,
    options: ScenarioOptions,
    namespace: str | None,
    kubeconfig: str | None,
    context: str | None,
    *,
    for_tuning: bool = False,
) -> _Inputs:
    """Reads the record. With no file and no NAME, the autoscaler to play is the recorded one."""
    _refuse_trace_flags(trace, options)
    seconds = options.scenario().last_seconds or USUAL_SECONDS
    if seconds > MAX_DAYS * 86_400:
        raise InputError(f"--last can be at most {MAX_DAYS}d with --recorded, which is all that is kept")
    inventory = load(files, namespace, kubeconfig, context) if files or name else None
    recorded = trace.recorded or ""
    period, present = read_record(
        recorded, namespace, seconds, trace.controller, kubeconfig, context, options.seed, for_tuning=for_tuning
    )
    recording = period.recording
    if inventory is None and present.autoscaler is None:
        raise InputError(f"the policy of {recording.key} is not known, because {present.missing}; give one with -f")
    scenario = options.applied_to(recording.scenario())
    options.check_no_demand(scenario)
    return _Inputs(inventory or present.alone(), recording, scenario, name)


def _refuse_trace_flags(trace: TraceOptions, options: ScenarioOptions) -> None:
    given = [field.name for field in fields(trace) if getattr(trace, field.name)]
    given += [name for name in _TRACE_ONLY if getattr(options, name) is not None]
    flags = [f"--{name.replace('_', '-')}" for name in given if name not in ("recorded", "controller")]
    if flags:
        raise InputError(f"--recorded replays the real requests, so it can't go with {', '.join(flags)}")
