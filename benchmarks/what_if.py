"""Measures how long the what-if command takes, from starting the process to its exit."""

import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from policies.wording import counted
from tests.support.manifests import autoscaler, counter, fleet, server

EXAMPLE = Path(__file__).parent.parent / "examples" / "lobby"
SERVERS = 50_000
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
