import asyncio
from contextlib import asynccontextmanager

import pytest

from autoscaler.sandbox.agones_stand_in import AgonesStandIn
from autoscaler.sandbox.controller import running_controller
from tests.support.proxy import proxy_to


@pytest.fixture(scope="module")
async def controller(plane, tmp_path_factory):
    """One controller process for a whole module, watching every namespace."""
    async with running_controller(plane.kubeconfig, tmp_path_factory.mktemp("logs") / "controller.log") as controller:
        yield controller
    assert "Traceback" not in controller.log.read_text()


@pytest.fixture
async def proxy(plane, tmp_path):
    async with proxy_to(plane, tmp_path / "kubeconfig") as proxy:
        yield proxy


@pytest.fixture
def start(proxy, space, tmp_path):
    """Starts a controller process for this test's namespace, behind the proxy."""

    @asynccontextmanager
    async def start(*arguments):
        async with running_controller(proxy.kubeconfig, tmp_path / "log", "-n", space.name, *arguments) as controller:
            yield controller
        assert "Traceback" not in controller.log.read_text()

    return start


@pytest.fixture
async def agones_stand_in(space):
    task = asyncio.create_task(AgonesStandIn(space.client, space.name).run())
    yield
    task.cancel()
