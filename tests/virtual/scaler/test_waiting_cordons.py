"""Cordons wait for replacements that work, and status says what they wait for. In virtual time."""

import asyncio

import pytest

from tests.support.cordons import cordon_of
from tests.support.manifests import autoscaler, counter, fleet, game_set, pool, set_autoscaler, template
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time

NEVER = 10**9
RULES = {"oldRevisions": True, "deadline": "1m"}


def retiring(cluster):
    found = cluster.condition("Retiring")
    return found["status"], found["reason"]


def put_agones_set(cluster, name):
    owner = {"apiVersion": "agones.dev/v1", "kind": "Fleet", "name": "game", "controller": True}
    spec = {"template": cluster.target()["spec"]["template"]}
    cluster.api.put("fleetsets", {"metadata": {"name": name, "ownerReferences": [owner]}, "spec": spec})


@pytest.mark.parametrize(
    ("limit", "spec"), [([pool(maxServers=1)], {}), ([], {"maxReplicas": 1})], ids=["budget", "maximum"]
)
@in_virtual_time
async def test_at_a_limit_no_lobby_is_given_up_for_an_image_that_has_never_been_ready(limit, spec):
    manifests = *limit, fleet(1, capacity=10), autoscaler(counter(5), retire=RULES, **spec)
    async with virtual_cluster(*manifests, startup_seconds=NEVER) as cluster:
        (name,) = {cluster.join() for _ in range(7)}
        cluster.api.edit("gameservers", name, {"metadata": {"labels": {"agones.dev/gameserverset": "first"}}})
        put_agones_set(cluster, "first")
        cluster.api.edit("fleets", "game", {"spec": {"template": template("never-ready", 10)}})
        put_agones_set(cluster, "second")
        await asyncio.sleep(600)
        assert [(server["metadata"]["name"], cordon_of(server)) for server in cluster.servers()] == [(name, None)]
        assert retiring(cluster) == ("True", "AtMaximum")
        assert "no server of the new revision is Ready yet" in cluster.condition("Retiring")["message"]


@pytest.mark.parametrize(("target", "scaler"), [(fleet, autoscaler), (game_set, set_autoscaler)], ids=["Fleet", "set"])
@in_virtual_time
async def test_status_says_why_a_cordon_waits(target, scaler):
    manifests = target(1, capacity=10), scaler(counter(5), retire={"maxAge": "1m"})
    async with virtual_cluster(*manifests, startup_seconds=NEVER) as cluster:
        cluster.join()
        await asyncio.sleep(30)
        assert retiring(cluster) == ("False", "NothingToRetire")
        await asyncio.sleep(70)
        assert retiring(cluster) == ("True", "WaitingForReplacement")
        cluster.api.edit("fleetautoscalers", "scaler", {"metadata": {"annotations": {"fleetscale.dev/paused": "true"}}})
        await asyncio.sleep(1)
        assert retiring(cluster) == ("True", "Paused")


@in_virtual_time
async def test_status_says_that_a_sets_old_lobbies_wait_for_its_release():
    manifests = game_set(0, capacity=10), set_autoscaler(counter(5), retire=RULES)
    async with virtual_cluster(*manifests) as cluster:
        await asyncio.sleep(30)
        cluster.join()
        cluster.startups = lambda: NEVER
        cluster.api.edit("gameserversets", "game", {"spec": {"template": template("never-ready", 10)}})
        await asyncio.sleep(120)
        assert retiring(cluster) == ("True", "WaitingForReplacement")
        assert not any(map(cordon_of, cluster.servers()))
