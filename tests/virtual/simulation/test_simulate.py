from dataclasses import replace

import pytest

from autoscaler import load_objects
from autoscaler.simulation.replay import SimulationConfig
from autoscaler.simulation.simulate import Scenario, simulate
from autoscaler.simulation.tune import first_that
from autoscaler.simulation.workload import make_workload
from autoscaler.traces.trace import Trace
from tests.support.manifests import (
    AGONES_KIND,
    adaptive,
    autoscaler,
    buffer,
    chain,
    counter,
    fleet,
    schedule,
    set_autoscaler,
    webhook,
)
from tests.support.shared import ROOT

HOUR = 3600
WAVE = Trace([0, HOUR, 2 * HOUR, 3 * HOUR], [20, 100, 30, 30])
EXAMPLE = ["--trace", ROOT / "examples/players.csv", "--peak-servers", "60", "--last", "1d"]


def runs(trace, *objects, **scenario):
    report = simulate(load_objects(objects), trace, Scenario(**scenario))
    assert report.ok, report.runs
    return report.runs


def test_requests_come_at_the_rate_that_makes_matches_follow_the_trace():
    workload = make_workload(Trace([0, HOUR, 2 * HOUR], [1000, 4000, 4000]), slots=1, match_seconds=1200, seed=3)
    for moment, wanted in ((HOUR / 2, 2500), (2 * HOUR, 4000)):
        playing = sum(
            start <= moment < start + stay for start, stay in zip(workload.arrivals, workload.stays, strict=True)
        )
        assert playing + sum(end > moment for end in workload.running) == pytest.approx(wanted, rel=0.05)


def test_with_no_demand_only_the_buffer_runs():
    (run,) = runs(Trace([0, 2 * HOUR], [0, 0]), autoscaler(buffer(20)), server_hour_price=0.5, node_hour_price=1)
    assert (run.requests, run.idle_server_hours, run.server_hours, run.node_hours, run.created, run.cost) == (
        0,
        40,
        40,
        4,
        0,
        24,
    )


def test_misses_on_a_set_are_those_of_erlangs_formula():
    (run,) = runs(Trace([0, 48 * HOUR], [100, 100]), set_autoscaler(buffer(7)))
    assert run.missed / run.requests == pytest.approx(0.1205, rel=0.08)  # A load of 5 on 7 lines.


def test_each_kind_behaves_as_it_does_in_a_cluster_on_the_same_demand():
    theirs, on_fleet, on_set = runs(
        WAVE, autoscaler(buffer(6), "a", api_version=AGONES_KIND), autoscaler(buffer(6), "b"), set_autoscaler(buffer(6))
    )
    assert theirs.requests == on_fleet.requests == on_set.requests
    assert theirs.missed > on_fleet.missed
    assert (on_set.removed, on_set.created) == (0, on_set.requests - on_set.missed)
    assert on_fleet.removed > 50


def test_case_15_a_ramp_needs_the_demand_of_one_start_up_agones_334():
    trace = Trace([0, 12 * HOUR], [600, 600])  # 0.5 allocations a second.
    small, sized = runs(trace, autoscaler(buffer(2), "a", api_version=AGONES_KIND), set_autoscaler(adaptive()))
    assert small.missed > small.requests / 10
    assert sized.missed <= sized.requests / 1000
    assert sized.idle_server_hours / 12 + 30 == pytest.approx(47, abs=4)  # Ready, and 30 starting.


def test_adaptive_sees_only_the_past():
    calm, surge = (Trace([0, HOUR, 2 * HOUR], [50, 50, end]) for end in (50, 900))
    endless = {"match_seconds": 1e9}  # So that the draws for the two traces stay alike up to the surge.
    first, second = (runs(each, set_autoscaler(adaptive()), **endless)[0].series.size for each in (calm, surge))
    assert first[:360] == second[:360]
    assert second[-1] > 10 * first[-1]


