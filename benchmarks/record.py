"""Measures what the record costs a controller with 1,000 autoscalers, and how fast 14 days of it are read."""

import asyncio
import os
import re
import signal
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median

import aiohttp

from autoscaler.history.answers import MAX_POINTS, ROOT
from autoscaler.history.journal import BLOCK_SECONDS
from autoscaler.history.store import FILE_MIB
from autoscaler.sandbox.process import Process
from benchmarks.fortnight import BUSY, DAYS, USUAL, build_fortnight
from benchmarks.scale import replaying
from tests.support.browser import browser_tab
from tests.support.cluster import eventually
from tests.support.installed import bare_controller
from tests.support.usage import cpu_seconds, metric, peak_megabytes

FLEETS, EACH_FLEET, RATE = 1000, 20, 200
# The replay is long enough for a block to end in it.
SECONDS = BLOCK_SECONDS + 20
COMMAND = sys.executable, "-m", "autoscaler"
_PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
# No flag turns the recorder off. This also leaves out the finding of shortages.
_UNRECORDED = """
import asyncio, runpy
from autoscaler.history.recorder.recorder import Recorder
for name in "shard_changed cache_synced autoscaler_changed target_changed server_changed events_missed decided".split():
    assert hasattr(Recorder, name), name
    setattr(Recorder, name, lambda *_, **__: None)
Recorder.run = lambda _: asyncio.Event().wait()
runpy.run_module("autoscaler", run_name="__main__")
"""


@asynccontextmanager
async def _controller(folder, *arguments, program=COMMAND):
    """Yields a controller, and a session with the stand-in API server that it watches."""
    folder.mkdir(exist_ok=True)
    arguments = "--watch-seconds", "3600", *map(str, arguments)
    because = "the API server is a stand-in, with no accounts and no Leases"
    async with (
        replaying(folder, FLEETS, EACH_FLEET) as (_, url),
        bare_controller(
            folder / "kubeconfig", folder / "log", *arguments, program=program, because=because
        ) as controller,
        aiohttp.ClientSession(url, timeout=aiohttp.ClientTimeout()) as api,
    ):
        yield controller, api


async def _cost(folder, together, *arguments, program=COMMAND, seconds=SECONDS):
    """Returns the CPU seconds that a replay takes, and the most memory."""
    async with _controller(folder, *arguments, program=program) as (controller, api):
        os.sched_setaffinity(controller.pid, sorted(os.sched_getaffinity(0))[:1])
        await together.wait()
        await asyncio.sleep(5)
        before, events = cpu_seconds(controller), int(RATE * seconds)
        await api.post("/replay", params={"events": events, "rate": RATE})
        await asyncio.sleep(1)
        cost = cpu_seconds(controller) - before, peak_megabytes(controller)
        assert await metric(controller, "fleetscale_watch_events_total", resource="gameservers.agones.dev") >= events
        assert await metric(controller, "fleetscale_history_lost_batches_total") == 0
        assert controller.stop() == 0
        return cost


async def costs(folder, seconds=SECONDS):
    """The three run side by side on one core, so that whatever else the machine does slows them alike."""
    together = asyncio.Barrier(3)
    (cpu, memory), *recording = await asyncio.gather(
        _cost(folder / "off", together, program=(sys.executable, "-c", _UNRECORDED), seconds=seconds),
        _cost(folder / "file", together, "--history", folder / "recorded", seconds=seconds),
        _cost(folder / "memory", together, seconds=seconds),
    )
    print(f"  without the recorder: {cpu:.1f} s of CPU in {seconds:.0f} s, {memory:.0f} MB at most")
    for where, (its_cpu, its_memory) in zip(("a file", "memory"), recording, strict=True):
        print(f"  recording to {where}: {its_cpu / cpu - 1:+.1%} CPU, {its_memory - memory:+.1f} MB")


async def _timed(session, *paths):
    async def get(path):
        async with session.get(path, raise_for_status=True) as response:
            assert "can't be read" not in await response.text()

    started = time.monotonic()
    await asyncio.gather(*map(get, paths))
    return time.monotonic() - started


async def _why(controller, name):
    """Returns how long the whole command takes, from the start of Python."""
    started, arguments = time.monotonic(), ("why", f"default/{name}", "--since", f"{DAYS}d")
    command = (
        *COMMAND,
        *arguments,
        "--controller",
        controller.history_url,
        "--kubeconfig",
        controller.log.parent / "kubeconfig",
    )
    process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
    assert b"ran out" in (await process.communicate())[0]
    return time.monotonic() - started


def _routes_of_page(name, hours):
    one, seconds = f"{ROOT}/default/{name}", hours * 3600
    return one, f"{one}/story?seconds={seconds}", f"{one}/timeline?seconds={seconds}&points={MAX_POINTS}"


