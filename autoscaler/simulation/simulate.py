"""Runs each autoscaler of an inventory on the same demand."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import median
from typing import NamedTuple, Protocol

from autoscaler.dryrun.inputs.inventory import InputError, Inventory
from autoscaler.manifests.resources import Parsed
from autoscaler.platforms.registry import platform_of, simulated_as, unsupported
from autoscaler.simulation import best_buffer
from autoscaler.simulation.bill import Bill
from autoscaler.simulation.expected import expected_by, expected_notes, unused_demand_notes
from autoscaler.simulation.meter import Meter
from autoscaler.simulation.periods import Intervals, play
from autoscaler.simulation.replay import SimulationConfig
from autoscaler.simulation.resting_scaler import can_rest
from autoscaler.simulation.results import Run, SimulationReport
from autoscaler.simulation.search import RunSetup
from autoscaler.simulation.workload import SimulatedWorkload, make_workload
from autoscaler.traces.trace import Trace, TraceError
from crds.conditions import to_timestamp
from crds.fleetautoscaler import AGONES_API_VERSION, DEFAULT_SYNC_SECONDS, FleetAutoscaler
from crds.fleetdemand import MAX_WAIT_SECONDS
from crds.fleetpool import FleetPool
from policies.decision import PolicyError
from policies.pools.members import pools_selecting
from policies.rules.evaluation import callouts_in, keys_named
from policies.servers import Usage
from policies.targets import Target
from policies.wording import lasted

_PLAIN_CAPACITY = 10
MAX_TICKS = 2_000_000
# With this, the first fleet already has 96% of the demand.
MAX_FLEET_SKEW = 5
# Samples that are further apart than this hide the day's peak.
_COARSE_SECONDS = 6 * 3600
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
    # The spread of match lengths, the time between the matchmaker's rounds, and how many fleets share the demand.
    match_cv: float = 1.0
    batch_seconds: float = 0.0
    fleets: int = 1
    # Whether to find the best Agones buffer. With None, `simulate` does not, and `tune` and `compare` do.
    best_buffer: bool | None = None
    # The processes that a search may use. More than one needs a main module that can be imported again.
    workers: int = 1
    # Fleet k gets a share of the demand that goes as 1 / k ** fleet_skew.
    fleet_skew: float = 0.0

    def __post_init__(self) -> None:
        if not 0 <= self.fleet_skew <= MAX_FLEET_SKEW:
            raise InputError(f"--fleet-skew takes a number from 0 to {MAX_FLEET_SKEW}, not {self.fleet_skew:g}")
        wait = self.config.wait_seconds
        if wait is not None and not 0 <= wait <= MAX_WAIT_SECONDS:
            raise InputError(f"--wait takes a duration from 0s to {MAX_WAIT_SECONDS // 3600}h, not {wait:g}s")

    def bill(self, workloads: Sequence[SimulatedWorkload]) -> Bill:
        return Bill.of(workloads, self.server_hour_price, self.node_hour_price)

    def cost(self, run: Run) -> float | None:
        cost = self.bill(()).cost(run)
        return None if cost is None else round(cost, 2)


class Source(Protocol):
    """Gives a simulation its requests: a trace from which they are drawn, or a record of real ones."""

    def target_for(
        self, inventory: Inventory, autoscaler: FleetAutoscaler, scenario: Scenario
    ) -> tuple[Target, list[str]]:
        """Returns what the autoscaler sizes, with notes. Raises PolicyError if it can't meet these requests."""

    def workloads(self, pairs: Pairs, scenario: Scenario) -> Sequence[SimulatedWorkload]:
        """Returns one or more workloads, in order of time, for all these autoscalers. Raises InputError."""

    def split(self, share: float) -> "tuple[Source, Source]":
        """Returns the first `share` of its time, and the rest."""

    def describe(self, workloads: Sequence[SimulatedWorkload], scenario: Scenario) -> list[str]:
        """Returns sentences on what was played and assumed."""


