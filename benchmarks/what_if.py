"""Measures how long the what-if command takes, from starting the process to its exit, and how that grows."""

import compileall
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from policies.wording import counted
from tests.support.lobbies import NOW
from tests.support.manifests import autoscaler, buffer, counter, fleet, pool, server
from tests.support.retiring_fleets import RULES, retiring_fleet

EXAMPLE = Path(__file__).parent.parent / "examples" / "lobby"
SERVERS = 50_000
POOL_MEMBERS = 1_000
# Ten times the input may cost this many times as much.
MAX_GROWTH = 12
# With this, a server is about as large as a real one: 2.8 KB without indentation.
POD = {
    "spec": {
        "containers": [
            {
                "name": "game",
                "image": "registry.example/game:1",
                "env": [{"name": f"SETTING_{index}", "value": f"value-{index}" * 3} for index in range(38)],
            }
        ]
    }
}


def dump(fleets):
    """Return a cluster's objects as `kubectl get -o json` prints them. Four servers in five are Allocated."""
    items = []
    for number in range(fleets):
        name = f"fleet-{number}"
        policy = counter("10%", minCapacity=1, maxCapacity=10**7)
        items += [fleet(SERVERS // fleets, name, capacity=10), autoscaler(policy, name, fleetName=name)]
    for index in range(SERVERS):
        state, count = ("Ready", 0) if index // fleets % 5 == 0 else ("Allocated", index % 3 + 8)
        owner, created = f"fleet-{index % fleets}", "2026-01-01T00:00:00Z"
        item = server(
            f"s-{index}",
            state,
            f"node-{index % 2003}",
            count=count,
            capacity=10,
            owner=owner,
            creationTimestamp=created,
        )
        items.append(item | {"spec": {"template": POD}})
    return json.dumps({"apiVersion": "v1", "items": items, "kind": "List"}, indent=4)


def pooled(members):
    """Return a pool whose budget is half of what its autoscalers ask for. Each Fleet has five servers."""
    items = [pool(maxServers=4 * members)]
    for number in range(members):
        name = f"fleet-{number}"
        items += [fleet(5, name), autoscaler(buffer(6), name, fleetName=name)]
        for index, state in enumerate(["Allocated"] * 2 + ["Ready"] * 3):
            items.append(server(f"{name}-{index}", state, f"node-{number // 5}", owner=name))
    return items


def _cpu_seconds(items, path):
    """Return the least CPU time of three runs. Other work on the machine adds to it less than to the clock's."""
    path.write_text(json.dumps({"apiVersion": "v1", "items": items, "kind": "List"}))
    command = [sys.executable, "-m", "autoscaler", "what-if", "-f", path, "--at", NOW.isoformat()]
    seconds = []
    for _ in range(3):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return min(seconds)


def _growth(label, items_for, size, path):
    small = _cpu_seconds(items_for(size // 10), path)
    large = _cpu_seconds(items_for(size), path)
    verdict = "" if large <= MAX_GROWTH * small else f", OVER {MAX_GROWTH}"
    print(f"  {label:44} {small:.2f} s and {large:.2f} s, {large / small:.1f} times{verdict}", flush=True)


def measure_growth():
    print(f"what-if's CPU time on {SERVERS // 10:,} and {SERVERS:,} servers")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "dump.json"
        for rule in RULES:
            _growth(f"a Fleet, {rule}", partial(retiring_fleet, rule=rule), SERVERS, path)
        _growth("a set, every rule", partial(retiring_fleet, rule="every rule", on_a_set=True), SERVERS, path)
        print(f"what-if's CPU time on {POOL_MEMBERS // 10:,} and {POOL_MEMBERS:,} autoscalers")
        _growth("a pool at its budget", pooled, POOL_MEMBERS, path)


def _time(label, path, runs):
    seconds = []
    for _ in range(runs):
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "autoscaler", "what-if", "-f", path], check=True, capture_output=True)
        seconds.append(time.perf_counter() - started)
    print(f"  {label:44} median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s of {runs}")


def measure():
    print("what-if")
    for package in ("autoscaler", "crds", "policies"):  # pip also compiles them on install.
        compileall.compile_dir(EXAMPLE.parents[1] / package, quiet=1)
    _time("examples/lobby", EXAMPLE, 11)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "dump.json"
        for fleets in (1, 500):
            path.write_text(dump(fleets))
            os.sync()  # Flush now, or the disk write would compete with what is measured.
            _time(f"{SERVERS:,} servers in {counted(fleets, 'fleet')}, {path.stat().st_size / 1e6:.0f} MB", path, 5)
    measure_growth()
