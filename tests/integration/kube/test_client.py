"""The client's requests, on a real API server."""

from autoscaler.kube.resources import Resource

CONFIG_MAPS = Resource("v1", "configmaps")


async def test_a_path_keeps_its_own_query_when_a_lease_adds_a_timeout(space):
    leader, path = space.client.writing_while(lambda: 10), CONFIG_MAPS.path(space.name)

    admitted = await leader.create(f"{path}?dryRun=All", {"metadata": {"name": "trial"}})

    assert admitted["metadata"]["name"] == "trial"
    assert await space.client.items(path) == []
