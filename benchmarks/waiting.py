"""Compares Agones's best buffers with autoscalers that are told who waits, by running `fleetscale simulate`."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean

from tests.support.manifests import AGONES_KIND, adaptive, autoscaler, buffer, every, pool, set_autoscaler

# The days used, and how far Agones's best buffers are over the floor in an independent model.
TRACES = {"runescape": (3, 0.330), "marathon": (4, 0.364), "counter-strike-2": (3, 0.352), "hypixel": (3, None)}
SERVERS = ["--match-cv=0.3", "--startup=30s"]
MODEL = [*SERVERS, "--peak-servers=500", "--node-startup=3m"]
UNEVEN = ["--fleets=60", "--fleet-skew=1.5"]
UNBOUNDED = {"maxReplicas": 5000}

# Requests a second before a surge, how long it lasts, and how many times as many it brings.
USUAL_RATE = 0.2
SURGE_SECONDS = 300
SURGES = (3, 5, 20)
SURGE_SEEDS = range(5)


def ours(wait="45s", on_set=True):
    """Returns the one configuration of every row."""
    policy = adaptive(maxWait=wait, **UNBOUNDED)
    return [set_autoscaler(policy) if on_set else autoscaler(policy), pool(headroom={"servers": "Auto"})]


def simulate(objects, trace_file, *flags):
    """Runs the command, and returns its JSON, with the CPU time of all its processes as `cpuSeconds`."""
    command = [sys.executable, "-m", "autoscaler", "simulate", "-f", "-", "--trace", trace_file, "-o", "json", *flags]
    manifests = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    before = os.times()
    done = subprocess.run(command, input=manifests, capture_output=True, text=True, check=False)
    after = os.times()
    if done.returncode:
        raise RuntimeError(done.stdout + done.stderr)
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return json.loads(done.stdout) | {"cpuSeconds": cpu, "seconds": after.elapsed - before.elapsed}


def on_trace(objects, trace, *flags, last=None):
    last = last or f"{TRACES[trace][0]}d"
    return simulate(objects, f"{os.environ['TRACES']}/{trace}.csv", *MODEL, f"--last={last}", *flags)


def default_row(trace, seed=0, last=None, on_set=True):
    """Returns our run on 60 uneven fleets with 45 s of patience."""
    return on_trace(ours(on_set=on_set), trace, *UNEVEN, "--wait=45s", f"--seed={seed}", last=last)["runs"][0]


def _show(name, run, remark=""):
    over = run["nodeHours"] / run["floorNodeHours"] - 1
    late = run["missed"] / run["requests"]
    waits = "".join(f"{run['waitSeconds'][key]:7.1f}" for key in ("p50", "p95", "p99", "max"))
    print(f"  {name:24} {run['nodeHours']:7,.0f} {over:7.1%} {late:7.3%} {waits}  {remark}".rstrip(), flush=True)


def case(trace, wait="45s", fleets=UNEVEN, seed=0):
    """Prints Agones's best, and ours on a set and on a Fleet."""
    flags = [*fleets, f"--wait={wait}", f"--seed={seed}"]
    report = on_trace(ours(wait), trace, *flags, "--best-buffer")
    took = f"{report['seconds']:.0f} s with the search, and {report['cpuSeconds']:.0f} s of CPU"
    print(f"{trace}, {'60 uneven fleets' if fleets else 'one fleet'}, {wait} of patience: {took}")
    best = report["bestBuffer"]
    reference = TRACES[trace][1] if fleets and wait == "45s" else None
    _show(
        "Agones's best", best["run"], best["summary"] + (f"; the other model has {reference:.1%}" if reference else "")
    )
    on_fleet = on_trace(ours(wait, on_set=False), trace, *flags)
    for name, run in (("Ours, on a set", report["runs"][0]), ("Ours, on a Fleet", on_fleet["runs"][0])):
        _show(name, run, f"saves {1 - run['nodeHours'] / best['run']['nodeHours']:.1%}")


def _surge_trace(times):
    """Returns a trace whose only requests are those of the surge. It goes on until any line has been served."""
    match_seconds = 1200
    # The simulator draws requests at the rate N / match_seconds + lead * dN/dt.
    lead = (1 + 0.3**2) / 2
    start = 1_800_000_000
    in_use = USUAL_RATE * match_seconds
    rows = ["time,servers"]
    for second in range(SURGE_SECONDS + 1):
        rows.append(f"{start + second},{in_use:.4f}")
        in_use += (times * USUAL_RATE - in_use / match_seconds) / lead
    return "\n".join([*rows, f"{start + SURGE_SECONDS + 1},0", f"{start + 3600},0"])


def surges():
    rows = {
        "Agones, a buffer of 15": autoscaler(buffer(15, **UNBOUNDED), "a", api_version=AGONES_KIND, sync=every(2)),
        "Told, a buffer of 15": autoscaler(buffer(15, **UNBOUNDED), "b"),
        "Told, Adaptive": autoscaler(adaptive(**UNBOUNDED), "c"),
        "Told, maxWait 45s": autoscaler(adaptive(maxWait="45s", **UNBOUNDED), "d"),
    }
    cells = {name: [] for name in rows}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "surge.csv")
        for times in SURGES:
            path.write_text(_surge_trace(times))
            reports = [simulate([*rows.values()], path, *SERVERS, "--wait=45s", f"--seed={s}") for s in SURGE_SEEDS]
            for place, name in enumerate(rows):
                waits = [report["runs"][place]["waitSeconds"] for report in reports]
                median, longest = (fmean(wait[key] for wait in waits) for key in ("p50", "max"))
                cells[name].append(f"{median:,.0f} s, {longest:,.0f} s")
    print(f"The median and longest wait (mean of the seeds) in a surge of {', '.join(map(str, SURGES))} times")
    for name, row in cells.items():
        print(f"  {name:24}", *(f"{cell:>18}" for cell in row), flush=True)


def measure():
    surges()
    if not os.environ.get("TRACES"):
        print(f"waiting: the costs are not run; they need TRACES=<folder with {', '.join(TRACES)} as CSV>")
        return
    print("Node-hours, how far they are over the floor, the requests that were late, and the waits: p50 p95 p99 max")
    for trace in TRACES:
        case(trace)
    case("runescape", wait="5s")
    case("runescape", fleets=[])
