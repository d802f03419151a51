"""A placeholder pod passes the real API server's admission."""

import pytest

from autoscaler.controllers.pool.shapes import placeholder_spec, shape_of
from autoscaler.kube.resources import NAMESPACES, PODS
from crds.fleetpool import Headroom


def asking_for(cpu):
    return [{"name": "c", "resources": {"requests": {"cpu": cpu}}}]


@pytest.mark.parametrize("system", [{}, {"os": {"name": "windows"}}])
async def test_it_names_no_user_and_passes_the_restricted_standard_on_linux_and_windows(space, system):
    restricted = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    await space.client.patch(NAMESPACES.path(None, space.name), restricted)
    shape = shape_of({"spec": {"initContainers": asking_for("2"), "containers": asking_for("1")} | system})
    pod = {"metadata": {"name": "placeholder"}, "spec": placeholder_spec(shape, Headroom(), None)}
    admitted = (await space.client.create(f"{PODS.path(space.name)}?dryRun=All", pod))["spec"]
    assert admitted.get("os") == system.get("os")
    assert "runAsUser" not in str(admitted)
    assert "command" not in str(admitted), "a Windows image has no Unix programs"
