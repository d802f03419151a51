"""An upgrade from the released controller, with the real Agones and the real garbage collector."""

import pytest

from tests.upgrade.live import Upgrade
from tests.upgrade.scenes import SCENES


@pytest.fixture(scope="module")
async def played(agones, tmp_path_factory):
    return await Upgrade(agones.plane, agones.client, tmp_path_factory.mktemp("upgrade")).play(SCENES)


@pytest.mark.parametrize("scene", SCENES)
def test_it_goes_on_after_an_upgrade(played, scene):
    played[scene].result()
