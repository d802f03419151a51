"""Searches a kind of policy for its leanest setting that meets a target, on several cores if that pays."""

import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import inf
from multiprocessing import get_context
from typing import Any, NamedTuple

from autoscaler.simulation.periods import play
from autoscaler.simulation.replay import SimulationConfig
from autoscaler.simulation.results import Run
from autoscaler.simulation.workload import Workload
from crds.fields.adaptive import allowed_misses
from crds.fleetautoscaler import FleetAutoscaler
from policies.snapshot import Target

Json = dict[str, Any]
Workloads = Sequence[Workload]
# With fewer, a search is over before other processes have started.
_REQUESTS_FOR_PROCESSES = 20_000


class Stage(NamedTuple):
    """Holds all that a run needs besides its autoscaler."""

    target: Target
    workloads: Workloads
    config: SimulationConfig

    @property
    def requests(self) -> int:
        return sum(len(each.arrivals) for each in self.workloads)


@dataclass(frozen=True)
class Family:
    """Lists one kind of policy's settings, from the leanest to the most generous. A search starts at `guess`."""

    settings: Sequence[Any]
    manifest: Callable[[Any], Json]
    summary: str
    guess: Callable[[str], int]
    # The name of its stage.
    stage: str


class Found(NamedTuple):
    summary: str
    manifest: Json
    run: Run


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


def _play(stage: Stage, manifest: Json, most_missed: float) -> Run:
    config = replace(stage.config, most_missed=most_missed)
    return play(FleetAutoscaler.model_validate(manifest), stage.target, stage.workloads, config)


_stages_of_worker: dict[str, Stage] = {}


def _start_worker(stages: dict[str, Stage]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _stages_of_worker.update(stages)


def _play_in_worker(stage: str, manifest: Json, most_missed: float) -> Run:
    return _play(_stages_of_worker[stage], manifest, most_missed)


class Search:
    """Make one with `searching`. Its methods raise PolicyError."""

    def __init__(self, stages: dict[str, Stage], processes: Executor | None, on_run: Callable[[], object]) -> None:
        self._stages, self._processes, self._on_run = stages, processes, on_run
        # Each with the most misses that it was played to.
        self._runs: dict[tuple[str, str], tuple[Run, float]] = {}

    def run(self, stage: str, manifest: Json, most_missed: float = inf) -> Run:
        """Returns the whole run, or its beginning if that misses more than `most_missed`."""
        run, limit = self._runs.get(key := (stage, repr(manifest)), (None, inf))
        if run is None or limit < run.missed <= most_missed:
            if self._processes:
                run = self._processes.submit(_play_in_worker, stage, manifest, most_missed).result()
            else:
                run = _play(self._stages[stage], manifest, most_missed)
            self._runs[key] = run, most_missed
            self._on_run()
        return run

    def leanest(self, family: Family, target_success: str) -> Found | None:
        allowed = allowed_misses(target_success) * self._stages[family.stage].requests

        def run_of(index: int) -> Run:
            return self.run(family.stage, family.manifest(family.settings[index]), allowed)

        index = first_that(
            lambda each: run_of(each).missed <= allowed, len(family.settings), family.guess(target_success)
        )
        if index is None:
            return None
        setting = family.settings[index]
        return Found(family.summary.format(setting), family.manifest(setting), run_of(index))

    def leanest_of_each(self, families: Sequence[Family], target_success: str) -> list[Found | None]:
        if self._processes is None:
            return [self.leanest(each, target_success) for each in families]
        with ThreadPoolExecutor(len(families)) as threads:
            return list(threads.map(lambda each: self.leanest(each, target_success), families))


@contextmanager
def searching(stages: dict[str, Stage], workers: int, on_run: Callable[[], object]) -> Iterator[Search]:
    if workers < 2 or max(each.requests for each in stages.values()) < _REQUESTS_FOR_PROCESSES:
        yield Search(stages, None, on_run)
        return
    with ProcessPoolExecutor(workers, get_context("spawn"), _start_worker, (stages,)) as processes:
        yield Search(stages, processes, on_run)
