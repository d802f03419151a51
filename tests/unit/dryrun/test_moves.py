"""What `what-if` shows of a set that adopts a Fleet's servers, or hands its own back."""

import pytest

from tests.support.decisions import set_pass
from tests.support.manifests import AGONES_KIND, autoscaler, buffer, child, fleet, game_set, server, set_autoscaler

ADOPT, HAND_BACK = {"adoptFrom": {"fleet": "game"}}, {"handBackTo": {"fleet": "game"}}
OURS = child("idle"), child("match", "Allocated")


def theirs(name, state="Ready"):
    return server(name, state, labels={"agones.dev/gameserverset": "game-abc"})


@pytest.mark.parametrize("scalers", [[], [set_autoscaler(buffer(5))]], ids=["alone", "autoscaled"])
def test_an_adopting_set_takes_the_live_servers_of_the_fleet_and_creates_none(scalers):
    servers = theirs("idle"), theirs("match", "Allocated"), theirs("ended", "Shutdown"), server("made-by-hand")
    row = set_pass(game_set(5, **ADOPT), *scalers, fleet(2), *servers)
    assert (row.adopt, row.hand_back, row.create, row.remove) == (["match", "idle"], [], 0, [])
    assert row.warnings[-1] == "It takes over the servers of Fleet game, and scales that to 0."


def test_the_autoscaler_that_holds_an_adoption_up_is_named():
    row = set_pass(game_set(**ADOPT), fleet(1), theirs("idle"), autoscaler(buffer(1), "old", api_version=AGONES_KIND))
    assert "waits until the autoscaler old no longer sizes that Fleet" in row.warnings[-1]


def test_with_no_fleet_to_adopt_from_the_set_starts_its_own_servers():
    row = set_pass(game_set(3, **ADOPT))
    assert (row.adopt, row.create) == ([], 3)
    assert row.warnings[-1] == "The input has no Fleet game, so no server changes owner."


def test_a_set_waits_if_the_name_of_the_fleet_looks_misspelt():
    row = set_pass(game_set(3, adoptFrom={"fleet": "gmae"}), fleet(1), theirs("idle"))
    assert (row.adopt, row.create) == ([], 0)
    assert "There is no Fleet gmae, but there is a Fleet game" in row.warnings[-1]


def test_a_set_that_has_adopted_plans_as_any_other():
    status = {"conditions": [{"type": "Adopted", "status": "True"}], "replicas": 2}
    row = set_pass(game_set(3, status=status, **ADOPT), *OURS)
    assert (row.adopt, row.create, row.warnings) == ([], 1, [])


def test_a_set_hands_back_its_matches_but_none_that_a_rule_has_cordoned():
    retired = child("retired", "Allocated", labels={"fleetscale.dev/cordoned": "MaxAge"})
    retired["metadata"]["annotations"]["fleetscale.dev/cordoned-by"] = "controller"
    row = set_pass(game_set(0, **HAND_BACK), fleet(0), *OURS, retired)
    assert (row.hand_back, row.adopt, row.create, row.remove) == (["match"], [], 0, [])


def test_with_no_fleet_to_hand_back_to_the_set_goes_on_serving():
    row = set_pass(game_set(3, **HAND_BACK), *OURS)
    assert (row.hand_back, row.create) == ([], 1)
    assert row.warnings == ["The input has no Fleet game, so no server changes owner."]


@pytest.mark.parametrize(
    ("objects", "key", "label"),
    [
        ([game_set(**ADOPT), fleet(1), theirs("match", "Allocated")], "adopt", "Adopts"),
        ([game_set(**HAND_BACK), fleet(0), *OURS], "handBack", "Hands back"),
    ],
)
def test_the_command_names_the_servers_that_move(cli, write, objects, key, label):
    assert cli("what-if", "-f", write(objects), "-o", "json").json["sets"][0][key] == ["match"]
    assert f"{label} match" in " ".join(cli("what-if", "-f", write(objects)).stdout.split())
