"""Makes the simulator's workloads from the periods of a record, and cuts them in two."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain
from math import ceil

from autoscaler.simulation.recorded.period import Period
from autoscaler.simulation.workload import Opening, SimulatedWorkload
from autoscaler.traces.trace import Trace


def workload_of(period: Period, requests: Iterable[tuple[float, float]], step: float) -> SimulatedWorkload:
    """Takes each request's time and stay, in order. Demand is sampled about every `step` seconds, for charts."""
    first = period.first
    groups = period.running()
    beyond = period.end + 1  # Nothing after the end is played, so it doesn't matter how much longer they stayed.
    arrivals = array("d")
    stays = array("d")
    for at, stay in requests:
        if at < period.end:
            arrivals.append(at)
            stays.append(max(0.0, min(stay, beyond - at)))
    running = [min(left, beyond) for left in chain.from_iterable(groups)]
    leaving = chain(running, map(sum, zip(arrivals, stays, strict=True)))
    servers = _demand(period, len(running), arrivals, leaving, step)
    starting = max(0, first.size - first.in_use - first.ready)
    orders = [ordered_at for ordered_at, _ in period.startups]
    opening = Opening(first.size, starting, [len(group) for group in groups], orders, period.removals)
    return SimulatedWorkload(servers, first.slots, running, arrivals, stays, opening)


def _demand(period: Period, running: int, arrivals: Iterable[float], leaving: Iterable[float], step: float) -> Trace:
    """Returns the servers that the players would fill, over time."""
    start = period.start
    length = period.end - period.start
    count = ceil(length / step)
    changes = [running, *[0] * (count + 1)]
    for sign, times in ((1, arrivals), (-1, leaving)):
        for at in times:
            changes[min(count, int((at - start) / length * count)) + 1] += sign
    edges = [start + length * index / count for index in range(count)] + [period.end]
    return Trace(edges, [players / period.first.slots for players in accumulate(changes[:-1])])


def split(
    workloads: Sequence[SimulatedWorkload], share: float
) -> tuple[list[SimulatedWorkload], list[SimulatedWorkload]]:
    """Returns the workloads of the first `share` of the time that is played, and those of the rest."""
    passed = [0.0, *accumulate(workload.end - workload.start for workload in workloads)]
    index = bisect_left(passed, share * passed[-1]) - 1
    whole = workloads[index]
    # Neither part may be empty.
    at = max(whole.start + 0.5, min(whole.end - 0.5, whole.start + share * passed[-1] - passed[index]))
    before, after = _cut(whole, at)
    return [*workloads[:index], before], [after, *workloads[index + 1 :]]


def _cut(whole: SimulatedWorkload, at: float) -> tuple[SimulatedWorkload, SimulatedWorkload]:
    count = bisect_left(whole.arrivals, at)
    servers = whole.servers.between(whole.start, at)
    before = SimulatedWorkload(
        servers, whole.slots, whole.running, whole.arrivals[:count], whole.stays[:count], whole.opening
    )

    departures = chain(whole.running, map(sum, zip(before.arrivals, before.stays, strict=True)))
    running = [left for left in departures if left > at]
    opening = Opening(ceil(len(running) / whole.slots), 0, ())
    servers = whole.servers.between(at, whole.end)
    return before, SimulatedWorkload(
        servers, whole.slots, running, whole.arrivals[count:], whole.stays[count:], opening
    )
