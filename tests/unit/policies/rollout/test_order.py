import pytest

from tests.support.decisions import decision, order_of, set_pass
from tests.support.manifests import buffer, child, children, counter, game_set, node, server, set_autoscaler

DRAINING = {"fleetscale.dev/draining": "true"}


def test_draining_then_unscheduled_then_starting_then_ready_and_nothing_in_use():
    row = order_of(
        game_set(),
        child("a", steer={"deletion-cost": "-9"}),
        child("b", "Scheduled"),
        child("c", "Starting", node=""),
        child("d", labels=DRAINING),
        child("e", "Allocated"),
        child("f", "Reserved"),
        child("g", steer={"ops-state": "Maintaining"}),
        child("h", "Unhealthy"),
        child("i", "Error"),
    )
    assert row.order == ["d", "c", "b", "a"]
    assert row.reasons["a"] == "deletion cost -9 (lowest first); its node has 8 servers"


@pytest.mark.parametrize(
    ("criteria", "first"),
    [(None, "cheap"), (["Packing", "DeletionCost"], "alone"), (["Priorities"], "small"), ([], "old")],
)
def test_the_criteria_can_be_reordered(criteria, first):
    spec = {"scaleDown": {"order": criteria}, "priorities": [{"type": "Counter", "key": "players"}]}
    young = {"capacity": 9, "creationTimestamp": "2026-02-01T00:00:00Z"}
    members = [
        child("cheap", steer={"deletion-cost": "-1"}, **young),
        child("alone", node="n2", **young),
        child("small", **young | {"capacity": 1}),
        child("old", capacity=9, creationTimestamp="2026-01-01T00:00:00Z"),
    ]
    assert order_of(game_set(**spec), *members).order[0] == first


def test_distributed_does_not_pack():
    assert order_of(game_set(scheduling="Distributed"), child("a"), child("b"), child("c", node="n2")).order == list(
        "abc"
    )


def test_our_annotation_wins_over_the_sdks_and_an_unreadable_one_counts_as_unset():
    sdk = "agones.dev/sdk-deletion-cost"
    members = [
        child("a", steer={"deletion-cost": "5"}, annotations={sdk: "-5"}),
        child("b", steer={"deletion-cost": "1x"}, annotations={sdk: "-1"}),
        child("c", steer={"deletion-cost": str(2**63), "ops-state": "kill"}),
    ]
    assert order_of(game_set(3), *members).order == ["b", "c", "a"]
    row = set_pass(game_set(3), *members)
    assert (row.remove, len(row.warnings)) == ([], 3)
    assert 'b: fleetscale.dev/deletion-cost is "1x", not a whole number' in row.warnings[0]


def test_an_occupied_server_is_passed_over_and_the_rest_still_go():
    members = [child(name, count=count, capacity=10) for name, count in zip("abcd", (3, 0, 0, 0), strict=True)]
    objects = set_autoscaler(counter(5)), game_set(4, capacity=10), *members
    assert order_of(*objects).order == ["b", "c", "d"]
    assert (decision(*objects).desired_replicas, set_pass(*objects).remove) == (1, ["b", "c", "d"])


def test_case_9_nodes_that_only_idle_servers_keep_alive_are_named_agones_2592():
    members = [*children(2, node="a"), child("lone", node="b")]
    assert set_pass(game_set(3), *members).idle_nodes == ["a", "b"]
    row = set_pass(game_set(3), *members, server("other", "Allocated", "a", owner=None))
    assert (row.idle_nodes, row.create, row.remove) == (["b"], 0, [])


@pytest.mark.parametrize("spec", [{"unschedulable": True}, {"taints": [{"key": "ToBeDeletedByClusterAutoscaler"}]}])
def test_case_9_an_idle_server_on_a_leaving_node_is_replaced_new_one_first(spec):
    objects = game_set(3), node("b", **spec), child("a"), child("lone", node="b"), child("busy", "Allocated", "b")
    steps = [set_pass(*objects, *new) for new in ([], [child("new", "Scheduled")], [child("new")])]
    assert [(row.create, row.remove) for row in steps] == [(1, []), (0, []), (0, ["lone"])]


def test_a_set_that_tolerates_the_taint_stays():
    tolerant = game_set(1)
    tolerant["spec"]["template"]["spec"]["template"]["spec"]["tolerations"] = [{"operator": "Exists"}]
    assert set_pass(tolerant, node("n1", unschedulable=True), child("a")).create == 0


def test_case_10_a_starting_server_goes_before_a_warm_one_on_any_node_agones_2372():
    others = [server(f"other-{index}", "Allocated", "n2", owner=None) for index in range(5)]
    assert set_pass(game_set(1), child("warm"), child("booting", "Scheduled", "n2"), *others).remove == ["booting"]


def test_case_13_the_lowest_cost_goes_first_and_never_a_busy_server_kubernetes_45509():
    costs = {"dear": "100", "cheap": "-5"}
    members = [child(name, steer={"deletion-cost": cost}) for name, cost in costs.items()]
    busy = child("busy", "Allocated", steer={"deletion-cost": "-100"})
    assert set_pass(game_set(2), *members, child("unset"), busy).remove == ["cheap", "unset"]


def test_case_34_a_scale_down_empties_a_node_agones_2974():
    row = set_pass(game_set(2), child("a"), child("b", node="n2"), child("c"), child("d", node="n2"))
    assert (row.remove, row.freed_nodes) == (["a", "c"], ["n1"])
    objects = game_set(5), child("busy", "Allocated"), child("a"), *children(3, node="n2")
    assert decision(set_autoscaler(buffer(1)), *objects).freed_nodes == ["n2"]
