"""Players wait during takeovers, drains, moves and hand-offs. The matchmaker and the platforms are stand-ins."""

import asyncio
from functools import partial
from types import SimpleNamespace

import pytest

from autoscaler.manager import Settings
from tests.support import manifests as make
from tests.support.api_stand_in import ApiStandIn
from tests.support.manifests import adaptive, autoscaler, buffer, every, fleet, game_set, node, set_autoscaler
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_deployment import VirtualDeployment
from tests.support.virtual_moves import HAND_BACK, add_fleet, cluster_for_moves
from tests.support.virtual_time import in_virtual_time
from tests.support.waiting import Line, report
from tests.support.workloads import deployment, scaling

on_both = pytest.mark.parametrize(("target", "scaler"), [(fleet, autoscaler), (game_set, set_autoscaler)])


def peak(cluster):
    return max(size for _, _, size in cluster.resizes)


class CarefulLine(Line):
    """Passes over cordoned servers, as a selector on the target's label does."""

    def _serve(self):
        api = self._cluster.api
        for server in self._cluster.servers("Ready"):
            labels = server["metadata"]["labels"]
            if self.tickets and not any("cordon" in label for label in labels):
                api.edit("gameservers", server["metadata"]["name"], {"status": {"state": "Allocated"}})
                self.waits.append(self._cluster.clock.now() - self.tickets.popleft())


@pytest.mark.parametrize(
    ("target", "scaler", "policy"),
    [(fleet, autoscaler, adaptive(maxWait="45s")), (game_set, set_autoscaler, buffer(0))],
)
@in_virtual_time
async def test_a_surge_goes_on_through_a_time_without_a_leader(target, scaler, policy):
    lease = SimpleNamespace(term=1, on_change=[], run=lambda _: asyncio.Event().wait())
    async with virtual_cluster(target(0), scaler(policy, sync=every(5)), leadership=lease) as cluster:
        async with Line(cluster, retry=0.5, every=0.5).running() as line:
            await asyncio.sleep(30)
            await line.surge(10, 5)
            lease.term = 0
            await cluster.start(lease)
            await line.surge(10, 15)
            lease.term = 2
            for tell in lease.on_change:
                tell()
            await line.surge(10, 5)
            await asyncio.sleep(12)
        assert (len(line.waits), peak(cluster)) == (30, 30)
        assert max(line.waits) <= 15 + 11


@on_both
@pytest.mark.parametrize("how", ["drain", "node"])
@in_virtual_time
async def test_those_who_wait_are_served_while_servers_leave(target, scaler, how):
    async with virtual_cluster(target(3), scaler(buffer(3), sync=every(5), retire={"leavingNodes": True})) as cluster:
        cluster.place = lambda: "n2"

        def leave():
            if how == "node":
                cluster.api.put("nodes", node("n1", unschedulable=True))
                return
            for server in cluster.servers():
                labels = {"fleetscale.dev/drain-requested": "true"}
                cluster.api.edit("gameservers", server["metadata"]["name"], {"metadata": {"labels": labels}})

        async with CarefulLine(cluster, retry=0.5, every=0.5).running() as line:
            asyncio.get_running_loop().call_later(9, leave)
            await asyncio.sleep(10)
            line.add(8)
            await asyncio.sleep(17)
            assert len(line.waits) == 8
            await asyncio.sleep(20)
            assert cluster.replicas() == 11


@pytest.mark.parametrize("delay", [0.5, 2.5])
@in_virtual_time
async def test_a_deployment_gives_up_its_fences_for_those_who_wait(delay):
    async with virtual_cluster() as cluster:
        cluster.startups = lambda: 10
        controllers = VirtualDeployment(cluster)
        cluster.add(scaling(deployment(0), buffer(4), sync=every(600)))
        async with Line(cluster, retry=0.5, every=0.5).running() as line:
            await asyncio.sleep(15)
            controllers.lag = 2
            cluster.add(scaling(deployment(0), buffer(0), sync=every(600)))
            await asyncio.sleep(delay)
            line.add(3)
            await asyncio.sleep(20)
            assert len(line.waits) == 3
            assert max(line.waits) <= (5 if delay < controllers.lag else 15)  # Until the commit, no start is needed.


@in_virtual_time
async def test_a_set_serves_the_line_until_it_has_handed_back_and_then_says_where_to_report():
    async with cluster_for_moves(game_set(0), set_autoscaler(buffer(0), sync=every(5))) as cluster:
        async with Line(cluster, retry=0.5, every=0.5).running() as line:
            cluster.api.edit("gameserversets", "game", {"spec": HAND_BACK})
            line.add(2)
            await asyncio.sleep(5)
            assert (len(line.waits), cluster.condition("WaitingBlocked")["status"]) == (2, "False")
            add_fleet(cluster, "game:1")
            await asyncio.sleep(10)
            line.add(3)
            await asyncio.sleep(5)
            blocked = cluster.condition("WaitingBlocked")
            assert (len(line.waits), blocked["reason"]) == (2, "HandedBack")
            assert "Fleet theirs" in blocked["message"]

        cluster.add(autoscaler(buffer(0), "second", fleetName="theirs"))
        report(cluster, autoscaler="second", waiting=3)
        await asyncio.sleep(3)
        assert len(cluster.servers("Ready", owner="theirs")) == 3


@in_virtual_time
async def test_a_pool_makes_way_for_those_who_wait_in_another_shard(monkeypatch):
    monkeypatch.setattr("tests.support.virtual_cluster.Settings", partial(Settings, selector="shard=a"))
    watch = ApiStandIn.watch

    async def watch_unless_selected(api, path, version, *, selector="", **callbacks):
        """The stand-in gives each event to one watch, whatever that selects. No label changes here."""
        if not selector.startswith("shard="):
            await watch(api, path, version, **callbacks)
        await callbacks["on_open"]()
        await asyncio.Event().wait()

    monkeypatch.setattr(ApiStandIn, "watch", watch_unless_selected)
    ours = autoscaler(buffer(8), sync=every(5))
    ours["metadata"]["labels"] = {"shard": "a"}
    theirs = autoscaler(buffer(0), "second", fleetName="other")
    theirs["metadata"]["labels"] = {"shard": "b"}
    async with virtual_cluster(fleet(8), fleet(0, "other"), ours, theirs, make.pool(maxServers=10)) as cluster:
        await asyncio.sleep(20)
        report(cluster, autoscaler="second", waiting=6)
        claim = {"name": "eu", "protected": 0, "spareWanted": 6, "waiting": 6}
        cluster.api.edit("fleetautoscalers", "second", {"status": {"pool": claim}})
        await asyncio.sleep(7)
        assert (cluster.replicas(), cluster.replicas("other")) == (4, 0)
        assert "status" not in cluster.api.objects["fleetdemands"]["line"]

        monkeypatch.setattr("tests.support.virtual_cluster.Settings", partial(Settings, selector="shard=b"))
        await cluster.start()
        await asyncio.sleep(2)
        assert (cluster.replicas(), cluster.replicas("other")) == (4, 6)
