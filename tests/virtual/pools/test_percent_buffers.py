"""A percent buffer that is idle keeps nothing spare, but its owner has not asked for servers on demand."""

import asyncio

import pytest

from tests.support.manifests import autoscaler, buffer, counter, fleet, pool
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time


@pytest.mark.parametrize("policy", [buffer("20%", minReplicas=2), counter("20%", minCapacity=8)])
@in_virtual_time
async def test_an_idle_percent_buffer_gets_no_margin_for_servers_on_demand(policy):
    async with virtual_cluster(fleet(2, capacity=4), autoscaler(policy), pool()) as cluster:
        await asyncio.sleep(40)
        assert "allowedMisses" not in cluster.status()["pool"]
        assert "The fleets want 2 spare servers" in cluster.api.objects["fleetpools"]["eu"]["status"]["reason"]
