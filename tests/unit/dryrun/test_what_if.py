import doctest

import pytest

import autoscaler as package
from autoscaler import InputError, load_objects, what_if
from tests.support.decisions import decision
from tests.support.manifests import AGONES_KIND, autoscaler, buffer, counter, fleet, server, servers
from tests.support.shared import ROOT


def assumed(row):
    return " ".join(warning for warning in row.warnings if warning.startswith("Assumed"))


def test_the_example_in_the_api_docstring(monkeypatch):
    monkeypatch.chdir(ROOT)
    assert doctest.testmod(package) == (0, 3)


def test_a_full_dump_assumes_nothing_and_frees_only_nodes_that_empty():
    stranger = server("stranger", "Scheduled", "b", owner=None)
    members = [server("a1", node="a"), server("b1", node="b"), *servers(2, node="c")]
    row = decision(autoscaler(buffer(2)), fleet(4, status={"replicas": 4}), *members, stranger)
    assert (row.remove, row.freed_nodes, row.warnings) == (["a1", "b1"], ["a"], [])


def test_servers_outrank_a_lagging_status():
    row = decision(autoscaler(buffer(2)), fleet(9, status={"replicas": 9, "allocatedReplicas": 7}), *servers(3))
    assert row.desired_replicas == 2
    assert "although the Fleet's status says 9" in row.warnings[0]


@pytest.mark.parametrize(("policy", "desired"), [(buffer(2), 6), (counter(12), 5), (counter(70), 11)])
def test_a_fleet_with_status_only(policy, desired):
    players = {"count": 35, "capacity": 80, "allocatedCount": 35, "allocatedCapacity": 40}
    status = {"replicas": 8, "readyReplicas": 4, "allocatedReplicas": 4, "counters": {"players": players}}
    row = decision(autoscaler(policy), fleet(8, capacity=10, status=status))
    assert (row.current_replicas, row.desired_replicas, row.remove) == (8, desired, [])
    assert "from the Fleet's status: 4 Allocated, 0 Reserved and 4 idle" in assumed(row)


def test_a_bare_fleet_manifest():
    row = decision(autoscaler(counter(25)), fleet(7, capacity=10))
    assert (row.current_replicas, row.desired_replicas, row.remove) == (7, 3, [])
    assert "7 Ready servers like the template" in assumed(row)


def test_an_autoscaler_alone():
    row = decision(autoscaler(buffer("20%", minReplicas=1)), allocated=40)
    assert (row.current_replicas, row.desired_replicas) == (40, 50)
    assert "40 Allocated servers" in assumed(row)
    assert "suppose one with --allocated" in decision(autoscaler(buffer(2))).error


def test_a_counter_autoscaler_alone_needs_a_capacity():
    assert "--capacity players=N" in decision(autoscaler(counter(25)), allocated=4).error
    assert decision(autoscaler(counter(25)), counts={"players": 38}, capacities={"players": 10}).desired_replicas == 7


@pytest.mark.parametrize(("allocated", "desired", "removed"), [(0, 2, 4), (3, 5, 1), (50, 52, 0)])
def test_allocated_changes_a_dump(allocated, desired, removed):
    row = decision(autoscaler(buffer(2)), fleet(6), *servers(2, "Allocated"), *servers(4), allocated=allocated)
    assert (row.current_replicas, row.desired_replicas, len(row.remove)) == (6, desired, removed)


def test_count_is_the_total_on_allocated_servers():
    objects = autoscaler(counter(5)), fleet(3, capacity=10), *servers(2, "Allocated", count=1, capacity=10)
    assert decision(*objects, counts={"players": 15}).desired_replicas == 2
    assert decision(*objects, counts={"players": 16}).desired_replicas == 3
    assert decision(*objects, counts={"players": 96}).desired_replicas == 11
    assert "room for 20" in decision(*objects, counts={"players": 96}, allocated=2).error
    assert 'no counter or list "rooms"' in decision(*objects, counts={"rooms": 1}).error


def test_absurd_suppositions_are_refused():
    assert "the limit is 200,000" in decision(autoscaler(buffer(2)), allocated=10**12).error
    with pytest.raises(InputError, match="negative"):
        decision(autoscaler(buffer(2)), allocated=-1)


def test_a_fleet_in_another_namespace_is_named():
    row = decision(autoscaler(buffer(2)), fleet(namespace="prod"))
    assert "Fleet default/game is not in the input; there is one in namespace prod" in row.error
    inventory = load_objects([autoscaler(buffer(2)), fleet(namespace="prod")], namespace="prod")
    assert what_if(inventory).decisions[0].desired_replicas == 2


def test_a_target_may_be_a_reference():
    def ref(api_version, kind):
        return autoscaler(buffer(2), scaleTargetRef={"apiVersion": api_version, "kind": kind, "name": "game"})

    assert decision(ref("agones.dev/v1", "Fleet"), fleet()).desired_replicas == 2
    assert "can't be scaled" in decision(ref("batch/v1", "Job"), fleet()).error


def test_changes_are_validated_and_can_mend_or_remove():
    broken = autoscaler(buffer(50, maxReplicas=10), minReplicas=20)
    row = decision(broken, fleet(3), changes={"spec.policy.buffer.bufferSize": 4, "minReplicas": None})
    assert (bool(row.before.error), row.before.desired_replicas, row.error, row.desired_replicas) == (True, 3, None, 4)
    assert "did you mean bufferSize" in decision(broken, fleet(), changes={"policy.buffer.bufersize": 4}).error
    assert "inside a plain value" in decision(broken, fleet(), changes={"fleetName.x": 4}).error


def test_ours_yields_to_agones_and_advice_never_conflicts():
    scalers = [
        autoscaler(buffer(2)),
        autoscaler(buffer(3), api_version=AGONES_KIND),
        autoscaler(buffer(4), "advisor", mode="Advise"),
    ]
    rows = what_if(load_objects([*scalers, fleet()])).decisions
    assert [(row.desired_replicas, row.acts) for row in rows] == [(2, False), (3, True), (4, False)]
    assert [any("Conflict" in warning for warning in row.warnings) for row in rows] == [True, True, False]


def test_of_two_copies_the_later_counts():
    row = decision(autoscaler(buffer(2)), fleet(), server("a"), server("a", "Allocated"), autoscaler(buffer(7)))
    assert row.desired_replicas == 8
    assert "replaces the FleetAutoscaler of the same name" in row.warnings[0]
