"""An upgrade from the released controller, with the real garbage collector and a stand-in for Agones."""

import pytest

from tests.support.planes import plane_and_client
from tests.support.stand_ins.fleet_stand_in import FleetStandIn, install_fleet_sets
from tests.upgrade.live import Upgrade
from tests.upgrade.scenes import SCENES

plane, client = plane_and_client()


@pytest.fixture(scope="module")
async def played(plane, client, tmp_path_factory):
    upgrade = Upgrade(plane, client, tmp_path_factory.mktemp("upgrade"))
    await install_fleet_sets(client)
    with plane.start_controller_manager("garbage-collector-controller"):
        return await upgrade.play(SCENES, FleetStandIn)


@pytest.mark.parametrize("scene", SCENES)
def test_it_goes_on_after_an_upgrade(played, scene):
    played[scene].result()
