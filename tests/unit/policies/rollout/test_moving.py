"""The decisions of a move. The table is tried on every state that one of a Fleet's sets can be in."""

from itertools import product

import pytest

from autoscaler.platforms.fleet_sets import mark_patch
from policies.census import Members
from policies.rollout.fleet_sets import FleetSet, FleetSetStep, Mark, Purpose, step_for
from policies.rollout.moving import fleet_is_filled, sizes_to_make_room
from policies.servers import Server
from tests.support.api_stand_in import merged
from tests.support.decisions import set_pass
from tests.support.manifests import children, game_set

STATES = [FleetSet("game-abcde", mark, *flags) for mark in Mark for flags in product([False, True], repeat=7)]
NAMESPACE = {"apiVersion": "v1", "kind": "Namespace", "name": "games", "uid": "namespace"}


def states_with(step, purposes=tuple(Purpose)):
    return [state for state in STATES for purpose in purposes if step_for(state, purpose) is step]


def test_a_held_set_is_let_go_only_if_it_stays_and_agones_counts_its_matches():
    not_held_on = states_with(FleetSetStep.UNMARK) + states_with(FleetSetStep.KEEP)
    let_go = [state for state in not_held_on if state.mark is Mark.HELD]
    assert let_go
    assert [state for state in let_go if state.is_doomed or state.is_overflowing or not state.is_counted] == []


def test_the_servers_of_a_marked_set_that_is_going_are_taken_whatever_the_purpose():
    doomed = [state for state in STATES if state.is_doomed and state.mark is not Mark.NONE]
    assert {step_for(state, purpose) for state in doomed for purpose in Purpose} == {FleetSetStep.EMPTY}


def test_only_an_adoption_deletes_a_set_that_would_stay():
    others = [purpose for purpose in Purpose if purpose is not Purpose.TAKE]
    assert {state.is_doomed for state in states_with(FleetSetStep.EMPTY, others)} == {True}


def test_with_no_move_an_unmarked_set_is_never_touched_and_no_mark_is_left_at_rest():
    unmarked = [state for state in STATES if state.mark is Mark.NONE]
    assert {step_for(state, Purpose.NONE) for state in unmarked} == {FleetSetStep.LEAVE}
    assert {state.mark for state in states_with(FleetSetStep.LEAVE)} == {Mark.NONE}


@pytest.mark.parametrize("marks", list(product([Mark.KEPT, Mark.HELD], repeat=2)))
def test_unmarking_gives_a_set_back_as_it_was(marks):
    metadata = {
        "labels": {"agones.dev/fleet": "game"},
        "annotations": {"team": "a"},
        "finalizers": ["example.com/backup"],
        "ownerReferences": [{"kind": "Fleet", "uid": "fleet", "controller": True}],
    }
    body = before = {"metadata": metadata, "spec": {"allocationOverflow": {"labels": {"version": ""}}}}
    for mark in marks:
        body = merged(body, mark_patch(body, mark, "arena", NAMESPACE))
        assert body["metadata"]["ownerReferences"] == [*metadata["ownerReferences"], NAMESPACE]
        assert ("allocationOverflow" in body["spec"]) == (mark is Mark.KEPT)
    assert merged(body, mark_patch(body, Mark.NONE, "arena", NAMESPACE)) == before


@pytest.mark.parametrize(
    ("ready", "replicas", "waited", "is_filled"),
    [
        (8, 18, 1, True),
        (4, 18, 4, False),
        (4, 18, 5, True),
        (3, 18, 89, False),
        (1, 12, 5, True),  # Its autoscaler wants fewer than the set had.
        (1, 18, 90, True),
        (0, 18, 900, False),
        (0, 10, 89, False),
        (0, 10, 90, True),
    ],
)
def test_when_a_fleet_with_ten_matches_can_do_without_a_sets_eight_spare_servers(ready, replicas, waited, is_filled):
    states = ["Allocated"] * 10 + ["Ready"] * ready
    fleet = Members(Server(str(number), state) for number, state in enumerate(states))
    assert fleet_is_filled(fleet, replicas, 8, waited) == is_filled


def test_a_set_that_became_an_old_one_while_it_was_held_marks_no_match():
    body = {"metadata": {}, "spec": {"allocationOverflow": {"labels": {"version": ""}}}}
    body = merged(body, mark_patch(body, Mark.HELD, "arena", NAMESPACE))
    body = merged(body, mark_patch(body, Mark.NONE, "arena", NAMESPACE, is_active=False))
    assert (body["spec"], body["metadata"]["annotations"]) == ({}, {})


def test_a_set_that_makes_room_gives_up_its_idle_servers_and_marks_no_match_as_overflow():
    own = Members([Server("match", "Allocated", None), Server("idle", "Ready", None)])
    coming = [Server(f"coming-{number}", "Ready", None) for number in range(6)]
    sizes = sizes_to_make_room(own, 6, coming)

    marking = game_set(sizes.remove_down_to, allocationOverflow={"labels": {"over": "yes"}})
    planned = set_pass(marking, *children(1, "Allocated"), *children(1))

    assert (sizes.create_up_to, len(planned.remove), planned.overflow) == (0, 1, [])
