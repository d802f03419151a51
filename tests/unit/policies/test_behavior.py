"""Decisions over time, with the history that the controller keeps."""

import pytest

from autoscaler import load_objects, validate
from crds.fleetautoscaler import FleetAutoscaler, TargetId
from policies.census import Members
from policies.engine import decide
from policies.rules.replies import Failure
from policies.scaler.history import SizeHistory
from policies.servers import Server
from policies.snapshot import Snapshot, Target
from tests.support.decisions import decision
from tests.support.manifests import autoscaler, buffer, chain, fleet, schedule, webhook


def sizes(manifest, size, allocated_by_time, replies=None, **past):
    """The size after a tick at each time."""
    model, history, result = FleetAutoscaler.model_validate(manifest), SizeHistory(size, **past), []
    for now, allocated in allocated_by_time.items():
        members = Members(Server(str(index), "Allocated") for index in range(allocated))
        history.note_size(size, now)
        made = decide(model, Snapshot(Target(TargetId.fleet("ns", "game"), size), members), now, replies, history)
        history.note(made.recommended, model.spec.behavior, now, in_use=made.in_use)
        history.note_size(size := made.desired, now)
        result.append(size)
    return result


def paced(direction, *policies, **rules):
    limits = [{"type": kind, "value": value, "periodSeconds": 60} for kind, value in policies]
    return autoscaler(buffer(5), behavior={direction: {"policies": limits} | rules})


def test_case_1_a_window_stops_the_sawing_and_never_delays_growth_agones_3826():
    sawing = {0: 20, 10: 14, 20: 20, 30: 14}
    assert sizes(autoscaler(buffer(5)), 25, sawing) == [25, 19, 25, 19]
    windowed = paced("scaleDown", stabilizationWindowSeconds=300)
    assert sizes(windowed, 25, sawing | {329: 14, 330: 14, 331: 40}) == [25, 25, 25, 25, 25, 19, 45]


def test_a_restart_starts_the_window_again():
    assert sizes(paced("scaleDown", stabilizationWindowSeconds=300), 25, {1000: 0, 1299: 0, 1300: 0}) == [25, 25, 5]


def test_a_restart_does_not_renew_a_periods_allowance():
    assert sizes(paced("scaleDown", ("Pods", 4)), 25, {1000: 0, 1050: 0}, last_scaled=990) == [25, 21]


def test_an_up_window_takes_the_lowest_recent_answer():
    assert sizes(paced("scaleUp", stabilizationWindowSeconds=60), 5, {0: 10, 30: 20, 60: 20, 90: 20}) == [5, 5, 15, 25]


@pytest.mark.parametrize(
    ("select", "expected"), [("Max", [72, 72, 64]), ("Min", [76, 76, 72]), ("Disabled", [80, 80, 80])]
)
def test_rate_policies_down(select, expected):
    manifest = paced("scaleDown", ("Pods", 4), ("Percent", 10), selectPolicy=select)
    assert sizes(manifest, 80, {0: 0, 59: 0, 60: 0}) == expected


def test_rate_policies_up_also_from_nothing():
    assert sizes(paced("scaleUp", ("Percent", 100)), 0, {0: 5, 1: 5, 60: 5, 120: 5, 180: 5, 240: 5}) == [
        1,
        1,
        2,
        4,
        8,
        10,
    ]


def test_the_specs_bounds_outrank_behavior():
    manifest = paced("scaleDown", selectPolicy="Disabled")
    manifest["spec"]["maxReplicas"] = 30
    assert sizes(manifest, 80, {0: 0}) == [30]


@pytest.mark.parametrize(("ticks", "size"), [(1, 500), (3, 500), (4, 60)])
def test_a_failing_callout_holds_the_size_for_three_ticks(ticks, size):
    manifest = autoscaler(chain(hook=webhook(), fallback=buffer(10)))
    assert sizes(manifest, 500, {0: 50}, {("chain", 0): Failure("down", ticks)}) == [size]


def test_case_8_zero_is_opt_in_and_comes_after_an_idle_time_agones_1782():
    sleepy = autoscaler(buffer(1), scaleToZero={"idleSeconds": 600})
    assert sizes(sleepy, 1, {0: 0, 500: 1, 510: 0, 1109: 0, 1110: 0, 9999: 0}) == [1, 2, 1, 1, 0, 0]
    assert sizes(sleepy, 0, {1000: 0}, asleep=True) == [0]
    assert sizes(sleepy, 0, {1000: 0}) == [1]
    (row,) = validate(load_objects([autoscaler(buffer(1, minReplicas=0))])).results
    assert "0 does not mean that the fleet empties" in row.warnings[0]


def test_a_schedule_that_applies_keeps_it_awake():
    policy = chain(event=schedule(buffer(9), between={"start": "1970-01-01T01:00:00Z"}), rest=buffer(1))
    assert sizes(autoscaler(policy, scaleToZero={"idleSeconds": 60}), 1, {0: 0, 60: 0, 3600: 0, 9999: 0}) == [
        1,
        0,
        9,
        9,
    ]


@pytest.mark.parametrize(
    ("value", "grown", "shrunk"),
    [("true", 1, 9), ("scale-up", 1, 5), ("scale-down", 5, 9), ("false", 5, 5), ("yse", 5, 9)],
)
def test_pause(value, grown, shrunk):
    scaler = autoscaler(buffer(5))
    scaler["metadata"]["annotations"] = {"fleetscale.dev/paused": value}
    rows = [decision(scaler, fleet(size)) for size in (1, 9)]
    assert [row.desired_replicas for row in rows] == [grown, shrunk]
    assert any("must be one of" in warning for warning in rows[0].warnings) == (value == "yse")
