"""A STAND-IN for the controllers of a Deployment and its ReplicaSet, and for a matchmaker that claims its pods."""

import asyncio
from itertools import count

from crds.conditions import to_timestamp
from tests.support.workloads import POD_COST, STATE, deployment, pod, pod_status

_OWNER = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "game", "uid": "game", "controller": True}


class VirtualDeployment:
    """Gives the virtual cluster an empty Deployment `game`. The cluster's `join`, `leave` and so on then mean it."""

    def __init__(self, cluster):
        # How long its controller takes to see a new replica count.
        self.lag = 0.05
        self._cluster = cluster
        self._api = cluster.api
        self._numbers = count()
        self._loop = asyncio.get_running_loop()
        on_write = self._api._on_write

        def notice(old, new):
            if new.get("kind") == "Deployment":
                self._loop.call_later(self.lag, self._sync)
            on_write(old, new)

        patch = self._api.patch

        async def patch_and_adopt(path, change, *, strategic=False):
            """A strategic patch disowns a pod, and its ReplicaSet soon adopts it again."""
            if strategic:
                name = path.rpartition("/")[2]
                (owner,) = self._api.objects["pods"][name]["metadata"]["ownerReferences"]
                change["metadata"]["ownerReferences"] = [owner | {"controller": False}]
                self._loop.call_later(self.lag, self._edit_pod, name, {"metadata": {"ownerReferences": [owner]}})
            return await patch(path, change)

        self._api.patch = patch_and_adopt
        self._api._on_write = notice
        cluster.target = lambda name="game": self._api.objects["deployments"][name]
        cluster.servers = lambda: list(self._api.objects["pods"].values())
        cluster.join = self._claim
        cluster.leave = self._end
        self._api.put("deployments", deployment(0))
        self._sync()

    def _sync(self):
        target = self._cluster.target()
        replicas = target["spec"]["replicas"]
        pods = sorted(self._cluster.servers(), key=lambda body: (_is_ready(body), _cost(body)))
        for victim in pods[: max(0, len(pods) - replicas)]:
            self._api.remove("pods", victim["metadata"]["name"])
        for _ in range(replicas - len(pods)):
            body = pod(f"pod-{next(self._numbers):06}", ready=False)
            body["metadata"]["creationTimestamp"] = to_timestamp(self._cluster.clock.now())
            self._api.put("pods", body)
            name = body["metadata"]["name"]
            self._loop.call_later(self._cluster.startups(), self._edit_pod, name, {"status": pod_status()})
        metadata = {"name": "game-abc", "ownerReferences": [_OWNER], "labels": {"app": "game"}}
        self._api.put("replicasets", {"metadata": metadata, "spec": {"replicas": replicas}})
        for plural, name in (("replicasets", "game-abc"), ("deployments", "game")):
            generation = self._api.objects[plural][name]["metadata"]["generation"]
            self._api.edit(plural, name, {"status": {"observedGeneration": generation, "replicas": replicas}})

    def _edit_pod(self, name, patch):
        if name in self._api.objects["pods"]:
            self._api.edit("pods", name, patch)

    def _claim(self):
        for body in self._cluster.servers():
            labels = body["metadata"]["labels"]
            if _is_ready(body) and not any(key.startswith("fleetscale.dev/") for key in labels):
                self._api.edit("pods", body["metadata"]["name"], {"metadata": {"labels": {STATE: "Allocated"}}})
                return body["metadata"]["name"]
        return None

    def _end(self, name):
        self._api.remove("pods", name)
        self._sync()


def _is_ready(body):
    return body["status"]["conditions"][0]["status"] == "True"


def _cost(body):
    return int(body["metadata"]["annotations"].get(POD_COST, 0))
