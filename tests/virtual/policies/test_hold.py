"""What a hold does to one decision, and how its annotation is read."""

from datetime import UTC, datetime

import pytest

from autoscaler import load_objects, validate
from crds.conditions import to_timestamp
from crds.fleetautoscaler import FleetAutoscaler
from policies.engine import decide
from tests.support.decisions import decision
from tests.support.holds import HOLD, held, hold
from tests.support.manifests import AGONES_KIND, autoscaler, buffer, chain, counter, fleet, schedule, server, webhook
from tests.support.virtual_time import START

NOW = datetime.fromtimestamp(START, UTC)
CLOSED = schedule(buffer(3, maxReplicas=30), "0 12 * * *", "1h")


def decided(scaler, size=2, **options):
    return decision(scaler, fleet(size, capacity=10), **{"at": NOW} | options)


def test_it_raises_the_size_and_says_why():
    row = decided(held(autoscaler(buffer(2)), hold(20, reason="launch")))
    assert (row.desired_replicas, row.unclamped_replicas, row.limit) == (20, 2, None)
    assert row.reasons[-1] == "A hold of 20 until 2026-01-05T01:00:00Z (launch) raises 2 to 20."


def test_the_policy_may_ask_for_more():
    row = decided(held(autoscaler(buffer(30)), hold(20)))
    assert (row.desired_replicas, row.reasons[-1]) == (30, "A hold of 20 until 2026-01-05T01:00:00Z is met.")


def test_it_ends_at_its_time():
    scaler = FleetAutoscaler.model_validate(held(autoscaler(buffer(2)), hold(20, until=60)))
    assert (scaler.hold_at(START + 59.9).min, scaler.hold_at(START + 60)) == (20, None)


def test_decide_applies_it_too():
    inventory = load_objects([held(autoscaler(buffer(2)), hold(20)), fleet(2)])
    scaler = inventory.autoscalers[0].model
    assert decide(scaler, inventory.snapshot(inventory.target(scaler.target)), START).desired == 20


@pytest.mark.parametrize(
    ("scaler", "cap", "setting"),
    [
        (autoscaler(buffer(2), maxReplicas=8), 8, "spec.maxReplicas 8"),
        (autoscaler(buffer(2, maxReplicas=9), maxReplicas=12), 9, "the policy's maxReplicas 9"),
        (autoscaler(counter(5, maxCapacity=75)), 7, "the policy's maxCapacity 75 at 10 a server"),
        (autoscaler(chain(event=CLOSED, usual=buffer(2, maxReplicas=5))), 30, "the policy's maxReplicas 30"),
        (autoscaler(webhook(), maxReplicas=6), 6, "spec.maxReplicas 6"),
    ],
)
def test_only_a_forced_hold_passes_the_maximum(scaler, cap, setting):
    row = decided(held(scaler, hold(50)))
    assert (row.desired_replicas, row.reasons[-1]) == (cap, f"It is not forced, so {setting} caps it at {cap}.")
    assert decided(held(scaler, hold(50, forced=True))).desired_replicas == 50


def test_a_fallback_does_not_limit_a_policy_that_has_no_maximum():
    scaler = autoscaler(chain(hook=webhook(), fallback=buffer(2, maxReplicas=5)))
    assert decided(held(scaler, hold(50)), answers={"*": 3}).desired_replicas == 50


@pytest.mark.parametrize(("servers", "limit"), [(9, "Maximum"), (10, None)])
def test_the_maximum_binds_until_a_forced_hold_covers_the_demand(servers, limit):
    assert decided(held(autoscaler(buffer(10), maxReplicas=4), hold(servers, forced=True))).limit == limit


@pytest.mark.parametrize(
    "rules", [{"selectPolicy": "Disabled"}, {"policies": [{"type": "Pods", "value": 1, "periodSeconds": 60}]}]
)
def test_it_outranks_behavior(rules):
    assert decided(held(autoscaler(buffer(30), behavior={"scaleUp": rules}), hold(20))).desired_replicas == 20


def test_a_pause_outranks_it():
    scaler = held(autoscaler(buffer(2)), hold(20), **{"fleetscale.dev/paused": "scale-up"})
    assert [decided(scaler, size).desired_replicas for size in (5, 30)] == [5, 20]