def in_servers(trace: Trace, scenario: Scenario) -> Trace:
    """Returns the part of the trace that the scenario asks for, scaled to servers in use."""
    if scenario.peak_servers and scenario.players_per_server:
        raise InputError("--peak-servers and --players-per-server both scale the trace; give one")
    if scenario.last_seconds:
        trace = trace.between(trace.times[-1] - scenario.last_seconds, trace.times[-1])
    peak = max(trace.values)
    scale = 1 / (scenario.players_per_server or 1)
    if scenario.peak_servers and peak:
        scale = scenario.peak_servers / peak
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
    platform = simulated_as(platform_of(target_id))
    if target := inventory.target(target_id):
        if platform is not platform_of(target_id):
            return Target(target_id, target.replicas, target.template), [f"Simulated the {target_id.kind} as a Fleet."]
        return target, []
    if parsed := inventory.targets.get(target_id):
        raise PolicyError(f"{target_id} is not valid: {'; '.join(map(str, parsed.errors))}")
    capacity = scenario.players_per_server or _PLAIN_CAPACITY
    header = {"apiVersion": platform.resource.api_version, "kind": platform.kind, "metadata": {"name": "plain"}}
    plain = platform.read(platform.model.model_validate(header | {"spec": {"template": {"spec": {}}}}))
    template = dict.fromkeys(keys_named(autoscaler.spec.policy, {}), Usage(0, capacity))
    room = f", with room for {capacity} on each server" if template else ""
    return replace(plain, id=target_id, template=template), [f"Assumed a plain Packed {platform.kind}{room}."]


def workload_for(
    trace: Trace, pairs: Pairs, scenario: Scenario, drawn: Mapping[int, Sequence[SimulatedWorkload]] | None = None
) -> SimulatedWorkload:
    """Draws the requests that these autoscalers meet: players if a policy reads a counter or list, else matches."""
    rooms = {
        target.template[key].free
        for autoscaler, target in pairs
        for key in keys_named(autoscaler.spec.policy, target.template)
        if key in target.template and target.template[key].free > 0
    }
    if len(rooms) > 1:
        raise PolicyError(f"its counters and lists have room for {sorted(rooms)}, so no one demand fits")
    seconds = trace.times[-1] - trace.times[0]
    # Idle ticks cost nothing where they can be left out.
    periods = [autoscaler.sync_seconds for autoscaler, _ in pairs if not can_rest(autoscaler)]
    ticks = seconds * scenario.fleets / min(periods, default=DEFAULT_SYNC_SECONDS)
    if ticks > MAX_TICKS:
        fewer = ", or give fewer --fleets" if scenario.fleets > 1 else ""
        raise InputError(
            f"{lasted(seconds)} take {ticks:,.0f} ticks of the autoscalers, and the limit is {MAX_TICKS:,}; "
            f"shorten the trace with --last{fewer}. {_coarseness(trace)}".strip()
        )
    slots = max(rooms, default=1)
    if drawn and slots in drawn:
        return drawn[slots][0]
    try:
        return make_workload(
            trace,
            slots=slots,
            match_seconds=scenario.match_seconds,
            seed=scenario.seed,
            match_cv=scenario.match_cv,
            batch_seconds=scenario.batch_seconds,
            fleets=scenario.fleets,
            fleet_skew=scenario.fleet_skew,
        )
    except TraceError as error:
        raise InputError(str(error)) from None


def _coarseness(trace: Trace) -> str:
    step = median(end - start for start, end in pairwise(trace.times))
    if step < _COARSE_SECONDS:
        return ""
    return f"The samples are {lasted(step)} apart, which is too coarse to show a day's peak."


def pool_of(inventory: Inventory, autoscaler: FleetAutoscaler) -> FleetPool | None:
    """Returns the autoscaler's pool. Here an Agones autoscaler can be in one too. Raises InputError."""
    problems = [problem for parsed in inventory.pools for problem in parsed.errors]
    if problems:
        raise InputError(*problems)
    pools = [parsed.model for parsed in inventory.pools if parsed.model]
    return next(iter(pools_selecting(pools, autoscaler.metadata.namespace, autoscaler.metadata.labels)), None)


def config_for(inventory: Inventory, autoscaler: FleetAutoscaler, scenario: Scenario) -> SimulationConfig:
    """Returns the scenario's config, with the autoscaler's pool and what it expects. Raises InputError."""
    return replace(scenario.config, pool=pool_of(inventory, autoscaler), expected=expected_by(inventory, autoscaler))


def node_notes(config: SimulationConfig) -> list[str]:
    if not config.node_startup_seconds:
        stays = f" An unneeded one stays for {config.node_idle_seconds:g} s." if config.node_idle_seconds else ""
        return [f"Nodes are assumed to be instant, which flatters small buffers; give --node-startup.{stays}"]
    return [
        f"A new node takes {config.node_startup_seconds:g} s, and is paid for meanwhile. An unneeded one stays for "
        f"{config.node_idle_seconds:g} s."
    ]


def wait_notes(config: SimulationConfig) -> list[str]:
    if config.wait_seconds is None:
        return []
    then = "gives up and is missed" if config.gives_up else "is missed, but keeps its place"
    told = "No autoscaler is told who waits."
    if config.reports_demand:
        told = "Autoscalers of fleetscale's kind are told who waits, as by the gateway. Agones's are not."
    return [f"Requests queue in order. After {config.wait_seconds:g} s, one {then}. {told}"]


