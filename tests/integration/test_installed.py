"""The helper that starts the controller as the chart does."""

import pytest

from autoscaler.kube.client import connect
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import Resource
from tests.support.cluster import eventually
from tests.support.installed import install_chart, installed_controller
from tests.support.manifests import buffer
from tests.support.workloads import deployment, scaling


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
