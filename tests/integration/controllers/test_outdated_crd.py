"""A controller that is newer than its CRD."""

from autoscaler.kube.resources import CRDS, SETS
from tests.support.cluster import eventually, new_space
from tests.support.installed import installed_controller
from tests.support.manifests import game_set
from tests.support.planes import plane_and_client

# It changes a CRD, so this module has an API server of its own.
plane, client = plane_and_client()


async def test_a_field_that_an_old_crd_drops_is_said_and_comes_back_with_the_new_crd(plane, client, tmp_path):
    crd = CRDS.path(None, str(SETS))
    field = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/release"
    schema = (await client.get(crd))["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    await client.patch(crd, [{"op": "remove", "path": field}])

    async with new_space(client) as space, installed_controller(plane, tmp_path / "log"):
        await space.create(game_set(0))

        async def is_said():
            return any("drops status.release" in message for message in await space.events("OutdatedCRD"))

        async def phase():
            return (await space.status(game_set(), "release") or {}).get("phase")

        await eventually(is_said)
        assert await phase() is None

        release = schema["properties"]["status"]["properties"]["release"]
        await client.patch(crd, [{"op": "add", "path": field, "value": release}])
        await eventually(phase, "Complete")

        await client.patch(SETS.path(space.name, "game", "status"), {"status": {"release": None}})
        await eventually(phase, "Complete")
