"""Compares the node-hours of Agones's buffers and of a pool on real player counts, with nodes that are slow."""

import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from math import inf

from autoscaler import load_objects
from autoscaler.simulation.replay import SimulationConfig
from autoscaler.simulation.search import first_that
from autoscaler.simulation.simulate import Scenario, simulate, source_of
from autoscaler.traces.csv_trace import read_csv
from tests.support.manifests import AGONES_KIND, adaptive, autoscaler, buffer, pool, set_autoscaler

# The days used.
TRACES = {"runescape": 3, "marathon": 4, "counter-strike-2": 3, "hypixel": 3}
# By the number of fleets: how long a node takes, and where the search for the best buffer starts.
CASES = {1: (180, 30), 12: (600, 9)}
PLACEHOLDERS = (4, 16, 32)
ALLOWED, UNBOUNDED = 0.001, {"maxReplicas": 5000}


def scenario_of(trace, fleets, most_missed=inf):
    config = SimulationConfig(30, node_startup_seconds=CASES[fleets][0], node_idle_seconds=600, most_missed=most_missed)
    return Scenario(TRACES[trace] * 86400, 500, config=config, match_cv=0.3, fleets=fleets)


def _rows(trace, fleets):
    source = source_of(read_csv(f"{os.environ['TRACES']}/{trace}.csv"), scenario_of(trace, fleets))

    def play(*objects, most_missed=inf):
        return simulate(load_objects(objects), source, scenario_of(trace, fleets, most_missed)).runs[0]

    def agones(size, **more):
        return autoscaler(buffer(size, **UNBOUNDED, **more), api_version=AGONES_KIND)

    usual = play(agones("20%", minReplicas=5))
    allowed = ALLOWED * usual.requests

    def leanest(start, *more):
        run_of = cache(lambda size: play(agones(size), *more, most_missed=allowed))
        size = 1 + first_that(lambda index: run_of(index + 1).missed <= allowed, 400, start - 1)
        return size, run_of(size)

    size, best = leanest(CASES[fleets][1])
    rows = {"Agones, 20%, at least 5": usual, f"Agones, the best buffer: {size}": best}
    with_placeholders = {}
    for number in PLACEHOLDERS:
        size, run = leanest(size, pool(headroom={"servers": number}))
        with_placeholders[f"Agones, {size} with {number} placeholders"] = run
    rows |= [min(with_placeholders.items(), key=lambda each: each[1].node_hours)]
    ours, auto = set_autoscaler(adaptive(**UNBOUNDED)), pool(headroom={"servers": "Auto"})
    rows["Adaptive on a set, no pool"] = play(ours)
    rows["Adaptive on a set, Auto"] = play(ours, auto)
    rows["Adaptive on a Fleet, Auto"] = play(autoscaler(adaptive(**UNBOUNDED)), auto)
    return rows


def measure():
    if not os.environ.get("TRACES"):
        print(f"nodes: not run; it needs TRACES=<folder with {', '.join(TRACES)} as CSV>")
        return
    print("Node-hours, how far they are over the floor, and the requests missed")
    with ProcessPoolExecutor() as processes:
        pending = {(trace, fleets): processes.submit(_rows, trace, fleets) for fleets in CASES for trace in TRACES}
        for (trace, fleets), rows in pending.items():
            floor = max(run.floor_node_hours for run in rows.result().values())
            print(f"{trace}, {fleets} fleets, a node takes {CASES[fleets][0]} s; the floor is {floor:,.0f}")
            for name, run in rows.result().items():
                over, missed = run.node_hours / run.floor_node_hours - 1, run.missed / run.requests
                print(f"  {name:36} {run.node_hours:7,.0f} {over:7.1%} {missed:7.3%}", flush=True)
