"""Gives the virtual cluster what a move needs: Agones's GameServerSets, finalizers and dry runs. All are STAND-INS."""

import asyncio
from contextlib import asynccontextmanager

from crds.labels import AGONES_SET_LABEL
from tests.support.manifests import fleet, server, template
from tests.support.virtual_cluster import virtual_cluster

FLEET_SETS = "fleetsets"
# The virtual cluster tells targets apart by their names alone, so the Fleet has another than the set.
ADOPT = {"adoptFrom": {"fleet": "theirs"}, "handBackTo": None}
HAND_BACK = {"adoptFrom": None, "handBackTo": {"fleet": "theirs"}}


def agones_copy(image):
    """Returns a template as Agones writes it into a set, which has another hash than the original."""
    copy = template(image)
    copy["spec"] |= {"health": {}, "sdkServer": {}, "immutableReplicas": 1}
    copy["spec"]["template"]["spec"]["containers"][0]["resources"] = {}
    return copy


def add_fleet(cluster, image, matches=0):
    """Adds the Fleet `theirs` and its set `game-abcde`. Returns the names of its matches."""
    cluster.add(fleet(0, "theirs", template=template(image)))
    add_fleet_set(cluster, "game-abcde", image)
    names = [f"game-abcde-{number}" for number in range(matches)]
    for name in names:
        cluster.api.put(
            "gameservers", server(name, "Allocated", owner="theirs", labels={AGONES_SET_LABEL: "game-abcde"})
        )
    return names


def add_fleet_set(cluster, name, image):
    owner = {"apiVersion": "agones.dev/v1", "kind": "Fleet", "name": "theirs", "uid": "theirs", "controller": True}
    metadata = {"name": name, "labels": {"agones.dev/fleet": "theirs"}, "ownerReferences": [owner]}
    metadata["creationTimestamp"] = "2026-01-01T00:00:00Z"
    cluster.api.put(FLEET_SETS, {"metadata": metadata, "spec": {"replicas": 0, "template": agones_copy(image)}})


def delete_fleet_set(api, name):
    if api.objects[FLEET_SETS][name]["metadata"].get("finalizers"):
        api.edit(FLEET_SETS, name, {"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})
    else:
        api.remove(FLEET_SETS, name)


class _Agones:
    """Counts a set again `lag` seconds after its `replicas` has changed. That fails if the set has changed since."""

    def __init__(self, api):
        self.lag = 0.01
        self.is_watching = True
        self._api = api

    def notice(self, body):
        if self.is_watching:
            asyncio.get_running_loop().call_later(self.lag, self._count, body["metadata"])

    def _count(self, seen):
        body = self._api.objects[FLEET_SETS].get(seen["name"])
        if body and body["metadata"]["resourceVersion"] == seen["resourceVersion"]:
            self._api.edit(FLEET_SETS, seen["name"], {"status": {"shutdownReplicas": 0}})


@asynccontextmanager
async def cluster_for_moves(*manifests):
    """Yields a virtual cluster with an `agones`. Each request takes 10 ms."""
    async with virtual_cluster(*manifests, startup_seconds=1) as cluster:
        api = cluster.api
        api.delays["ns"] = 0.01
        cluster.agones = _Agones(api)
        plain_create, plain_patch, plain_delete = api.create, api.patch, api.delete

        def is_fleet_set(path):
            return "/agones.dev/" in path and "/gameserversets" in path

        async def create(path, body):
            if is_fleet_set(path):
                body = {"metadata": body["metadata"] | {"name": "game-older"}, "spec": body["spec"]}
            return await plain_create(path, body)

        async def patch(path, change):
            if "?dryRun" in path:
                return await api.get(path.partition("?")[0])
            body = await plain_patch(path, change)
            metadata = body["metadata"]
            if is_fleet_set(path) and "deletionTimestamp" in metadata and not metadata["finalizers"]:
                api.remove(FLEET_SETS, metadata["name"])
            elif is_fleet_set(path) and "replicas" in change.get("spec", {}):
                cluster.agones.notice(body)
            return body

        async def delete(path, options=None):
            if is_fleet_set(path):
                delete_fleet_set(api, path.rpartition("/")[2])
            else:
                await plain_delete(path, options)

        api.create, api.patch, api.delete = create, patch, delete
        yield cluster
