"""The dry run on manifests in which one value has been replaced by junk."""

import json

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from autoscaler import Inventory, order, validate, what_if
from autoscaler.manifests.resources import collect
from autoscaler.manifests.sources import read_bytes
from autoscaler.manifests.writer import to_yaml
from autoscaler.operations.migrate import migrate
from tests.support.manifests import (
    autoscaler,
    chain,
    child,
    counter,
    fleet,
    game_set,
    largest,
    node,
    schedule,
    server,
    webhook,
)


def places(node, path=()):
    yield path
    for key, inner in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        yield from places(inner, (*path, key))


RICH = [autoscaler(counter(5)), fleet(2, capacity=4, status={"replicas": 1}), server("a", count=1, capacity=4)]
RICH += [
    autoscaler(
        chain(a=largest(b=schedule(webhook(), "0 9 * * *", "1h", "UTC", between={"end": "2099-01-01T00:00:00Z"}))),
        "chained",
        behavior={"scaleUp": {"policies": [{"type": "Pods", "value": 1, "periodSeconds": 1}]}},
    ),
    game_set(1, "other", capacity=4, drain={"gates": ["a"]}, status={"release": {"batch": 2}}),
    child("b", steer={"deletion-cost": "1"}, labels={"fleetscale.dev/gameserverset": "other"}),
    node("n1", taints=[{"key": "k"}]),
]
junk = st.sampled_from([None, True, -1, 10**30, 1.5, "", "x", "\ud800", "{{", [], [[]], {}, {"a": {}}, {"": None}])


@settings(max_examples=600)
@given(st.sampled_from(list(places(RICH))[1:]), junk, st.sampled_from([json.dumps, yaml.safe_dump_all]))
def test_no_value_in_any_place_causes_a_traceback(path, value, dump):
    objects = parent = json.loads(json.dumps(RICH))
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    inventory = Inventory(collect(read_bytes(dump(objects).encode(), "junk")))
    order(inventory)
    to_yaml(migrate(inventory, fleets=True).manifests)
    assert what_if(inventory).ok <= validate(inventory).ok
