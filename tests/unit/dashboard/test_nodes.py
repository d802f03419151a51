"""The bound on how many servers an answer names, when every node is leaving."""

from autoscaler.history.serving.nodes import nodes_of
from crds.external.node import CORDONED, NodeState
from crds.fleetautoscaler import TargetId
from policies.census import Census
from policies.servers import EVERY_KEY, Server

GAME = TargetId.fleet("ns", "game")


def test_each_of_500_leaving_nodes_has_its_total_and_names_at_least_one_server():
    index = Census(Server(f"game-{number}", "Allocated", GAME, f"node-{number % 500}") for number in range(5000))
    for number in range(500):
        index.nodes.set_node(f"node-{number}", NodeState(f"node-{number}", implied=(CORDONED,)))
    departures = [node.departure for node in nodes_of(GAME, None, index, EVERY_KEY, None)]
    assert [departure.holding for departure in departures] == [10] * 500
    assert [len(departure.holders) for departure in departures] == [10] * 100 + [1] * 400
