"""Finds the yardstick for savings: the cheapest buffer with which Agones's own autoscaler serves the same requests."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

from autoscaler.simulation.bill import Bill
from autoscaler.simulation.families import AGONES, agones_families, agones_setup
from autoscaler.simulation.fleet_buffers import FleetBuffers
from autoscaler.simulation.results import BestBuffer, Run
from autoscaler.simulation.search import Found, RunSetup, searching, uses_processes
from crds.fleetautoscaler import FleetAutoscaler
from policies.decision import PolicyError

USUAL_TARGET = "99.9%"
# About how many runs the search takes.
RUNS = 8
# The best buffer, or else a note on why there is none.
Outcome = tuple[BestBuffer | None, list[str]]


def _cheapness(run: Run, setup: RunSetup) -> tuple[float, float]:
    """Returns a sort key. Instant nodes cost only what their servers do, so then server-hours count."""
    has_slow_nodes = setup.config.node_startup_seconds or setup.config.node_idle_seconds
    return run.cost or 0, run.node_hours if has_slow_nodes else run.server_hours


def cheapest_first(found: Iterable[Found | None], setup: RunSetup, bill: Bill) -> list[Found]:
    """Sorts the settings that were found, and fills in their cost."""
    candidates = list(filter(None, found))
    for candidate in candidates:
        bill.fill_in(candidate.run)
    return sorted(candidates, key=lambda candidate: _cheapness(candidate.run, setup))


def cheapest(found: Iterable[Found | None], setup: RunSetup, bill: Bill, target_success: str) -> BestBuffer | None:
    candidates = cheapest_first(found, setup, bill)
    if not candidates:
        return None
    best = candidates[0]
    best.run.series = None
    buffers = list(best.setting.sizes) if isinstance(best.setting, FleetBuffers) else None
    return BestBuffer(target_success, best.summary, best.run, buffers)


def find_best_buffer(
    like: FleetAutoscaler, setup: RunSetup, bill: Bill, match_seconds: float, workers: int, on_run: Callable[[], object]
) -> BestBuffer | None:
    """Returns None if no buffer serves the usual target. Raises PolicyError."""
    setup = agones_setup(setup)
    with searching({AGONES: setup}, workers, on_run) as search:
        found = search.leanest_of_each(agones_families(like, setup, match_seconds), USUAL_TARGET)
    return cheapest(found, setup, bill, USUAL_TARGET)


@contextmanager
def finding(
    like: FleetAutoscaler, setup: RunSetup, bill: Bill, match_seconds: float, workers: int, on_run: Callable[[], object]
) -> Iterator[Callable[[], Outcome]]:
    """Gives a function that returns the outcome. A search in other processes starts at once, beside the caller."""
    is_abandoned = Event()

    def after_run() -> None:
        if is_abandoned.is_set():
            raise CancelledError
        on_run()

    def find() -> Outcome:
        why = f"none serves {USUAL_TARGET} of these requests"
        try:
            if best := find_best_buffer(like, setup, bill, match_seconds, workers, after_run):
                return best, []
        except PolicyError as error:
            why = str(error)
        return None, [f"There is no best Agones buffer to compare with: {why}."]

    if not uses_processes([setup], workers):
        yield find
        return
    with ThreadPoolExecutor(1) as thread:
        try:
            yield thread.submit(find).result
        finally:
            is_abandoned.set()
