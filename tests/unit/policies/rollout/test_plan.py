from datetime import UTC, datetime

import pytest

from tests.support.decisions import decision, set_pass
from tests.support.manifests import buffer, child, children, counter, fleet, game_set, schedule, set_autoscaler

NOON = datetime(2027, 1, 1, 12, tzinfo=UTC)


def draining(name, since="2027-01-01T11:59:30Z", state="Ready", **steer):
    return child(name, state, labels={"fleetscale.dev/draining": "true"}, steer={"draining-since": since} | steer)


def test_work_comes_in_bounded_passes():
    assert set_pass(game_set(1000)).create == 64
    assert len(set_pass(game_set(0, burst=5), *children(9)).remove) == 5


def test_case_26_unscheduled_servers_go_first_agones_543():
    members = [*children(107), *children(493, "Starting", node="")]
    victims = set_pass(game_set(50, burst=1000), *members).remove
    assert (len(victims), {name.split("-")[1] for name in victims[:493]}) == (550, {"starting"})


def test_case_27_reserved_servers_stay_agones_2209():
    row = set_pass(game_set(1), *children(2, "Reserved"))
    assert (row.create, row.remove) == (0, [])


def test_case_28_unhealthy_servers_are_replaced_in_the_same_pass_agones_423():
    row = set_pass(set_autoscaler(buffer(2)), game_set(2), *children(2, "Unhealthy"), *children(3, "Shutdown"))
    assert (row.create, len(row.remove)) == (2, 2)


def test_case_29_spent_servers_go_and_fresh_ones_come_in_the_same_pass_kruise_game_302():
    pending_delete = children(8, steer={"ops-state": "WaitToBeDeleted"})
    row = set_pass(set_autoscaler(buffer(5, maxReplicas=10)), game_set(10), *pending_delete, *children(2, node="n2"))
    assert (row.create, row.remove) == (3, [each["metadata"]["name"] for each in pending_delete])


def test_only_kill_removes_a_server_in_use():
    members = [child(ops, "Allocated", steer={"ops-state": ops}) for ops in ("Kill", "WaitToBeDeleted", "Maintaining")]
    assert set_pass(game_set(0), *members, child("idle", steer={"ops-state": "Maintaining"})).remove == ["Kill"]


@pytest.mark.parametrize(("policy", "desired"), [(buffer(2), 4), (counter(15), 4)])
def test_withdrawn_servers_are_not_spare(policy, desired):
    members = [
        child("a", capacity=10, steer={"ops-state": "Maintaining"}),
        child("b", "Allocated", capacity=10, steer={"ops-state": "WaitToBeDeleted"}),
        child("c", "Allocated", capacity=10, steer={"ops-state": "Kill"}),
    ]
    assert decision(set_autoscaler(policy), game_set(3, capacity=10), *members).desired_replicas == desired


@pytest.mark.parametrize(("errored", "replaced"), [("11:59:31Z", 0), ("11:59:30Z", 1), ("nonsense", 1)])
def test_an_error_server_lingers_for_30_seconds(errored, replaced):
    broken = child("a", "Error", annotations={"agones.dev/errored-at": f"2027-01-01T{errored}"})
    row = set_pass(game_set(1), broken, at=NOON)
    assert (row.create, len(row.remove)) == (replaced, replaced)


def test_a_ready_victim_drains_until_its_gates_open_or_time_runs_out():
    members = [
        child("fresh"),
        child("booting", "Scheduled"),
        draining("waiting", **{"gate-saved": "true"}),
        draining("open", **{"gate-saved": "true", "gate-empty": "true"}),
        draining("late", since="2027-01-01T11:59:00Z"),
    ]
    row = set_pass(game_set(0, drain={"gates": ["saved", "empty"], "timeoutSeconds": 60}), *members, at=NOON)
    assert (row.remove, row.drain, row.undrain) == (["late", "open", "booting"], ["fresh"], [])
    assert row.removals[0].reason.endswith("its drain timed out after 60 s")


def test_growth_or_allocation_cancels_a_drain():
    members = draining("a"), draining("b"), draining("c", state="Allocated", **{"gate-saved": "true"})
    row = set_pass(game_set(2, drain={"gates": ["saved"]}), *members, at=NOON)
    assert (row.create, row.remove, row.undrain) == (0, [], ["b", "c"])


def test_allocation_overflow_marks_as_many_as_are_over_and_counts_existing_marks():
    spec = {"allocationOverflow": {"labels": {"over": "yes"}}}
    members = [
        child("a", "Allocated"),
        child("b", "Allocated", steer={"deletion-cost": "-1"}),
        child("c", "Allocated", labels={"over": "yes"}),
    ]
    assert [set_pass(game_set(size, **spec), *members).overflow for size in (3, 2, 1, 0)] == [[], [], ["b"], ["b", "a"]]


def test_while_a_fleet_has_the_same_name_it_only_shrinks():
    grow, shrink = (set_pass(game_set(size), fleet(1), *children(2)) for size in (5, 1))
    assert (grow.create, len(shrink.remove)) == (0, 1)
    assert "An Agones Fleet has the same name" in grow.warnings[0]


def test_children_of_an_earlier_set_of_the_same_name_are_not_members():
    recreated = game_set(2)
    recreated["metadata"]["uid"] = "new"
    members = [child(uid, ownerReferences=[{"uid": uid, "controller": True}]) for uid in ("old", "new")]
    assert set_pass(recreated, *members).create == 1


def test_a_set_that_is_being_deleted_does_nothing():
    deleting = game_set(5)
    deleting["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    assert set_pass(deleting).create == 0


def test_status_adds_up_players_and_saturates_counters():
    members = [
        child(name, state, count=0, capacity=2**62)
        for name, state in zip("abc", ("Ready", "Allocated", "Scheduled"), strict=True)
    ]
    for each in members:
        each["status"]["players"] = {"count": 1, "capacity": 4}
    status = set_pass(game_set(3), *members).status
    assert status["players"] == {"count": 2, "capacity": 8}
    assert status["counters"]["players"]["capacity"] == 2**63 - 1


def test_naming_a_set_still_plans_at_its_autoscalers_answer():
    assert set_pass(set_autoscaler(buffer(4)), game_set(1), name="game").create == 4


def test_an_autoscaler_with_a_bad_cron_line_still_protects_players():
    scaler = set_autoscaler(schedule(counter(5), "never", "1h"))
    members = child("a", count=2, capacity=10), child("b", capacity=10)
    assert set_pass(scaler, game_set(0, capacity=10), *members).remove == ["b"]
