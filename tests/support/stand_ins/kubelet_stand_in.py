"""A STAND-IN for the scheduler and the kubelet."""

import asyncio
from collections import Counter
from datetime import UTC, datetime
from itertools import count

from autoscaler.kube.resources import NODES, PODS, ApiError
from autoscaler.sandbox.stand_in import StandIn, all_of, is_terminating, name_of

PODS_PER_NODE = 3
POD_IP = "127.0.0.1"


def _container_ids(pod):
    return [f"fake://{each['image']}" for each in pod["spec"]["containers"]]


def _needs_start(pod):
    return _container_ids(pod) != [each["containerID"] for each in pod["status"].get("containerStatuses", ())]


def _running(pod):
    ready = "fake://never-ready" not in _container_ids(pod)
    statuses = [
        {"name": each["name"], "image": each["image"], "imageID": "", "containerID": id_, "ready": ready}
        | {"restartCount": 0}
        for each, id_ in zip(pod["spec"]["containers"], _container_ids(pod), strict=True)
    ]
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    conditions = [each for each in pod["status"].get("conditions", ()) if each["type"] != "Ready"]
    conditions.append({"type": "Ready", "status": str(ready), "lastTransitionTime": now})
    return {"phase": "Running", "podIP": POD_IP, "conditions": conditions, "containerStatuses": statuses}


class Placement:
    """Puts each server on the first schedulable node that has room."""

    def __init__(self, prefix, is_schedulable=lambda node: True):
        self._prefix, self._is_schedulable, self._nodes = prefix, is_schedulable, {}

    def node_for(self, name):
        if name not in self._nodes:
            load = Counter(self._nodes.values())
            roomy = (node for n in count() if load[node := f"{self._prefix}-{n}"] < PODS_PER_NODE)
            self._nodes[name] = next(filter(self._is_schedulable, roomy))
        return self._nodes[name]

    def forget(self, name):
        self._nodes.pop(name, None)


class Kubelet(StandIn):
    """A container gets a new id when its image changes. The image `never-ready` never becomes Ready."""

    def __init__(self, space):
        super().__init__(space.client, space.name, PODS, NODES)
        self._placement, self._registered = Placement(space.name, self.is_schedulable), set()

    def work_for(self, resource, name):
        return [(PODS, name)] if resource == PODS else []

    async def reconcile(self, _, name):
        pod = self.cached(PODS).get(name)
        if pod is None:
            self._placement.forget(name)
        elif is_terminating(pod):
            await asyncio.sleep(self.pace.termination)
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
            await all_of([self.delete(PODS, pod, options)])
        elif not pod["spec"].get("nodeName"):
            await self._schedule(pod)
        elif _needs_start(pod):
            await asyncio.sleep(self.pace.startup)
            pod = self.cached(PODS).get(name)
            if pod and pod["spec"].get("nodeName") and not is_terminating(pod):
                await self.update(PODS, pod, {"status": _running(pod)}, "status")

    async def _schedule(self, pod):
        node = self._placement.node_for(name_of(pod))
        if node not in self._registered:
            try:
                await self.client.create(NODES.path(), {"metadata": {"name": node}})
            except ApiError as error:
                if error.status != 409:
                    raise
            self._registered.add(node)
        await self.bind(pod, node)
