"""A STAND-IN for the scheduler and the kubelet."""

import asyncio
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import count

from autoscaler.kube.resources import EVENTS, NODES, PODS, ApiError
from autoscaler.sandbox.stand_in import StandIn, all_of, is_terminating, name_of

PODS_PER_NODE = 3
POD_IP = "127.0.0.1"
_NOT_FOUND = "Failed to pull image: not found"


def _container_ids(pod):
    return [f"fake://{each['image']}" for each in pod["spec"]["containers"]]


def _needs_start(pod):
    return _container_ids(pod) != [each.get("containerID") for each in pod["status"].get("containerStatuses", ())]


def _timestamp(seconds_ahead=0):
    return (datetime.now(UTC) + timedelta(seconds=seconds_ahead)).strftime("%Y-%m-%dT%H:%M:%SZ")


def _statuses(pod):
    return {status["name"]: status for status in pod["status"].get("containerStatuses", ())}


def _with_readiness(pod, statuses, now):
    conditions = [each for each in pod["status"].get("conditions", ()) if each["type"] != "Ready"]
    ready = all(status["ready"] for status in statuses)
    conditions.append({"type": "Ready", "status": str(ready), "lastTransitionTime": now})
    return {"phase": "Running", "podIP": POD_IP, "conditions": conditions, "containerStatuses": statuses}


def _restarted(status, now):
    """The status of a container that has been started again, after being killed if it was running."""
    ended = status["state"].get("terminated", {"exitCode": 137, "finishedAt": now})
    running = {"state": {"running": {"startedAt": now}}, "lastState": {"terminated": ended}}
    return status | running | {"ready": True, "restartCount": status["restartCount"] + 1}


def _running(pod):
    ready = "fake://never-ready" not in _container_ids(pod)
    now, before, statuses = _timestamp(), _statuses(pod), []
    for container, id_ in zip(pod["spec"]["containers"], _container_ids(pod), strict=True):
        first = {"name": container["name"], "restartCount": 0, "state": {"running": {"startedAt": now}}}
        status = before.get(container["name"], first)
        if status.get("containerID", id_) != id_:
            status = _restarted(status, now)
        statuses.append(status | {"image": container["image"], "imageID": "", "containerID": id_, "ready": ready})
    return _with_readiness(pod, statuses, now)


def _unpulled(pod):
    """The status of a pod whose first container's image does not exist. One that has run before seems to crash."""
    container, now = pod["spec"]["containers"][0], _timestamp()
    status = _statuses(pod).get(container["name"])
    if status and "containerID" in status:
        ended = status.get("lastState") or {"terminated": {"exitCode": 0, "finishedAt": now}}
        status |= {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": ended, "ready": False}
        return _with_readiness(pod, [status], now)
    status = {"name": container["name"], "image": container["image"], "imageID": "", "restartCount": 0, "ready": False}
    status["state"] = {"waiting": {"reason": "ErrImagePull", "message": _NOT_FOUND}}
    return _with_readiness(pod, [status], now) | {"phase": "Pending"}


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
    """A container restarts with a new id when its image changes.

    The image `never-ready` never becomes Ready, and `no-such-image` can't be pulled.
    """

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
                await self._start(pod)

    async def _start(self, pod):
        if pod["spec"]["containers"][0]["image"] != "no-such-image":
            await self.update(PODS, pod, {"status": _running(pod)}, "status")
        elif not any("waiting" in status["state"] for status in _statuses(pod).values()):
            await self.update(PODS, pod, {"status": _unpulled(pod)}, "status")
            about = {"kind": "Pod", "namespace": self.namespace, "name": name_of(pod), "uid": pod["metadata"]["uid"]}
            event = {"type": "Warning", "reason": "Failed", "message": _NOT_FOUND, "lastTimestamp": _timestamp()}
            event |= {"metadata": {"generateName": "kubelet-"}, "involvedObject": about, "source": {}}
            await self.client.create(EVENTS.path(self.namespace), event)

    async def exit(self, name, container="game", code=0, *, clock_ahead=0):
        """Has a container exit, and restarts it if the pod's policy says so. A pod that has another one runs on."""
        path, now = PODS.path(self.namespace, name), _timestamp(clock_ahead)
        pod = await self.client.get(path)
        statuses, policy = _statuses(pod), pod["spec"]["restartPolicy"]

        async def report(**changes):
            status = _with_readiness(pod, list(statuses.values()), now) | changes
            await all_of([self.client.patch(f"{path}/status", {"status": status}, manager="kubelet")])

        statuses[container] |= {"ready": False, "state": {"terminated": {"exitCode": code, "finishedAt": now}}}
        if policy == "Always" or (policy == "OnFailure" and code):
            await report()
            statuses[container] = _restarted(statuses[container], now)
            await report()
        elif len(statuses) > 1:
            await report()
        else:
            await report(phase="Failed" if code else "Succeeded")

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
