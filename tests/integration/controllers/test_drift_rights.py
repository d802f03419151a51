"""The chart's rights over nodes, on a real API server. Karpenter's CRDs are stand-ins."""

import pytest

from autoscaler.kube.client import connect
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import NODES, ApiError
from tests.support.chart import objects
from tests.support.cluster import eventually
from tests.support.installed import installed_controller
from tests.support.karpenter import DRIFTED, drift_effect, drifting, node_pool
from tests.support.manifests import autoscaler, buffer, fleet, node, server
from tools.chart import CHART, helm

THEIRS = {"key": "team", "value": "games", "effect": "NoExecute", "timeAdded": "2026-01-01T00:00:00Z"}


async def test_drift_names_the_value_to_set_which_then_allows_our_taint_and_nothing_else(plane, space, tmp_path):
    client = space.client
    host = f"{space.name}-host"
    path = NODES.path(None, host)
    await client.create(NODES.path(), node(host, taints=[THEIRS]))
    await space.create(fleet(1), server("a", node=host), scaler := autoscaler(buffer(1)))

    def controller(**values):
        return installed_controller(plane, tmp_path / "log", watchNamespace=space.name, **values)

    async def effect():
        return drift_effect(await client.get(path))

    async with drifting(client, node_pool(name=space.name), host):
        async with controller(may_be_refused=True):
            await eventually(lambda: space.reason(scaler, "Degraded"), "CannotTaintNodes")
            assert "taintDriftedNodes" in (await space.condition(scaler, "Degraded"))["message"]
            assert (await effect(), await space.replicas()) == (None, 1)
        (tmp_path / "log").unlink()

        async with controller(taintDriftedNodes=True) as replica:
            await eventually(effect, "NoSchedule")
            await eventually(space.replicas, 2)
            await eventually(lambda: space.reason(scaler, "Degraded"), "AsExpected")
        taints = (await client.get(path))["spec"]["taints"]
        assert THEIRS in taints
        assert taints[-1]["timeAdded"]

        async with connect(Credentials(replica.kubeconfig)) as account:
            for patch in (
                {"metadata": {"labels": {"a": "b"}}},
                {"metadata": {"annotations": {"a": "b"}}},
                {"spec": {"unschedulable": True}},
                {"spec": {"taints": None}},
                {"spec": {"taints": [*taints, {"key": DRIFTED, "effect": "NoExecute"}]}},
            ):
                with pytest.raises(ApiError, match="may change nothing on a node but"):
                    await account.patch(path, patch)
            await account.patch(path, {"spec": {"taints": taints[:-1]}})
        assert await effect() is None


@pytest.mark.parametrize(
    ("flags", "is_granted"),
    [
        ([], False),
        (["--api-versions=karpenter.sh/v1"], True),
        (["--api-versions=karpenter.sh/v1", "--set=watchNamespace=games"], False),
        (["--api-versions=karpenter.sh/v1", "--set=taintDriftedNodes=false"], False),
    ],
)
async def test_by_default_nodes_may_be_tainted_only_where_karpenter_is_installed(flags, is_granted):
    found = objects(await helm("template", "fleetscale", str(CHART), "--set=image.repository=fleetscale", *flags))
    rules = [rule for body in found for rule in body.get("rules", ())]
    may_patch = any("nodes" in rule.get("resources", ()) and "patch" in rule["verbs"] for rule in rules)
    assert (may_patch, any(body["kind"] == "ValidatingAdmissionPolicy" for body in found)) == (is_granted, is_granted)
