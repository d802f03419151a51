"""Defines a simulation's report. Without the series, it is also the `-o json` document."""

import msgspec

from autoscaler.simulation.matchmaker import Matchmaker
from crds.parsing.problems import Problem


class _Struct(msgspec.Struct, rename="camel"):
    pass


class Series(_Struct):
    """Holds one value for each of the report's `times`: a mean over that interval, or for `missed` a total."""

    size: list[float] = []
    spare: list[float] = []
    missed: list[int] = []
    nodes: list[float] = []


class WaitSeconds(_Struct):
    """Holds the quantiles of the wait, over all requests. One that is never served counts with its wait so far."""

    p50: float
    p95: float
    p99: float
    max: float


class Run(_Struct):
    api_version: str
    kind: str
    namespace: str
    name: str
    policy: str = ""
    requests: int = 0
    missed: int = 0
    idle_server_hours: float = 0.0
    server_hours: float = 0.0
    # What the requests that were served would have used, if every server had been full.
    floor_server_hours: float = 0.0
    node_hours: float = 0.0
    created: int = 0
    removed: int = 0
    # Under `retire`: the cordons written and lifted, and the players that its deadline dropped.
    cordons: int = 0
    uncordons: int = 0
    dropped: int = 0
    # None unless a price was given.
    cost: float | None = None
    warnings: list[str] = []
    # With an error there are no figures and no series.
    error: str | None = None
    series: Series | None = None
    # The floor in nodes, if every node had been full too.
    floor_node_hours: float = 0.0
    # The FleetPool that it was played in.
    pool: str | None = None
    # At this rate for 730 hours. None unless a price was given.
    cost_per_month: float | None = None
    # What it saves against the baseline, and against the best Agones buffer. None where there is none.
    saving: "Saving | None" = None
    saving_against_best_buffer: "Saving | None" = None
    # None unless requests queue.
    wait_seconds: WaitSeconds | None = None


class Saving(_Struct):
    """Holds how much less a run takes than another. Each figure is negative if it takes more."""

    # Of the cost, or with no price of the node-hours.
    share: float
    node_hours_per_month: float
    per_month: float | None


class BestBuffer(_Struct):
    """Holds the cheapest Agones autoscaler that serves the target share of requests, found with hindsight."""

    target_success: str
    summary: str
    run: Run
    # Where the fleets are uneven, the buffer of each, from the largest fleet to the smallest.
    buffers: list[int] | None = None


class SimulationReport(_Struct):
    runs: list[Run]
    # What was simulated and assumed, in sentences.
    notes: list[str] = []
    # The start of each interval, in seconds since 1970: at most 720 of them, evenly spaced.
    times: list[float] = []
    # Servers that the trace calls for in each interval.
    demand: list[float] = []
    errors: list[Problem] = []
    matchmaker: Matchmaker = Matchmaker.pack
    # The places in `times` of the intervals that a record says nothing of. Every series has 0 there.
    unobserved: list[int] = []
    # The run that savings are counted against.
    baseline: str | None = None
    best_buffer: BestBuffer | None = None

    @property
    def ok(self) -> bool:
        return not self.errors and all(run.error is None for run in self.runs)
