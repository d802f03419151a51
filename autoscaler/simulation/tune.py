"""Finds the cheapest settings that meet a target on one part of a trace, and checks them on the rest."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from math import ceil
from typing import Any

import msgspec

from autoscaler.dryrun.inputs.inventory import InputError, Inventory
from autoscaler.simulation.matchmaker import Matchmaker
from autoscaler.simulation.periods import play
from autoscaler.simulation.results import Run
from autoscaler.simulation.simulate import Scenario, Source, source_of
from autoscaler.simulation.workload import Workload
from autoscaler.traces.trace import Trace
from crds.adaptive import SUCCESS_PATTERN, allowed_misses
from crds.base import without_nulls
from crds.fleetautoscaler import FleetAutoscaler
from policies.decision import PolicyError
from policies.rules.evaluation import keys_named
from policies.snapshot import Target

Json = dict[str, Any]
Workloads = Sequence[Workload]
TUNED_SHARE = 0.7
_FURTHER_NINES = 2
_ADAPTIVE_TARGETS = [
    "90%",
    "95%",
    "98%",
    *(f"99.{'9' * nines}{last}".rstrip(".") + "%" for nines in range(4) for last in ("", "5", "8")),
    "99.9999%",
]


class Candidate(msgspec.Struct, rename="camel"):
    target_success: str
    summary: str
    policy: Json
    tuned: Run


class Tuning(msgspec.Struct, rename="camel"):
    """Holds the result of `tune`.

    `candidates` has the best setting of each kind of policy, cheapest first. It is empty if none meets the target.
    """

    target_success: str
    notes: list[str]
    candidates: list[Candidate] = []
    # How the cheapest candidate did on the part of the trace that it was not tuned on.
    check: Run | None = None
    holds: bool = False
    nines: list[Candidate] = []
    manifest: Json | None = None
    matchmaker: Matchmaker = Matchmaker.pack


@dataclass(frozen=True)
class _Family:
    """Lists one kind of policy's settings, from the leanest to the most generous. A search starts at `guess`."""

    settings: Sequence[Any]
    policy: Callable[[Any], Json]
    summary: str
    guess: Callable[[str], int]


def _families(autoscaler: FleetAutoscaler, target: Target, tuned: Workloads, scenario: Scenario) -> Iterator[_Family]:
    peak = max(1, *(ceil(max(each.servers.values)) for each in tuned))
    most = autoscaler.spec.max_replicas or 2 * peak + 20
    key = next(iter(keys_named(autoscaler.spec.policy, target.template)), None)
    slots = tuned[0].slots
    load = slots * peak * scenario.config.startup_seconds / scenario.match_seconds
    likely = min(most * slots, ceil(load + 3 * load**0.5 + 1))

    def buffered(size: int | str, least: int) -> Json:
        if key is None:
            return {"type": "Buffer", "buffer": {"bufferSize": size, "minReplicas": least, "maxReplicas": most}}
        limits = {"minCapacity": least * slots, "maxCapacity": most * slots}
        return {"type": key.kind, key.kind.lower(): {"key": key.name, "bufferSize": size} | limits}

    # Sizes rise in steps of about 2%, since finer ones would only fit the noise.
    sizes = sorted({min(most * slots, ceil(1.02**step)) for step in range(1000)})
    start = next(index for index, size in enumerate(sizes) if size >= likely)
    yield _Family(sizes, lambda size: buffered(size, 0), "a buffer of {}", lambda _: start)
    percents, percent = [f"{each}%" for each in range(1, 81)], ceil(100 * likely / (likely + slots * peak))
    yield _Family(percents, lambda size: buffered(size, min(5, most)), "a buffer of {}", lambda _: percent)
    if not autoscaler.is_agones_kind:
        yield _Family(
            _ADAPTIVE_TARGETS,
            lambda aim: {
                "type": "Adaptive",
                "adaptive": without_nulls({"targetSuccess": aim, "maxReplicas": most, "key": key and key.name}),
            },
            "Adaptive, aiming at {}",
            lambda wanted: sum(allowed_misses(each) > allowed_misses(wanted) for each in _ADAPTIVE_TARGETS),
        )


def first_that(meets: Callable[[int], bool], count: int, start: int) -> int | None:
    """Return the lowest index below `count` for which `meets` is true, given that it is true for all higher ones.

    The search moves out from `start` in doubling steps, and then bisects.
    """
    fails, passes, step, index = -1, count, 1, min(start, count - 1)
    while passes - fails > 1:
        if meets(index):
            passes = index
        else:
            fails = index
        galloping = index - step if fails < 0 else index + step if passes == count else (fails + passes) // 2
        index, step = min(max(galloping, fails + 1), passes - 1), step * 2
    return passes if passes < count else None


