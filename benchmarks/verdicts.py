"""Measures in simulated time how often a good release is called bad, and how many matches a bad one loses first."""

import time
from collections import Counter
from dataclasses import replace
from math import inf
from statistics import median

from tests.support.simulated_releases import DAY, SHAPES, Case, good_case, play

GOOD_RELEASES = 1000
BAD_RUNS = 9
KINDS = {
    "5 matches under way": lambda case: case.size == 5,
    "5,000 matches under way": lambda case: case.size == 5000,
    "a set's trial": lambda case: case.has_trial,
    "a controller that has just been installed": lambda case: case.history <= 1,
    "2% of matches break anyway": lambda case: case.breaking > 0,
    "lost nodes": lambda case: bool(case.lost_nodes),
    "a node lost every 15 min": lambda case: len(case.lost_nodes) > 3,
    "lost nodes of which no taint or deletion ever tells": lambda case: case.lost_nodes and case.sign_delay == inf,
    "such nodes, each with one server, which look like crashes": lambda case: (
        case.lost_nodes and case.sign_delay == inf and case.servers_on_a_node == 1
    ),
    "10% of no-shows": lambda case: case.no_shows > 0,
    "2 min of 90% no-shows": lambda case: case.burst[0] < inf,
    "smoke tests": lambda case: case.smoke_tests > 0,
    "a shift between two modes": lambda case: case.mix_shifts_at is not None,
    "a reset that ends all matches": lambda case: case.reset_at < inf,
    "a watch that is broken for a minute": lambda case: case.gap_at < inf,
    "matches 30% shorter": lambda case: case.patch < 1,
    "a night's ebb": lambda case: case.ebb_at < inf,
    "lobbies that last for days": lambda case: case.seconds >= DAY,
    "a restart of the controller": lambda case: case.restart is not None,
}
HARD_EXITS = {
    "in half of the matches": {"fault_share": 0.5},
    "after 100 good matches": {"fault_after": 100},
    "8 under way, just installed": {"size": 8, "history": 1},
    "5,000 under way": {"size": 5000, "history": 300},
    "at the age of the usual no-shows": {"no_shows": 0.1, "fault_age": 30},
}


def add_options(parser):
    parser.add_argument_group("verdicts").add_argument(
        "--verdict-seed", type=int, default=0, metavar="N", help="each gives other releases; default: 0"
    )


def measure(seed):
    began = time.process_time()
    good_releases(seed)
    bad_releases(seed)
    hard_exits(seed)
    print(f"verdicts: took {time.process_time() - began:.0f} s of CPU")


def good_releases(seed):
    totals = Counter()
    called_bad = Counter()
    for number in range(seed * GOOD_RELEASES, (seed + 1) * GOOD_RELEASES):
        case = good_case(number)
        result = play(case, number)
        kinds = [kind for kind, applies in KINDS.items() if applies(case)]
        totals.update(kinds)
        totals.update(bad=bool(result.verdict.fault), proven=result.was_proven, matches=result.started)
        if result.verdict.fault:
            called_bad.update(kinds)
            print(f"  release {number}: {result.verdict.fault.why}: {case}")
    print(f"verdicts: {totals['bad']} of {GOOD_RELEASES} good releases were called bad, in {totals['matches']} matches")
    print(f"  {totals['proven']} were proven, and followed for 30 min more")
    for kind in KINDS:
        print(f"  {totals[kind]:4} with {kind}: {called_bad[kind]} called bad")


def bad_releases(seed):
    print(f"Matches lost by the verdict, median (worst) of {BAD_RUNS}. 80 are under way, and they last 5 min.")
    print(f"{'':34}{'at 1/10':>12}{'at 1/3':>12}{'at 1/2':>12}{'at 2/3':>12}")
    for has_trial in (False, True):
        for fault in ("crash", "hang", "exit"):
            for shape in SHAPES:
                case = Case(shape=shape, has_trial=has_trial, fault=fault, history=900)
                cells = [_lost(replace(case, fault_age=part * case.seconds), seed) for part in (0.1, 1 / 3, 0.5, 2 / 3)]
                print(f"{'set' if has_trial else 'Fleet':7}{fault:7}{shape:20}" + "".join(f"{c:>12}" for c in cells))


def hard_exits(seed):
    print(f"The same on a Fleet, for an exit 0 a third of the way in that is hard to see.\n{'':34}", end="")
    print("".join(f"{shape:>12}" for shape in SHAPES))
    for name, changes in HARD_EXITS.items():
        case = replace(Case(fault="exit", fault_age=100, history=900), **changes)
        print(f"{name:34}" + "".join(f"{_lost(replace(case, shape=shape), seed):>12}" for shape in SHAPES))


def _lost(case, seed):
    if case.fault == "exit" and case.fault_age >= 0.6 * case.seconds:
        return "passes"  # By design: it can't be told from a patch that makes matches shorter.
    results = [play(case, seed * BAD_RUNS + run) for run in range(BAD_RUNS)]
    missed = sum(not result.verdict.fault for result in results)
    if missed:
        return f"{missed} missed"
    lost = [result.lost for result in results]
    return f"{median(lost)} ({max(lost)})"
