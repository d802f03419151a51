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

    @property
    def ok(self) -> bool:
        return not self.errors and all(run.error is None for run in self.runs)
