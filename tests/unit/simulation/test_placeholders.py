"""In the simulator, placeholders take slots as they do on a cluster."""

from hypothesis import given
from hypothesis import strategies as st

from autoscaler import load_objects
from autoscaler.simulation.placeholders import NodesWithPlaceholders
from autoscaler.simulation.replay import SimulationConfig
from autoscaler.simulation.simulate import Scenario, simulate
from autoscaler.traces.trace import Trace
from tests.support.manifests import buffer, pool, set_autoscaler


def started(headroom, servers):
    nodes = NodesWithPlaceholders(8, startup_seconds=60, idle_seconds=100)
    places = [nodes.take_slot(0) for _ in range(servers)]
    nodes.headroom = headroom
    nodes.begin(0)
    return nodes, places


def test_a_server_takes_any_free_slot_before_it_preempts():
    nodes, _ = started(headroom=7, servers=6)
    assert (nodes.placeholders, [nodes.take_slot(0) for _ in range(3)]) == ({0: 2, 1: 5}, [1, 1, 1])
    assert (nodes.take_slot(0), nodes.placeholders.total()) == (1, 6)


def test_a_node_that_is_over_half_full_of_placeholders_goes_only_if_they_are_moved(monkeypatch):
    def nodes_left():
        nodes, places = started(headroom=5, servers=8)
        for node in places[:5]:
            nodes.free_slot(node, 0)
        for now in range(0, 600, 10):
            nodes.scan(now)
        return nodes.count

    assert nodes_left() == 1
    monkeypatch.setattr("policies.pools.packing.PlaceholderPacker.node_to_empty", lambda *_: None)
    assert nodes_left() == 2


@given(st.lists(st.tuples(st.integers(-6, 6), st.integers(0, 20)), max_size=40), st.sampled_from([0, 30]))
def test_no_node_is_overfull_and_every_placeholder_that_fits_has_a_slot(steps, idle_seconds):
    nodes = NodesWithPlaceholders(4, idle_seconds=idle_seconds)
    places = []
    for index, (change, nodes.headroom) in enumerate(steps):
        places += [nodes.take_slot(10 * index) for _ in range(change)]
        for _ in range(min(-change, len(places))):
            nodes.free_slot(places.pop(change % len(places)), 10 * index)
        nodes.scan(10 * index)
        assert all(servers + nodes.placeholders[node] <= 4 for node, servers in enumerate(nodes.servers))
        assert nodes.placeholders.total() == nodes.headroom <= 4 * nodes.count - len(places)


def test_placeholders_cost_more_nodes_than_a_capacity_buffer_which_takes_no_slot():
    def node_hours(method):
        objects = set_autoscaler(buffer(5)), pool(headroom={"servers": 24, "method": method})
        scenario = Scenario(config=SimulationConfig(30, node_startup_seconds=180, node_idle_seconds=600))
        return simulate(load_objects(objects), Trace([0, 3600, 4 * 3600], [200, 200, 20]), scenario).runs[0].node_hours

    assert node_hours("Placeholders") > node_hours("CapacityBuffer")
