"""Measures the simulator's speed, and compares Adaptive with Agones's buffers on real player counts."""

import os
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from autoscaler import load_objects
from autoscaler.simulation.replay import SimulationConfig
from autoscaler.simulation.simulate import Scenario, simulate
from autoscaler.simulation.tune import tune
from autoscaler.traces.csv_trace import read_csv
from autoscaler.traces.trace import Trace
from tests.support.manifests import AGONES_KIND, adaptive, autoscaler, buffer, pool, set_autoscaler

EXAMPLE = Path(__file__).parent.parent / "examples/players.csv"
UNBOUNDED = {"maxReplicas": 100_000}
SEEDS = (0, 1, 2)
# The hours used, and the smallest Agones buffers that miss 0.1%, found with hindsight by an independent model.
TRACES = {"runescape": (72, 40, "10%"), "marathon": (125, 42, "38%"), "counter-strike-2": (168, 39, "10%")}


def _timed(label, work):
    started = time.perf_counter()
    work()
    print(f"  {label:56} {time.perf_counter() - started:5.1f} s", flush=True)


def speed():
    days = read_csv(str(EXAMPLE))
    times = range(0, 7 * 86400 + 1, 600)
    week = Trace(times, [days.at(days.times[0] + each % (3 * 86400)) for each in times])
    config = SimulationConfig(30, node_startup_seconds=180, node_idle_seconds=600)
    ours = set_autoscaler(adaptive(**UNBOUNDED)), pool(headroom={"servers": "Auto"})
    print("A week, with nodes")
    for peak, fleets in ((500, 1), (5000, 1), (500, 12)):
        scenario = Scenario(peak_servers=peak, config=config, match_cv=0.3, fleets=fleets)
        theirs = (autoscaler(buffer(peak // 16 // fleets + 6, **UNBOUNDED), api_version=AGONES_KIND),)
        for name, objects in (("Agones's Buffer", theirs), ("Adaptive on a set, in a pool", ours)):
            _timed(f"{name}, peak {peak}, {fleets} fleets", partial(simulate, load_objects(objects), week, scenario))
    scenario = Scenario(peak_servers=500, config=config, match_cv=0.3, workers=os.cpu_count())
    for name, objects in (("no pool", ours[:1]), ("in a pool", ours)):
        _timed(f"tune, peak 500, {name}", partial(tune, load_objects(objects), week, scenario))


def _one(case):
    trace, scaler, peak, startup, seed = case
    scenario = Scenario(TRACES[trace][0] * 3600, peak, seed=seed, config=SimulationConfig(startup))
    return simulate(load_objects([scaler]), read_csv(f"{os.environ['TRACES']}/{trace}.csv"), scenario).runs[0]


def savings():
    if not os.environ.get("TRACES"):
        print(f"adaptive: not run; it needs TRACES=<folder with {', '.join(TRACES)} as CSV>")
        return
    ours = set_autoscaler(adaptive(**UNBOUNDED))
    print("Idle server-hours (mean of the seeds), and requests missed (each seed)")
    with ProcessPoolExecutor() as pool:
        for trace, (_, integer, percent) in TRACES.items():
            rows = {
                f"Agones, buffer {integer}": (autoscaler(buffer(integer), api_version=AGONES_KIND), 500, 60),
                f"Agones, buffer {percent}": (
                    autoscaler(buffer(percent, minReplicas=5), api_version=AGONES_KIND),
                    500,
                    60,
                ),
                "Adaptive on a set": (ours, 500, 60),
                "Adaptive on a Fleet": (autoscaler(adaptive(**UNBOUNDED)), 500, 60),
                "Set, peak 20": (ours, 20, 60),
                "Set, 5 min start-up": (ours, 500, 300),
                "Set, peak 5,000": (ours, 5000, 60),
            }
            pending = {
                name: [pool.submit(_one, (trace, *row, seed)) for seed in SEEDS[: 1 if row[1] > 500 else None]]
                for name, row in rows.items()
            }
            for name, futures in pending.items():
                runs = [each.result() for each in futures]
                idle = sum(run.idle_server_hours for run in runs) / len(runs)
                print(f"  {trace:17} {name:21} {idle:8,.0f}  {' '.join(f'{r.missed / r.requests:.3%}' for r in runs)}")
