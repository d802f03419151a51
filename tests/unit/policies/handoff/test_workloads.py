"""Decisions about other platforms' workloads, from dumps."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autoscaler import load_objects, validate, what_if
from policies.engine import decide
from policies.handoff.victims import fenced_part
from tests.support.decisions import decision, order_of, set_pass
from tests.support.manifests import autoscaler, buffer, counter, fleet, list_policy, webhook
from tests.support.workloads import (
    DRAINING,
    PLAYERS,
    POD_COST,
    carrier_server,
    clone_set,
    deployment,
    kruise_server,
    kruise_set,
    pod,
    pod_set,
    scaling,
    squad,
)


def outcome(target, policy, *servers, **spec):
    row = decision(target, scaling(target, policy, **spec), *servers)
    assert row.error is None
    return row.desired_replicas, row.remove


def held_because(target, *servers):
    row = decision(target, scaling(target, buffer(1)), *servers)
    assert (row.desired_replicas, row.remove) == (target["spec"]["replicas"], [])
    return row.reasons[-1]


KRUISE = [
    kruise_server(0, node="a"),
    kruise_server(1, priority="5", node="b"),
    kruise_server(2, "Allocated", node="b"),
    kruise_server(3, "WaitToBeDeleted", node="b"),
    kruise_server(4, "Maintaining", node="b"),
    kruise_server(9, "Lobby", node="b", state="NotReady", players="0/4"),
    kruise_server(10, node="b", priority="high", players="0/20"),
]


@pytest.mark.parametrize(
    ("scale_down", "ordinals"),
    [
        ({}, [3, 1, 10, 9, 0]),
        ({"order": ["Packing"]}, [3, 1, 0, 10, 9]),
        ({"order": ["Packing", "DeletionCost"]}, [3, 0, 1, 10, 9]),
        ({"priorities": [{"type": "Counter", "key": "players"}]}, [3, 1, 9, 0, 10]),
    ],
)
def test_kruise_game_has_its_own_order_to_which_ours_can_add(scale_down, ordinals):
    row = order_of(kruise_set(7), scaling(kruise_set(7), buffer(1), scaleDown=scale_down), *KRUISE)
    assert row.order == [f"game-{each}" for each in ordinals]


def test_kruise_game_never_gives_up_an_allocated_or_maintaining_server_whatever_the_cap():
    desired, remove = outcome(kruise_set(7), buffer(1), *KRUISE, maxReplicas=0)
    assert (desired, set(remove)) == (2, {"game-0", "game-1", "game-3", "game-9", "game-10"})


def test_a_server_that_waits_to_be_deleted_is_made_up_for_and_then_goes():
    waiting = kruise_server(0, "WaitToBeDeleted")
    assert outcome(kruise_set(2), buffer(2), waiting, kruise_server(1)) == (3, [])
    assert outcome(kruise_set(3), buffer(2), waiting, kruise_server(1), kruise_server(2)) == (2, ["game-0"])


def test_servers_that_are_all_spent_at_once_cause_no_endless_growth():
    assert outcome(kruise_set(5), buffer(2), *(kruise_server(n, "WaitToBeDeleted") for n in range(5)))[0] == 2


def test_a_reserved_ordinal_is_gone_already():
    target = kruise_set(2, reserveGameServerIds=["2-4000000000"])
    assert order_of(target, *map(kruise_server, range(3))).order == ["game-1", "game-0"]


TWO = {"Deployment": [pod("a"), pod("b")], "Squad": [carrier_server("a"), carrier_server("b")]}


@pytest.mark.parametrize(
    ("target", "servers", "words"),
    [
        (kruise_set(3), [kruise_server(0), kruise_server(1), kruise_server(2, "Kill")], "lowers replicas itself"),
        (kruise_set(3), [kruise_server(0), kruise_server(1), kruise_server(2, state="Deleting")], "do not yet match"),
        (deployment(3), [*TWO["Deployment"], pod("c", revision="def")], "mid-rollout"),
        (deployment(2), [*TWO["Deployment"], pod("c")], "under way"),
        (deployment(5) | {"status": {"replicas": 5}}, TWO["Deployment"], "only 2 can be seen"),
        (deployment(2) | {"metadata": {"name": "game", "generation": 2}}, TWO["Deployment"], "not yet seen"),
        (deployment(3), [*TWO["Deployment"], pod("c", "Allocated", ready=False)], "could take c next"),
        (deployment(3), [*TWO["Deployment"], pod("c", "allocated", annotations={POD_COST: "-2147483648"})], "take c"),
        (deployment(3), [*TWO["Deployment"], pod("c", annotations={PLAYERS: "many"})], "could not be read"),
        (squad(3), [*TWO["Squad"], carrier_server("c", deletableGates=[])], "c has no deletableGates"),
        (squad(3), [*TWO["Squad"], carrier_server("c", cost="008")], 'the deletion cost "008"'),
        (squad(3), [*TWO["Squad"], carrier_server("c", "Starting", in_use=True)], "could take c next"),
    ],
)
def test_a_scale_down_that_might_go_wrong_is_held_back(target, servers, words):
    assert words in held_because(target, *servers)


def test_a_clone_set_is_told_names_so_an_unready_pod_in_use_holds_nothing_back():
    pods = [pod(name, of="CloneSet") for name in "abc"] + [pod("d", "Reserved", of="CloneSet", ready=False)]
    assert outcome(clone_set(4), buffer(2), *pods) == (2, ["a", "b"])
    assert outcome(clone_set(3, scaleStrategy={"podsToDelete": ["a"]}), buffer(2), *pods) == (2, ["b"])


def test_pods_go_unready_first_then_by_either_cost_then_to_free_a_node():
    pods = [
        pod("busy", "Allocated", "full"),
        pod("beside", node="full"),
        pod("alone", node="empty"),
        pod("cheap", node="full", annotations={POD_COST: "-1"}),
        pod("ours-wins", node="full", annotations={POD_COST: "-9", "fleetscale.dev/deletion-cost": "3"}),
        pod("unready", node="full", ready=False),
        pod("pending", node="", phase="Pending", ready=False),
        pod("evicted", phase="Failed"),
    ]
    assert order_of(deployment(7), *pods).order == ["pending", "unready", "cheap", "alone", "beside", "ours-wins"]


@given(
    st.lists(st.tuples(st.booleans(), st.sampled_from(["", "Pending", "Running", "Ready"]), st.integers(-1, 1))),
    st.integers(0, 5),
)
def test_whatever_the_pods_a_replica_set_that_sees_our_costs_takes_no_pod_in_use(specs, cap):
    stage = ["", "Pending", "Running", "Ready"]
    pods = {
        f"p{index}": (used, stage.index(how), cost * (2**31 - 1) - (cost < 0))
        for index, (used, how, cost) in enumerate(specs)
    }
    dump = [
        pod(
            name,
            "Allocated" if used else None,
            "n" * bool(at),
            phase="Running" if at > 1 else "Pending",
            ready=at == 3,
            annotations={POD_COST: str(cost)},
        )
        for name, (used, at, cost) in pods.items()
    ]
    desired, remove = outcome(deployment(len(pods)), buffer(1), *dump, maxReplicas=cap)
    # Every tie falls against us.
    theirs = sorted(pods, key=lambda n: (pods[n][1], -(2**31) if n in remove else pods[n][2], not pods[n][0]))
    taken = theirs[: max(0, len(pods) - desired)]
    assert len(taken) == len(remove)
    assert not any(pods[name][0] for name in taken + remove)


def test_counters_and_lists_come_from_annotations():
    rooms = "lists.fleetscale.dev/players"
    target = deployment(2)
    target["spec"]["template"]["metadata"] = {"annotations": {PLAYERS: "0/10", rooms: '{"capacity": 2}'}}
    pods = [pod(n, "Allocated", annotations={PLAYERS: "9/10", rooms: '{"capacity": 2, "values": ["x"]}'}) for n in "ab"]
    assert outcome(target, counter(15), *pods) == (4, [])
    assert outcome(target, list_policy(7), *pods) == (5, [])


def test_carrier_without_a_sign_of_use_refuses_a_buffer_but_not_a_callout():
    target, servers = squad(2), TWO["Squad"]
    unnamed = scaling(target, buffer(1), inUse=None)
    assert "spec.inUse" in decision(target, unnamed, *servers).error
    assert "spec.inUse" in validate(load_objects([target, unnamed])).results[0].warnings[-1]
    assert decision(target, scaling(target, webhook(), inUse=None), *servers, answers={"*": 1}).remove == ["a"]


@pytest.mark.parametrize(
    ("sign", "remove"),
    [
        ({"label": "match"}, ["b"]),
        ({"label": "match", "value": "other"}, ["a", "b"]),
        ({"annotation": "carrier.ocgi.dev/gs-deletion-cost", "value": "1"}, ["b"]),
        ({"condition": "idle", "value": "False"}, ["b"]),
        ({"condition": "idle"}, ["a", "b"]),
    ],
)
def test_carrier_use_is_what_the_user_names(sign, remove):
    servers = [carrier_server("a", in_use=True, cost="1", conditions={"idle": "False"}), *map(carrier_server, "bc")]
    assert outcome(squad(3), buffer(1), *servers, inUse=sign)[1] == remove


def test_carrier_draining_servers_are_not_spare_and_still_take_up_replicas():
    servers = [carrier_server("a", draining=True, in_use=True), carrier_server("b"), carrier_server("c")]
    assert outcome(squad(2), buffer(2), *servers) == (2, [])
    assert outcome(squad(2), buffer(1), *servers) == (1, ["b"])
    assert outcome(squad(2), buffer(3), *servers) == (4, [])
    assert outcome(squad(2, excludeConstraints=True), buffer(3), *servers) == (3, [])
    # Lowering replicas now would cost the server that is starting.
    assert outcome(squad(4), buffer(3), *servers, carrier_server("d", "Starting")) == (4, [])
    assert outcome(squad(4), buffer(3), *servers, carrier_server("d")) == (3, [])


def test_a_carrier_server_whose_gates_are_open_is_gone():
    assert order_of(squad(2), carrier_server("a", conditions={"empty": "True"}), carrier_server("b")).order == ["b"]


def test_a_set_that_a_squad_owns_is_refused():
    owned = squad(2, "GameServerSet")
    owned["metadata"]["ownerReferences"] = [{"kind": "Squad", "name": "big", "controller": True}]
    assert "scale the Squad" in decision(owned, scaling(owned, buffer(1))).error


def test_another_workloads_faults_and_pods_matter_only_once_it_is_autoscaled():
    broken, odd_pod = deployment("two"), pod("a") | {"status": {"phase": 3}}
    assert what_if(load_objects([broken, odd_pod, fleet(1), autoscaler(buffer(1))])).errors == []
    errors = what_if(load_objects([broken, odd_pod, scaling(broken, buffer(1))])).errors
    assert {each.field for each in errors} == {"spec.replicas", "status.phase"}


def test_validate_names_settings_that_would_do_nothing():
    wrong = [
        autoscaler(buffer(1), "a", inUse={"label": "x"}),
        autoscaler(buffer(1), "b", scaleDown={"order": ["Packing"]}),
    ]
    first, second = validate(load_objects(wrong)).results
    assert first.errors[0].field == "spec.inUse"
    assert "a Fleet has its own" in second.warnings[-1]


def test_what_if_plans_a_set_of_pods():
    pods = [pod("a", "Allocated", of="GameServerSet"), pod("b", of="GameServerSet"), pod("c", of="GameServerSet")]
    row = set_pass(pod_set(2), fleet(1), *pods)
    assert (row.remove, row.status["allocatedReplicas"], row.warnings) == (["b"], 1, [])


@pytest.mark.parametrize("kind", ["gameserver", "GameServer.", " GameServer", "\uff27ameServer"])
def test_a_misspelt_kind_is_an_error_and_stops_the_scale_down(kind):
    dump = [kruise_set(2), scaling(kruise_set(2), buffer(1)), kruise_server(0), kruise_server(1) | {"kind": kind}]
    report = what_if(load_objects(dump))
    assert [each.field for each in report.errors] == ["kind"]
    assert report.decisions[0].desired_replicas == 2


def test_a_commit_covers_only_the_victims_whose_fences_hold():
    fenced = pod("b", labels={DRAINING: "true"}, annotations={POD_COST: "-2147483648", "fleetscale.dev/restore": '"9"'})
    overwritten = pod("c", labels={DRAINING: "true"}, annotations={POD_COST: "4", "fleetscale.dev/restore": "null"})
    inventory = load_objects(
        [deployment(4), scaling(deployment(4), buffer(1)), pod("a"), fenced, overwritten, pod("d")]
    )
    scaler = inventory.autoscalers[0].model
    whole = decide(scaler, inventory.snapshot(inventory.target(scaler.target)), 0)
    assert [(each.name, each.standing.original) for each in whole.victims] == [("c", "4"), ("b", "9"), ("a", None)]
    assert (fenced_part(whole).desired, [each.name for each in fenced_part(whole).victims]) == (3, ["b"])
