"""A list of servers that has aged while other reads were slow is read again before anything shrinks."""

import asyncio

from tests.support.manifests import autoscaler, buffer, counter, every, fleet, game_set
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time, settle


def slow_once(api, method, applies=lambda path: True):
    """Makes the next such request take 20 s."""
    working = getattr(api, method)

    async def slow(path, *arguments, **options):
        if applies(path):
            setattr(api, method, working)
            await asyncio.sleep(20)
        return await working(path, *arguments, **options)

    setattr(api, method, slow)


@in_virtual_time
async def test_a_fleet_keeps_its_buffer_when_the_read_of_its_autoscaler_is_slow():
    async with virtual_cluster(fleet(9), autoscaler(buffer(9), sync=every(3600))) as cluster:
        await cluster.clock.until(100)
        cluster.api.silence_watch("gameservers")
        slow_once(cluster.api, "get")
        cluster.api.edit("fleetautoscalers", "scaler", {"spec": {"policy": buffer(2)}})
        await cluster.clock.until(110)
        for _ in range(5):
            cluster.join()
        await cluster.clock.until(200)
    assert [size for *_, size in cluster.resizes] == [7]


@in_virtual_time
async def test_a_fleet_keeps_its_buffer_when_the_list_of_every_namespace_is_slow():
    scaler = autoscaler(counter(8, maxCapacity=100), sync=every(3600))
    async with virtual_cluster(fleet(9, capacity=1), scaler) as cluster:
        cluster.api.edit("gameservers", "server-000008", {"status": {"counters": {"players": {"count": 1}}}})
        await cluster.clock.until(100)
        cluster.resizes.clear()
        cluster.api.silence_watch("gameservers")
        slow_once(cluster.api, "_list", lambda path: "/namespaces/" not in path)
        cluster.api.edit("fleetautoscalers", "scaler", {"spec": {"policy": counter(2, maxCapacity=100)}})
        await cluster.clock.until(110)
        for _ in range(5):
            cluster.join()
        await cluster.clock.until(200)
    assert [size for *_, size in cluster.resizes] == [1 + 5 + 2]


@in_virtual_time
async def test_a_set_keeps_its_size_when_its_own_read_is_slow():
    async with virtual_cluster(game_set(9)) as cluster:
        await cluster.clock.until(100)
        names = [each["metadata"]["name"] for each in cluster.servers()]
        cluster.api.silence_watch("gameservers")
        slow_once(cluster.api, "get", lambda path: path.endswith("/gameserversets/game"))
        cluster.api.edit("gameserversets", "game", {"spec": {"replicas": 2}})
        await cluster.clock.until(110)
        for name in (*names[:3], *names[-3:]):
            cluster.api.remove("gameservers", name)
        await cluster.clock.until(121)
        await settle()
        assert len(cluster.servers()) == 2