async def _report(what, controller, once):
    before, seconds = cpu_seconds(controller), [await once() for _ in range(5)]
    cpu = (cpu_seconds(controller) - before) / len(seconds)
    print(f"  {what}: median {median(seconds):.2f} s, worst {max(seconds):.2f} s; the controller's CPU {cpu:.2f} s")


async def _pages(controller):
    """Times whole pages of the real command in Chromium, from the click until they have been painted."""
    folder = controller.log.parent
    options = "--port", "0", "--controller", controller.history_url, "--kubeconfig", folder / "kubeconfig"
    numbers = count()
    async with browser_tab() as tab:
        with Process([*COMMAND, "dashboard", *options], folder / "dashboard.log") as dashboard:
            await eventually(lambda: "Ctrl-C" in dashboard.log.read_text())
            url = re.search(r"http://\S+", dashboard.log.read_text())[0]

            async def opened(name, hours, until):
                await tab.call("Page.navigate", url="about:blank")
                # No two ranges are the same, so that the dashboard never has an earlier answer to show.
                seconds = hours * 3600 - next(numbers)
                started = time.monotonic()
                await tab.open(f"{url}fleets/default/{name}?since={seconds}s", 1280, 800)
                is_there = f"!!document.querySelector({until!r})"
                await eventually(lambda: tab.evaluate(is_there), longest_pause=0.01)
                await tab.call("Runtime.evaluate", expression=_PAINTED, awaitPromise=True)
                return time.monotonic() - started

            for name in (USUAL, BUSY):
                for hours in (1, 24, 24 * DAYS):
                    what = f"{name}, whole page of {hours} h in Chromium"
                    await _report(what, controller, partial(opened, name, hours, "#size .plot"))
            controller.send(signal.SIGSTOP)
            try:
                what = "a page while the controller hangs"
                await _report(what, controller, partial(opened, BUSY, 24 * DAYS, "#outage"))
            finally:
                controller.send(signal.SIGCONT)


async def _delays(session, paths):
    """Prints how long the controller's loop takes to answer a probe while four readers ask without a pause."""

    async def read():
        while True:
            await _timed(session, *paths)

    readers, seconds = [asyncio.create_task(read()) for _ in range(4 * bool(paths))], []
    for _ in range(200):
        seconds.append(await _timed(session, "/healthz"))
        await asyncio.sleep(0.02)
    for each in readers:
        assert each.cancel()
    print(f"  a probe beside {len(readers)} readers: median {median(seconds):.3f} s, worst {max(seconds):.3f} s")


async def reads(folder, file):
    async with (
        _controller(folder / "reads", "--history", file, "--history-mib", 1 << 14) as (controller, api),
        aiohttp.ClientSession(controller.history_url) as session,
    ):
        replay = asyncio.create_task(api.post("/replay", params={"events": RATE * 180, "rate": RATE}))
        await asyncio.sleep(10)
        await _report("status's route", controller, lambda: _timed(session, ROOT))
        for name in (USUAL, BUSY):
            await _report(f"{name}, `why` over {DAYS} days", controller, lambda name=name: _why(controller, name))
            for hours in (1, 4, 12, 24, 47, 24 * DAYS):
                paths = _routes_of_page(name, hours)
                await _report(f"{name}, routes of {hours} h", controller, lambda paths=paths: _timed(session, *paths))
        await _delays(session, ())
        await _delays(session, (ROOT, _routes_of_page(BUSY, 47)[-1]))
        await _pages(controller)
        replay.cancel()


async def bound(folder, file):
    async with _controller(folder / "bound", "--history", file) as (controller, _):
        await controller.wait_until(lambda: asyncio.to_thread(lambda: file.stat().st_size <= FILE_MIB << 20), 600)
        async with aiohttp.ClientSession(controller.history_url) as session:
            path = f"{ROOT}/default/{USUAL}/timeline?seconds={DAYS * 86_400}&points={24 * DAYS}"
            hours = sum(each is not None for each in (await (await session.get(path)).json())["size"])
    print(f"  at the default bound: {file.stat().st_size / 2**20:.0f} MiB, with charts for {hours} h")


async def measure():
    print(f"The record of {FLEETS:,} autoscalers with {EACH_FLEET} servers each, at {RATE} events a second")
    with tempfile.TemporaryDirectory() as name:
        await costs(folder := Path(name))
        build_fortnight(folder / "recorded", file := folder / "fortnight")
        print(f"  {DAYS} days of it: {file.stat().st_size / 2**20:,.0f} MiB")
        await reads(folder, file)
        await bound(folder, file)
