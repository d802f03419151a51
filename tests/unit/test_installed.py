"""Tests start the controller as the chart does, or say why they don't."""

import ast

import pytest

from autoscaler.kube.client import connect
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import Resource
from tests.support.cluster import eventually
from tests.support.installed import bare_controller, install_chart, installed_controller
from tests.support.manifests import buffer
from tests.support.shared import ROOT
from tests.support.workloads import deployment, scaling

STARTERS = {"autoscaler.sandbox.controller", "autoscaler.manager.run_controllers"}


def imports_a_starter(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import) and STARTERS & {alias.name for alias in node.names}:
            return True
        if isinstance(node, ast.ImportFrom):
            imported = {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
            if STARTERS & imported:
                return True
    return False


@pytest.mark.parametrize(
    "source",
    [
        "from autoscaler.sandbox.controller import Controller",
        "from autoscaler.sandbox import controller",
        "import autoscaler.sandbox.controller",
        "def test():\n    from autoscaler.manager import run_controllers",
    ],
)
def test_the_ways_round_the_helper_are_recognized(source):
    assert imports_a_starter(source)


def test_no_test_or_benchmark_goes_round_the_helper():
    files = [path for folder in ("tests", "benchmarks") for path in (ROOT / folder).rglob("*.py")]
    found = [str(path.relative_to(ROOT)) for path in files if imports_a_starter(path.read_text())]
    assert found == ["tests/support/installed.py"]


def test_another_way_needs_a_reason(tmp_path):
    with pytest.raises(ValueError, match="say why"):
        bare_controller(tmp_path / "kubeconfig", tmp_path / "log", because=" ")


async def test_a_flag_that_the_chart_sets_is_given_as_a_value(plane, tmp_path):
    installation = await install_chart(plane)
    with pytest.raises(ValueError, match="the chart sets --namespace"):
        installation.start(tmp_path / "log", "--namespace=games")


async def test_it_leads_as_the_service_account_and_a_missing_permission_fails_the_test(plane, space, tmp_path):
    async def run_without_the_permissions_for_deployments():
        async with installed_controller(plane, tmp_path / "log", watchNamespace=space.name) as controller:
            installation = controller.installation
            assert await installation.leader(space.client) is controller
            async with connect(Credentials(controller.kubeconfig)) as account:
                review = await account.create(Resource("authentication.k8s.io/v1", "selfsubjectreviews").path(), {})
            users.append(review["status"]["userInfo"]["username"].replace(installation.namespace, "HOME"))
            await space.create(scaler := scaling(deployment(1), buffer(1)))
            await eventually(lambda: space.reason(scaler), "PlatformUnavailable")

    users = []
    with pytest.raises(AssertionError, match=r"cannot list resource \W+(deployments|replicasets|pods)"):
        await run_without_the_permissions_for_deployments()
    assert users == ["system:serviceaccount:HOME:fleetscale"]
