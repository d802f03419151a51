"""Matchmakers that go round a running gateway, whose quiet fleets keep no spare server."""

import asyncio
from dataclasses import replace

import pytest

from autoscaler.kube.resources import ClusterError
from tests.support.gateway_cluster import asking, gateway_cluster, of_fleet
from tests.support.manifests import adaptive, autoscaler, buffer, fleet
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time

QUIET = asking(of_fleet("quiet"), client=b"director")
BUSY = asking(of_fleet("busy"), client=b"director")


def two_fleets():
    names = "quiet", "busy"
    return gateway_cluster(*(fleet(1, name) for name in names), *(autoscaler(buffer(1), n, fleetName=n) for n in names))


def is_vouched_for(cluster):
    assert cluster.fresh("quiet")
    newest = max(cluster.specs("quiet"), key=lambda spec: spec["renewTime"])
    return not newest.get("mayMissRequests")


def take_server(cluster):
    in_use = cluster.api.objects["fleets"]["busy"].get("status", {}).get("allocatedReplicas", 0)
    cluster.api.edit("fleets", "busy", {"status": {"allocatedReplicas": in_use + 1}})


@pytest.mark.parametrize("other", [{}, {"client": b"another matchmaker"}, {"address": "10.0.0.2"}])
@in_virtual_time
async def test_a_matchmakers_requests_at_any_replica_vouch_for_its_quiet_fleets_until_they_stop(other):
    vouches = not other
    async with two_fleets() as cluster:
        first, second = [await cluster.start(name) for name in "ab"]
        first.serve(1, QUIET)
        for _ in range(3):
            await asyncio.sleep(240)
            second.serve(1, replace(BUSY, **other))
            take_server(cluster)
        assert is_vouched_for(cluster) == vouches

        await asyncio.sleep(11)
        await first.kill()
        await second.kill()
        newcomer = await cluster.start("c")
        await asyncio.sleep(570)
        assert is_vouched_for(cluster) == vouches
        await asyncio.sleep(35)
        assert not is_vouched_for(cluster)
        newcomer.serve(1, BUSY)
        await asyncio.sleep(11)
        assert is_vouched_for(cluster)


@pytest.mark.parametrize("excuse", [None, "second choice", "seen late", "never asked for"])
@in_virtual_time
async def test_a_sibling_that_is_allocated_round_the_gateway_ends_the_trust_until_the_fleets_own_request(excuse):
    async with two_fleets() as cluster:
        replica = await cluster.start()
        replica.serve(1, QUIET)
        if excuse != "never asked for":
            replica.serve(1, replace(BUSY, address="10.0.0.2"))  # Another pod of the same matchmaker.
        await asyncio.sleep(100)
        if excuse == "second choice":
            replica.serve(1, asking(of_fleet("quiet"), of_fleet("busy"), client=b"director"))
            await asyncio.sleep(1)
        if excuse == "seen late":
            cluster.api.fail(ClusterError("down"), "/fleets")
        take_server(cluster)
        await asyncio.sleep(120 if excuse == "seen late" else 0)
        cluster.api.fail(None)
        await asyncio.sleep(100 if excuse else 40)
        assert is_vouched_for(cluster) == bool(excuse)

        replica.serve(1, QUIET)
        await asyncio.sleep(100)
        assert is_vouched_for(cluster)


@in_virtual_time
async def test_minutes_after_its_matchmaker_has_gone_round_a_quiet_fleet_serves_it_and_says_why():
    learned = {"requestsPerMinute": 0.02, "observedSeconds": 36_000, "startupSeconds": 30, "startups": 20}
    status = {"adaptive": [learned], "startup": {"seconds": 30, "deviationSeconds": 1, "starts": 50}}
    objects = fleet(0), autoscaler(adaptive(maxWait="45s")) | {"status": status}
    async with gateway_cluster(*objects) as gateways, virtual_cluster(*objects, startup_seconds=30) as cluster:

        async def pass_reports_on(seconds):
            for _ in range(seconds // 10):
                await asyncio.sleep(10)
                cluster.add(*gateways.api.objects["fleetdemands"].values())

        (await gateways.start()).serve()
        await pass_reports_on(590)
        assert (cluster.replicas(), cluster.join()) == (0, None)
        await pass_reports_on(70)
        assert (cluster.replicas(), bool(cluster.join())) == (1, True)
        await pass_reports_on(40)
        assert len(cluster.servers("Ready")) > 1
        assert "may be missing requests" in cluster.condition("DemandReported")["message"]