@pytest.mark.parametrize("policy", [CLOSED, counter(5, key="absent"), webhook()])
def test_without_an_answer_it_grows_the_target_and_never_shrinks_it(policy):
    scaler = held(autoscaler(policy), hold(20))
    assert [decided(scaler, size).desired_replicas for size in (2, 25)] == [20, 25]
    assert decided(scaler).acts
    assert decided(held(autoscaler(policy), hold(20), **{"fleetscale.dev/paused": "true"})).desired_replicas == 2


def test_the_table_shows_the_growth_beside_the_error(cli, write):
    path = write([held(autoscaler(webhook()), hold(20)), fleet(2)])
    assert "20 (+18, error)" in cli("what-if", "-f", path, "--at", NOW.isoformat()).stdout


def test_a_target_that_is_being_deleted_is_left_alone():
    target = fleet(2)
    target["metadata"]["deletionTimestamp"] = NOW.isoformat()
    assert decision(held(autoscaler(buffer(2)), hold(20)), target, at=NOW).desired_replicas == 2


def test_no_server_within_the_floor_is_cordoned_as_surplus():
    lobbies = [server(f"s{index}", "Allocated", count=1, capacity=10) for index in range(6)]
    scaler = autoscaler(counter(5), retire={"surplus": True})
    rows = [decision(held(scaler, each), fleet(6, capacity=10), *lobbies, at=NOW) for each in (None, hold(5))]
    assert [len(row.cordon) for row in rows] == [4, 1]


@pytest.mark.parametrize(
    ("value", "servers"),
    [
        (None, 20),
        ("released", None),
        (f"released {to_timestamp(START + 11)}", None),
        (f"released {to_timestamp(START + 9)}", 20),
        (hold(5, since=11), 5),
        (hold(5, since=9), 20),
        (hold(5), 5),
    ],
)
def test_the_annotation_replaces_the_stored_hold_unless_it_is_older(value, servers):
    scaler = held(autoscaler(buffer(2)), value) | {"status": {"hold": hold(20, since=10)}}
    found = FleetAutoscaler.model_validate(scaler).hold_at(START + 20)
    assert (found and found.min) == servers


@pytest.mark.parametrize(
    ("value", "said"),
    [
        ("", "neither a JSON object"),
        ("20", "neither a JSON object"),
        pytest.param("[" * 100_000, "neither a JSON object", id="deep"),
        ("released soon", "must be a time"),
        (True, "must be a string"),
        ({"min": 5}, "until: Field required"),
        (hold(0), "min: "),
        (hold("5"), "min: "),
        (hold(2**31), "min: "),
        ({"min": 5, "until": "2027-01-01T17:00:00"}, "until: must be a time with an offset"),
        ({"min": 5, "until": "9999-12-31T23:59:59-12:00"}, "until: must be a time"),
        (hold(5, reason="x" * 201), "reason: "),
    ],
)
def test_an_unreadable_annotation_is_a_warning_and_leaves_the_stored_hold(value, said):
    scaler = held(autoscaler(buffer(2)), value) | {"status": {"hold": hold(20)}}
    (row,) = validate(load_objects([scaler])).results
    (warning,) = row.warnings
    assert (row.valid, f"{HOLD} can't be read" in warning, said in warning) == (True, True, True)
    assert decided(scaler, 20).desired_replicas == 20


def test_a_hold_written_by_hand_is_made_fit_for_a_status():
    value = {"min": 5, "until": "2027-01-01 18:00+01", "reason": "a\x1b[2J\n"}
    found = FleetAutoscaler.model_validate(held(autoscaler(buffer(2)), value)).hold_sources.latest
    assert (found.until, found.reason) == ("2027-01-01T17:00:00Z", r"a\x1b[2J\n")


def test_an_agones_autoscaler_has_no_hold():
    assert decided(held(autoscaler(buffer(2), api_version=AGONES_KIND), hold(20))).desired_replicas == 2


def test_a_simulation_ignores_it(cli, write):
    trace = write("time,servers\n2026-01-05T00:00:00Z,5\n2026-01-05T00:10:00Z,9\n", "trace.csv")
    plain = autoscaler(buffer(2))
    with_hold = held(plain, hold(50)) | {"status": {"hold": hold(50)}}
    runs = [cli("simulate", "-f", write([each]), "--trace", trace, "-o", "json") for each in (plain, with_hold)]
    assert (runs[0].exit_code, runs[0].json["runs"]) == (0, runs[1].json["runs"])


def test_a_stored_hold_that_cannot_be_read_is_a_warning():
    (row,) = validate(load_objects([autoscaler(buffer(2)) | {"status": {"hold": hold("20")}}])).results
    assert ["status.hold: can't be read" in each for each in row.warnings] == [True]
