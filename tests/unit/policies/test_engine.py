import pytest

from tests.support.decisions import decision
from tests.support.manifests import autoscaler, buffer, counter, fleet, list_policy, server, servers


def test_reserved_servers_are_part_of_the_buffer():
    row = decision(autoscaler(buffer(3)), fleet(6), *servers(2, "Allocated"), *servers(2, "Reserved"), *servers(2))
    assert (row.desired_replicas, row.remove) == (5, ["ready-n1-000"])


@pytest.mark.parametrize(
    ("bounds", "desired", "limit"), [({"minReplicas": 9}, 9, "Minimum"), ({"maxReplicas": 2}, 2, "Maximum")]
)
def test_the_spec_bounds_any_policy(bounds, desired, limit):
    row = decision(autoscaler(counter(35), **bounds), fleet(0, capacity=10))
    assert (row.desired_replicas, row.unclamped_replicas, row.limit) == (desired, 4, limit)
    assert row.reasons[-1].startswith(f"spec.{next(iter(bounds))}")


def test_growth_is_explained_with_its_arithmetic():
    policy = counter("20%", minBuffer=12, maxCapacity=45)
    row = decision(autoscaler(policy), fleet(3, capacity=10), *servers(3, "Allocated", count=10, capacity=10))
    assert row.reasons == [
        'The counter "players" stands at 30 of 30 on 3 servers: 0 free.',
        "A 20% buffer over 30 allocated is ceil(30 * 100 / 80) - 30 = 8.",
        "minBuffer raises the buffer to 12.",
        "A buffer of 12 takes 2 more servers with 10 free each: 5 in all, 20 free.",
        "maxCapacity 45 stops it at 4 (capacity 40): one more would make 50.",
    ]
    assert (row.desired_replicas, row.unclamped_replicas, row.limit) == (4, 5, "Maximum")


def test_shrinking_is_explained_with_its_arithmetic():
    row = decision(autoscaler(list_policy(15)), fleet(5, capacity=10), *servers(5, capacity=10))
    assert row.reasons[1] == (
        "Removing the first 3 in deletion order leaves 2 servers with 20 free, for a buffer of 15; "
        "one fewer would leave 10."
    )


def test_a_limit_that_is_only_met_does_not_count_as_limiting():
    row = decision(autoscaler(counter(20, minCapacity=20, maxCapacity=20)), fleet(5, capacity=10))
    assert (row.desired_replicas, row.limited) == (2, False)


def test_a_huge_answer_takes_no_loop_and_fits_the_replicas_field():
    row = decision(autoscaler(counter(5, minCapacity=10**18, maxCapacity=10**18)), fleet(0, capacity=1))
    assert row.desired_replicas == 2**31 - 1


@pytest.mark.parametrize(
    ("policy", "capacity", "cause"),
    [
        (counter(5, key="rooms"), 10, 'no counter "rooms"; it has counter "players", list "players"'),
        (counter(5), 0, "more servers would not help"),
        (counter(5, minCapacity=5), 0, "minCapacity 5 can't be reached"),
    ],
)
def test_a_policy_with_no_answer_changes_nothing(policy, capacity, cause):
    row = decision(autoscaler(policy), fleet(3, capacity=capacity), *servers(3, capacity=capacity))
    assert cause in row.error
    assert (row.desired_replicas, row.remove, row.acts) == (3, [], False)


def test_a_counter_with_no_capacity_has_agones_default():
    target = fleet(0)
    target["spec"]["template"]["spec"]["counters"] = {"players": {}}
    assert decision(autoscaler(counter(1500, maxCapacity=9000)), target).desired_replicas == 2


def test_dying_servers_and_other_owners_servers_are_not_members():
    outsiders = [
        server("a", "Allocated", deletionTimestamp="2026-01-01T00:00:00Z"),
        server("b", "Allocated", owner="other"),
        server("c", "Allocated", labels={"fleetscale.dev/gameserverset": "game"}),
    ]
    assert decision(autoscaler(buffer(2)), fleet(1), server("d", "Allocated"), *outsiders).desired_replicas == 3


def test_a_broken_server_is_the_first_of_a_surplus_wherever_it_stands():
    row = decision(autoscaler(buffer(2)), fleet(4), *servers(3), server("z", "Unhealthy"))
    assert row.remove == ["z", "ready-n1-000"]


def test_an_unreadable_server_stops_shrinking_but_not_growth():
    members = [*servers(4), server("odd", "Hibernating")]
    held = decision(autoscaler(buffer(2)), fleet(5), *members)
    assert (held.desired_replicas, held.reasons[-1]) == (5, "Held at 5: 1 server could not be read.")
    assert decision(autoscaler(buffer(7)), fleet(5), *members).desired_replicas == 7


def test_a_server_with_no_status_yet_counts_as_the_template():
    blank = {key: value for key, value in server("blank").items() if key != "status"}
    assert decision(autoscaler(counter(10)), fleet(1, capacity=10), blank).desired_replicas == 1
