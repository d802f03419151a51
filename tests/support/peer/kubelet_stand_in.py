"""This STAND-IN for the scheduler, the kubelet and the game's SDK does what Agones needs to make a server Ready."""

import asyncio
from collections import Counter

from autoscaler.kube.resources import NODES, PODS, ClusterError
from autoscaler.sandbox.agones_stand_in import GAMESERVERS, never_ready, state_of
from autoscaler.sandbox.stand_in import Pace, StandIn, all_of, is_terminating

# A benchmark times the controllers, so by default this stand-in adds no delay of its own.
PROMPT = Pace(lag=0, rate=10**6, burst=10**6, startup=0, termination=0)


class KubeletStandIn(StandIn):
    """Fills schedulable nodes in order, for every namespace. A server with the image `never-ready` stays Scheduled.

    A node that is named in `down` has no kubelet: its pods neither start nor finish terminating. It is still given pods
    until its Node is tainted or deleted.
    """

    def __init__(self, client, *, nodes, pods_per_node, pace=PROMPT):
        super().__init__(client, None, PODS, GAMESERVERS, NODES, pace=pace)
        self._nodes = [f"node-{index:03}" for index in range(nodes)]
        self._pods_per_node = pods_per_node
        self._placed = {}
        self._load = Counter()
        self.down = set()

    async def create_nodes(self):
        for name in self._nodes:
            status = {"addresses": [{"type": "ExternalIP", "address": "127.0.0.1"}]}
            await self.client.create(NODES.path(), {"metadata": {"name": name}, "status": status})

    def is_schedulable(self, node):
        return node in self.cached(NODES) and super().is_schedulable(node)

    def used_nodes(self):
        return set(self._placed.values())

    def work_for(self, resource, name):
        return [] if resource == NODES else [(resource, name)]

    async def reconcile(self, resource, name):
        await (self._tend_pod(name) if resource == PODS else self._tend_server(name))

    async def _tend_pod(self, key):
        pod = self.cached(PODS).get(key)
        if pod is None:
            self._load[self._placed.pop(key, None)] -= 1
        elif pod["spec"].get("nodeName") in self.down:
            return
        elif is_terminating(pod):
            await asyncio.sleep(self.pace.termination)
            await all_of([self.delete(PODS, pod, {"gracePeriodSeconds": 0})])
        elif not (pod["spec"].get("nodeName") or pod["spec"].get("nodeSelector")):  # That takes a real scheduler.
            await self.bind(pod, self._node_for(key))

    def _node_for(self, key):
        if key not in self._placed:
            roomy = (each for each in self._nodes if self._load[each] < self._pods_per_node)
            node = next(filter(self.is_schedulable, roomy), None)
            if node is None:
                raise ClusterError("every node is full")
            self._placed[key] = node
            self._load[node] += 1
        return self._placed[key]

    async def _tend_server(self, key):
        servers = self.cached(GAMESERVERS)
        if state_of(servers.get(key, {})) == "Scheduled" and not never_ready(servers[key]):
            await asyncio.sleep(self.pace.startup)
            if state_of(servers.get(key, {})) == "Scheduled" and self._placed.get(key) not in self.down:
                await self.update(GAMESERVERS, servers[key], {"status": {"state": "RequestReady"}})
