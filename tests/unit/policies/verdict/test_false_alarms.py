"""The verdict's statistics, and a slice of benchmarks/verdicts.py."""

from dataclasses import replace
from math import comb, exp, log
from random import Random

import pytest

from policies.verdict.breaks import too_many_breaks
from policies.verdict.chance import FALSE_ALARMS, Odds, chance_of
from policies.verdict.lengths import LengthsBuilder
from policies.verdict.matches import Counts, Matches, NewMatches
from tests.support.simulated_releases import SHAPES, Case, good_case, play


@pytest.mark.parametrize(("wrong", "among", "old_wrong", "old"), [(3, 3, 0, 10), (5, 9, 2, 30), (20, 60, 15, 100)])
def test_the_chance_is_that_of_fishers_exact_test(wrong, among, old_wrong, old):
    total = wrong + old_wrong
    ways = sum(comb(among, count) * comb(old, total - count) for count in range(wrong, min(among, total) + 1))
    assert chance_of(wrong, among, Odds(old_wrong + 1, old - old_wrong)) == pytest.approx(
        ways / comb(among + old, total)
    )


def test_asking_after_every_match_stays_within_the_stated_rate_of_false_alarms():
    """Sums the chance of every order of breaks that raises an alarm, for a game with no record that is as assumed."""
    quiet = {(): 1.0}  # By the numbers of the matches that broke. Only their count and the last matter.
    alarms = 0.0
    for number in range(1, 61):
        after = {}
        for numbers, chance in quiet.items():
            breaks = (0.6 + len(numbers)) / (20 + number - 1)
            after[numbers] = after.get(numbers, 0) + chance * (1 - breaks)
            new = NewMatches(counts=Counts(broken=len(numbers) + 1), broken_numbers=(number,))
            if too_many_breaks(Matches(new=new), 25):
                alarms += chance * breaks
            else:
                after[(*numbers, 0)] = after.get((*numbers, 0), 0) + chance * breaks
        quiet = after
    assert FALSE_ALARMS / 10 < alarms <= FALSE_ALARMS


def test_lengths_are_not_biased_by_matches_that_were_found_half_played_or_still_run():
    random = Random(1)
    builder = LengthsBuilder()
    for _ in range(4000):  # Each is watched for at most a minute of a mean life of five.
        found_at = random.choice([0, random.expovariate(1 / 300)])
        rest = random.expovariate(1 / 300)
        builder.add(found_at, found_at + min(rest, 60), has_ended=rest < 60)
    lengths = builder.build()
    assert lengths.median() == pytest.approx(300 * log(2), rel=0.1)
    for age, share, _ in list(lengths.ended_by())[:45]:
        assert share == pytest.approx(1 - exp(-age / 300), abs=0.04)


def test_good_releases_are_proven_and_not_called_bad():
    cases = {seed: case for seed in range(40) if (case := good_case(seed)).size <= 20}
    assert len(cases) > 20
    for seed, case in cases.items():
        result = play(case, seed)
        assert (result.verdict.fault, result.was_proven) == (None, True), case


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("fault", ["crash", "hang"])
def test_a_fleet_is_bad_by_its_fifth_lost_match_even_with_no_history(shape, fault):
    for seed in range(3):
        result = play(Case(size=20, shape=shape, history=1, fault=fault, fault_age=30), seed)
        assert (result.verdict.fault.reason, result.lost <= 5) == ("ServersBroke", True)


@pytest.mark.parametrize(("shape", "most"), [("constant", 5), ("gamma", 10), ("exponential", 30)])
@pytest.mark.parametrize("history", [1, 900])
def test_an_exit_a_third_of_the_way_in_is_caught(shape, most, history):
    case = Case(shape=shape, history=history, fault="exit", fault_age=100)
    result = play(replace(case, has_trial=True), seed=1)
    assert result.verdict.fault.reason == "MatchesCutShort"
    assert result.lost <= most


@pytest.mark.parametrize(
    "changes",
    [
        {"fault_share": 0.5},
        {"fault_after": 100},
        {"size": 8, "history": 1},
        {"no_shows": 0.1, "fault_age": 30, "size": 20},
    ],
    ids=["in half", "late", "small and just installed", "like a no-show"],
)
def test_an_exit_that_is_hard_to_see_is_caught(changes):
    case = replace(Case(fault="exit", fault_age=100, history=900), **changes)
    for seed in range(4):
        assert play(case, seed).verdict.fault.reason == "MatchesCutShort"


@pytest.mark.parametrize(
    "changes",
    [
        {"no_shows": 0.1, "burst": (0, 120)},
        {"no_shows": 0.1, "burst": (600, 720)},
        {"mix_shifts_at": 0, "shape": "constant"},
        {"reset_at": 100},
    ],
    ids=["no-shows at first", "no-shows later", "another mix", "a reset"],
)
def test_what_only_looks_like_an_exit_is_no_fault(changes):
    for seed in range(2):
        assert play(Case(size=40, history=1800, **changes), seed).verdict.fault is None


@pytest.mark.parametrize("fault", ["crash", "exit"])
@pytest.mark.parametrize("blind", [{"restart": (50, 30)}, {"restart": (-20, 300)}, {"gap_at": 80}], ids=str)
def test_a_bad_release_is_caught_after_a_time_in_which_nobody_watched(fault, blind):
    assert play(Case(history=900, fault=fault, fault_age=100, **blind), seed=0).verdict.fault
