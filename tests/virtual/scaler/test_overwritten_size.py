"""A sync that puts back an old `replicas`, or makes a set again, in virtual time."""

import pytest

from tests.support.manifests import buffer, children, game_set, set_autoscaler
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time


@pytest.mark.parametrize("written", [0, 2])
@in_virtual_time
async def test_a_set_keeps_the_servers_that_its_autoscaler_wants(written):
    async with virtual_cluster(game_set(5), set_autoscaler(buffer(5))) as cluster:
        await cluster.clock.until(10)
        before = [server["metadata"]["name"] for server in cluster.servers("Ready")]
        cluster.api.refused = "gameserversets"  # So that the set's controller is the first to act.
        cluster.api.edit("gameserversets", "game", {"spec": {"replicas": written}})
        await cluster.clock.until(12)
        cluster.api.refused = None
        await cluster.clock.until(60)
        assert [server["metadata"]["name"] for server in cluster.servers("Ready")] == before
        assert (len(before), cluster.replicas()) == (5, 5)


@in_virtual_time
async def test_a_set_that_is_made_again_counts_its_servers_before_the_collector_has_seen_them():
    owners = [
        {"apiVersion": "fleetscale.dev/v1", "kind": "GameServerSet", "name": "game", "uid": "old", "controller": True},
        {"apiVersion": "v1", "kind": "Namespace", "name": "ns", "uid": "namespace-ns"},
    ]
    async with virtual_cluster() as cluster:
        for server in children(3, ownerReferences=owners):
            cluster.api.put("gameservers", server)
        cluster.api.put("gameserversets", game_set(3))
        await cluster.clock.until(30)
        in_control = [server["metadata"]["ownerReferences"][0]["uid"] for server in cluster.servers()]
        assert in_control == [cluster.target()["metadata"]["uid"]] * 3
        assert {server["metadata"]["name"] for server in cluster.servers()} == {
            f"game-ready-n1-00{n}" for n in range(3)
        }
