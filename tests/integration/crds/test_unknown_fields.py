"""What we take for an unknown field is what a real API server drops."""

from autoscaler.platforms.agones import GAMESERVERS
from tests.support.manifests import POD
from tests.support.schemas import described, needs_agones, warnings_of


async def test_no_field_of_the_api_servers_pods_is_taken_for_unknown(client):
    schemas = (await client.get("/openapi/v3/api/v1"))["components"]["schemas"]

    def resolve(schema):
        reference = schema.get("allOf", [schema])[0].get("$ref")
        return schemas[reference.rpartition("/")[2]] if reference else schema

    blocks = list(described("Pod", schemas["io.k8s.api.core.v1.PodSpec"], resolve))
    assert len(blocks) > 100
    assert {path: theirs - ours for path, ours, theirs in blocks if theirs - ours} == {}


@needs_agones
async def test_the_api_server_does_drop_such_a_field_without_an_error(space):
    spec = {"template": POD, "prots": [{"containerPort": 7777}]}
    manifest = {"apiVersion": "agones.dev/v1", "kind": "GameServer", "metadata": {"name": "s"}, "spec": spec}
    stored = await space.client.create(GAMESERVERS.path(space.name), manifest)
    assert "prots" not in stored["spec"]
    assert len(warnings_of({"spec": spec})) == 1
