"""Measures the real controller, on one core, against a replayed stream of tens of thousands of servers."""

import asyncio
import json
import os
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp

from autoscaler.sandbox.control_plane import answers
from autoscaler.sandbox.process import LOOPBACK, Process, free_ports
from benchmarks.replay_stand_in import EACH_FLEET
from tests.support.installed import bare_controller
from tests.support.usage import cpu_seconds, megabytes, metric

EVENTS = 100_000


async def _replay(session, controller, rate):
    """Replay events, and return how many were handled a second and the microseconds of CPU for each.

    The CPU time includes the scrapes that check whether the controller is done.
    """

    def handled():
        return metric(controller, "fleetscale_watch_events_total", resource="gameservers.agones.dev")

    before = await handled()
    cpu = cpu_seconds(controller)
    async with session.post("/replay", params={"events": EVENTS, "rate": rate}) as response:
        started = (await response.json())["started"]
    while await handled() < before + EVENTS:
        await asyncio.sleep(0.2)
    return EVENTS / (time.monotonic() - started), 1e6 * (cpu_seconds(controller) - cpu) / EVENTS


@asynccontextmanager
async def replaying(folder, *sizes):
    """Starts the stand-in, and yields its process and URL. `folder` gets a kubeconfig for it."""
    url = f"http://{LOOPBACK}:{(port := free_ports(1)[0])}"
    config = {
        "current-context": "c",
        "clusters": [{"name": "c", "cluster": {"server": url}}],
        "users": [{"name": "c", "user": {}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
    }
    (folder / "kubeconfig").write_text(json.dumps(config))
    command = [sys.executable, "-m", "benchmarks.replay_stand_in", *map(str, (port, *sizes))]
    with Process(command, folder / "api.log") as api:
        await api.wait_until(lambda: answers(f"{url}/api/v1/nodes?limit=1"))
        yield api, url


async def _one_size(fleets, folder):
    cores = sorted(os.sched_getaffinity(0))
    async with replaying(folder, fleets) as (api, url):
        os.sched_setaffinity(api.pid, cores[-1:])
        started = time.monotonic()
        program = "taskset", "--cpu-list", str(cores[0]), sys.executable, "-m", "autoscaler"
        because = "the API server is a stand-in, with no accounts and no Leases"
        async with bare_controller(
            folder / "kubeconfig", folder / "controller.log", program=program, because=because
        ) as controller:
            synced = time.monotonic() - started
            await asyncio.sleep(5)
            async with aiohttp.ClientSession(url) as session:
                (most, flat_out), (kept_up, paced) = [await _replay(session, controller, rate) for rate in (0, 5000)]
            print(
                f"  {fleets * EACH_FLEET:6,} servers in {fleets} fleets: ready in {synced:.1f} s, "
                f"{megabytes(controller):.0f} MB; flat out {most:,.0f} events/s at {flat_out:.0f} us; "
                f"offered 5,000/s it takes {kept_up:,.0f}/s at {paced:.0f} us"
            )


async def measure():
    print(f"A replayed watch stream, {EVENTS:,} events at a time")
    for fleets in (50, 500):
        with tempfile.TemporaryDirectory() as folder:
            await _one_size(fleets, Path(folder))
