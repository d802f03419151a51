"""Recreate gives up the buffer for a release, but not for ever."""

import asyncio

from tests.support.manifests import buffer, game_set, set_autoscaler, template
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time


def image_of(body):
    return body["spec"]["template"]["spec"]["containers"][0]["image"]


@in_virtual_time
async def test_a_stalled_recreate_serves_the_last_good_revision_until_the_new_one_starts():
    strategy = {"type": "Recreate", "progressDeadlineSeconds": 60}
    async with virtual_cluster(game_set(0, strategy=strategy), set_autoscaler(buffer(4))) as cluster:
        make_ready = cluster._make_ready

        def images(state):
            return [image_of(body) for body in cluster.servers(state)]

        def start_only_the_old(name):
            body = cluster.api.objects["gameservers"].get(name)
            return body and image_of(body) == "game:1" and make_ready(name)

        cluster._make_ready = start_only_the_old
        await asyncio.sleep(20)
        cluster.api.edit("gameserversets", "game", {"spec": {"template": template("game:2")}})
        await asyncio.sleep(50)
        assert (images("Ready"), images("Starting")) == ([], ["game:2"] * 4)

        await asyncio.sleep(40)
        assert (images("Ready"), images("Starting")) == (["game:1"] * 3, ["game:2"])
        assert cluster.target()["status"]["release"]["phase"] == "Stalled"

        cluster._make_ready = make_ready
        make_ready(cluster.servers("Starting")[0]["metadata"]["name"])
        await asyncio.sleep(30)
        assert images("Ready") == ["game:2"] * 4
