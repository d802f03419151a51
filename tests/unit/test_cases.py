"""Checks behaviour that users of other autoscalers have asked for. Cases that need a cluster are in controllers/."""

import pytest

from autoscaler import load_objects, what_if
from tests.support.decisions import decision
from tests.support.manifests import autoscaler, buffer, counter, fleet, list_policy, server, servers


@pytest.mark.parametrize(
    ("allocated", "policy", "desired"),
    [
        (5, buffer("20%", minReplicas=1), 7),
        (5, buffer("20%", minBuffer=6), 11),
        (400, buffer("20%", minBuffer=6), 500),
        (10, buffer("10%", minBuffer=2, maxBuffer=4), 12),
        (10, buffer("50%", minBuffer=2, maxBuffer=4), 14),
    ],
)
def test_a_percent_buffer_has_a_floor_and_a_cap(allocated, policy, desired):
    assert decision(autoscaler(policy), fleet(allocated), *servers(allocated, "Allocated")).desired_replicas == desired


def test_a_list_policy_does_not_count_on_removing_an_allocated_server():
    full, empty = server("a", "Allocated", count=10, capacity=10), server("b", capacity=10)
    row = decision(autoscaler(list_policy(5)), fleet(2, capacity=10), full, empty)
    assert (row.desired_replicas, row.remove) == (2, [])


def test_a_candidate_buffer_can_be_tried_without_acting():
    idle = servers(10, node="emptier") + servers(10, node="fuller")
    objects = [autoscaler(buffer(20)), fleet(100), *servers(80, "Allocated", "fuller"), *idle]
    row = decision(*objects, changes={"policy.buffer.bufferSize": 10})
    assert (row.before.desired_replicas, row.desired_replicas) == (100, 90)
    assert row.remove == [each["metadata"]["name"] for each in idle[:10]]
    assert row.reasons == ["80 Allocated + a buffer of 10 = 90."]
    assert row.freed_nodes == ["emptier"]
    assert objects[0] == autoscaler(buffer(20))


def test_fleets_of_one_name_in_other_namespaces_are_not_counted():
    objects = []
    for number in range(1, 30):
        here = {"namespace": f"qa{number}"}
        objects += [autoscaler(counter(5), **here), fleet(2, capacity=10, **here), *servers(2, capacity=10, **here)]
    rows = what_if(load_objects(objects)).decisions
    assert [(row.desired_replicas, len(row.remove)) for row in rows] == [(1, 1)] * 29


@pytest.mark.parametrize("status", [None, {}, {"replicas": 0}])
@pytest.mark.parametrize("policy", [list_policy(60), counter(60)])
def test_a_fleet_with_no_servers_and_no_replicas_grows(policy, status):
    row = decision(autoscaler(policy), fleet(capacity=50, status=status))
    assert (row.error, row.current_replicas, row.desired_replicas) == (None, 0, 2)


@pytest.mark.parametrize("size", [0, 1, 3])
@pytest.mark.parametrize("policy", [counter, list_policy])
def test_an_idle_percent_buffer_keeps_one_server(policy, size):
    objects = autoscaler(policy("50%", minCapacity=1)), fleet(size, capacity=10), *servers(size, capacity=10)
    assert decision(*objects).desired_replicas == 1


def test_two_autoscalers_both_report_the_conflict_and_one_acts():
    newer, older = autoscaler(buffer(2), "a"), autoscaler(buffer(5), "b")
    newer["metadata"]["creationTimestamp"] = "2026-01-02T00:00:00Z"
    older["metadata"]["creationTimestamp"] = "2026-01-01T00:00:00Z"
    rows = what_if(load_objects([newer, older, fleet()])).decisions
    assert [row.acts for row in rows] == [False, True]
    assert all(any("Conflict" in warning for warning in row.warnings) for row in rows)


def test_a_fleet_that_is_being_deleted_is_left_alone():
    deleting = fleet(2, status={"replicas": 0})
    deleting["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    row = decision(autoscaler(buffer(5)), deleting)
    assert (row.desired_replicas, row.error, row.reasons) == (2, None, ["Fleet default/game is being deleted."])


@pytest.mark.parametrize(
    ("allocated", "answer"),
    [(2, (10, 7, "Minimum")), (5, (10, 10, None)), (45, (50, 50, None)), (48, (50, 53, "Maximum"))],
)
def test_at_minimum_is_told_from_at_maximum(allocated, answer):
    row = decision(autoscaler(buffer(5, minReplicas=10, maxReplicas=50)), allocated=allocated)
    assert (row.desired_replicas, row.unclamped_replicas, row.limit) == answer
    assert row.limited == (answer[2] is not None)
