"""A set goes on while its autoscaler is edited all the time. The API server is a stand-in."""

import asyncio
from itertools import count

from autoscaler.kube.background import in_background
from tests.support.manifests import buffer, game_set, set_autoscaler, template
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time


def names(cluster):
    return {server["metadata"]["name"] for server in cluster.servers()}


async def wake_on_every_request(cluster):
    for number in count():
        annotations = {"fleetscale.dev/wake": str(number)}
        cluster.api.edit("fleetautoscalers", "scaler", {"metadata": {"annotations": annotations}})
        await asyncio.sleep(0.05)


@in_virtual_time
async def test_a_release_finishes_while_a_matchmaker_keeps_waking_the_autoscaler():
    async with virtual_cluster(game_set(0), set_autoscaler(buffer(4)), startup_seconds=2) as cluster:
        await asyncio.sleep(10)
        old = names(cluster)
        assert len(old) == 4
        cluster.api.delays["ns"] = 0.01
        async with in_background(wake_on_every_request(cluster)):
            release = {"template": template("game:2"), "strategy": {"type": "Recreate"}}
            cluster.api.edit("gameserversets", "game", {"spec": release})
            await asyncio.sleep(20)

        assert len(names(cluster)) == 4
        assert names(cluster).isdisjoint(old)
