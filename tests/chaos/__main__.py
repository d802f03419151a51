"""The command line of `make chaos`."""

import argparse
import asyncio
import gc
import secrets
import shutil
import signal
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from autoscaler.sandbox.binaries import SandboxError
from tests.chaos.mixed.run import MIXED, TITLES, run_mixed
from tests.chaos.run import on_real_agones, run_chaos
from tests.chaos.settings import Settings
from tests.support.platforms import PLATFORMS
from tests.support.source import TODAY, Source

_NAMES = {name.lower().replace(" ", "-"): name for name in PLATFORMS}
_NOT_FOR_MIXED = ("platforms", "servers", "together", "pool")


def _arguments(argv):
    parser = argparse.ArgumentParser(prog="make chaos ARGS=", description="Checks that no claimed server is lost.")
    add = parser.add_argument
    add("--mixed", action="store_true", help="use every feature at once, on several Fleets and sets")
    add("--games", type=int, default=MIXED.games, choices=range(1, len(TITLES) + 1), help="with --mixed")
    add("--platforms", nargs="+", choices=_NAMES, default=list(_NAMES), metavar="NAME", help=", ".join(_NAMES))
    add("--seeds", nargs="+", type=int, default=[secrets.randbelow(10**6)], help="default: a random one")
    add("--seconds", type=float, help=f"the length of each run; default: {Settings.seconds}, or {MIXED.seconds} mixed")
    add("--servers", type=int, default=Settings.servers, help="the largest buffer")
    add("--claims", type=int, default=Settings.claims, help="the fewest claims that each run must win")
    add("--source", type=Path, default=TODAY.folder, help="a checkout whose controller, chart and CRDs are tried")
    add("--lease-seconds", type=int, default=Settings.lease_seconds, help="raise it on a busy machine")
    add("--together", action="store_true", help="run the platforms at once, on one control plane")
    add("--pool", action="store_true", help="put the autoscaler in a FleetPool, whose budget keeps changing")
    add("--logs", type=Path, help="keep every run's logs here; default: those of failed runs, in a temporary folder")
    arguments = parser.parse_args(argv)
    if arguments.seconds is None:
        arguments.seconds = MIXED.seconds if arguments.mixed else Settings.seconds
    if not Source(arguments.source).chart.is_dir():
        parser.error(f"{arguments.source} is not a checkout of fleetscale")
    if arguments.mixed and any(getattr(arguments, name) != parser.get_default(name) for name in _NOT_FOR_MIXED):
        parser.error(f"--mixed takes none of --{', --'.join(_NOT_FOR_MIXED)}")
    if arguments.seconds <= 0 or arguments.claims < 1 or not 20 <= arguments.servers <= 500:
        parser.error("--seconds and --claims must be positive, and --servers from 20 to 500")
    return arguments


def _groups(names, together):
    """The real Agones needs a control plane of its own."""
    if not together:
        return [[name] for name in names]
    return list(filter(None, ([name for name in names if on_real_agones(name) == real] for real in (True, False))))


async def main(argv=None):
    """Returns the exit status."""
    given = _arguments(argv)
    settings = replace(MIXED, games=given.games) if given.mixed else Settings(servers=given.servers, pool=given.pool)
    settings = replace(settings, seconds=given.seconds, claims=given.claims, lease_seconds=given.lease_seconds)
    settings = replace(settings, source=Source(given.source.resolve()))
    groups = _groups([_NAMES[each] for each in dict.fromkeys(given.platforms)], given.together)
    if given.logs:
        given.logs.mkdir(parents=True, exist_ok=True)
    reports = []
    for seed in given.seeds:
        for names in [["mixed"]] if given.mixed else groups:
            print(f"Running {' and '.join(names)} with seed {seed} ...", flush=True)
            logs = Path(tempfile.mkdtemp(prefix=f"chaos-{names[0].lower().replace(' ', '-')}-{seed}-", dir=given.logs))
            if given.mixed:
                latest = [await run_mixed(seed, settings, logs)]
            else:
                latest = await run_chaos(names, seed, settings, logs)
            reports += latest
            print(*latest, sep="\n", flush=True)
            if given.logs or not all(each.passed for each in latest):
                print(f"  logs:   {logs}", flush=True)
            else:
                shutil.rmtree(logs)
    print()
    for name in dict.fromkeys(each.platform for each in reports):
        runs = [each for each in reports if each.platform == name]
        lost, won = sum(len(each.losses) for each in runs), sum(each.counts["claims won"] for each in runs)
        print(f"{name}: lost {lost} of {won} claims; {sum(each.passed for each in runs)} of {len(runs)} runs passed")
    return 0 if all(each.passed for each in reports) else 1


async def _until_terminated():
    """SIGTERM unwinds the run as Ctrl-C does, so that no process outlives it."""
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, asyncio.current_task().cancel)
    return await main()


if __name__ == "__main__":
    gc.set_threshold(50_000)  # The caches hold many objects, which are costly to scan often.
    status = 130
    with suppress(KeyboardInterrupt, asyncio.CancelledError):
        try:
            status = asyncio.run(_until_terminated())
        except SandboxError as error:
            status = f"The run could not be set up: {error}"
    sys.exit(status)
