"""Searches a kind of policy for its leanest setting that meets a target, on several cores if that pays."""

import signal
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import inf
from multiprocessing import get_context
from typing import Any, NamedTuple

from autoscaler.simulation.periods import play
from autoscaler.simulation.replay import SimulationConfig
from autoscaler.simulation.results import Run
from autoscaler.simulation.workload import SimulatedWorkload
from crds.fields.adaptive import allowed_misses
from crds.fleetautoscaler import FleetAutoscaler
from policies.targets import Target

Json = dict[str, Any]
Workloads = Sequence[SimulatedWorkload]
# With fewer, a search is over before other processes have started.
_REQUESTS_FOR_PROCESSES = 20_000


class RunSetup(NamedTuple):
    """Holds all that a run needs besides its autoscaler."""

    target: Target
    workloads: Workloads
    config: SimulationConfig

    @property
    def requests(self) -> int:
        return sum(len(workload.arrivals) for workload in self.workloads)


@dataclass(frozen=True)
class Family:
    """Lists one kind of policy's settings, from the leanest to the most generous. A search starts at `guess`."""

    settings: Sequence[Any]
    # Returns the autoscaler with one of those, or a List with one autoscaler for each fleet.
    manifest: Callable[[Any], Json]
    # It has a {} for the setting.
    summary: str
    # Returns the place of the likeliest setting for a target of success.
    guess: Callable[[str], int]
    # The name of the setup that it is played in.
    setup: str
    # Returns the place of the leanest setting that may be offered for a target of success.
    leanest_allowed: Callable[[str], int] = lambda _: 0


class Found(NamedTuple):
    """Holds the leanest setting of one family that meets a target."""

    summary: str
    manifest: Json
    run: Run
    setting: Any


def first_that(meets: Callable[[int], bool], count: int, start: int) -> int | None:
    """Returns the lowest index below `count` for which `meets` is true, given that it is true for all higher ones.

    The search moves out from `start` in doubling steps, and then bisects.
    """
    # The highest index that is known to fail, and the lowest that is known to pass.
    fails = -1
    passes = count
    index = min(start, count - 1)
    step = 1
    while passes - fails > 1:
        if meets(index):
            passes = index
        else:
            fails = index
        if fails < 0:
            index = max(index - step, 0)
        elif passes == count:
            index = min(index + step, count - 1)
        else:
            index = (fails + passes) // 2
        step *= 2
    return passes if passes < count else None


def _play(setup: RunSetup, manifest: Json, most_missed: float) -> Run:
    own = [FleetAutoscaler.model_validate(item) for item in manifest.get("items", ())]
    config = replace(setup.config, most_missed=most_missed, fleet_autoscalers=own)
    return play(own[0] if own else FleetAutoscaler.model_validate(manifest), setup.target, setup.workloads, config)


_setups_of_worker: dict[str, RunSetup] = {}


def _start_worker(setups: dict[str, RunSetup]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _setups_of_worker.update(setups)


def _play_in_worker(setup: str, manifest: Json, most_missed: float) -> Run:
    return _play(_setups_of_worker[setup], manifest, most_missed)


class Search:
    """Plays runs, each only once. Make one with `searching`. Its methods raise PolicyError."""

    def __init__(self, setups: dict[str, RunSetup], processes: Executor | None, on_run: Callable[[], object]) -> None:
        self._setups = setups
        self._processes = processes
        self._on_run = on_run
        # Each with the most misses that it was played to.
        self._runs: dict[tuple[str, str], tuple[Run, float]] = {}

    def run(self, setup: str, manifest: Json, most_missed: float = inf) -> Run:
        """Returns the whole run, or its beginning if that misses more than `most_missed`."""
        key = setup, repr(manifest)
        run, limit = self._runs.get(key, (None, inf))
        if run is None or limit < run.missed <= most_missed:
            if self._processes:
                run = self._processes.submit(_play_in_worker, setup, manifest, most_missed).result()
            else:
                run = _play(self._setups[setup], manifest, most_missed)
            self._runs[key] = run, most_missed
            self._on_run()
        return run

    def leanest(self, family: Family, target_success: str) -> Found | None:
        allowed = allowed_misses(target_success) * self._setups[family.setup].requests

        def run_of(index: int) -> Run:
            return self.run(family.setup, family.manifest(family.settings[index]), allowed)

        def meets_target(index: int) -> bool:
            return index >= family.leanest_allowed(target_success) and run_of(index).missed <= allowed

        index = first_that(meets_target, len(family.settings), family.guess(target_success))
        if index is None:
            return None
        setting = family.settings[index]
        return Found(family.summary.format(setting), family.manifest(setting), run_of(index), setting)

    def leanest_of_each(self, families: Sequence[Family], target_success: str) -> list[Found | None]:
        if self._processes is None:
            return [self.leanest(family, target_success) for family in families]
        with ThreadPoolExecutor(len(families)) as threads:
            return list(threads.map(lambda family: self.leanest(family, target_success), families))


def uses_processes(setups: Iterable[RunSetup], workers: int) -> bool:
    return workers > 1 and max(setup.requests for setup in setups) >= _REQUESTS_FOR_PROCESSES


@contextmanager
def searching(setups: dict[str, RunSetup], workers: int, on_run: Callable[[], object]) -> Iterator[Search]:
    if not uses_processes(setups.values(), workers):
        yield Search(setups, None, on_run)
        return
    with ProcessPoolExecutor(workers, get_context("spawn"), _start_worker, (setups,)) as processes:
        yield Search(setups, processes, on_run)
