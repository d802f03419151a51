"""A placeholder takes as much room as a server's whole pod, and may run where that may."""

from autoscaler import load_objects
from autoscaler.controllers.pool.shapes import pod_spec_in_template, shape_of
from tests.support.manifests import autoscaler, buffer, fleet


def container(restart=None, **resources):
    return {"name": "c", "resources": resources} | ({"restartPolicy": restart} if restart else {})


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
    assert shape_of(spec).requests == {"cpu": "1530m", "memory": str(2**30 + 2**20), "x.dev/gpu": "1"}
    assert shape_of(spec | {"resources": {"requests": {"cpu": "4"}}}).requests["cpu"] == "4"


def test_rules_for_nodes_are_kept_and_those_that_would_crowd_servers_are_not():
    required, preferred = (f"{each}DuringSchedulingIgnoredDuringExecution" for each in ("required", "preferred"))
    kept = {"nodeAffinity": {required: {"nodeSelectorTerms": []}}}
    crowding = {"podAffinity": {preferred: [{}]}, "podAntiAffinity": {required: [{}]}}
    rules = {"nodeSelector": {"pool": "games"}, "tolerations": [{"operator": "Exists"}]}
    assert shape_of(rules | {"nodeName": "n1", "affinity": kept | crowding}).placement == rules | {"affinity": kept}


def test_the_api_servers_defaults_make_no_other_shape():
    tolerations = [{"key": f"node.kubernetes.io/{each}", "operator": "Exists"} for each in ("not-ready", "unreachable")]
    assert shape_of({"schedulerName": "default-scheduler", "tolerations": tolerations}) == shape_of({})


def test_a_fleet_with_no_pod_yet_counts_agoness_sidecar():
    inventory = load_objects([fleet(0), autoscaler(buffer(1))])
    target = inventory.target(inventory.autoscalers[0].model.target)
    assert shape_of(pod_spec_in_template(target)).requests == {"cpu": "30m"}
