"""Runs the benchmarks. Those that compare with Agones need its binaries."""

import argparse
import asyncio
import os
import platform
from pathlib import Path

from benchmarks import (
    cost,
    exposure,
    fairness,
    fill,
    gateway,
    lobbies,
    nodes,
    operation,
    reaction,
    record,
    releases,
    scale,
    simulation,
    surge,
    verdicts,
    versus,
    waiting,
    what_if,
)
from tests.support.peer.agones import real_agones


async def _reaction(binaries, crds):
    async with real_agones(binaries, crds, nodes=40) as agones:
        await reaction.measure(agones, samples=31)


ALONE = {
    "what-if": what_if.measure,
    "simulate": simulation.speed,
    "adaptive": simulation.savings,
    "nodes": nodes.measure,
    "waiting": waiting.measure,
    "lobbies": lobbies.measure,
    "adaptive-lobbies": lobbies.adaptive_against_fixed,
    "scale": scale.measure,
    "record": record.measure,
    "fairness": lambda: fairness.measure(fairness.Options.from_arguments(arguments)),
    "verdicts": lambda: verdicts.measure(arguments.verdict_seed),
    "exposure": lambda: exposure.measure(arguments.exposure_seeds, is_brief=arguments.exposure_brief),
    "gateway": gateway.measure,
    "failover": operation.failover,
    "soak": operation.soak,
}
BESIDE_AGONES = {
    "reaction": _reaction,
    "fill": fill.measure,
    "surge": surge.measure,
    "versus": lambda *folders: versus.measure(*folders, arguments.source),
    "cost": lambda *folders: (cost.measure_rules if arguments.retire else cost.measure)(*folders),
    "releases": lambda *folders: releases.measure(*folders, arguments.release_seed, arguments.releases),
}

parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
parser.add_argument("names", nargs="*", help=f"any of {', '.join(ALONE | BESIDE_AGONES)}; default: all")
fairness.add_options(parser)
parser.add_argument_group("cost").add_argument(
    "--retire", action="store_true", help="compare fleetscale with and without every rule of retire, not with Agones"
)
releases.add_options(parser)
verdicts.add_options(parser)
exposure.add_options(parser)
parser.add_argument_group("versus").add_argument("--source", type=Path, metavar="DIR", help="the other checkout")
arguments = parser.parse_args()
names = arguments.names or [name for name in ALONE | BESIDE_AGONES if name != "versus" or arguments.source]
if "versus" in names and not arguments.source:
    parser.error("versus needs --source, the folder of another checkout")
if unknown := set(names) - {*ALONE, *BESIDE_AGONES}:
    parser.error(f"no benchmark named {', '.join(sorted(unknown))}")

print(f"Python {platform.python_version()} on {platform.machine()}, {os.cpu_count()} cores")
for name in names:
    if name in ALONE:
        if coroutine := ALONE[name]():
            asyncio.run(coroutine)
    elif binaries := os.environ.get("AGONES"):
        asyncio.run(BESIDE_AGONES[name](Path(binaries).resolve(), Path(os.environ["AGONES_CRDS"]).resolve()))
    else:
        print(f"{name}: not run; it needs AGONES=<folder with Agones's controller and extensions binaries>")
