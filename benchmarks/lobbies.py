"""Measures what a lobby fleet costs above the floor, which is its players over the slots of a server."""

import os
from dataclasses import dataclass
from functools import cache
from itertools import product

from autoscaler import load_objects
from autoscaler.simulation.matchmaker import Matchmaker
from autoscaler.simulation.replay import SimulationConfig
from autoscaler.simulation.results import Run
from autoscaler.simulation.simulate import Scenario, simulate
from autoscaler.simulation.tune import first_that
from autoscaler.traces.csv_trace import read_csv
from autoscaler.traces.trace import Trace
from tests.support.manifests import adaptive, counter, game_set, set_autoscaler

# The days used, from the end of each trace.
TRACES = {"runescape": 3, "marathon": 4, "counter-strike-2": 3}
# A day at the peak, throughout.
STEADY = "steady"
DAYS = TRACES | {STEADY: 1}


@dataclass(frozen=True)
class Lobby:
    """Describes a fleet of lobbies and its players."""

    matchmaker: Matchmaker
    slots: int = 50
    peak_players: int = 5000
    stay_seconds: float = 1800
    startup_seconds: float = 60
    seed: int = 0

    def play(self, trace: str, scaler: dict) -> Run:
        scenario = Scenario(
            last_seconds=DAYS[trace] * 86400,
            peak_servers=self.peak_players // self.slots,
            match_seconds=self.stay_seconds,
            seed=self.seed,
            config=SimulationConfig(self.startup_seconds, matchmaker=self.matchmaker),
        )
        inventory = load_objects([scaler, game_set(capacity=self.slots)])
        players = Trace([0, 86400], [1, 1]) if trace == STEADY else read_csv(f"{os.environ['TRACES']}/{trace}.csv")
        (run,) = simulate(inventory, players, scenario).runs
        assert run.error is None, run.error
        return run


def fixed(size: int, **spec: object) -> dict:
    return set_autoscaler(counter(size, maxCapacity=10**7), **spec)


ROWS = {
    "spread, buffer of 150": (Lobby(Matchmaker.spread), fixed(150)),
    "spread, 150, surplus": (Lobby(Matchmaker.spread), fixed(150, retire={"surplus": True})),
    "pack, buffer of 150": (Lobby(Matchmaker.pack), fixed(150)),
    "pack, 150, surplus": (Lobby(Matchmaker.pack), fixed(150, retire={"surplus": True})),
}


def show(trace: str, name: str, run: Run) -> None:
    over, missed = run.server_hours / run.floor_server_hours - 1, run.missed / run.requests
    per_minute = (run.cordons + run.uncordons) / (DAYS[trace] * 1440)
    writes = f"{run.cordons} cordons, {run.uncordons} uncordons: {per_minute:.2f} a minute" if run.cordons else ""
    print(f"  {trace:17} {name:28} {run.server_hours:8,.1f} {over:7.2%} {missed:7.3%}  {writes}", flush=True)


def _has_traces(benchmark: str) -> bool:
    if os.environ.get("TRACES"):
        print("Server-hours, their excess over the floor, and the share of players missed")
        return True
    print(f"{benchmark}: not run; it needs TRACES=<folder with {', '.join(TRACES)} as CSV>")
    return False


def measure() -> None:
    if _has_traces("lobbies"):
        for trace in TRACES:
            for name, (lobby, scaler) in ROWS.items():
                show(trace, name, lobby.play(trace, scaler))
        lobby, scaler = ROWS["spread, 150, surplus"]
        show(STEADY, "spread, 150, surplus", lobby.play(STEADY, scaler))


def compare(trace: str, lobby: Lobby) -> None:
    """Prints Adaptive at its default target, and the smallest fixed buffer that meets that target."""
    with_buffer = cache(lambda size: lobby.play(trace, fixed(size)))

    def meets(index: int) -> bool:
        run = with_buffer(index + 1)
        return run.missed <= run.requests / 1000

    index = first_that(meets, lobby.peak_players, 7 if lobby.matchmaker == Matchmaker.spread else 26)
    assert index is not None
    show(trace, f"{lobby.matchmaker}, buffer of {index + 1}", with_buffer(index + 1))
    ours = set_autoscaler(adaptive(key="players", maxReplicas=10**5))
    show(trace, f"{lobby.matchmaker}, Adaptive", lobby.play(trace, ours))


def adaptive_against_fixed() -> None:
    if _has_traces("adaptive-lobbies"):
        for trace, matchmaker in product(TRACES, Matchmaker):
            compare(trace, Lobby(matchmaker))
