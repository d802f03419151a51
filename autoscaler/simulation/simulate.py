"""Runs each autoscaler of an inventory on the same demand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, pairwise
from typing import Protocol

from autoscaler.dryrun.inputs.inventory import InputError, Inventory
from autoscaler.platforms.registry import AGONES_FLEET, platform_of, unsupported
from autoscaler.simulation.matchmaker import Matchmaker
from autoscaler.simulation.periods import Intervals, play
from autoscaler.simulation.replay import SimulationConfig
from autoscaler.simulation.results import Run, SimulationReport
from autoscaler.simulation.workload import Workload, make_workload
from autoscaler.traces.trace import Trace, TraceError
from crds.conditions import to_timestamp
from crds.fleetautoscaler import FleetAutoscaler
from crds.manifests.resources import Parsed
from policies import snapshot
from policies.decision import PolicyError
from policies.rules.evaluation import callouts_in, keys_named
from policies.servers import Usage
from policies.snapshot import Target

_PLAIN_CAPACITY = 10
# Called with the share of the work that is done, from 0 to 1.
Progress = Callable[[float], object]
Pairs = list[tuple[FleetAutoscaler, Target]]


@dataclass(frozen=True)
class Scenario:
    """Holds the options that `simulate` and `tune` share.

    A trace's values are read as servers in use, unless `peak_servers` or `players_per_server` scales them.
    """

    last_seconds: float | None = None
    peak_servers: int | None = None
    players_per_server: int | None = None
    match_seconds: float = 1200.0
    seed: int = 0
    config: SimulationConfig = field(default_factory=SimulationConfig)
    server_hour_price: float | None = None
    node_hour_price: float | None = None

    def cost(self, run: Run) -> float | None:
        if self.server_hour_price is None and self.node_hour_price is None:
            return None
        return round(run.server_hours * (self.server_hour_price or 0) + run.node_hours * (self.node_hour_price or 0), 2)


class Source(Protocol):
    """Gives a simulation its requests: a trace from which they are drawn, or a record of real ones."""

    def target_for(
        self, inventory: Inventory, autoscaler: FleetAutoscaler, scenario: Scenario
    ) -> tuple[Target, list[str]]:
        """Returns what the autoscaler sizes, with notes. Raises PolicyError if it can't meet these requests."""

    def workloads(self, pairs: Pairs, scenario: Scenario) -> Sequence[Workload]:
        """Returns one or more workloads, in order of time, for all these autoscalers. Raises InputError."""

    def split(self, share: float) -> "tuple[Source, Source]":
        """Returns the first `share` of its time, and the rest."""

    def describe(self, workloads: Sequence[Workload], scenario: Scenario) -> list[str]:
        """Returns sentences on what was played and assumed."""


def in_servers(trace: Trace, scenario: Scenario) -> Trace:
    """Returns the part of the trace that the scenario asks for, scaled to servers in use."""
    if scenario.peak_servers and scenario.players_per_server:
        raise InputError("--peak-servers and --players-per-server both scale the trace; give one")
    if scenario.last_seconds:
        trace = trace.between(trace.times[-1] - scenario.last_seconds, trace.times[-1])
    peak = max(trace.values)
    scale = scenario.peak_servers / peak if scenario.peak_servers and peak else 1 / (scenario.players_per_server or 1)
    return Trace(trace.times, [value * scale for value in trace.values], trace.notes)


def target_for(inventory: Inventory, autoscaler: FleetAutoscaler, scenario: Scenario) -> tuple[Target, list[str]]:
    """Returns the autoscaler's target, or a plain one if the input has none, with notes on what was assumed.

    Raises PolicyError if the autoscaler can't be simulated.
    """
    target_id = autoscaler.target
    if why := unsupported(target_id):
        raise PolicyError(why)
    if callouts := callouts_in(autoscaler.spec.policy):
        raise PolicyError(f"{callouts[0].label} asks something outside, which can't be asked about virtual time")
    if target := inventory.target(target_id):
        if isinstance(target, snapshot.Workload):
            return Target(target_id, target.replicas, target.template), [f"Simulated the {target_id.kind} as a Fleet."]
        return target, []
    if parsed := inventory.targets.get(target_id):
        raise PolicyError(f"{target_id} is not valid: {'; '.join(map(str, parsed.errors))}")
    platform, capacity = platform_of(target_id), scenario.players_per_server or _PLAIN_CAPACITY
    platform = AGONES_FLEET if platform.hand_off else platform
    header = {"apiVersion": platform.resource.api_version, "kind": platform.kind, "metadata": {"name": "plain"}}
    plain = platform.read(platform.model.model_validate(header | {"spec": {"template": {"spec": {}}}}))
    template = dict.fromkeys(keys_named(autoscaler.spec.policy, {}), Usage(0, capacity))
    room = f", with room for {capacity} on each server" if template else ""
    return replace(plain, id=target_id, template=template), [f"Assumed a plain Packed {platform.kind}{room}."]


