"""What the value `auto` finds in a real API server. The Prometheus Operator's CRDs are minimal stand-ins."""

import json

import pytest

from autoscaler.kube.resources import Resource
from autoscaler.sandbox.definitions import create_crds, minimal_crd
from tests.support.chart import objects
from tests.support.manifests import pool
from tests.support.planes import plane_and_client
from tools.chart import CHART, helm, render

# The operator's CRDs are added here, so this module has an API server of its own.
plane, client = plane_and_client()
PROMETHEUSES = Resource("monitoring.coreos.com/v1", "prometheuses")
MONITORS = {"ServiceMonitor", "PrometheusRule"}


@pytest.fixture
def installed(plane, space, tmp_path, monkeypatch):
    """Returns the objects that `helm install` would make in this cluster."""
    monkeypatch.setenv("KUBECACHEDIR", str(tmp_path))

    async def installed(**values):
        flags = "--kubeconfig", plane.kubeconfig, "--namespace", space.name, "--dry-run=server", "--skip-crds"
        values["image"] = {"repository": "fleetscale"}
        release = await helm("install", "fleetscale", CHART, *flags, "--output", "json", values=values)
        return objects(json.loads(release)["manifest"])

    return installed


def creatable(manifests):
    rules = [rule for manifest in manifests for rule in manifest.get("rules", ())]
    return {resource for rule in rules if "create" in rule["verbs"] for resource in rule["resources"]}


def headroom_rights(manifests):
    kinds = {manifest["kind"] for manifest in manifests}
    return (creatable(manifests) | kinds) & {"pods", "PriorityClass", "podtemplates", "capacitybuffers"}


async def test_only_a_pool_that_already_holds_headroom_keeps_its_permission(space, installed):
    async def add_pool(name, reason, **headroom):
        manifest = pool(name, headroom=headroom)
        await space.create(manifest)
        held = {"type": "HeadroomReady", "status": "False", "reason": reason}
        await space.patch(manifest, {"status": {"conditions": [held]}}, "status")

    await space.create(pool("unseen"))
    await add_pool("refused", "Forbidden")
    await add_pool("budget", "Held", servers=0)
    assert headroom_rights(await installed()) == set()

    await add_pool("placeholders", "WaitingForNodes")
    assert headroom_rights(await installed()) == {"pods", "PriorityClass"}

    await add_pool("buffers", "Requested", method="CapacityBuffer", servers=2)
    assert headroom_rights(await installed(headroom={"placeholders": False})) == {"podtemplates", "capacitybuffers"}


async def test_fleets_only_leaves_nothing_to_create_that_runs_a_pod():
    manifests = objects(await render("any", {"fleetsOnly": True}))
    its_own = [manifest for manifest in manifests if not manifest["metadata"]["name"].endswith(":report-demand")]
    assert creatable(its_own) == {"events", "leases", "pods/portforward"}


async def test_monitoring_comes_with_the_operator_and_has_the_labels_that_prometheus_selects(client, space, installed):
    async def monitors(**values):
        found = [manifest for manifest in await installed(**values) if manifest["kind"] in MONITORS]
        return {manifest["kind"]: manifest["metadata"]["labels"].get("release") for manifest in found}

    assert await monitors() == {}

    crds = [minimal_crd("monitoring.coreos.com", kind, {}) for kind in ("Prometheus", *MONITORS)]
    crds[0]["metadata"]["name"] = str(PROMETHEUSES)
    crds[0]["spec"]["names"]["plural"] = PROMETHEUSES.plural
    await create_crds(client, crds)
    spec = {
        "serviceMonitorSelector": {"matchLabels": {"release": "stack"}},
        "ruleSelector": {"matchExpressions": [{"key": "release", "operator": "In", "values": ["rules"]}]},
    }
    header = {"apiVersion": PROMETHEUSES.api_version, "kind": "Prometheus"}
    await client.create(PROMETHEUSES.path(space.name), header | {"metadata": {"name": "stack"}, "spec": spec})
    await client.create(PROMETHEUSES.path(space.name), header | {"metadata": {"name": "plain"}, "spec": {}})
    assert await monitors() == {"ServiceMonitor": "stack", "PrometheusRule": "rules"}

    chosen = {"serviceMonitor": {"labels": {"release": "mine"}}, "prometheusRule": {"enabled": False}}
    assert await monitors(**chosen) == {"ServiceMonitor": "mine"}
