"""Turns a trace into requests, once, so that every autoscaler meets the same ones."""

import random
from array import array
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from typing import NamedTuple

from autoscaler.traces.trace import Trace, TraceError
from crds.fleetautoscaler import FleetAutoscaler

MAX_REQUESTS = 30_000_000
_MIN_CV = 0.001
# Given when a server is created and its number, this says how many seconds it takes to start.
StartupTimes = Callable[[float, int], float]

# So many real orders and removals show when the ticks came, and those of one tick come within this time.
_MAX_MOMENTS = 200
_TICK_SECONDS = 0.25


class Opening(NamedTuple):
    """Describes the real servers at the start of a recorded workload."""

    size: int
    starting: int
    # How many of the workload's `running` are on each server in use, in their order. The matchmaker seats the rest.
    players_by_server: Sequence[int]
    # When servers were then really asked for, and when idle ones were removed.
    orders: Sequence[float] = ()
    removals: Sequence[float] = ()

    def last_tick(self, autoscaler: FleetAutoscaler, now: float) -> float:
        """Returns when an autoscaler last ticked, if it ticks in step with the real one.

        Any autoscaler shrinks only on its ticks, and Agones's also grows only then. So those moments crowd together
        at one place in the sync period.
        """
        period = autoscaler.sync_seconds
        moments = [*self.removals[:_MAX_MOMENTS], *(self.orders[:_MAX_MOMENTS] if autoscaler.is_agones_kind else ())]
        places = sorted((moment - now) % period for moment in moments)
        if not places:
            return now
        twice_round = [*places, *(place + period for place in places)]
        crowds = [bisect_right(twice_round, place + _TICK_SECONDS) - index for index, place in enumerate(places)]
        return now - (-places[crowds.index(max(crowds))] % period)


@dataclass(frozen=True)
class SimulatedWorkload:
    """Holds the requests of a simulation. Each is a match or, if a server has several `slots`, a player."""

    servers: Trace  # The servers that the demand would fill.
    slots: int
    running: list[float]  # When each of those already playing at the start leaves.
    arrivals: "array[float]"
    stays: "array[float]"
    opening: Opening | None = None
    # If several fleets share the demand: the one that each arrival asks.
    fleets: int = 1
    asked: "array[int] | None" = None
    # Each fleet's share of the demand, the largest first. It is empty if they are even.
    shares: Sequence[float] = ()

    def part_of(self, whole: float, fleet: int) -> float:
        """Returns one fleet's share of an amount."""
        return whole * self.shares[fleet] if self.shares else whole / self.fleets

    def range_of(self, count: int, fleet: int) -> range:
        """Returns one fleet's share of so many things, such that the fleets' shares add up to them all."""
        first = round(sum(self.part_of(count, earlier) for earlier in range(fleet)))
        last = round(sum(self.part_of(count, earlier) for earlier in range(fleet + 1)))
        return range(first, last)

    def running_on(self, fleet: int) -> list[float]:
        """Returns one fleet's part of `running`."""
        if not self.shares:
            return self.running[fleet :: self.fleets]
        return [self.running[place] for place in self.range_of(len(self.running), fleet)]

    @property
    def start(self) -> float:
        return self.servers.times[0]

    @property
    def end(self) -> float:
        return self.servers.times[-1]


def make_workload(
    servers: Trace,
    *,
    slots: int,
    match_seconds: float,
    seed: int,
    match_cv: float = 1.0,
    batch_seconds: float = 0.0,
    fleets: int = 1,
    fleet_skew: float = 0.0,
) -> SimulatedWorkload:
    """Draws random requests, so that the number being served follows the trace, N.

    Stays have a gamma distribution, which for a `match_cv` of 1 is exponential. Arrivals are Poisson at the rate
    N / stay + dN/dt * (1 + cv²) / 2. With `batch_seconds`, each waits for the next round of its fleet's matchmaker.
    Fleet k, counted from 1, gets a share of them that goes as 1 / k ** `fleet_skew`.
    """
    samples = list(zip(servers.times, servers.values, strict=True))
    server_seconds = sum((end - start) * (low + high) / 2 for (start, low), (end, high) in pairwise(samples))
    expected = slots * (server_seconds / match_seconds + max(servers.values))
    if expected > MAX_REQUESTS:
        raise TraceError(
            f"that is about {expected:,.0f} requests, and the limit is {MAX_REQUESTS:,}; "
            "shorten it with --last, or scale it with --peak-servers or --players-per-server"
        )
    chance = random.Random(seed)
    lengths = _Lengths(chance, match_seconds, match_cv)
    running = [servers.times[0] + lengths.rest() for _ in range(round(slots * servers.values[0]))]
    lead = (1 + match_cv**2) / 2
    arrivals = array("d")
    # The time to the next arrival, at a rate of 1.
    wait = chance.expovariate(1)
    for (start, low), (end, high) in pairwise(samples):
        slope = slots * (high - low) / (end - start)
        # Split the interval into pieces short enough for the rate to count as constant within each.
        pieces = max(1, min(1000, round((end - start) / 20)))
        length = (end - start) / pieces
        for piece in range(pieces):
            rate = max(0.0, slope * lead + (slots * low + slope * (piece + 0.5) * length) / match_seconds)
            while wait < rate * length:
                arrivals.append(start + piece * length + wait / rate)
                wait += chance.expovariate(1)
            wait -= rate * length
    stays = array("d", (lengths.whole() for _ in arrivals))
    shares = _shares(fleets, fleet_skew)
    asked = array("H", chance.choices(range(fleets), shares or None, k=len(arrivals))) if fleets > 1 else None
    if batch_seconds:
        arrivals, asked = _in_rounds(arrivals, asked, servers.times[0], batch_seconds, fleets)
    return SimulatedWorkload(servers, slots, running, arrivals, stays, None, fleets, asked, shares)


def _shares(fleets: int, skew: float) -> list[float]:
    """Returns no shares if they are even."""
    if fleets == 1 or not skew:
        return []
    weights = [rank**-skew for rank in range(1, fleets + 1)]
    total = sum(weights)
    return [weight / total for weight in weights]


@dataclass(frozen=True)
class _Lengths:
    """Draws the lengths of stays."""

    chance: random.Random
    mean: float
    cv: float

    def whole(self, more_shape: int = 0) -> float:
        if self.cv == 1:
            return self.chance.expovariate(1 / self.mean)
        if self.cv < _MIN_CV:
            return self.mean
        return self.chance.gammavariate(self.cv**-2 + more_shape, self.mean * self.cv**2)

    def rest(self) -> float:
        """Returns what is left of a match that is under way. A long one is likelier to be."""
        return self.whole() if self.cv == 1 else self.chance.random() * self.whole(more_shape=1)


def _in_rounds(
    arrivals: "array[float]", asked: "array[int] | None", start: float, seconds: float, fleets: int
) -> "tuple[array[float], array[int] | None]":
    """Puts each arrival off until its fleet's next round. The fleets' rounds are evenly staggered."""

    def round_of(at: float, fleet: int) -> float:
        return start + seconds * (ceil((at - start) / seconds - fleet / fleets) + fleet / fleets)

    if asked is None:
        return array("d", (round_of(at, 0) for at in arrivals)), None
    both = sorted(zip(map(round_of, arrivals, asked), asked, strict=True))
    return array("d", (at for at, _ in both)), array("H", (fleet for _, fleet in both))
