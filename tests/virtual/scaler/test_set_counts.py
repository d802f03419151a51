"""A set's status while its pass waits for the API server, in virtual time."""

import asyncio

from tests.support.manifests import game_set
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time


@in_virtual_time
async def test_status_claims_no_spare_server_that_was_taken_while_a_creation_hangs():
    async with virtual_cluster(game_set(3)) as cluster:
        await cluster.clock.until(10)
        create = cluster.api.create

        async def slowly(path, body):
            await asyncio.sleep(20 if "/gameservers" in path else 0)
            return await create(path, body)

        cluster.api.create = slowly
        cluster.api.edit("gameserversets", "game", {"spec": {"replicas": 4}})
        await cluster.clock.until(11)
        for _ in range(3):
            cluster.join()
        await cluster.clock.until(12)
        status = cluster.target()["status"]
        assert (status["readyReplicas"], status["allocatedReplicas"]) == (0, 3)


@in_virtual_time
async def test_status_follows_the_servers_before_a_new_leader_has_made_its_first_pass():
    async with virtual_cluster(game_set(3)) as cluster:
        await cluster.clock.until(10)
        items = cluster.api.items

        async def slowly(path, selector=""):
            await asyncio.sleep(20 if "controllerrevisions" in path else 0)
            return await items(path, selector)

        cluster.api.items = slowly
        await cluster.start()
        await cluster.clock.until(11)
        cluster.join()
        await cluster.clock.until(12)
        assert cluster.target()["status"]["readyReplicas"] == 2
