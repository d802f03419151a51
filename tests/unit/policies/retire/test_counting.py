"""No policy counts a cordoned server, or one that the matchmaker can't reach, as room."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autoscaler import load_objects
from policies.demand.learning import exhausted_keys, freed_between
from policies.rules.replies import Question
from policies.scaler.scaler import Scaler
from policies.servers import CORDON_REASONS, Key
from tests.support.decisions import decision, order_of, set_pass
from tests.support.lobbies import NOW, cordoned, lobbies, lobby
from tests.support.manifests import (
    adaptive,
    autoscaler,
    buffer,
    child,
    counter,
    fleet,
    game_set,
    list_policy,
    node,
    prometheus,
    set_autoscaler,
)

LIVE = {"matchLabels": {"version": "live"}}


@pytest.mark.parametrize("policy", [counter(8), list_policy(8), adaptive(key="players", minReplicas=1)])
@pytest.mark.parametrize("reason", ["Manual", "Maintaining", "OldRevision", "anything else"])
def test_a_cordoned_servers_free_slots_are_not_room(policy, reason):
    open_, closed = (
        decision(autoscaler(policy), fleet(1, capacity=10), each, at=NOW).desired_replicas
        for each in (lobby("a", 2), cordoned(lobby("a", 2), reason))
    )
    assert (open_, closed) == (1, 2)


def test_a_cordoned_ready_server_is_not_spare_although_it_has_lost_its_fleets_label():
    row = decision(autoscaler(buffer(2)), fleet(2), lobby("a"), cordoned(lobby("b"), "Manual"), at=NOW)
    assert (row.current_replicas, row.desired_replicas) == (2, 3)
    assert "Counted as Allocated and full: 1 server cordoned (Manual)." in row.reasons


def test_callouts_are_told_of_no_room_on_a_cordoned_server():
    inventory = load_objects(lobbies(5, [lobby("a", 4), cordoned(lobby("b"), "Manual")], None))
    status = Question.about(inventory.snapshot(inventory.target(inventory.autoscalers[0].model.target))).status
    assert (status["readyReplicas"], status["allocatedReplicas"], status["counters"]["players"]["count"]) == (0, 2, 14)


def test_cordoned_servers_come_on_top_of_a_querys_answer():
    objects = autoscaler(prometheus("q")), fleet(2), lobby("a"), cordoned(lobby("b"), "Manual")
    plain = decision(*objects[:3], answers={"*": 4}).desired_replicas
    assert decision(*objects, answers={"*": 4}).desired_replicas == plain + 1


@pytest.mark.parametrize(("reason", "goes"), [("Manual", False), ("MaxAge", True), ("LeavingNode", True)])
def test_an_idle_cordoned_server_goes_unless_it_is_to_be_kept(reason, goes):
    on_a_set = set_pass(game_set(1), cordoned(child("a"), reason, by="user"), child("b"), at=NOW)
    on_a_fleet = decision(*lobbies(5, [cordoned(lobby("a"), reason, by="user"), lobby("b")], None), at=NOW)
    assert ("a" in on_a_set.remove, "a" in on_a_fleet.remove) == (goes, goes)


def test_a_set_spares_a_cordoned_server_with_players_even_once_its_autoscaler_has_gone():
    occupied = cordoned(child("a", count=3, capacity=10), "MaxAge")
    row = set_pass(game_set(1, capacity=10), occupied, at=NOW)
    assert (row.remove, row.uncordon) == ([], ["a"])


def test_a_fleet_does_not_shrink_as_far_as_a_server_that_an_operator_keeps():
    kept = cordoned(lobby("b"), "Manual")
    row = decision(autoscaler(buffer(1)), fleet(4), lobby("a"), kept, lobby("c"), lobby("d"), at=NOW)
    assert (row.desired_replicas, row.remove) == (3, ["a"])
    assert order_of(fleet(2), lobby("a"), kept).cordoned == {"b": "Manual"}


def overflowing(**spec):
    old = [lobby(f"old-{number}", 2, labels={"version": "retired"}) for number in range(3)]
    scaler, target, *servers = lobbies(8, [*old, lobby("new", 10, labels={"version": "live"})], None, **spec)
    target["spec"]["allocationOverflow"] = {"labels": {"version": "retired"}}
    target["spec"]["template"]["metadata"] = {"labels": {"version": "live"}}
    return decision(scaler, target, *servers, at=NOW)


def test_slots_that_overflow_has_relabelled_are_not_room_unless_allocatable_takes_them_in():
    selectors = ({}, {"allocatable": LIVE}, {"allocatable": {}}, {"api_version": "autoscaling.agones.dev/v1"})
    rows = [overflowing(**spec) for spec in selectors]
    assert [row.desired_replicas for row in rows] == [5, 5, 4, 4]
    assert "Counted as Allocated and full: 3 servers relabelled by allocationOverflow." in rows[0].reasons


def test_a_selector_that_no_new_server_would_match_does_not_grow_the_fleet_without_end():
    row = decision(autoscaler(buffer(2), allocatable=LIVE), fleet(2), lobby("a"), lobby("b"), at=NOW)
    assert row.desired_replicas == 2
    assert any("more servers would not help" in each for each in row.warnings)


@pytest.mark.parametrize(
    ("operator", "values", "spare"),
    [("In", ["x"], "x"), ("NotIn", ["x"], "y-"), ("Exists", None, "xy"), ("DoesNotExist", None, "-")],
)
def test_a_selectors_expressions_mean_what_they_do_to_kubernetes(operator, values, spare):
    selector = {"matchExpressions": [{"key": "mode", "operator": operator, "values": values}]}
    for mode in "xy-":
        servers = [lobby("a", 1, labels={} if mode == "-" else {"mode": mode})]
        row = decision(*lobbies(5, servers, None, allocatable=selector), at=NOW)
        assert row.desired_replicas == (1 if mode in spare else 2)


@given(
    st.lists(
        st.tuples(
            st.integers(0, 10), st.sampled_from([None, None, "Starting", *CORDON_REASONS]), st.sampled_from([1, 20])
        ),
        max_size=8,
    ),
    st.sampled_from([counter(7), counter(25), counter("30%", minCapacity=10), buffer(2), adaptive(key="players")]),
    st.booleans(),
)
def test_the_running_totals_never_hide_growth_or_an_uncordon(specs, policy, on_a_set):
    def made(name, players, extra, age):
        body = lobby(name, 0 if extra == "Starting" else players, state=extra if extra == "Starting" else None, age=age)
        body["metadata"]["labels"] |= {"fleetscale.dev/gameserverset": "game"} if on_a_set else {}
        return cordoned(body, extra) if extra in CORDON_REASONS else body

    rules = {"retire": {"surplus": True, "maxAge": "12h"}}
    scaler = (set_autoscaler if on_a_set else autoscaler)(policy, **rules)
    target = (game_set if on_a_set else fleet)(len(specs), capacity=10)
    inventory = load_objects([scaler, target, node("n1"), *(made(f"s{i}", *each) for i, each in enumerate(specs))])
    model, now = inventory.autoscalers[0].model, NOW.timestamp()
    snapshot, machine = inventory.snapshot(inventory.target(model.target)), Scaler(model, now)
    step = machine.step(snapshot, now)
    reopens = any(why == "the buffer needs its room" for _, why in step.retirement.uncordon)
    has_slots = policy["type"] != "Buffer"
    if step.decision.desired > len(specs) or (reopens and has_slots):
        assert machine.may_need_more(snapshot, now, than=len(specs))


def test_adaptive_learns_of_no_room_on_cordoned_servers():
    def members(*servers):
        inventory = load_objects(lobbies(5, servers, None))
        return inventory.server_index.members(inventory.autoscalers[0].model.target)

    key = Key("Counter", "players")
    full, closed = lobby("full", 10), (cordoned(lobby("a", 3), "Manual"), cordoned(lobby("b"), "Manual"))
    assert exhausted_keys(members(full, *closed), [key]) == [key]
    before, after = (members(cordoned(lobby("a", players), "Manual")).named("a") for players in (3, 2))
    assert freed_between(before, after, [key]) == {}
