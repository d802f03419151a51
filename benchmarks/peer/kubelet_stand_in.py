"""A STAND-IN for the scheduler, the kubelet and the game's SDK: what Agones needs to make a server Ready."""

import asyncio
from collections import Counter

import msgspec

from autoscaler.kube.cache import WatchCache, with_header
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import NODES, PODS, ApiError, ObjectKey
from autoscaler.platforms.agones import GAMESERVERS
from autoscaler.sandbox.agones_stand_in import never_ready, state_of, update_status


class KubeletStandIn:
    """Fills nodes in order. A server whose image is `never-ready` stays Scheduled."""

    def __init__(self, client, *, nodes, pods_per_node):
        self._client = client
        self._nodes = [f"node-{index:03}" for index in range(nodes)]
        self._pods_per_node = pods_per_node
        self._placed = {}
        self._load = Counter()
        self._queues = WorkQueue(self._tend_pod), WorkQueue(self._tend_server)
        self._pods, self._servers = (
            self._cache(resource, queue) for resource, queue in zip((PODS, GAMESERVERS), self._queues, strict=True)
        )

    def _cache(self, resource, queue):
        def changed(old, new):
            metadata = (new or old)["metadata"]
            queue.add(ObjectKey(metadata["namespace"], metadata["name"]))

        return WatchCache(
            self._client, resource, lambda raw: with_header(raw, msgspec.json.decode(raw)), on_change=changed
        )

    async def create_nodes(self):
        for name in self._nodes:
            status = {"addresses": [{"type": "ExternalIP", "address": "127.0.0.1"}]}
            await self._client.create(NODES.path(), {"metadata": {"name": name}, "status": status})

    async def run(self):
        async with asyncio.TaskGroup() as tasks:
            for each in (*self._queues, self._pods, self._servers):
                tasks.create_task(each.run())

    async def _tend_pod(self, key):
        pod = self._pods.records.get(key)
        try:
            if pod is None:
                self._load[self._placed.pop(key, None)] -= 1
            elif "deletionTimestamp" in pod["metadata"]:
                await self._client.delete(PODS.path(*key), {"gracePeriodSeconds": 0})
            elif key not in self._placed:
                node = self._placed[key] = next(n for n in self._nodes if self._load[n] < self._pods_per_node)
                self._load[node] += 1
                binding = {"metadata": {"name": key.name}, "target": {"kind": "Node", "name": node}}
                await self._client.create(PODS.path(*key, "binding"), binding)
        except ApiError as error:
            if error.status not in (404, 409):
                raise

    async def _tend_server(self, key):
        server = self._servers.records.get(key)
        if server and state_of(server) == "Scheduled" and not never_ready(server):
            await update_status(self._client, server, {"state": "RequestReady"})
