"""Turns a trace into requests, once, so that every autoscaler meets the same ones."""

import random
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from autoscaler.traces.trace import Trace, TraceError

MOST_REQUESTS = 30_000_000
# Given when a server is created and its number, this says how many seconds it takes to start.
StartupTimes = Callable[[float, int], float]


class Opening(NamedTuple):
    """Describes the real servers at the start of a recorded workload."""

    size: int
    starting: int
    # How many of the workload's `running` are on each server in use, in their order. The matchmaker seats the rest.
    seating: Sequence[int]


@dataclass(frozen=True)
class Workload:
    """Holds the requests of a simulation. Each is a match or, if a server has several `slots`, a player."""

    servers: Trace  # The servers that the demand would fill.
    slots: int
    running: list[float]  # When each of those already playing at the start leaves.
    arrivals: "array[float]"
    stays: "array[float]"
    opening: Opening | None = None

    @property
    def start(self) -> float:
        return self.servers.times[0]

    @property
    def end(self) -> float:
        return self.servers.times[-1]


def make_workload(servers: Trace, *, slots: int, match_seconds: float, seed: int) -> Workload:
    """Draw random requests, so that the number being served follows the trace, N.

    Stays are exponential, and arrivals are Poisson at the rate dN/dt + N / stay.
    """
    server_seconds = sum(
        (b - a) * (x + y) / 2 for (a, x), (b, y) in pairwise(zip(servers.times, servers.values, strict=True))
    )
    if (expected := slots * (server_seconds / match_seconds + max(servers.values))) > MOST_REQUESTS:
        raise TraceError(
            f"that is about {expected:,.0f} requests, and the limit is {MOST_REQUESTS:,}; "
            "shorten it with --last, or scale it with --peak-servers or --players-per-server"
        )
    draw = random.Random(seed).expovariate
    running = [servers.times[0] + draw(1 / match_seconds) for _ in range(round(slots * servers.values[0]))]
    arrivals, wait = array("d"), draw(1)
    for (start, low), (end, high) in pairwise(zip(servers.times, servers.values, strict=True)):
        slope = slots * (high - low) / (end - start)
        # Split the interval into pieces short enough for the rate to count as constant within each.
        pieces = max(1, min(1000, round((end - start) / 20)))
        length = (end - start) / pieces
        for piece in range(pieces):
            rate = max(0.0, slope + (slots * low + slope * (piece + 0.5) * length) / match_seconds)
            while wait < rate * length:
                arrivals.append(start + piece * length + wait / rate)
                wait += draw(1)
            wait -= rate * length
    return Workload(servers, slots, running, arrivals, array("d", (draw(1 / match_seconds) for _ in arrivals)))
