"""`validate` checks the Fleet that a set names in `adoptFrom` or `handBackTo`."""

import pytest

from autoscaler import load_objects, validate
from tests.support.manifests import fleet, game_set


def set_warnings(*manifests):
    return {row.name: row.warnings for row in validate(load_objects(manifests)).results}


@pytest.mark.parametrize(
    ("field", "effect"),
    [("adoptFrom", "its servers carry"), ("handBackTo", "once that Fleet serves, matchmakers have to ask for")],
)
def test_it_says_which_label_the_servers_carry_if_the_names_differ(field, effect):
    assert set_warnings(fleet(), game_set(**{field: {"fleet": "game"}})) == {"game": []}
    (warning,) = set_warnings(game_set(**{field: {"fleet": "old"}}))["game"]
    assert warning.startswith(f"spec.{field}.fleet: is not the set's name: {effect} agones.dev/fleet: old")


def test_it_still_warns_about_a_namesake_fleet_that_is_not_the_one_adopted():
    assert "An Agones Fleet has the same name" in set_warnings(fleet(), game_set(adoptFrom={"fleet": "old"}))["game"][1]


def test_it_warns_when_two_sets_of_a_namespace_name_one_fleet():
    found = set_warnings(
        game_set(1, "a", adoptFrom={"fleet": "a"}),
        game_set(1, "b", handBackTo={"fleet": "a"}),
        game_set(1, "c", adoptFrom={"fleet": "a"}, namespace="elsewhere"),
    )
    shared = {name: [each.partition(",")[0] for each in found[name] if "also named" in each] for name in found}
    assert shared == {
        "a": ["spec.adoptFrom.fleet: a is also named by the set b"],
        "b": ["spec.handBackTo.fleet: a is also named by the set a"],
        "c": [],
    }
