"""Requests that wait, uneven fleets and FleetDemands in `simulate` and `tune`."""

from collections import Counter
from dataclasses import replace
from math import ceil
from statistics import median

import pytest
import yaml
from msgspec.structs import astuple

from autoscaler import InputError, load_objects
from autoscaler.gateway.cluster import line_reports
from autoscaler.simulation import reporter
from autoscaler.simulation.families import Limits
from autoscaler.simulation.matchmaker import Matchmaker
from autoscaler.simulation.periods import play
from autoscaler.simulation.replay import Replay, SimulationConfig
from autoscaler.simulation.scaler import VirtualScaler
from autoscaler.simulation.simulate import Scenario, simulate, target_for
from autoscaler.simulation.workload import make_workload
from autoscaler.traces.trace import Trace
from crds.conditions import to_timestamp
from policies.waiting.report import Report
from tests.support.manifests import (
    AGONES_KIND,
    adaptive,
    autoscaler,
    buffer,
    counter,
    every,
    fleet,
    pool,
    set_autoscaler,
)
from tests.support.shared import ROOT

HOUR = 3600
START = 1_800_000_000
FLAT = Trace([START, START + HOUR], [60, 60])
SURGE = Trace([START, START + 600, START + 660, START + 1800], [10, 10, 90, 90])
EXAMPLE = ["--trace", ROOT / "examples/players.csv", "--peak-servers", "20", "--last", "2h", "--startup", "30s"]
WAIT = SimulationConfig(30, wait_seconds=45)
UNTOLD = replace(WAIT, reports_demand=False)
# A report waits for its turn and is on its way, and the Scaler doubts a count that was made just after a serving.
TOLD_WITHIN = 3


def run(trace, *objects, config=WAIT, **scenario):
    (only,) = simulate(load_objects(objects), trace, Scenario(config=config, **scenario)).runs
    assert only.error is None
    return only


def requests_of(trace, seed=0):
    return make_workload(trace, slots=1, match_seconds=1200, seed=seed)


def waits_behind_a_buffer(workload, size):
    """Each request gets the server that was started when the request `size` before it was served."""
    served = []
    for arrival in workload.arrivals:
        served.append(max(arrival, served[-size] + 30) if len(served) >= size else arrival)
    return [min(at, workload.end) - arrival for at, arrival in zip(served, workload.arrivals, strict=True)]


def quantiles(waits):
    return [sorted(waits)[ceil(len(waits) * percent / 100) - 1] for percent in (50, 95, 99, 100)]


@pytest.mark.parametrize(("trace", "size"), [(FLAT, 2), (SURGE, 4), (SURGE, 1)])
def test_the_waits_are_those_of_a_queue_that_is_served_in_order(trace, size):
    waits = waits_behind_a_buffer(requests_of(trace), size)
    result = run(trace, set_autoscaler(buffer(size)), config=UNTOLD)
    assert astuple(result.wait_seconds) == pytest.approx(quantiles(waits), rel=0.005, abs=0.06)
    assert result.missed == sum(result.series.missed) == sum(wait > 45 for wait in waits) > 0


def test_the_waits_of_several_periods_are_taken_together():
    later = Trace([time + 2 * HOUR for time in FLAT.times], FLAT.values)
    workloads = [requests_of(SURGE), requests_of(later)]
    inventory = load_objects([set_autoscaler(buffer(3))])
    model = inventory.autoscalers[0].model
    result = play(model, target_for(inventory, model, Scenario())[0], workloads, UNTOLD)
    waits = [wait for workload in workloads for wait in waits_behind_a_buffer(workload, 3)]
    assert astuple(result.wait_seconds) == pytest.approx(quantiles(waits), rel=0.005, abs=0.06)


@pytest.mark.parametrize(
    ("objects", "scenario"),
    [
        ([set_autoscaler(buffer(0))], {}),
        ([autoscaler(buffer(1))], {"batch_seconds": 20}),
        ([autoscaler(adaptive(maxWait="45s")), pool(maxServers=500)], {"fleets": 4, "fleet_skew": 1.5}),
        ([autoscaler(counter(2, maxCapacity=5000)), fleet(capacity=4)], {"batch_seconds": 10}),
        ([autoscaler(adaptive(key="players", maxWait="45s")), fleet(capacity=4)], {}),
    ],
    ids=["no buffer", "batches", "pool", "lobbies", "adaptive lobbies"],
)
def test_told_who_waits_nobody_waits_much_longer_than_one_start_up(objects, scenario):
    told = run(SURGE, *objects, **scenario)
    assert (told.missed, told.wait_seconds.max <= 30 + TOLD_WITHIN) == (0, True)
    assert told.wait_seconds.p99 > 15


