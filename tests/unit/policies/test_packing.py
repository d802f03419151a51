"""When placeholders are moved, and how they bear on a repack."""

import pytest

from crds.fleetautoscaler import TargetId
from policies.census import Census
from policies.pools.members import Claim, Member
from policies.pools.packing import NodeLoad, PlaceholderPacker
from policies.pools.placement import Placement
from policies.pools.repack import NodeUse, layout_of, plan_move
from policies.servers import Key, Server, Usage
from policies.snapshot import Snapshot
from policies.targets import Target


def moves(loads_at, seconds):
    packer = PlaceholderPacker()
    return [(now, node) for now in range(0, seconds, 5) if (node := packer.node_to_empty(loads_at(now), now))]


def test_the_node_with_the_fewest_placeholders_and_no_server_is_emptied():
    loads = {"busy": NodeLoad(8, 0), "half": NodeLoad(1, 0), "some": NodeLoad(0, 5), "many": NodeLoad(0, 7)}
    assert moves(lambda _: loads, 20) == [(15, "some")]
    assert moves(lambda _: {"only": NodeLoad(0, 5)}, 600) == []
    assert moves(lambda _: {"a": NodeLoad(1, 5), "b": NodeLoad(1, 0)}, 600) == []


def test_placeholders_that_come_back_are_moved_again_only_once_there_is_room():
    def loads_at(now):
        return {"full": NodeLoad(8, 0), "busy": NodeLoad(8 if now < 1000 else 2, 0), "spare": NodeLoad(0, 5)}

    assert moves(loads_at, 86_400) == [(15, "spare"), (1015, "spare")]


def test_a_repack_leaves_a_node_that_its_placeholders_would_keep():
    def plan(placeholders):
        layout = {"n0": NodeUse(8, {}), "n1": NodeUse(5, {}), "n2": NodeUse(1, {"a": 1}, placeholders=placeholders)}
        return plan_move(layout, {"a": Member(claim=Claim(0, 1, 9))}, 8, placeholders)

    assert (plan(2).nodes, plan(5)) == (["n2"], None)


PLAYERS = Key("Counter", "players")


@pytest.mark.parametrize(
    ("facts", "idle"),
    [
        ({"usage": {PLAYERS: Usage(1, 8)}}, 1),
        ({"usage": {PLAYERS: Usage(2, 8)}}, 0),
        ({"has_tracked_players": True}, 0),
        ({"usage": {PLAYERS: Usage(1, 8)}, "start": {PLAYERS: Usage(0, 8)}}, 0),
    ],
    ids=["as the template", "above the template", "tracked players", "above its own start"],
)
def test_a_repack_counts_on_moving_only_the_servers_that_a_scale_down_would_take(facts, idle):
    target = Target(TargetId.fleet("ns", "game"), 1, {PLAYERS: Usage(1, 8)})
    census = Census([Server("a", "Ready", target.id, "n1", **facts)])
    snapshot = Snapshot(target, census.members(target.id), census.nodes)
    assert layout_of({"game": snapshot}, {"game": Placement()}, {})["n1"].idle["game"] == idle
