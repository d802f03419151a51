"""Moves and deletions as the chart installs them, under the real garbage collector. Agones is a stand-in.

They mostly wait, so they are spread over files that run side by side, each with an API server of its own.
`tests/agones/test_moves.py` runs the same scenarios on the real Agones, and kills the controller at every step.
"""

import pytest

from autoscaler.kube.background import in_background
from tests.support import moves
from tests.support.planes import plane_and_client
from tests.support.stand_ins.fleet_stand_in import FleetStandIn, install_fleet_sets

plane, client = plane_and_client()
proxy, start = moves.proxy, moves.start


@pytest.fixture(scope="module", autouse=True)
async def collector(plane, client):
    await install_fleet_sets(client)
    with plane.start_controller_manager("garbagecollector"):
        yield


@pytest.fixture(autouse=True)
async def agones(space):
    stand_in = FleetStandIn(space.client, space.name)
    async with in_background(stand_in.run()):
        yield stand_in
    assert stand_in.panics == []
