"""Makes the simulator's workloads from the periods of a record, and cuts them in two."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from heapq import merge
from itertools import accumulate, chain
from math import ceil

from autoscaler.simulation.recorded.period import Period
from autoscaler.simulation.workload import Opening, Workload
from autoscaler.traces.trace import Trace


def workload_of(period: Period, unseen: Sequence[tuple[float, float]], step: float) -> Workload:
    """Merges the real requests with the estimated ones. Demand is sampled about every `step` seconds, for charts."""
    first, groups = period.first, period.running()
    beyond = period.end + 1  # Nothing after the end is played, so it doesn't matter how much longer they stayed.
    seen = ((at, left - at) for at, left in zip(period.arrivals, period.departures, strict=True))
    arrivals, stays = array("d"), array("d")
    for at, stay in merge(seen, unseen):
        if at < period.end:
            arrivals.append(at)
            stays.append(max(0.0, min(stay, beyond - at)))
    running = [min(left, beyond) for left in chain.from_iterable(groups)]
    leaving = chain(running, map(sum, zip(arrivals, stays, strict=True)))
    servers = _demand(period, len(running), arrivals, leaving, step)
    opening = Opening(first.size, max(0, first.size - first.in_use - first.ready), [len(each) for each in groups])
    return Workload(servers, first.slots, running, arrivals, stays, opening)


def _demand(period: Period, running: int, arrivals: Iterable[float], leaving: Iterable[float], step: float) -> Trace:
    start, length = period.start, period.end - period.start
    count = ceil(length / step)
    changes = [running, *[0] * (count + 1)]
    for sign, times in ((1, arrivals), (-1, leaving)):
        for at in times:
            changes[min(count, int((at - start) / length * count)) + 1] += sign
    edges = [start + length * index / count for index in range(count)] + [period.end]
    return Trace(edges, [each / period.first.slots for each in accumulate(changes[:-1])])


def split(workloads: Sequence[Workload], share: float) -> tuple[list[Workload], list[Workload]]:
    """Returns the workloads of the first `share` of the time that is played, and those of the rest."""
    passed = [0.0, *accumulate(each.end - each.start for each in workloads)]
    index = bisect_left(passed, share * passed[-1]) - 1
    whole = workloads[index]
    # Neither part may be empty.
    at = max(whole.start + 0.5, min(whole.end - 0.5, whole.start + share * passed[-1] - passed[index]))
    first, servers = bisect_left(whole.arrivals, at), whole.servers
    arrivals, stays = whole.arrivals[:first], whole.stays[:first]
    before = Workload(servers.between(whole.start, at), whole.slots, whole.running, arrivals, stays, whole.opening)
    running = [left for left in chain(whole.running, map(sum, zip(arrivals, stays, strict=True))) if left > at]
    opening = Opening(ceil(len(running) / whole.slots), 0, ())
    arrivals, stays = whole.arrivals[first:], whole.stays[first:]
    after = Workload(servers.between(at, whole.end), whole.slots, running, arrivals, stays, opening)
    return [*workloads[:index], before], [after, *workloads[index + 1 :]]