def test_a_report_takes_time_and_starts_one_server_for_each_who_waits():
    result = run(FLAT, set_autoscaler(buffer(0)))
    assert result.wait_seconds.p50 == 30 + reporter.DELAY_SECONDS
    assert (result.created, result.removed, result.idle_server_hours) == (result.requests, 0, 0)


def test_agones_is_never_told_and_nor_is_ours_with_no_demand():
    theirs = autoscaler(buffer(2), api_version=AGONES_KIND, sync=every(2))
    assert run(SURGE, theirs) == run(SURGE, theirs, config=UNTOLD)
    assert run(SURGE, autoscaler(buffer(2)), config=UNTOLD).wait_seconds.max > 300


def test_a_sleeping_fleet_wakes_only_if_it_is_told():
    trace = Trace([START, START + 900, START + 960, START + 1500], [0, 0, 8, 8])
    sleeper = autoscaler(buffer(2), scaleToZero={"idleSeconds": 60})
    told, untold = run(trace, sleeper), run(trace, sleeper, config=UNTOLD)
    assert (min(told.series.size), told.missed) == (0, 0)
    assert untold.missed == sum(arrival < trace.times[-1] - 45 for arrival in requests_of(trace).arrivals) > 0


def test_the_room_of_a_lifted_cordon_goes_to_the_line_at_once(monkeypatch):
    play_until = Replay._play_until

    def checked(replay, edge):
        played = play_until(replay, edge)
        assert all(replay._fleets[0].exhausted for line in replay._lines if line.length)
        return played

    monkeypatch.setattr(Replay, "_play_until", checked)
    trace = Trace([START, START + 300, START + 600, START + 630, START + 720], [12, 2, 2, 14, 14])
    objects = autoscaler(counter(2, maxCapacity=500), retire={"surplus": True}), fleet(capacity=8)
    config = replace(WAIT, matchmaker=Matchmaker.spread)
    result = run(trace, *objects, config=config, match_seconds=300, batch_seconds=15)
    assert (result.uncordons > 0, result.wait_seconds.max > 0, result.missed) == (True, True, 0)


