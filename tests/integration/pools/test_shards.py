"""One budget over two real controllers, each with one of its autoscalers."""

from autoscaler.kube.background import in_background
from autoscaler.sandbox.agones_stand_in import AgonesStandIn
from tests.support.cluster import eventually, steadily
from tests.support.installed import installed_controller
from tests.support.manifests import autoscaler, buffer, every, fleet, pool


async def test_shards_share_a_budget_and_the_one_that_has_the_pool_reports(plane, space, tmp_path):
    manifests = [eu := pool(maxServers=9, headroom={"servers": 0}), fleet(0, "a"), fleet(0, "b")]
    manifests += [autoscaler(buffer(n), name, fleetName=name, sync=every(1)) for name, n in (("a", 12), ("b", 6))]
    for each, shard in zip(manifests, "aabab", strict=True):
        each["metadata"]["labels"] = {"shard": shard}
    await space.create(*manifests)

    def shard(name):
        return installed_controller(plane, tmp_path / name, watchNamespace=space.name, selector=f"shard={name}")

    async def sizes():
        return [await space.replicas(each) for each in "ab"]

    async with in_background(AgonesStandIn(space.client, space.name).run()), shard("a"):
        await eventually(sizes, [9, 0])
        async with shard("b"):
            await eventually(sizes, [6, 3])
            await steadily(sizes, [6, 3], 2)
            short = [{"name": name, "lacks": lacks, "reason": "MaxServers"} for name, lacks in (("a", 6), ("b", 3))]
            await eventually(lambda: space.status(eu, "short"), short)
