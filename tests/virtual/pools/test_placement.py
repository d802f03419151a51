"""Headroom and repacking heed host ports, anti-affinity and the rules for nodes."""

import pytest

from autoscaler import load_objects, what_if
from tests.support.manifests import autoscaler, buffer, fleet, pool, server
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
STATIC = {"name": "game", "portPolicy": "Static", "hostPort": 7777, "containerPort": 7777}
DYNAMIC = {"name": "game", "containerPort": 7777}


def away_from(labels, over="kubernetes.io/hostname"):
    term = {"labelSelector": {"matchLabels": labels}, "topologyKey": over}
    return {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}


def game(name, allocated_on, ready_on, ports=(DYNAMIC,), **pod_spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "g", "image": "g"}]} | pod_spec}
    target = fleet(len(allocated_on) + len(ready_on), name)
    target["spec"]["template"] = {"spec": {"ports": list(ports), "template": template}}
    places = [("Allocated", node) for node in allocated_on] + [("Ready", node) for node in ready_on]
    servers = [server(f"{name}{index}", state, node, owner=name) for index, (state, node) in enumerate(places)]
    return target, autoscaler(buffer(max(1, len(ready_on))), name, fleetName=name), *servers


def row_of(*objects, **headroom):
    return what_if(load_objects([pool(repack=True, headroom={"servers": 0} | headroom), *objects])).pools[0]


ONE_PER_NODE = {
    "static port": {"ports": [STATIC]},
    "container's port": {"containers": [{"name": "g", "image": "g", "ports": [{"containerPort": 1, "hostPort": 1}]}]},
    "host network": {"hostNetwork": True, "ports": [DYNAMIC | {"portPolicy": "None"}]},
    "anti-affinity": away_from({"app": "a"}),
}


@pytest.mark.parametrize("rule", ONE_PER_NODE.values(), ids=ONE_PER_NODE)
def test_servers_that_need_a_node_each_move_only_to_nodes_that_have_none(rule):
    alone = game("a", ["n1"], ["n3", "n4"], **rule)
    assert row_of(*alone, *game("b", ["n1"] * 4, ["n1"])).repack == {}
    row = row_of(*alone, *game("b", ["n1"] * 4 + ["n2"] * 2, ["n1"]))
    assert (row.repack, row.emptied_nodes) == ({"a": 1}, ["n3"])


@pytest.mark.parametrize(
    ("own", "others", "moves"),
    [
        ({}, {}, True),
        ({"ports": [STATIC]}, {"ports": [STATIC | {"protocol": "TCP"}]}, True),
        ({"ports": [STATIC]}, {"ports": [STATIC | {"protocol": "TCPUDP"}]}, False),
        ({"nodeSelector": {"gpu": "yes"}}, {}, False),
        ({}, {"tolerations": [{"key": "dedicated", "operator": "Exists"}]}, False),
        (away_from({"app": "b"}), {}, False),
        ({}, away_from({"app": "a"}), False),
    ],
)
def test_a_server_moves_only_to_nodes_that_would_take_it(own, others, moves):
    busy = game("b", ["n1"] * 4 + ["n2"] * 2, ["n1"], **others)
    assert row_of(*game("a", [], ["n3"], **own), *busy).repack == ({"a": 1} if moves else {})


@pytest.mark.parametrize(
    ("own", "others", "says"),
    [
        ({"nodeName": "n1"}, {}, "name their node"),
        ({"resourceClaims": [{"name": "gpu"}]}, {}, "resourceClaims"),
        (away_from({"app": "a"}, over="topology.kubernetes.io/zone"), {}, "over topology.kubernetes.io/zone"),
        (away_from(["not", "labels"]), {}, "can't be read"),
        ({}, away_from({"app": "a"}), "an anti-affinity of b"),
        (away_from({"app": "b"}), away_from({"app": "a"}), None),
    ],
)
def test_what_if_says_why_no_room_can_be_held(own, others, says):
    games = *game("a", [], ["n1"], **own), *game("b", [], ["n2"], **others)
    warnings = row_of(*games, servers=2, method="CapacityBuffer").warnings
    assert [says in warning for warning in warnings] == ([True] if says else [])


@in_virtual_time
async def test_an_anti_affinity_gets_no_placeholder_and_a_capacity_buffer_whose_pods_keep_apart():
    """The API server and Agones are stand-ins."""
    rule = away_from({"app": "a"})
    async with virtual_cluster(*game("a", [], ["n1"], **rule)[:2]) as cluster:
        cluster.add(pool(headroom={"servers": 2}))
        await cluster.clock.until(10)
        held = cluster.api.objects["fleetpools"]["eu"]["status"]["conditions"][-1]
        assert (cluster.api.objects["pods"], held["reason"]) == ({}, "UnsupportedPlacement")
        assert "needs headroom.method: CapacityBuffer" in held["message"]
        cluster.api.edit("fleetpools", "eu", {"spec": {"headroom": {"method": "CapacityBuffer"}}})
        await cluster.clock.until(20)
        (stored,) = cluster.api.objects["podtemplates"].values()
    (of_servers, of_its_kind) = stored["template"]["spec"]["affinity"]["podAntiAffinity"][REQUIRED]
    assert [of_servers] == rule["affinity"]["podAntiAffinity"][REQUIRED]
    assert of_its_kind["labelSelector"]["matchLabels"].items() < stored["template"]["metadata"]["labels"].items()
