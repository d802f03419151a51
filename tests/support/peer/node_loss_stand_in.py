"""This STAND-IN for failing machines, and for the controllers that clean up after them, writes only nodes and pods.

Agones draws its own conclusions about the servers. Kubernetes waits from 40 s to 5 minutes between the steps of a loss,
and here they are a few seconds apart.
"""

import asyncio
from collections import Counter
from itertools import cycle

from autoscaler.kube.resources import NODES, PODS
from autoscaler.sandbox.stand_in import all_of, is_terminating, name_of

_UNREACHABLE = [{"key": "node.kubernetes.io/unreachable", "effect": each} for each in ("NoSchedule", "NoExecute")]


class NodeLossStandIn:
    def __init__(self, kubelet, random):
        self._kubelet, self._client, self._random = kubelet, kubelet.client, random
        # The nodes lost in each way, and the names of the servers that were on them.
        self.lost, self.stranded = Counter(), set()
        self.is_under_way = False

    async def run(self, mean_seconds):
        """Loses one node after another, in each way in turn. A node is as likely to be picked as it is full."""
        ways = {"deleted": self._deleted, "unreachable": self._unreachable, "with no sign": self._with_no_sign}
        for way, lose in cycle(ways.items()):
            await asyncio.sleep(mean_seconds * self._random.uniform(0.5, 1.5))
            places = (pod["spec"].get("nodeName") for pod in self._kubelet.cached(PODS).values())
            node = self._random.choice(sorted(each for each in places if each and each not in self._kubelet.down))
            self._kubelet.down.add(node)
            self.stranded.update(name_of(pod) for pod in self._pods(node) if not is_terminating(pod))
            self.lost[way] += 1
            self.is_under_way = True
            await lose(node)
            await self._pause()
            await all_of(self._kubelet.delete(PODS, pod, {"gracePeriodSeconds": 0}) for pod in self._pods(node))
            await self._pause()  # Replacements start.
            self.is_under_way = False

    async def _deleted(self, node):
        await self._client.delete(NODES.path(None, node))

    async def _unreachable(self, node):
        await self._taint(node)
        await self._pause()
        await all_of(self._kubelet.delete(PODS, pod) for pod in self._pods(node))

    async def _with_no_sign(self, node):
        """The kubelet's last act is to report that every pod has failed, as when a machine is shut down."""
        failed = {"status": {"phase": "Failed", "reason": "Terminated"}}
        await all_of(self._kubelet.patch(PODS, pod, failed, "status") for pod in self._pods(node))
        await self._pause()
        await self._taint(node)

    async def _taint(self, node):
        silent = {"type": "Ready", "status": "Unknown", "reason": "NodeStatusUnknown"}
        await self._client.patch(NODES.path(None, node, "status"), {"status": {"conditions": [silent]}})
        await self._client.patch(NODES.path(None, node), {"spec": {"taints": _UNREACHABLE}})

    def _pods(self, node):
        return [pod for pod in self._kubelet.cached(PODS).values() if pod["spec"].get("nodeName") == node]

    async def _pause(self):
        await asyncio.sleep(self._random.uniform(2, 4))
