"""Servers that hang while starting, with players waiting for them. The matchmaker and the platforms are stand-ins."""

import asyncio
from contextlib import asynccontextmanager
from itertools import chain, repeat

import pytest

from tests.support.manifests import adaptive, autoscaler, buffer, counter, every, fleet, game_set, set_autoscaler
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_deployment import VirtualDeployment
from tests.support.virtual_time import in_virtual_time
from tests.support.waiting import Line
from tests.support.workloads import deployment, scaling

NEVER = 10**6
KINDS = ["Fleet", "set", "Deployment"]


@asynccontextmanager
async def on_demand(kind, policy, *, capacity=None, sync=30):
    """Yields an empty target that has measured a start-up of 10 s, and its line. New servers get a node at once."""
    async with virtual_cluster() as cluster:
        cluster.startups = lambda: 10
        cluster.node = "n1"
        born = cluster._born

        def born_on_node(body):
            if cluster.node:
                born(body)["status"]["nodeName"] = cluster.node
                return body
            return born(body)

        cluster._born = born_on_node
        if kind == "Deployment":
            VirtualDeployment(cluster)
            cluster.add(scaling(deployment(0), policy, sync=every(sync)))
        else:
            target, scaler = (fleet, autoscaler) if kind == "Fleet" else (game_set, set_autoscaler)
            cluster.add(target(0, capacity=capacity), scaler(policy, sync=every(sync)))
        async with Line(cluster, retry=1, every=1).running() as line:
            line.match_seconds = 5
            line.add(4)
            await asyncio.sleep(65)
            assert len(line.waits) == 4
            line.waits.clear()
            line.match_seconds = None
            yield cluster, line


def next_starts(cluster, *seconds):
    cluster.startups = chain(seconds, repeat(10)).__next__


@pytest.mark.parametrize(
    ("kind", "policy", "capacity"),
    [*((kind, buffer(0), None) for kind in KINDS), ("Fleet", adaptive(maxWait="45s"), None), ("set", counter(0), 4)],
)
@in_virtual_time
async def test_another_server_is_started_for_one_that_hangs_which_then_goes(kind, policy, capacity):
    async with on_demand(kind, policy, capacity=capacity) as (cluster, line):
        next_starts(cluster, NEVER)
        line.add()
        await asyncio.sleep(62)
        assert "1 server whose start is far overdue" in cluster.status()["reason"]
        await asyncio.sleep(45)
        assert len(line.waits) == 1
        assert line.waits[0] <= 3 * 19 + 12  # Three slow starts, and that of the next server.
        assert len(cluster.servers()) == 1


@in_virtual_time
async def test_many_that_hang_are_all_made_up_for_while_others_start():
    async with on_demand("Fleet", buffer(0)) as (cluster, line):
        next_starts(cluster, *[NEVER, 10] * 8)
        line.add(16)
        await asyncio.sleep(65)
        assert (len(line.waits), cluster.replicas()) == (16, 24)


@pytest.mark.parametrize(("kind", "maximum", "peak"), [*((kind, 100, 13) for kind in KINDS), ("Fleet", 11, 11)])
@in_virtual_time
async def test_when_all_starts_hang_only_a_few_more_are_tried_and_they_go_with_the_line(kind, maximum, peak):
    async with on_demand(kind, buffer(0, maxReplicas=maximum)) as (cluster, line):
        cluster.startups = lambda: NEVER
        line.add(10)
        await asyncio.sleep(200)
        assert cluster.replicas() == peak
        line.tickets.clear()
        await asyncio.sleep(65)
        assert (cluster.replicas(), cluster.servers()) == (0, [])


@in_virtual_time
async def test_the_wait_for_a_node_is_not_taken_for_a_hung_start():
    async with on_demand("Fleet", buffer(0)) as (cluster, line):
        cluster.node = None
        next_starts(cluster, 120)
        line.add()
        await asyncio.sleep(100)
        name = cluster.servers()[0]["metadata"]["name"]
        cluster.api.edit("gameservers", name, {"status": {"state": "Scheduled", "nodeName": "n1"}})
        await asyncio.sleep(25)
        assert (len(line.waits), cluster.resizes[-1][2]) == (1, 1)


@in_virtual_time
async def test_a_server_that_gets_no_node_while_later_ones_do_is_made_up_for():
    async with on_demand("Fleet", buffer(0)) as (cluster, line):
        cluster.node = None
        next_starts(cluster, NEVER)
        line.add()
        await asyncio.sleep(50)
        line.add()
        await asyncio.sleep(45)
        assert len(line.waits) == 2


@in_virtual_time
async def test_a_controller_that_has_just_started_goes_by_a_servers_age():
    async with on_demand("Fleet", buffer(0)) as (cluster, line):
        next_starts(cluster, NEVER)
        line.add()
        await asyncio.sleep(5)
        await cluster.stop()
        await asyncio.sleep(40)
        await cluster.start()
        await asyncio.sleep(13)
        assert len(line.waits) == 1
