"""Nodes, pools and the bill in the simulator."""

from statistics import fmean, pstdev

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autoscaler import load_objects
from autoscaler.simulation.nodes import SCAN_SECONDS, VirtualNodes
from autoscaler.simulation.replay import SimulationConfig
from autoscaler.simulation.simulate import Scenario, simulate
from autoscaler.simulation.workload import make_workload
from autoscaler.traces.trace import Trace
from tests.support.manifests import AGONES_KIND, autoscaler, buffer, pool, set_autoscaler
from tests.support.shared import ROOT

HOUR = 3600
FLAT, WAVE = Trace([0, 4 * HOUR], [100, 100]), Trace([0, HOUR, 2 * HOUR, 4 * HOUR], [20, 200, 30, 30])
SLOW_NODES = SimulationConfig(30, node_startup_seconds=600, node_idle_seconds=600)
EXAMPLE = ["--trace", ROOT / "examples/players.csv", "--peak-servers", "40"]


def run(trace, *objects, **scenario):
    (only,) = simulate(load_objects(objects), trace, Scenario(**scenario)).runs
    assert only.error is None
    return only


def test_a_node_is_paid_for_from_when_it_is_asked_for_until_it_has_been_unneeded_for_long_enough():
    nodes, free = VirtualNodes(4, startup_seconds=60, idle_seconds=100), {}
    nodes.begin(0)
    for now in range(0, 400, int(SCAN_SECONDS)):
        nodes.headroom = 5 if now < 200 else 0
        nodes.scan(now)
        free[now] = nodes.free
    nodes.pay_until(400)
    assert ([free[each] for each in (50, 60, 290, 300)], nodes.seconds) == ([0, 8, 8, 0], 2 * 300)


@given(st.lists(st.integers(-8, 8), max_size=60), st.booleans())
def test_a_server_goes_to_the_fullest_node_with_room_or_spread_to_the_emptiest(steps, spreads):
    nodes, placed = VirtualNodes(3, idle_seconds=600, spreads=spreads), []
    for step in steps:
        if step < 0 and placed:
            nodes.free_slot(placed.pop(step % len(placed)), 0)
            continue
        with_room = [each for each in nodes.servers if each < 3]
        placed.append(nodes.take_slot(0))
        assert nodes.servers[placed[-1]] - 1 == (min if spreads else max)(with_room, default=0)
    assert nodes.free == 3 * nodes.count - len(placed)


@pytest.mark.parametrize("cv", [0, 0.3, 1, 2])
def test_matches_have_the_spread_that_was_asked_for_and_still_follow_the_trace(cv):
    workload = make_workload(Trace([0, 6 * HOUR], [1000, 4000]), slots=1, match_seconds=600, seed=1, match_cv=cv)
    assert (fmean(workload.stays), pstdev(workload.stays) / 600) == pytest.approx((600, cv), rel=0.03)
    stays = zip(workload.arrivals, workload.stays, strict=True)
    assert sum(start <= 4 * HOUR < start + stay for start, stay in stays) == pytest.approx(3000, rel=0.05)


def test_batches_come_in_rounds_and_need_a_larger_buffer():
    workload = make_workload(FLAT, slots=1, match_seconds=1200, seed=1, batch_seconds=120)
    assert {each % 120 for each in workload.arrivals} == {0}
    singly, in_rounds = (run(FLAT, autoscaler(buffer(10)), batch_seconds=each) for each in (0, 120))
    assert in_rounds.missed > 3 * singly.missed + 20


def test_fleets_split_the_same_demand_and_each_has_the_buffer():
    one, four = (run(FLAT, set_autoscaler(buffer(20)), fleets=each) for each in (1, 4))
    assert (four.requests, four.missed) == (one.requests, 0)
    assert four.server_hours - one.server_hours == pytest.approx(3 * 20 * 4, rel=0.02)
    assert four.floor_node_hours == pytest.approx(one.floor_server_hours / 16, abs=0.01)


def test_slow_nodes_turn_players_away_and_headroom_serves_them():
    scaler = set_autoscaler(buffer(10))
    instant = run(WAVE, scaler, config=SimulationConfig(30))
    slow = run(WAVE, scaler, config=SLOW_NODES)
    pooled = run(WAVE, scaler, pool(headroom={"servers": 64}), config=SLOW_NODES)
    assert slow.missed > instant.missed + 30
    assert (pooled.missed, pooled.pool) == (instant.missed, "eu")
    assert pooled.node_hours > instant.node_hours + 8


def test_a_pool_applies_only_to_the_autoscalers_that_it_selects_and_its_budget_holds():
    inside, outside = autoscaler(buffer(10), "in"), autoscaler(buffer(10), "out")
    inside["metadata"]["labels"] = {"pool": "eu"}
    objects = inside, outside, pool(maxServers=120, selector={"matchLabels": {"pool": "eu"}})
    runs = simulate(load_objects(objects), WAVE, Scenario(fleets=3)).runs
    assert [(each.pool, max(each.series.size) <= 120) for each in runs] == [("eu", True), (None, False)]


def test_the_report_says_when_nodes_are_instant():
    notes = [
        " ".join(simulate(load_objects([autoscaler(buffer(5))]), FLAT, Scenario(config=config)).notes)
        for config in (SimulationConfig(), SLOW_NODES)
    ]
    assert ["assumed to be instant" in each for each in notes] == [True, False]


def test_the_bill_is_a_month_at_the_runs_rate_and_savings_have_a_sign(cli, write):
    path = write([autoscaler(buffer(20), "today"), autoscaler(buffer(4), "lean"), autoscaler(buffer(60), "rich")])
    flags = *EXAMPLE, "--last", "6h", "--node-startup", "3m", "--node-price", "2", "--baseline", "today"
    report = cli("simulate", "-f", path, *flags, "-o", "json").json
    (today, lean, rich), best = report["runs"], report["bestBuffer"]["run"]
    assert today["costPerMonth"] == pytest.approx(today["nodeHours"] * 2 * 730 / 6, abs=1)
    assert lean["saving"]["perMonth"] == pytest.approx(today["costPerMonth"] - lean["costPerMonth"], abs=1)
    assert (today["saving"], lean["saving"]["share"] > 0 > rich["saving"]["share"]) == (None, True)
    assert (best["apiVersion"], best["missed"] <= best["requests"] / 1000) == (AGONES_KIND, True)
    assert rich["savingAgainstBestBuffer"]["perMonth"] == pytest.approx(
        best["costPerMonth"] - rich["costPerMonth"], abs=1
    )
    assert "SAVES vs today" in cli("simulate", "-f", path, *flags).stdout.splitlines()[0]


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (["--last", "6h", "--baseline", "nobody"], "nobody"),
        (["--node-startup", "soon"], "--node-startup takes a duration"),
        (["--match-cv", "nan"], "--match-cv"),
        (["--last", "3d", "--fleets", "200"], "give fewer --fleets"),
    ],
)
def test_bad_flags_are_named(cli, write, flags, says):
    scaler = autoscaler(buffer(5), sync={"fixedInterval": {"seconds": 5}})
    result = cli("simulate", "-f", write([scaler]), *EXAMPLE, *flags)
    assert (result.exit_code, says in result.stderr) == (2, True)


def test_a_huge_buffer_is_refused_and_the_other_rows_are_given():
    huge = autoscaler(buffer(2 * 10**9, maxReplicas=2 * 10**9), "huge")
    runs = simulate(load_objects([huge, autoscaler(buffer(5))]), FLAT).runs
    assert ("a simulation takes at most 100,000" in runs[0].error, runs[1].error) == (True, None)
