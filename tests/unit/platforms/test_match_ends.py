"""How the match on a plain pod has ended, from the pod alone."""

import pytest

from autoscaler.platforms.pod_children import CHILD_PODS
from autoscaler.state.records import server_record
from crds.conditions import from_timestamp
from crds.fleetautoscaler import TargetId
from policies.model.match_ends import Ending, MatchStart, ending_of, has_match
from policies.targets import FleetTarget
from tests.support.workloads import PLAYERS, pod
from tests.unit.platforms.test_pod_exits import at, restarted

TARGET = FleetTarget(id=TargetId.fleet("ns", "game"), replicas=1, template={})


def ending(manifest, began=10.5, exits=0):
    return ending_of(server_record(manifest, CHILD_PODS), TARGET, MatchStart(from_timestamp(at(0)) + began, exits))


@pytest.mark.parametrize(
    ("facts", "exits_before", "expected"),
    [
        ({"code": 139}, 0, Ending.BROKE),
        ({"code": 0}, 0, Ending.FINISHED),
        ({"code": 139, "exited": 10}, 0, Ending.BROKE),  # In the second of the claim.
        ({"code": 143, "exited": 10}, 1, None),  # An update in place, in that second.
        ({"code": 143, "exited": 9}, 0, None),  # An earlier exit, reported late.
        ({"code": 139, "container": "logs", "containers": ["logs", "game"]}, 0, None),
    ],
)
def test_only_an_exit_of_the_game_since_the_match_began_ends_it(facts, exits_before, expected):
    assert ending(restarted(**facts), exits=exits_before) == expected


def test_a_game_that_is_killed_because_its_pod_was_deleted_has_not_crashed():
    manifest = restarted(code=137)
    manifest["metadata"]["deletionTimestamp"] = at(19)
    assert ending(manifest) == Ending.REMOVED


def test_a_game_that_went_down_with_its_node_has_not_crashed():
    manifest = restarted(code=255)
    manifest["status"]["containerStatuses"][0]["lastState"]["terminated"]["reason"] = "Unknown"
    assert ending(manifest) == Ending.UNSEEN


def test_an_unclaimed_pod_with_players_keeps_its_match_when_it_goes_unready():
    manifest = pod("p", "Ready", of="GameServerSet", annotations={PLAYERS: "3/10"})
    manifest["spec"]["containers"] = [{"name": "game"}]
    manifest["status"] |= {"conditions": [], "containerStatuses": [{"name": "game", "state": {"running": {}}}]}
    server = server_record(manifest, CHILD_PODS)
    assert (server.state, has_match(server, TARGET), ending(manifest)) == ("Starting", True, None)