def test_at_a_maximum_those_who_still_wait_at_the_end_count():
    result = run(SURGE, autoscaler(buffer(1, maxReplicas=10)), match_seconds=1e9)
    arrivals = make_workload(SURGE, slots=1, match_seconds=1e9, seed=0).arrivals
    assert result.missed == result.requests == len(arrivals)
    assert result.wait_seconds.max == pytest.approx(SURGE.times[-1] - arrivals[0], abs=0.06)
    assert max(result.series.size) == 10
    # They are missed when their patience ends, and not only when the run does.
    assert sum(result.series.missed[: 720 * 710 // 1800]) == result.missed


def test_those_who_give_up_leave_their_place_to_others():
    staying, leaving = (
        run(SURGE, autoscaler(buffer(2)), config=replace(UNTOLD, gives_up=gives_up)) for gives_up in (False, True)
    )
    assert leaving.wait_seconds.max == 45
    assert 0 < leaving.missed < staying.missed


def test_the_simulated_gateway_has_the_real_ones_timing():
    ours = reporter.CHANGE_SECONDS, reporter.IDLE_SECONDS
    assert ours == (line_reports._CHANGE_SECONDS, line_reports._IDLE_SECONDS)


@pytest.mark.parametrize("policy", [adaptive(maxWait="45s"), buffer(1, maxReplicas=8)])
def test_a_report_that_lasts_does_the_same_as_one_with_the_gateways_heartbeat(policy, monkeypatch):
    objects = set_autoscaler(policy), pool(headroom={"servers": "Auto"})
    config = replace(WAIT, node_startup_seconds=180)
    trace = Trace([START, START + HOUR], [12, 12])
    quick = run(trace, *objects, config=config)
    renewals = []

    class Renewing(reporter.VirtualReporter):
        def follow(self, waiting, now):
            if now >= self._last.renewed_at + line_reports._RENEW_WAITING_SECONDS:
                self.has_news = True
                renewals.append(now)
            super().follow(waiting, now)
            self.wake_at = min(self.wake_at, self._last.renewed_at + line_reports._RENEW_WAITING_SECONDS)

    monkeypatch.setattr(reporter, "VirtualReporter", Renewing)
    monkeypatch.setattr(reporter, "renewed_report", Report)
    renewed = run(trace, *objects, config=config)
    assert len(renewals) > 1000
    assert (renewed.created, renewed.missed, renewed.node_hours) == (quick.created, quick.missed, quick.node_hours)
    assert renewed.server_hours == pytest.approx(quick.server_hours, rel=0.002)
    # The Scaler doubts a count for a second if that was made just after a serving.
    assert astuple(renewed.wait_seconds) == pytest.approx(astuple(quick.wait_seconds), abs=1)


def test_minutes_after_the_last_request_of_all_max_wait_keeps_a_buffer_again():
    result = run(Trace([START, START + 6 * HOUR], [0, 0]), set_autoscaler(adaptive(maxWait="45s")))
    assert (result.series.spare[2 * 9], min(result.series.spare[2 * 12 :]) > 0) == (0, True)


def test_a_busy_fleet_vouches_for_a_quiet_one_until_that_has_had_no_request_for_hours():
    workload = make_workload(Trace([START, START + 6 * HOUR], [20, 20]), slots=1, match_seconds=1200, seed=0, fleets=2)
    workload = replace(workload, asked=[0] * len(workload.arrivals))
    inventory = load_objects([set_autoscaler(adaptive(maxWait="45s"))])
    model = inventory.autoscalers[0].model
    spare = Replay(model, target_for(inventory, model, Scenario())[0], workload, WAIT).run().series.spare
    assert (median(spare[120 : 4 * 120]), min(spare[5 * 120 :]) >= 1) == (0, True)


@pytest.mark.parametrize("policy", [buffer(2), buffer("30%", minReplicas=2), counter(6, maxCapacity=5000)])
def test_leaving_out_agoness_idle_ticks_changes_nothing(policy, monkeypatch):
    objects = (
        autoscaler(policy, api_version=AGONES_KIND, sync=every(2)),
        fleet(capacity=2),
        pool(headroom={"servers": 2}),
    )
    scenario = {"config": replace(WAIT, node_startup_seconds=60), "fleets": 3, "fleet_skew": 1, "batch_seconds": 6}
    steps = Counter()
    step = VirtualScaler.step
    monkeypatch.setattr(VirtualScaler, "step", lambda self, now: steps.update([type(self)]) or step(self, now))
    resting = run(SURGE, *objects, **scenario)
    monkeypatch.setattr(Replay, "_rests", lambda *_: False)
    assert run(SURGE, *objects, **scenario) == resting
    assert 4 * (steps.total() - steps[VirtualScaler]) < steps[VirtualScaler]


def test_uneven_fleets_share_the_requests_and_the_warm_start_by_rank():
    workload = make_workload(
        Trace([0, HOUR], [2000, 2000]), slots=1, match_seconds=1200, seed=0, fleets=4, fleet_skew=2
    )
    shares = [weight * 144 / 205 for weight in (1, 1 / 4, 1 / 9, 1 / 16)]
    asked = Counter(workload.asked)
    assert [asked[index] / asked.total() for index in range(4)] == pytest.approx(shares, abs=0.015)
    running = [workload.running_on(index) for index in range(4)]
    assert [len(part) / 2000 for part in running] == pytest.approx(shares, abs=0.001)
    assert [leaves_at for part in running for leaves_at in part] == workload.running


def test_each_uneven_fleet_gets_its_own_best_agones_buffer():
    scenario = Scenario(config=WAIT, fleets=5, fleet_skew=2, best_buffer=True, match_seconds=300)
    best = simulate(load_objects([autoscaler(buffer(1))]), FLAT.between(START, START + 900), scenario).best_buffer
    assert best.buffers == sorted(best.buffers, reverse=True)
    assert (len(best.buffers), best.buffers[0] >= 3 * best.buffers[-1], best.run.missed) == (5, True, 0)
    assert best.run.idle_server_hours < sum(best.buffers) / 4
    assert best.summary.endswith(f"{sum(best.buffers)} in all, with a sync every 2 s")


def demand(at, name="scaler", **spec):
    spec = {"autoscaler": name, "expected": [{"at": to_timestamp(at), "requests": 80, "over": "1m"}]} | spec
    return {"apiVersion": "fleetscale.dev/v1", "kind": "FleetDemand", "metadata": {"name": "launch"}, "spec": spec}


@pytest.mark.parametrize("fleets", [1, 3])
def test_expected_requests_get_their_servers_beforehand(fleets):
    scenario = {"config": SimulationConfig(30), "fleets": fleets}
    plain = run(SURGE, set_autoscaler(buffer(4)), **scenario)
    warned = run(SURGE, set_autoscaler(buffer(4)), demand(START + 600), **scenario)
    assert warned.missed < plain.missed / 3
    assert max(warned.series.size) < 130
    assert warned.warnings[-1].startswith("A FleetDemand tells it to expect 80 requests")


def test_a_fleet_demand_that_is_not_played_is_named():
    def report(*objects):
        return simulate(load_objects([autoscaler(buffer(4)), *objects]), SURGE)

    assert "outside the time that is played" in report(demand(START + HOUR)).runs[0].warnings[-1]
    assert "launch is not played" in report(demand(START, "other")).notes[-1]
    assert "of one moment" in report(demand(START, waiting=3, renewTime=to_timestamp(START))).notes[-1]
    with pytest.raises(InputError, match="ttlSeconds"):
        report(demand(START, ttlSeconds=-1))


def test_the_waits_are_in_the_json_the_table_and_the_page(cli, write):
    command = "simulate", "-f", write([set_autoscaler(buffer(0))]), *EXAMPLE
    (waited,) = cli(*command, "--wait", "45s", "-o", "json").json["runs"]
    assert (list(waited["waitSeconds"]), waited["waitSeconds"]["p50"]) == (["p50", "p95", "p99", "max"], 30.1)
    assert "30.1s" in cli(*command, "--wait", "45s").stdout
    assert '"Median wait">30.1s<' in cli(*command, "--wait", "45s", "-o", "html").stdout
    (refused,) = cli(*command, "-o", "json").json["runs"]
    assert (refused["waitSeconds"], "give --wait" in refused["warnings"][-1]) == (None, True)


def test_tune_prints_a_manifest_that_needs_no_spare_server_but_a_reporter(cli, write):
    flags = *EXAMPLE, "--wait", "45s", "--no-best-buffer"
    printed = cli("tune", *flags)
    assert (printed.exit_code, "# This needs a reporter" in printed.stdout) == (0, True)
    path = write([yaml.safe_load(printed.stdout)])
    assert cli("validate", "-f", path).exit_code == 0
    assert cli("simulate", "-f", path, *flags, "-o", "json").json["runs"][0]["missed"] == 0

    policies = {
        each["policy"]["type"]: each["policy"] for each in cli("tune", *flags, "-o", "json").json["candidates"][::-1]
    }
    assert policies["Buffer"]["buffer"]["bufferSize"] == 0
    assert policies["Adaptive"]["adaptive"].items() >= {"maxWait": "45s", "targetSuccess": "99.9%"}.items()


@pytest.mark.parametrize(("flags", "warns"), [([], "The cheapest is a buffer of"), (["--no-demand"], "This policy")])
def test_tune_offers_no_policy_whose_waits_raise_an_alarm_unless_there_is_no_other(cli, flags, warns):
    tuning = cli("tune", *EXAMPLE, "--wait", "29s", "--no-best-buffer", "-o", "json", *flags).json
    assert ("maxWait" in str(tuning["manifest"])) == (not flags)
    assert [text.startswith(warns) for text in tuning["warnings"] if "RanOut" in text] == [True]


@pytest.mark.parametrize(("wait", "offered"), [("0.0001s", set()), ("29.0129s", {"29.012s"})])
def test_tune_offers_only_a_max_wait_that_can_be_written(cli, wait, offered):
    candidates = cli("tune", *EXAMPLE, "--wait", wait, "--no-best-buffer", "-o", "json").json["candidates"]
    assert {found["policy"].get("adaptive", {}).get("maxWait") for found in candidates} == {None, *offered}


def test_tune_with_no_demand_offers_nothing_that_needs_a_reporter(cli):
    tuning = cli("tune", *EXAMPLE, "--wait", "45s", "--no-demand", "--no-best-buffer", "-o", "json").json
    policies = str([candidate["policy"] for candidate in tuning["candidates"]])
    assert (tuning["needsReporter"], len(tuning["candidates"])) == (False, 3)
    assert ("maxWait" in policies, "'bufferSize': 0" in policies) == (False, False)


@pytest.mark.parametrize("command", ["simulate", "tune"])
@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (["--wait", "45"], "--wait takes a duration"),
        (["--wait=-1s"], "--wait takes a duration"),
        (["--wait", "2d"], "from 0s to 24h"),
        (["--no-demand"], "--no-demand needs --wait"),
        (["--fleet-skew", "1.5"], "needs --fleets 2 or more"),
        (["--fleets", "3", "--fleet-skew", "nan"], "from 0 to 5, not nan"),
        (["--fleets", "3", "--fleet-skew=-1"], "from 0 to 5, not -1"),
    ],
)
def test_bad_flags_are_exit_2(cli, write, command, flags, says):
    result = cli(command, "-f", write([autoscaler(buffer(5))]), *EXAMPLE, *flags)
    assert (result.exit_code, says in result.stderr) == (2, True)


@pytest.mark.parametrize(("seconds", "text"), [(100, "100s"), (1.5, "1.5s"), (0.001, "0.001s")])
def test_tune_writes_the_wait_exactly(seconds, text):
    assert Limits(0, 9, None, 1, {}).adaptive("99%", seconds)["adaptive"]["maxWait"] == text