def _meets(run: Run, target_success: str) -> bool:
    return run.missed <= allowed_misses(target_success) * run.requests


def _next_nine(target_success: str) -> str:
    """Return the target that allows a tenth of the misses: 99.9% gives 99.99%."""
    return f"{(100 - (100 - Decimal(target_success[:-1])) / 10).normalize():f}%"


class _Search:
    def __init__(
        self, autoscaler: FleetAutoscaler, target: Target, scenario: Scenario, on_try: Callable[[], object]
    ) -> None:
        self._autoscaler, self._target, self._scenario, self._on_try = autoscaler, target, scenario, on_try
        self._runs: dict[tuple[int, str], Run] = {}

    def manifest(self, policy: Json) -> Json:
        autoscaler = self._autoscaler
        metadata = autoscaler.metadata.model_dump(include={"name", "namespace", "labels"}, exclude_defaults=True)
        spec = autoscaler.spec.model_dump(exclude_unset=True, exclude_none=True) | {"policy": policy}
        return {"apiVersion": autoscaler.api_version, "kind": autoscaler.kind, "metadata": metadata, "spec": spec}

    def run(self, policy: Json, workloads: Workloads) -> Run:
        if (key := (id(workloads), repr(policy))) not in self._runs:
            model = FleetAutoscaler.model_validate(self.manifest(policy))
            run = self._runs[key] = play(model, self._target, workloads, self._scenario.config, self._on_try)
            run.series, run.cost = None, self._scenario.cost(run)
        return self._runs[key]

    def best(self, family: _Family, workloads: Workloads, target_success: str) -> Candidate | None:
        def run_of(index: int) -> Run:
            return self.run(family.policy(family.settings[index]), workloads)

        index = first_that(
            lambda each: _meets(run_of(each), target_success), len(family.settings), family.guess(target_success)
        )
        if index is None:
            return None
        setting = family.settings[index]
        return Candidate(target_success, family.summary.format(setting), family.policy(setting), run_of(index))


def tune(
    inventory: Inventory,
    trace: Trace | Source,
    scenario: Scenario | None = None,
    name: str | None = None,
    *,
    target_success: str = "99.9%",
    on_progress: Callable[[], object] = lambda: None,
) -> Tuning:
    """Search for the cheapest policy for one autoscaler, and keep the rest of its spec. Raises InputError."""
    scenario = scenario or Scenario()
    if not re.fullmatch(SUCCESS_PATTERN, target_success):
        raise InputError(f"the target must be a percentage from 50% to 99.9999%, not {target_success!r}")
    chosen = inventory.select(inventory.autoscalers, name, "FleetAutoscaler")
    if len(chosen) != 1:
        raise InputError(f"tune needs one FleetAutoscaler, and there are {len(chosen)}; pick one by NAME")
    if (autoscaler := chosen[0].model) is None:
        raise InputError(*chosen[0].errors)
    source = source_of(trace, scenario)
    try:
        target, notes = source.target_for(inventory, autoscaler, scenario)
        tuned, rest = (part.workloads([(autoscaler, target)], scenario) for part in source.split(TUNED_SHARE))
        search = _Search(autoscaler, target, scenario, on_progress)
        families = list(_families(autoscaler, target, tuned, scenario))
        notes = [*source.describe(tuned, scenario), *notes]
        tuning = Tuning(target_success, notes, matchmaker=scenario.config.matchmaker)
        _fill_in(tuning, search, families, tuned, rest)
    except PolicyError as error:
        raise InputError(str(error)) from None
    return tuning


def _fill_in(tuning: Tuning, search: _Search, families: list[_Family], tuned: Workloads, rest: Workloads) -> None:
    requests = sum(len(each.arrivals) for each in tuned)

    def cheapest_first(target_success: str) -> list[Candidate]:
        found = (search.best(family, tuned, target_success) for family in families)
        return sorted(filter(None, found), key=lambda each: (each.tuned.cost or 0, each.tuned.server_hours))

    def resolvable(target_success: str) -> bool:
        return allowed_misses(target_success) * requests >= 1

    wanted = tuning.target_success
    if not resolvable(wanted):
        tuning.notes.append(f"With {requests:,} requests, {wanted} means no miss at all; use a longer trace.")
    tuning.candidates = cheapest_first(wanted)
    if not tuning.candidates:
        return
    policy = tuning.candidates[0].policy
    tuning.check, tuning.manifest = search.run(policy, rest), search.manifest(policy)
    tuning.holds = _meets(tuning.check, wanted)
    for _ in range(_FURTHER_NINES):
        wanted = _next_nine(wanted)
        tuning.nines += cheapest_first(wanted)[:1]
        if not resolvable(wanted):
            tuning.notes.append(f"The trace is too short to tell {wanted} from anything stricter.")
            break
