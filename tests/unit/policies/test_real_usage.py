"""Our autoscalers count players wherever they sit, and new servers at the capacity that they will have."""

from datetime import UTC, datetime

import pytest

from tests.support.decisions import decision
from tests.support.manifests import (
    AGONES_KIND,
    adaptive,
    autoscaler,
    child,
    counter,
    fleet,
    game_set,
    list_policy,
    server,
    servers,
    set_autoscaler,
    slots,
)
from tests.support.workloads import PLAYERS, deployment, pod, scaling

PERCENT = {"size": "30%", "minCapacity": 20}


@pytest.mark.parametrize("state", ["Ready", "Reserved"])
@pytest.mark.parametrize("policy", [counter, list_policy])
@pytest.mark.parametrize(
    ("target", "scaler", "member"), [(fleet, autoscaler, server), (game_set, set_autoscaler, child)]
)
def test_a_percent_buffer_counts_players_on_servers_that_are_not_allocated(target, scaler, member, policy, state):
    full = [member(name, state, count=20, capacity=20) for name in "abcd"]
    assert decision(scaler(policy(**PERCENT)), target(4, capacity=20), *full).desired_replicas == 6


def test_it_counts_them_on_pods_too():
    target = deployment(4)
    pods = [pod(name, annotations={PLAYERS: "10/10"}) for name in "abcd"]
    assert decision(scaling(target, counter(**PERCENT)), target, *pods).desired_replicas == 6


def test_the_count_that_a_server_starts_with_is_no_player():
    target = fleet(4)
    target["spec"]["template"]["spec"] |= slots(18, 20)
    assert decision(autoscaler(counter(**PERCENT)), target, *servers(4, count=18, capacity=20)).desired_replicas == 1


def test_agones_counts_neither_those_players_nor_the_real_capacity():
    theirs = autoscaler(counter(**PERCENT), api_version=AGONES_KIND)
    assert decision(theirs, fleet(4, capacity=20), *servers(4, count=20, capacity=20)).desired_replicas == 1
    theirs = autoscaler(counter(40), api_version=AGONES_KIND)
    assert decision(theirs, fleet(4, capacity=1), *busy(4)).desired_replicas == 28


def busy(number, **settings):
    return servers(number, "Allocated", count=60, capacity=64, **settings)


@pytest.mark.parametrize("policy", [counter, list_policy])
@pytest.mark.parametrize(("written", "spare", "desired"), [(1, 40, 5), (0, 40, 5), (1000, 200, 7)])
def test_new_servers_bring_the_capacity_that_all_the_others_have_set(policy, written, spare, desired):
    assert decision(autoscaler(policy(spare)), fleet(4, capacity=written), *busy(4)).desired_replicas == desired


def test_adaptive_goes_by_that_capacity_too():
    def desired(written):
        return decision(autoscaler(adaptive(key="players")), fleet(4, capacity=written), *busy(4)).desired_replicas

    assert desired(written=1) == desired(written=64)


@pytest.mark.parametrize("state", ["Scheduled", "Ready"])
def test_a_new_server_that_has_yet_to_set_its_capacity_orders_no_more(state):
    new = server("new", state, capacity=1, creationTimestamp="2026-01-05T00:00:00Z")
    now = datetime(2026, 1, 5, 0, 0, 30, tzinfo=UTC)
    assert decision(autoscaler(counter(40)), fleet(5, capacity=1), *busy(4), new, at=now).desired_replicas == 5


def test_where_the_servers_differ_the_template_counts():
    odd = server("odd", "Allocated", count=32, capacity=32)
    assert decision(autoscaler(counter(40)), fleet(5, capacity=10), *busy(4), odd).desired_replicas == 8


def test_servers_of_an_earlier_template_say_nothing_of_the_new_one():
    old = busy(4)
    for member in old:
        member["spec"] = member["spec"] | slots(0, 64)
    assert decision(autoscaler(counter(40)), fleet(4, capacity=10), *old).desired_replicas == 7
