"""A placeholder takes as much room as a server's whole pod, and may run where that may."""

from decimal import Decimal

import pytest

from autoscaler import load_objects
from autoscaler.controllers.pool.shapes import placeholder_spec, pod_total, shape_of
from autoscaler.platforms.placement import pod_in_template
from crds.fleetpool import Headroom
from tests.support.manifests import autoscaler, buffer, fleet


def container(restart=None, **resources):
    return {"name": "c", "resources": resources} | ({"restartPolicy": restart} if restart else {})


def placeholder_for(spec):
    return placeholder_spec(shape_of({"spec": spec}), Headroom(), None)


def test_requests_add_up_as_the_scheduler_counts_them():
    spec = {
        "initContainers": [
            container("Always", requests={"cpu": "30m", "memory": "1Mi"}),
            container(requests={"cpu": "100m", "memory": "1Gi"}),
        ],
        "containers": [
            container(requests={"cpu": 1}, limits={"cpu": 2, "x.dev/gpu": 1}),
            container(limits={"cpu": "0.5"}),
        ],
    }
    total = {"cpu": Decimal("1.53"), "memory": 2**30 + 2**20, "x.dev/gpu": 1}
    assert pod_total(placeholder_for(spec), "requests") == total
    of_the_pod = {"requests": {"cpu": "4"}}
    assert placeholder_for(spec | {"resources": of_the_pod})["resources"] == of_the_pod


@pytest.mark.parametrize(("init_limit", "init_containers"), [("1", 0), ("8", 1)])
def test_it_has_the_servers_limits_and_an_init_container_only_if_that_needs_more(init_limit, init_containers):
    spec = {
        "initContainers": [container(requests={"cpu": "100m"}, limits={"cpu": init_limit})],
        "containers": [container(requests={"cpu": "1"}, limits={"cpu": "4"}), container(requests={"memory": "1Gi"})],
    }
    placeholder = placeholder_for(spec)
    assert pod_total(placeholder, "limits") == {"cpu": max(4, int(init_limit))}
    assert (len(placeholder["containers"]), len(placeholder.get("initContainers", ()))) == (2, init_containers)


def test_rules_for_nodes_are_kept_and_those_that_would_crowd_servers_are_not():
    required, preferred = (f"{each}DuringSchedulingIgnoredDuringExecution" for each in ("required", "preferred"))
    kept = {"nodeAffinity": {required: {"nodeSelectorTerms": []}}}
    crowding = {"podAffinity": {preferred: [{}]}, "podAntiAffinity": {preferred: [{}]}}
    rules = {"nodeSelector": {"pool": "games"}, "tolerations": [{"operator": "Exists"}]}
    assert shape_of({"spec": rules | {"affinity": kept | crowding}}).node_fields == rules | {"affinity": kept}


def test_the_api_servers_defaults_make_no_other_shape():
    tolerations = [{"key": f"node.kubernetes.io/{each}", "operator": "Exists"} for each in ("not-ready", "unreachable")]
    assert placeholder_for({"schedulerName": "default-scheduler", "tolerations": tolerations}) == placeholder_for({})


def test_a_fleet_with_no_pod_yet_counts_agoness_sidecar():
    inventory = load_objects([fleet(0), autoscaler(buffer(1))])
    target = inventory.target(inventory.autoscalers[0].model.target)
    assert pod_total(placeholder_for(pod_in_template(target)["spec"]), "requests") == {"cpu": Decimal("0.03")}
