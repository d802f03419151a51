"""Compares the node-hours of Agones's best buffers and of a pool that is told who waits, through `simulate`."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.manifests import adaptive, autoscaler, pool, set_autoscaler

# The days used.
TRACES = {"runescape": 3, "marathon": 4, "counter-strike-2": 3, "hypixel": 3}
MODEL = ["--peak-servers=500", "--match-cv=0.3", "--startup=30s", "--node-startup=3m"]
UNEVEN = ["--fleets=60", "--fleet-skew=1.5"]


def ours(wait="45s", on_set=True):
    """Returns the one configuration that every row uses."""
    policy = adaptive(maxWait=wait, maxReplicas=5000)
    return [set_autoscaler(policy) if on_set else autoscaler(policy), pool(headroom={"servers": "Auto"})]


def simulate(objects, trace_file, *flags):
    """Runs the command, and returns its JSON with the CPU time that it took as `cpuSeconds`."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input.json")
        path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        command = [sys.executable, "-m", "autoscaler", "simulate", "-f", path, "--trace", trace_file, "-o", "json"]
        before = os.times()
        done = subprocess.run([*command, *flags], capture_output=True, text=True, check=False)
        after = os.times()
    if done.returncode:
        raise RuntimeError(done.stdout + done.stderr)
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return json.loads(done.stdout) | {"cpuSeconds": seconds}


def over_floor(run):
    return run["nodeHours"] / run["floorNodeHours"] - 1


def default_row(trace, seed=0, last=None, on_set=True):
    """Returns our run on 60 uneven fleets with 45 s of patience."""
    flags = [*MODEL, *UNEVEN, "--wait=45s", f"--seed={seed}", f"--last={last or f'{TRACES[trace]}d'}"]
    return simulate(ours(on_set=on_set), f"{os.environ['TRACES']}/{trace}.csv", *flags)["runs"][0]