def describe(workload: SimulatedWorkload, scenario: Scenario) -> list[str]:
    what = "match" if workload.slots == 1 else f"player, {workload.slots} of whom fit on a server,"
    notes = [
        f"From {to_timestamp(workload.start)} to {to_timestamp(workload.end)}, with a peak of "
        f"{max(workload.servers.values):,.0f} servers in use and seed {scenario.seed}.",
        f"A request is a {what} that stays {scenario.match_seconds:g} s on average. A server starts in "
        f"{scenario.config.startup_seconds:g} s, and a node holds {scenario.config.servers_per_node}.",
    ]
    if workload.slots > 1:
        notes.append(f"A player joins the {scenario.config.matchmaker.choice}.")
    if scenario.match_cv != 1:
        notes.append(f"Stays vary by {scenario.match_cv:.0%} of their mean.")
    if scenario.batch_seconds:
        notes.append(f"Requests come in rounds, every {scenario.batch_seconds:g} s.")
    if scenario.fleets > 1:
        notes.append(f"Each run is of {scenario.fleets} copies, which share the demand and the nodes.")
    if workload.shares:
        notes.append(f"The largest gets {workload.shares[0]:.1%} of it, and the smallest {workload.shares[-1]:.2%}.")
    if coarseness := _coarseness(workload.servers):
        notes.append(coarseness)
    if not (scenario.peak_servers or scenario.players_per_server):
        notes.append("The trace is read as servers in use; for players, give --peak-servers or --players-per-server.")
    return [*notes, *workload.servers.notes]


@dataclass(frozen=True)
class _Drawn:
    """The Source that draws random requests to follow a trace of servers in use."""

    servers: Trace
    # By the slots of a server, so that autoscalers of one unit meet the very same requests.
    _drawn: dict[int, list[SimulatedWorkload]] = field(default_factory=dict)

    def target_for(
        self, inventory: Inventory, autoscaler: FleetAutoscaler, scenario: Scenario
    ) -> tuple[Target, list[str]]:
        return target_for(inventory, autoscaler, scenario)

    def workloads(self, pairs: Pairs, scenario: Scenario) -> Sequence[SimulatedWorkload]:
        workload = workload_for(self.servers, pairs, scenario, self._drawn)
        return self._drawn.setdefault(workload.slots, [workload])

    def split(self, share: float) -> tuple[Source, Source]:
        start = self.servers.times[0]
        end = self.servers.times[-1]
        middle = start + share * (end - start)
        return _Drawn(self.servers.between(start, middle)), _Drawn(self.servers.between(middle, end))

    def describe(self, workloads: Sequence[SimulatedWorkload], scenario: Scenario) -> list[str]:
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
    baseline: str | None = None,
) -> SimulationReport:
    """Replays the trace against each autoscaler, or only those called `name`. Raises InputError.

    Savings are counted against the one called `baseline`. By default that is Agones's, if there is just one.
    """
    scenario = scenario or Scenario()
    chosen = inventory.select(inventory.autoscalers, name, "FleetAutoscaler")
    if not chosen:
        raise InputError(*inventory.manifests.problems, "there is no FleetAutoscaler to simulate")
    baselines = _of_agones(chosen) if baseline is None else [_named_baseline(inventory, baseline)]
    place = None
    if len(baselines) == 1:
        if not any(parsed is baselines[0] for parsed in chosen):
            chosen.append(baselines[0])
        place = next(index for index, parsed in enumerate(chosen) if parsed is baselines[0])
    return simulate_each(chosen, inventory, source_of(trace, scenario), scenario, progress, place)


def _of_agones(autoscalers: Sequence[Parsed[FleetAutoscaler]]) -> list[Parsed[FleetAutoscaler]]:
    return [parsed for parsed in autoscalers if parsed.api_version == AGONES_API_VERSION]


def _named_baseline(inventory: Inventory, name: str) -> Parsed[FleetAutoscaler]:
    """Where ours and Agones's share the name, it is Agones's. Raises InputError."""
    named = inventory.select(inventory.autoscalers, name, "FleetAutoscaler for --baseline")
    named = _of_agones(named) or named
    if len(named) > 1:
        raise InputError(f"--baseline {name} matches {len(named)} autoscalers; give it as NAMESPACE/NAME")
    return named[0]


class _Entry(NamedTuple):
    autoscaler: FleetAutoscaler
    setup: RunSetup
    notes: list[str]


