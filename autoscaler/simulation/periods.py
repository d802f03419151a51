"""Plays several workloads, with gaps between them, as one run. Nothing is played or counted in a gap."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import pairwise

import msgspec

from autoscaler.simulation.replay import Carried, Replay, SimulationConfig, interval_edges
from autoscaler.simulation.results import Run, Series
from autoscaler.simulation.workload import SimulatedWorkload
from crds.fleetautoscaler import FleetAutoscaler
from policies.targets import Target

# Servers that a window of `behavior` was keeping are taken to be still there after a gap as short as this.
_SHORT_GAP_SECONDS = 300
_COUNTS = "requests", "missed", "created", "removed", "cordons", "uncordons", "dropped"
_HOURS = "idle_server_hours", "server_hours", "floor_server_hours", "node_hours", "floor_node_hours"


class Intervals:
    """Divides the time from the first workload's start to the last one's end evenly, for a report's series."""

    def __init__(self, workloads: Sequence[SimulatedWorkload]) -> None:
        self.edges = interval_edges(*workloads)
        # For each workload: the interval that it starts in, and its own edges from there on.
        self._firsts: list[int] = []
        self.cuts: list[list[float]] = []
        for workload in workloads:
            first = bisect_right(self.edges, workload.start)
            last = bisect_left(self.edges, workload.end)
            self._firsts.append(first - 1)
            self.cuts.append([workload.start, *self.edges[first:last], workload.end])
        self._lengths = [[end - start for start, end in pairwise(cuts)] for cuts in self.cuts]
        # How much of each interval is played.
        self.seconds = self.totals(self._lengths)

    def totals(self, parts: Sequence[Sequence[float]]) -> list[float]:
        """Adds up the workloads' values, of which each has one between every two of its `cuts`."""
        totals = [0.0] * (len(self.edges) - 1)
        for first, values in zip(self._firsts, parts, strict=True):
            for index, value in enumerate(values, first):
                totals[index] += value
        return totals

    def means(self, parts: Sequence[Sequence[float]]) -> list[float]:
        """Averages such values over the time that is played. An interval with none of it gets 0."""
        weighted = []
        for values, lengths in zip(parts, self._lengths, strict=True):
            weighted.append([value * length for value, length in zip(values, lengths, strict=True)])
        totals = self.totals(weighted)
        return [round(total / time, 2) if time else 0.0 for total, time in zip(totals, self.seconds, strict=True)]


def play(
    autoscaler: FleetAutoscaler,
    target: Target,
    workloads: Sequence[SimulatedWorkload],
    config: SimulationConfig,
    on_interval: Callable[[], object] = lambda: None,
) -> Run:
    """Returns the whole run. Raises PolicyError if the policy has no answer for this target."""
    intervals = Intervals(workloads)
    carried = Carried()
    runs = []
    for index, (workload, cuts) in enumerate(zip(workloads, intervals.cuts, strict=True)):
        if workload.start - workloads[index - 1].end > _SHORT_GAP_SECONDS:
            carried = carried._replace(idle=0)
        replay = Replay(autoscaler, target, workload, config, carried)
        runs.append(replay.run(on_interval, cuts))
        if runs[-1].missed > config.most_missed:
            return runs[-1]
        carried = replay.carry_on()
    totals = {name: round(sum(getattr(run, name) for run in runs), config.hour_digits) for name in _COUNTS + _HOURS}
    parts = [run.series for run in runs if run.series]
    series = Series(
        size=intervals.means([part.size for part in parts]),
        spare=intervals.means([part.spare for part in parts]),
        missed=list(map(int, intervals.totals([part.missed for part in parts]))),
        nodes=intervals.means([part.nodes for part in parts]),
    )
    waits = carried.waits.figures(totals["requests"]) if carried.waits and runs[0].wait_seconds else None
    return msgspec.structs.replace(runs[0], series=series, wait_seconds=waits, **totals)