MIXED = [
    set_autoscaler(adaptive()),
    autoscaler(counter("20%", minCapacity=10, maxCapacity=5000)),
    autoscaler(adaptive(key="players")),
    autoscaler(
        chain(a=schedule(buffer(30), "20 * * * *", "10m"), b=buffer(5)),
        behavior={"scaleDown": {"stabilizationWindowSeconds": 90}},
    ),
]


@pytest.mark.parametrize("scaler", MIXED, ids=lambda each: each["spec"]["policy"]["type"])
def test_kept_answers_equal_deciding_afresh_with_every_idle_server(scaler, monkeypatch):
    short = WAVE.between(0, HOUR / 2)
    quick = runs(short, scaler)
    monkeypatch.setattr("policies.scaler.reuse.KeptAnswers.situation", lambda *_: None)
    assert runs(short, scaler) == quick


def test_an_inactive_schedule_holds_the_size_with_behavior_as_without():
    flat, never = Trace([0, HOUR], [1, 1]), schedule(buffer(5), "0 0 1 7 *", "1h")
    window = {"behavior": {"scaleDown": {"stabilizationWindowSeconds": 60}}}
    plain, windowed = (runs(flat, fleet(2), autoscaler(never, minReplicas=30, **extra))[0] for extra in ({}, window))
    assert windowed.series.size == plain.series.size
    assert max(plain.series.size) < 10


def test_players_fill_a_counter():
    (run,) = runs(WAVE, autoscaler(counter(80, maxCapacity=5000)), fleet(capacity=8))
    (matches,) = runs(WAVE, autoscaler(buffer(10)))
    assert run.requests == pytest.approx(8 * matches.requests, rel=0.1)
    assert run.missed < run.requests / 100


def test_schedules_behavior_and_zero_apply_in_virtual_time():
    policy = chain(event=schedule(buffer(30), "0 1 * * *", "1h", leadTime="1m"), rest=buffer(2))
    scaler = autoscaler(
        policy, scaleToZero={"idleSeconds": 600}, behavior={"scaleDown": {"stabilizationWindowSeconds": 300}}
    )
    (run,) = runs(Trace([0, 3 * HOUR], [0, 0]), scaler, config=replace(SimulationConfig(), startup_seconds=45))
    assert [run.series.spare[minute * 4] for minute in (14, 16, 60, 124, 126, 136)] == [2, 0, 30, 30, 2, 0]


def test_the_command_is_seeded_and_a_bad_autoscaler_hides_no_other(cli, write):
    path = write(
        [autoscaler(webhook(), "hook"), autoscaler(counter(5, key="x"), "keyless"), autoscaler(buffer(5)), fleet()]
    )
    first, again, other = (cli("simulate", "-f", path, *EXAMPLE, "--seed", seed, "-o", "json") for seed in (1, 1, 2))
    assert (first.exit_code, [bool(run["error"]) for run in first.json["runs"]]) == (1, [True, True, False])
    assert first.json == again.json != other.json
    assert first.json["runs"][2].keys() >= {
        "name",
        "requests",
        "missed",
        "idleServerHours",
        "serverHours",
        "nodeHours",
        "created",
        "removed",
    }
    assert "<svg" in cli("simulate", "scaler", "-f", path, *EXAMPLE, "-o", "html").stdout


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        ([], "give one of --trace"),
        (["--trace", "nowhere.csv"], "nowhere.csv"),
        ([*EXAMPLE, "--match", "20"], "--match takes a duration"),
        ([*EXAMPLE, "--players-per-server", "4"], "give one"),
        ([*EXAMPLE[:2], "--peak-servers", "1000000", "--match", "1s"], "the limit is 30,000,000"),
    ],
)
def test_bad_flags_are_exit_2(cli, write, flags, says):
    result = cli("simulate", "-f", write([autoscaler(buffer(5))]), *flags)
    assert (result.exit_code, says in result.stderr) == (2, True)


@pytest.mark.parametrize("start", [0, 3, 9, 50])
@pytest.mark.parametrize("lowest", [0, 1, 6, 9, 10])
def test_the_search_finds_the_first_setting_that_passes(lowest, start):
    assert first_that(lambda index: index >= lowest, 10, start) == (lowest if lowest < 10 else None)