def _entry(parsed: Parsed[FleetAutoscaler], inventory: Inventory, source: Source, scenario: Scenario) -> _Entry:
    """Raises PolicyError if the autoscaler can't be played. Nothing here depends on the other autoscalers."""
    if parsed.model is None:
        raise PolicyError("; ".join(map(str, parsed.errors)))
    target, notes = source.target_for(inventory, parsed.model, scenario)
    config = config_for(inventory, parsed.model, scenario)
    setup = RunSetup(target, source.workloads([(parsed.model, target)], scenario), config)
    notes = [*notes, *expected_notes(config.expected, setup.workloads), *_lacks_reports(parsed.model, config)]
    return _Entry(parsed.model, setup, [*notes, *map(str, parsed.warnings)])


def _lacks_reports(autoscaler: FleetAutoscaler, config: SimulationConfig) -> Iterator[str]:
    """Warns of settings that work only if the autoscaler is told who waits, where it is not."""
    if config.tells_who_waits(autoscaler):
        return
    blocks = [node.policy.block for node in autoscaler.spec.policy.nodes if not node.children()]
    advice = "give --wait" if config.wait_seconds is None else "leave out --no-demand"
    if any(getattr(block, "buffer_size", None) == 0 for block in blocks):
        yield f"A bufferSize of 0 starts servers only for those who are reported to wait; {advice} to play that."
    if any(getattr(block, "max_wait", None) for block in blocks):
        yield f"With no report of who waits, maxWait keeps the usual buffer; {advice} to see what it saves."


def simulate_each(
    chosen: Sequence[Parsed[FleetAutoscaler]],
    inventory: Inventory,
    source: Source,
    scenario: Scenario,
    progress: Progress,
    baseline: int | None = None,
) -> SimulationReport:
    """Returns a run for each of the chosen, in their order. `baseline` is the place of one of them."""
    runs: dict[int, Run] = {}
    entries: dict[int, _Entry] = {}
    for index, parsed in enumerate(chosen):
        try:
            entries[index] = _entry(parsed, inventory, source, scenario)
        except PolicyError as error:
            runs[index] = _failed(parsed, str(error))
    # The charts, the notes and the savings go by the requests of this one.
    leading = entries.get(baseline or 0) or next(iter(entries.values()), None)
    workloads = leading.setup.workloads if leading else source.workloads([], scenario)
    intervals = Intervals(workloads)
    steps_per_run = sum(len(cuts) - 1 for cuts in intervals.cuts)
    meter = Meter(progress, steps_per_run, len(entries), scenario.workers, searches=bool(scenario.best_buffer))
    bill = scenario.bill(workloads)
    search: AbstractContextManager[Callable[[], best_buffer.Outcome]] = nullcontext(lambda: (None, []))
    if leading and scenario.best_buffer:
        search = best_buffer.finding(
            leading.autoscaler, leading.setup, bill, scenario.match_seconds, scenario.workers, meter.search_run_done
        )
    with search as found:
        for index, (autoscaler, setup, notes) in entries.items():
            try:
                run = runs[index] = play(autoscaler, *setup, meter.step_done)
                run.warnings = [*notes, *_warnings(run, setup.workloads[0].slots, workloads[0].slots)]
            except PolicyError as error:
                runs[index] = _failed(chosen[index], str(error))
        best, search_notes = found()

    demand = [
        [workload.servers.at((start + end) / 2) for start, end in pairwise(cuts)]
        for workload, cuts in zip(workloads, intervals.cuts, strict=True)
    ]
    report = SimulationReport(
        runs=[runs[index] for index in sorted(runs)],
        notes=[*source.describe(workloads, scenario), *node_notes(scenario.config), *wait_notes(scenario.config)],
        times=intervals.edges[:-1],
        demand=intervals.means(demand),
        errors=list(inventory.manifests.problems),
        matchmaker=scenario.config.matchmaker,
        unobserved=[index for index, seconds in enumerate(intervals.seconds) if not seconds],
        best_buffer=best,
    )
    report.notes += [*unused_demand_notes(inventory), *search_notes]
    today = runs[baseline] if baseline is not None and runs[baseline].error is None else None
    report.baseline = today.name if today else None
    for index, entry in entries.items():
        if entry.setup.workloads is workloads:
            bill.fill_in(runs[index], today, report.best_buffer)
        else:  # It met other requests, so it saves nothing against these.
            bill.fill_in(runs[index])
    return report


def _warnings(run: Run, slots: int, usual_slots: int) -> Iterator[str]:
    if slots != usual_slots:
        what = f"players, {slots} to a server" if slots > 1 else "whole matches"
        yield f"Its requests are {what}, so its row can't be compared with those that the notes describe."
    if run.pool:
        yield f"Played in the pool {run.pool}."
    if run.dropped:
        yield f"retire.deadline dropped {run.dropped:,} players. They are not among the missed."
