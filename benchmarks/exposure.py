"""Measures what a set's trial saves in a bad release, and what it refuses in a good one.

The whole controller runs in virtual time. Agones, the nodes and the players are stand-ins, and so is the API server.
"""

import asyncio
import logging
from dataclasses import replace
from statistics import mean, median

from tests.support.virtual_time import run_virtually
from tests.support.virtual_trials import NEW, Scenario, virtual_trial

IN_PLACE = {"strategy": {"type": "InPlace"}, "order": "by name", "is_reused": True}
SIZES = (8, 80, 800)
SPREADS = (0.05, 0.2, 0.5)
VARIANTS = {
    "rolling": {},
    "in place": IN_PLACE,
    "Distributed": {"order": "Distributed"},
    "reused servers": {"is_reused": True},
    "same labels": {"is_labelled": False},
    "2 s to start": {"startup": 2},
    "requests each 30 s": {"period": 30},
    "batches": {"strategy": {"batches": [{"replicas": "20%", "pause": {"seconds": 60}}], "failureThreshold": "50%"}},
    "on demand": {"spare": 0, "retry": 1},
}
# When clients begin to ask only for the new revision, in seconds after its first server is Ready, and how many do.
SWITCHES = {"never": (0, 0.0), "at once": (0, 1.0), "midway": (200, 1.0), "a third, midway": (200, 1 / 3)}


def add_options(parser):
    group = parser.add_argument_group("exposure")
    group.add_argument("--exposure-seeds", type=int, default=3, metavar="N", help="runs for each figure; default: 3")
    group.add_argument(
        "--exposure-brief", action="store_true", help="only rolling releases with a trial, at 8, 80 and 800 matches"
    )


async def bad_release(scenario):
    """Returns the matches that failed, with those that the abort came too late for, and whether it came."""
    async with virtual_trial(scenario) as trial:
        trial.start_release()
        await trial.until(lambda: trial.release["phase"] == "Aborted", 3 * scenario.length)
        is_aborted = trial.release["phase"] == "Aborted"
        trial.pace = 0
        await asyncio.sleep(scenario.fault_at * scenario.length + 1)
        assert not trial.cut_off
        return trial.failed, is_aborted


async def good_release(scenario, after, share):
    """Returns the ledger, and how long the release took."""
    async with virtual_trial(scenario) as trial:
        trial.start_release()
        seconds = await trial.until(lambda: trial.count(NEW, "Ready") or trial.started[NEW], 600)
        await asyncio.sleep(after)
        trial.only_new = share
        seconds += after + await trial.until_ended()
        await asyncio.sleep(3 * scenario.startup)
        assert not trial.cut_off
        assert trial.release["phase"] != "Aborted", trial.release["message"]
        return trial, seconds


def _seeded(scenario, seeds):
    if scenario.matches >= 800:
        seeds = max(1, seeds // 3)
    return [replace(scenario, seed=seed, spread=SPREADS[seed % len(SPREADS)]) for seed in range(1, seeds + 1)]


def _without_trial(scenario):
    return replace(scenario, strategy=scenario.strategy | {"abortOn": {"trial": "0s"}})


def print_costs(label, scenario, seeds):
    cells = []
    for fault_at in (1 / 3, 2 / 3):
        runs = [run_virtually(bad_release(one)) for one in _seeded(replace(scenario, fault_at=fault_at), seeds)]
        failed = [number for number, _ in runs]
        missed = sum(not is_aborted for _, is_aborted in runs)
        cells.append(f"{median(failed):5g} {max(failed):5}" + (f" ({missed} NOT ABORTED)" if missed else ""))
    print(f"  {label:34} {'   '.join(cells)}", flush=True)


def print_refusals(label, scenario, switch, seeds):
    runs = [run_virtually(good_release(one, *SWITCHES[switch])) for one in _seeded(scenario, seeds)]
    refused = [len(trial.refused) for trial, _ in runs]
    span = max((trial.refused[-1] - trial.refused[0] for trial, _ in runs if trial.refused), default=0)
    result = f"refused {mean(refused):5.1f}, at most {max(refused):3} within {span:3.0f} s"
    if scenario.retry:
        result = f"the longest wait was {max(max(trial.waits) for trial, _ in runs):3.0f} s"
    took = median(seconds for _, seconds in runs)
    created = sum(trial.created for trial, _ in runs) / len(runs)
    print(f"  {label:34} {switch:16} {result:40} took {took:4.0f} s and {created:.0f} servers", flush=True)


def _bad_releases():
    crash = Scenario(fault="crash")
    lines = {}
    for matches in SIZES:
        scenario = replace(crash, matches=matches)
        lines[f"{matches} matches, no trial"] = _without_trial(scenario)
        for name in VARIANTS if matches == 80 else ("rolling", "in place"):
            lines[f"{matches} matches, {name}"] = replace(scenario, **VARIANTS[name])
    for fault in ("hang", "exit 0"):
        for name in ("rolling", "in place"):
            lines[f"80 matches, {name}, {fault}"] = replace(crash, fault=fault, **VARIANTS[name])
    return lines


def _good_releases():
    lines = {f"80 matches, {name}": Scenario(**settings) for name, settings in VARIANTS.items()}
    return lines | {
        "80 matches, with a FleetDemand": Scenario(retry=1),
        "80 matches, no trial": _without_trial(Scenario()),
        "80 matches, in place, no trial": _without_trial(Scenario(**IN_PLACE)),
        "8 matches, rolling": Scenario(matches=8),
        "800 matches, rolling": Scenario(matches=800),
        "800 matches, no trial": _without_trial(Scenario(matches=800)),
    }


def measure(seeds, *, is_brief=False):
    def chosen(lines):
        return [(label, scenario) for label, scenario in lines.items() if label.endswith("rolling") or not is_brief]

    logging.getLogger("autoscaler").setLevel(logging.ERROR)
    print(f"Matches of 10 minutes, servers that start in 20 s, {seeds} seeds for each line, and a third as many at 800")
    print("Matches lost to a fault a third and two thirds of the way in: median and most (target at 80: 14 and 35)")
    for label, scenario in chosen(_bad_releases()):
        print_costs(label, scenario, seeds)

    print("A good release, by when clients begin to ask only for the new revision")
    switches = ("at once", "midway") if is_brief else SWITCHES
    for label, scenario in chosen(_good_releases()):
        for switch in ["at once"] if label.endswith("no trial") else switches:
            print_refusals(label, scenario, switch, seeds)
