"""What needs no rule of `retire`, and what a rule must not do beyond what was asked for."""

import pytest

from tests.support.decisions import decision
from tests.support.lobbies import NOW, cordoned, lobbies, lobby
from tests.support.manifests import autoscaler, buffer, fleet, node, server

LOST = node("n2", taints=[{"key": "node.kubernetes.io/unreachable"}])


def plan(*objects):
    return decision(*objects, at=NOW)


@pytest.mark.parametrize("tolerations", [[], [{"operator": "Exists"}]], ids=["plain", "tolerates all"])
def test_spares_on_a_lost_node_are_cordoned_and_replaced(tolerations):
    target = fleet(2)
    target["spec"]["template"]["spec"]["template"] = {"spec": {"tolerations": tolerations}}
    row = plan(autoscaler(buffer(2)), target, lobby("a", node="n2"), lobby("b"), LOST)
    assert (row.desired_replicas, row.cordon) == (3, ["a"])


@pytest.mark.parametrize("spec", [{"api_version": "autoscaling.agones.dev/v1"}, {"mode": "Advise"}], ids=str)
def test_an_autoscaler_that_writes_no_cordon_counts_as_agones_does(spec):
    marked = lobby("b", annotations={"agones.dev/sdk-ops-state": "Maintaining"})
    row = plan(autoscaler(buffer(2), **spec), fleet(2), lobby("a", node="n2"), marked, LOST)
    assert (row.desired_replicas, row.cordon) == (2, [])


def test_a_match_with_no_slots_and_a_lobby_on_a_node_that_is_only_cordoned_are_left_alone():
    servers = server("match", "Allocated", "n2"), lobby("lobby", 3, "n3"), lobby("spare")
    objects = *servers, fleet(3), LOST, node("n3", unschedulable=True)
    assert plan(autoscaler(buffer(1)), *objects).cordon == []
    assert plan(autoscaler(buffer(1), retire={"leavingNodes": True}), *objects).cordon == ["match", "lobby"]


@pytest.mark.parametrize(
    ("reason", "rules", "is_dropped"),
    [("Surplus", {"surplus": True}, False), ("LeavingNode", {}, False), ("LeavingNode", {"leavingNodes": True}, True)],
)
def test_a_deadline_drops_players_only_from_servers_that_their_owner_wants_gone(reason, rules, is_dropped):
    late = cordoned(lobby("late", 3, "n2" if reason == "LeavingNode" else "n1"), reason, minutes=121)
    row = plan(*lobbies(5, [late, lobby("open", 1)], rules | {"deadline": "2h"}), LOST)
    assert (row.remove, row.uncordon) == (["late"] if is_dropped else [], [])


@pytest.mark.parametrize(("state", "removed"), [("Scheduled", []), ("Ready", ["old"])])
def test_a_deadline_waits_while_the_new_revision_has_no_server_that_works(state, removed):
    old = cordoned(lobby("old", 7, revision="first", age=5), "OldRevision", minutes=121)
    new = lobby("new", state=state, revision="second", age=0)
    assert plan(*lobbies(5, [old, new], {"oldRevisions": True, "deadline": "2h"})).remove == removed


@pytest.mark.parametrize(("state", "cordon"), [("Unhealthy", []), ("Allocated", ["aged"])])
def test_at_the_maximum_no_lobby_goes_first_while_new_servers_break(state, cordon):
    servers = [lobby("aged", 7, age=13), lobby("new", 10 * (state == "Allocated"), state=state, age=0)]
    assert plan(*lobbies(15, servers, {"maxAge": "12h"}, most=20)).cordon == cordon


@pytest.mark.parametrize(("hours", "desired"), [(1, 3), (3, 2)], ids=["overtaken", "perhaps only slow"])
def test_a_server_that_is_stuck_starting_is_not_spare_once_a_younger_one_works(hours, desired):
    row = plan(autoscaler(buffer(2)), fleet(2), lobby("stuck", state="Scheduled", age=2), lobby("b", age=hours))
    assert (row.desired_replicas, row.remove, row.cordon) == (desired, [], [])