def workload_for(trace: Trace, pairs: Pairs, scenario: Scenario) -> Workload:
    """Draws the requests that all the autoscalers meet: players if any policy reads a counter or list, else matches."""
    rooms = {
        target.template[key].free
        for autoscaler, target in pairs
        for key in keys_named(autoscaler.spec.policy, target.template)
        if key in target.template and target.template[key].free > 0
    }
    if len(rooms) > 1:
        raise InputError(
            f"the counters and lists have room for {sorted(rooms)}, so no one demand fits; pick one by NAME"
        )
    try:
        return make_workload(
            trace, slots=max(rooms, default=1), match_seconds=scenario.match_seconds, seed=scenario.seed
        )
    except TraceError as error:
        raise InputError(str(error)) from None


def describe(workload: Workload, scenario: Scenario) -> list[str]:
    what = "match" if workload.slots == 1 else f"player, {workload.slots} of whom fit on a server,"
    choice = "fullest server with room" if scenario.config.matchmaker == Matchmaker.pack else "emptiest server"
    unscaled = not (scenario.peak_servers or scenario.players_per_server)
    return [
        f"From {to_timestamp(workload.start)} to {to_timestamp(workload.end)}, with a peak of "
        f"{max(workload.servers.values):,.0f} servers in use and seed {scenario.seed}.",
        f"A request is a {what} that stays {scenario.match_seconds:g} s on average. A server starts in "
        f"{scenario.config.startup_seconds:g} s, and a node holds {scenario.config.servers_per_node}.",
        *[f"A player joins the {choice}."] * (workload.slots > 1),
        *["The trace is read as servers in use; for players, give --peak-servers or --players-per-server."] * unscaled,
        *workload.servers.notes,
    ]


@dataclass(frozen=True)
class _Drawn:
    """Is the Source that draws random requests to follow a trace of servers in use."""

    servers: Trace

    def target_for(
        self, inventory: Inventory, autoscaler: FleetAutoscaler, scenario: Scenario
    ) -> tuple[Target, list[str]]:
        return target_for(inventory, autoscaler, scenario)

    def workloads(self, pairs: Pairs, scenario: Scenario) -> Sequence[Workload]:
        return [workload_for(self.servers, pairs, scenario)]

    def split(self, share: float) -> tuple[Source, Source]:
        start, end = self.servers.times[0], self.servers.times[-1]
        middle = start + share * (end - start)
        return _Drawn(self.servers.between(start, middle)), _Drawn(self.servers.between(middle, end))

    def describe(self, workloads: Sequence[Workload], scenario: Scenario) -> list[str]:
        return describe(workloads[0], scenario)


def source_of(demand: Trace | Source, scenario: Scenario) -> Source:
    return _Drawn(in_servers(demand, scenario)) if isinstance(demand, Trace) else demand


def _failed(parsed: Parsed[FleetAutoscaler], error: str) -> Run:
    return Run(parsed.api_version, parsed.kind, parsed.namespace, parsed.name, error=error)


def simulate(
    inventory: Inventory,
    trace: Trace | Source,
    scenario: Scenario | None = None,
    name: str | None = None,
    *,
    progress: Progress = lambda _: None,
) -> SimulationReport:
    """Replays the trace against each autoscaler, or only those called `name`. Raises InputError."""
    scenario = scenario or Scenario()
    chosen = inventory.select(inventory.autoscalers, name, "FleetAutoscaler")
    if not chosen:
        raise InputError(*inventory.manifests.problems, "there is no FleetAutoscaler to simulate")
    return simulate_each(chosen, inventory, source_of(trace, scenario), scenario, progress)


def simulate_each(
    chosen: Sequence[Parsed[FleetAutoscaler]],
    inventory: Inventory,
    source: Source,
    scenario: Scenario,
    progress: Progress,
) -> SimulationReport:
    """Returns a run for each of the chosen, in their order. Their targets are looked up in the inventory."""
    runs: dict[int, Run] = {}
    playable: dict[int, tuple[FleetAutoscaler, Target, list[str]]] = {}
    for index, parsed in enumerate(chosen):
        try:
            if parsed.model is None:
                raise PolicyError("; ".join(map(str, parsed.errors)))
            playable[index] = parsed.model, *source.target_for(inventory, parsed.model, scenario)
        except PolicyError as error:
            runs[index] = _failed(parsed, str(error))
    workloads = source.workloads([each[:2] for each in playable.values()], scenario)
    intervals, done = Intervals(workloads), count(1)
    steps = len(playable) * sum(len(cuts) - 1 for cuts in intervals.cuts)
    for index, (autoscaler, target, notes) in playable.items():
        try:
            run = play(autoscaler, target, workloads, scenario.config, lambda: progress(next(done) / steps))
            run.warnings, run.cost = [*notes, *map(str, chosen[index].warnings)], scenario.cost(run)
            if run.dropped:
                run.warnings.append(f"retire.deadline dropped {run.dropped:,} players. They are not among the missed.")
            runs[index] = run
        except PolicyError as error:
            runs[index] = _failed(chosen[index], str(error))
    demand = [
        [each.servers.at((start + end) / 2) for start, end in pairwise(cuts)]
        for each, cuts in zip(workloads, intervals.cuts, strict=True)
    ]
    return SimulationReport(
        [runs[index] for index in sorted(runs)],
        source.describe(workloads, scenario),
        intervals.edges[:-1],
        intervals.means(demand),
        list(inventory.manifests.problems),
        scenario.config.matchmaker,
        [index for index, seconds in enumerate(intervals.seconds) if not seconds],
    )
