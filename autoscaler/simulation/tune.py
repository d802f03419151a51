"""Finds the cheapest settings that meet a target on one part of a trace, and checks them on the rest."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import count

import msgspec

from autoscaler.dryrun.inputs.inventory import InputError, Inventory
from autoscaler.simulation import best_buffer
from autoscaler.simulation.bill import Bill
from autoscaler.simulation.expected import expected_notes, unused_demand_notes
from autoscaler.simulation.families import (
    AGONES,
    agones_families,
    agones_setup,
    limits_of,
    manifest_of,
    max_wait_for,
    own_families,
    peak_of,
    tuned_node,
)
from autoscaler.simulation.figures import success
from autoscaler.simulation.matchmaker import Matchmaker
from autoscaler.simulation.results import BestBuffer, Run
from autoscaler.simulation.search import Family, Found, Json, RunSetup, Search, first_that, searching
from autoscaler.simulation.simulate import Progress, Scenario, Source, config_for, node_notes, source_of, wait_notes
from autoscaler.traces.trace import Trace
from crds.base import API_VERSION, INT32_MAX
from crds.fields.adaptive import SUCCESS_PATTERN, allowed_misses
from crds.fleetautoscaler import FleetAutoscaler
from policies.decision import PolicyError
from policies.shortages.causes import slow_after
from policies.shortages.plan import ONE_STARTUP
from policies.shortages.units import planned_wait

__all__ = ["TUNED_SHARE", "TunedPolicy", "Tuning", "first_that", "tune"]

TUNED_SHARE = 0.7
_FURTHER_NINES = 2
# About how many runs one kind of policy takes for one target.
_RUNS_OF_A_SEARCH = 4


class TunedPolicy(msgspec.Struct, rename="camel"):
    target_success: str
    summary: str
    policy: Json
    tuned: Run


class Tuning(msgspec.Struct, rename="camel"):
    """Holds the result of `tune`.

    `candidates` has the best setting of each kind of policy, cheapest first. It is empty if none meets the target.
    Where demand is reported, those whose waits would be reported as shortages come last.
    """

    target_success: str
    notes: list[str]
    candidates: list[TunedPolicy] = []
    # How the cheapest candidate did on the part of the trace that it was not tuned on.
    check: Run | None = None
    holds: bool = False
    nines: list[TunedPolicy] = []
    manifest: Json | None = None
    matchmaker: Matchmaker = Matchmaker.pack
    # On the part that was tuned on: the autoscaler as it is, and the best that Agones's own could do.
    today: Run | None = None
    best_buffer: BestBuffer | None = None
    # The limits that bind, in sentences.
    warnings: list[str] = []
    # The wait within which a request counts as served. None unless requests queue.
    wait_goal_seconds: float | None = None
    # Whether the figures rest on the autoscaler being told who waits.
    needs_reporter: bool = False


def _meets(run: Run, target_success: str) -> bool:
    return run.missed <= allowed_misses(target_success) * run.requests


def _next_nine(target_success: str) -> str:
    """Returns the target that allows a tenth of the misses: 99.9% gives 99.99%."""
    return f"{(100 - (100 - Decimal(target_success[:-1])) / 10).normalize():f}%"


def tune(
    inventory: Inventory,
    trace: Trace | Source,
    scenario: Scenario | None = None,
    name: str | None = None,
    *,
    target_success: str = "99.9%",
    on_progress: Callable[[], object] = lambda: None,
    progress: Progress = lambda _: None,
    is_todays: bool = True,
) -> Tuning:
    """Searches for the cheapest policy for one autoscaler, and keeps its limits and the rest of its spec.

    `on_progress` is called after each run, and `progress` with the share that is done. Without `is_todays`, the
    autoscaler's own policy is only a stand-in, and is not played. Raises InputError.
    """
    scenario = scenario or Scenario()
    if not re.fullmatch(SUCCESS_PATTERN, target_success):
        raise InputError(f"the target must be a percentage from 50% to 99.9999%, not {target_success!r}")
    chosen = inventory.select(inventory.autoscalers, name, "FleetAutoscaler")
    if len(chosen) != 1:
        raise InputError(f"tune needs one FleetAutoscaler, and there are {len(chosen)}; pick one by NAME")
    autoscaler = chosen[0].model
    if autoscaler is None:
        raise InputError(*chosen[0].errors)
    source = source_of(trace, scenario)
    runs = count(1)
    try:
        target, notes = source.target_for(inventory, autoscaler, scenario)
        config = config_for(inventory, autoscaler, scenario)
        first_part, second_part = source.split(TUNED_SHARE)
        tuned = RunSetup(target, first_part.workloads([(autoscaler, target)], scenario), config)
        rest = RunSetup(target, second_part.workloads([(autoscaler, target)], scenario), config)
        families = list(own_families(autoscaler, tuned, "tuned", scenario.match_seconds))
        notes = [*source.describe(tuned.workloads, scenario), *node_notes(config), *wait_notes(config), *notes]
        notes += expected_notes(config.expected, [*tuned.workloads, *rest.workloads])
        notes += unused_demand_notes(inventory)
        tuning = Tuning(target_success, notes, matchmaker=config.matchmaker)
        tuning.wait_goal_seconds = config.wait_seconds
        tuning.needs_reporter = config.tells_who_waits(autoscaler)
        if tuning.needs_reporter and config.node_startup_seconds and config.pool is None:
            tuning.notes.append("Only spare servers cover a node's boot here. A FleetPool in -f may do it for less.")
        expected = len(families) * (1 + _FURTHER_NINES) * _RUNS_OF_A_SEARCH + best_buffer.RUNS

        def on_run() -> None:
            on_progress()
            progress(min(0.99, next(runs) / expected))

        setups = {"tuned": tuned, "rest": rest, AGONES: agones_setup(tuned)}
        with searching(setups, scenario.workers, on_run) as search:
            _Tuner(tuning, autoscaler, search, families, setups, scenario).fill_in(is_todays=is_todays)
    except PolicyError as error:
        raise InputError(str(error)) from None
    return tuning


@dataclass
class _Tuner:
    """Fills in a `Tuning`, from runs on the part that is "tuned" on and on the "rest"."""

    tuning: Tuning
    autoscaler: FleetAutoscaler
    search: Search
    families: list[Family]
    setups: dict[str, RunSetup]
    scenario: Scenario

    def fill_in(self, *, is_todays: bool) -> None:
        tuning = self.tuning
        wanted = tuning.target_success
        tuned = self.setups["tuned"]
        if not self._is_resolvable(wanted):
            tuning.notes.append(f"With {tuned.requests:,} requests, {wanted} means no miss at all; use a longer trace.")
        rivals = []
        if self.scenario.best_buffer is not False:
            rivals = agones_families(self.autoscaler, self.setups[AGONES], self.scenario.match_seconds)
        found = self.search.leanest_of_each([*self.families, *rivals], wanted)
        tuning.best_buffer = best_buffer.cheapest(found[len(self.families) :], tuned, self._bill("tuned"), wanted)
        if is_todays:
            tuning.today = self._billed(self.search.run("tuned", manifest_of(self.autoscaler)))
        ours = self._cheapest_first(found[: len(self.families)])
        tuning.candidates = [self._candidate(setting, wanted) for setting in ours]
        if not ours:
            tuning.warnings = list(self._why_none())
            return

        best = ours[0]
        tuning.warnings = [*self._binding(best.run), *self._alarms(ours)]
        tuning.manifest = best.manifest
        check = self.search.run("rest", best.manifest)
        self._bill("rest").fill_in(check)
        tuning.check = msgspec.structs.replace(check, series=None)
        tuning.holds = _meets(check, wanted)
        self._add_nines(best.manifest)

    def _add_nines(self, manifest: Json) -> None:
        """Adds the cheapest setting for each stricter target, where that is another one."""
        wanted = self.tuning.target_success
        for _ in range(_FURTHER_NINES):
            wanted = _next_nine(wanted)
            found = self._cheapest_first(self.search.leanest_of_each(self.families, wanted))
            if found and found[0].manifest != manifest:
                self.tuning.nines.append(self._candidate(found[0], wanted))
                manifest = found[0].manifest
            if not self._is_resolvable(wanted):
                self.tuning.notes.append(f"The trace is too short to tell {wanted} from anything stricter.")
                break

    def _why_none(self) -> Iterator[str]:
        buffers = self.families[0]
        run = self.search.run("tuned", buffers.manifest(buffers.settings[-1]))
        yield f"The largest buffer serves {success(run, 3)}."
        yield from self._binding(run)

    def _binding(self, run: Run) -> Iterator[str]:
        """Says which of the user's limits have a say in the result."""
        tuned = self.setups["tuned"]
        spec = self.autoscaler.spec
        limits = limits_of(self.autoscaler, tuned)
        most = min(limits.most, spec.max_replicas or limits.most)
        least = max(limits.least, spec.min_replicas or 0)
        peak = max(peak_of(tuned), peak_of(self.setups["rest"]))
        sizes = [tuned.workloads[0].part_of(size, 0) for size in run.series.size] if run.series else []
        if peak >= most or any(size > most - 0.5 for size in sizes):
            yield f"The maximum of {most} servers binds: up to {peak} would be in use, before any spare one."
        share = sum(size < least + 0.5 for size in sizes) / max(1, len(sizes))
        if least and share >= 0.01:
            yield f"The minimum of {least} servers binds for {share:.0%} of the time."
        if len(spec.policy.nodes) > 1:
            yield f"Only {tuned_node(self.autoscaler).label} is tuned. The other entries are kept, and played."

    def _cheapest_first(self, found: list[Found | None]) -> list[Found]:
        if not self.tuning.needs_reporter:
            return self._by_cost(found)
        # Adaptive, the last, wins a tie, since it keeps a buffer if the reports stop.
        return sorted(self._by_cost(reversed(found)), key=self._has_unplanned_waits)

    def _by_cost(self, found: Iterable[Found | None]) -> list[Found]:
        return best_buffer.cheapest_first(found, self.setups["tuned"], self._bill("tuned"))

    def _has_unplanned_waits(self, found: Found) -> bool:
        """Whether requests wait within the goal but beyond the policy's plan, which the controller calls a shortage."""
        waits = found.run.wait_seconds
        if waits is None or self.autoscaler.is_agones_kind:
            return False
        tuned = self.setups["tuned"]
        policy = FleetAutoscaler.model_validate(found.manifest).spec.policy
        planned = planned_wait(policy, tuned.target.template, tuned.workloads[0].start)
        if planned == ONE_STARTUP:
            planned = slow_after(tuned.config.startup_seconds)
        return (planned or 0) < min(waits.max, max_wait_for(tuned))

    def _alarms(self, candidates: list[Found]) -> Iterator[str]:
        """Says which candidates would raise RanOut for waits that the goal allows."""
        alarm = "would have its waits reported as shortages, with the warning RanOut"
        best = candidates[0]
        if self._has_unplanned_waits(best):
            yield f"This policy {alarm}. Only one that is all Adaptive with a maxWait, and has a reporter, avoids that."
        elif (cheapest := self._by_cost(candidates)[0]) is not best:
            yield f"The cheapest is {cheapest.summary}, but that {alarm}."

    def _candidate(self, found: Found, target_success: str) -> TunedPolicy:
        return TunedPolicy(target_success, found.summary, found.manifest["spec"]["policy"], self._billed(found.run))

    def _billed(self, run: Run) -> Run:
        run = msgspec.structs.replace(run, series=None)
        self._bill("tuned").fill_in(run, self.tuning.today, self.tuning.best_buffer)
        return run

    def _bill(self, setup: str) -> Bill:
        return self.scenario.bill(self.setups[setup].workloads)

    def _is_resolvable(self, target_success: str) -> bool:
        """Whether there are enough requests for the target to allow a miss."""
        return allowed_misses(target_success) * self.setups["tuned"].requests >= 1


def plain_autoscaler(name: str) -> dict[str, object]:
    """Returns the manifest that tuning starts from where the user gives none: one with no maximum."""
    policy = {"type": "Adaptive", "adaptive": {"maxReplicas": INT32_MAX}}
    spec = {"fleetName": name, "policy": policy}
    return {"apiVersion": API_VERSION, "kind": "FleetAutoscaler", "metadata": {"name": name}, "spec": spec}
