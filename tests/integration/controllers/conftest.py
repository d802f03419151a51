import asyncio
from contextlib import asynccontextmanager

import pytest

from autoscaler.sandbox.agones_stand_in import AgonesStandIn
from tests.support.installed import EVERY_PLATFORM, installed_controller
from tests.support.proxy import proxy_to


@pytest.fixture(scope="module")
async def controller(plane, tmp_path_factory):
    """One controller process for a whole module, watching every namespace."""
    log = tmp_path_factory.mktemp("logs") / "controller.log"
    async with installed_controller(plane, log, platforms=EVERY_PLATFORM) as controller:
        yield controller
    assert "Traceback" not in controller.log.read_text()


@pytest.fixture
async def proxy(plane, tmp_path):
    async with proxy_to(plane, tmp_path / "kubeconfig") as proxy:
        yield proxy


@pytest.fixture
def start(plane, proxy, space, tmp_path):
    """Starts a controller process for this test's namespace, behind the proxy. Keywords are the chart's values."""

    @asynccontextmanager
    async def start(*extra_args, **values):
        values = {"watchNamespace": space.name, "platforms": EVERY_PLATFORM} | values
        async with installed_controller(plane, tmp_path / "log", *extra_args, proxy=proxy, **values) as controller:
            yield controller
        assert "Traceback" not in controller.log.read_text()

    return start


@pytest.fixture
async def agones_stand_in(space):
    task = asyncio.create_task(AgonesStandIn(space.client, space.name).run())
    yield
    task.cancel()
