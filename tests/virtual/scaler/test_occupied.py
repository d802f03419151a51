"""Servers that hold players without being Allocated, in the whole controller in virtual time, on stand-ins."""

import pytest

from tests.support.manifests import (
    autoscaler,
    buffer,
    counter,
    every,
    fleet,
    game_set,
    set_autoscaler,
    slots,
    template,
)
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time


def names(servers):
    return [server["metadata"]["name"] for server in servers]


def seat(cluster, name, status):
    cluster.api.edit("gameservers", name, {"status": status})


@pytest.mark.parametrize("status", [slots(1, 10), {"players": {"count": 1, "capacity": 10}}])
@pytest.mark.parametrize("scalers", [[], [set_autoscaler(buffer(3))]])
@in_virtual_time
async def test_a_release_that_raises_the_start_waits_for_the_last_player(scalers, status):
    async with virtual_cluster(game_set(0, capacity=10), *scalers) as cluster:
        cluster.api.edit("gameserversets", "game", {"spec": {"replicas": 3, "strategy": {"type": "Recreate"}}})
        await cluster.clock.until(20)
        old = names(cluster.servers())
        seat(cluster, old[0], status)
        released = template("game:2")
        released["spec"] |= slots(2, 10)
        cluster.api.edit("gameserversets", "game", {"spec": {"template": released}})
        await cluster.clock.until(200)
        assert set(old) & set(names(cluster.servers())) == {old[0]}
        seat(cluster, old[0], slots(0, 10) | {"players": None})
        await cluster.clock.until(300)
        assert old[0] not in names(cluster.servers())


@in_virtual_time
async def test_a_misspelt_key_is_reported_and_growth_goes_on():
    scaler = autoscaler(buffer(2), scaleDown={"occupiedKeys": ["playres"]})
    async with virtual_cluster(fleet(3, capacity=10), scaler) as cluster:
        await cluster.clock.until(100)
        assert cluster.replicas() == 3
        assert '"playres"' in cluster.condition("AbleToScale")["message"]
        for name in names(cluster.servers()):
            seat(cluster, name, {"state": "Allocated"})
        await cluster.clock.until(101)
        assert cluster.replicas() == 5


@in_virtual_time
async def test_players_on_ready_servers_bring_growth_at_once():
    scaler = autoscaler(counter("50%", minCapacity=10), sync=every(3600))
    async with virtual_cluster(fleet(1, capacity=10), scaler) as cluster:
        await cluster.clock.until(100)
        seat(cluster, names(cluster.servers())[0], slots(8, 10))
        await cluster.clock.until(101)
    assert cluster.resizes == [(100, "game", 2)]


@pytest.mark.parametrize("written", [1, 1000])
@in_virtual_time
async def test_growth_goes_by_the_real_capacity_while_servers_start(written):
    async with virtual_cluster(fleet(4, capacity=written), startup_seconds=60) as cluster:
        running = names(cluster.servers())
        for name in running:
            seat(cluster, name, {"state": "Allocated"} | slots(0, 20))
        cluster.add(autoscaler(counter(30, maxCapacity=5000), sync=every(3600)))
        for at, players in ((100, 15), (105, 20)):
            await cluster.clock.until(at)
            for name in running:
                seat(cluster, name, slots(players, 20))
        await cluster.clock.until(130)
    assert [(at, size) for at, _, size in cluster.resizes] == [(100, 5), (105, 6)]
