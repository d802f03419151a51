"""Tests against the real Agones: `make test-agones AGONES=<folder with its binaries>`."""

import os
from pathlib import Path

import pytest

from tests.support.cluster import new_space
from tests.support.installed import installed_controller
from tests.support.peer.agones import real_agones
from tests.support.planes import kubectl  # noqa: F401


@pytest.fixture(scope="session")
async def agones():
    if not os.environ.get("AGONES"):
        pytest.skip("needs Agones's binaries: make test-agones AGONES=...")
    async with real_agones(
        Path(os.environ["AGONES"]).resolve(), Path(os.environ["AGONES_CRDS"]).resolve(), nodes=60
    ) as agones:
        with agones.plane.start_controller_manager("garbage-collector-controller"):
            yield agones


@pytest.fixture(scope="session")
def plane(agones):
    return agones.plane


@pytest.fixture
def chart_values():
    """A module that needs more than the chart's defaults has a fixture of this name."""
    return {}


@pytest.fixture
async def controller(agones, tmp_path, chart_values):
    async with installed_controller(agones.plane, tmp_path / "fleetscale.log", **chart_values) as controller:
        yield controller
    assert "Traceback" not in controller.log.read_text()


@pytest.fixture
async def space(agones, controller):
    async with new_space(agones.client) as space:
        yield space
