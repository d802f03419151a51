"""Finds the yardstick for savings: the cheapest buffer with which Agones's own autoscaler serves the same requests."""

from collections.abc import Callable, Iterable

from autoscaler.simulation.bill import Bill
from autoscaler.simulation.families import AGONES, agones_families, agones_stage
from autoscaler.simulation.results import BestBuffer, Run
from autoscaler.simulation.search import Found, Stage, searching
from crds.fleetautoscaler import FleetAutoscaler

USUAL_TARGET = "99.9%"
# About how many runs the search takes.
RUNS = 8


def _cheapness(run: Run, stage: Stage) -> tuple[float, float]:
    """Returns a sort key. Instant nodes cost only what their servers do, so then server-hours count."""
    config = stage.config
    return (
        run.cost or 0,
        run.node_hours if config.node_startup_seconds or config.node_idle_seconds else run.server_hours,
    )


def cheapest_first(found: Iterable[Found | None], stage: Stage, bill: Bill) -> list[Found]:
    """Fills in the cost of each that was found, too."""
    candidates = list(filter(None, found))
    for each in candidates:
        bill.fill_in(each.run)
    return sorted(candidates, key=lambda each: _cheapness(each.run, stage))


def cheapest(found: Iterable[Found | None], stage: Stage, bill: Bill, target_success: str) -> BestBuffer | None:
    if not (candidates := cheapest_first(found, stage, bill)):
        return None
    best = candidates[0]
    best.run.series = None
    return BestBuffer(target_success, best.summary, best.run)


def find_best_buffer(
    like: FleetAutoscaler, stage: Stage, bill: Bill, match_seconds: float, workers: int, on_run: Callable[[], object]
) -> BestBuffer | None:
    """Returns None if no buffer serves the usual target. Raises PolicyError."""
    stage = agones_stage(stage)
    with searching({AGONES: stage}, workers, on_run) as search:
        found = search.leanest_of_each(agones_families(like, stage, match_seconds), USUAL_TARGET)
    return cheapest(found, stage, bill, USUAL_TARGET)
