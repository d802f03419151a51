"""Nodes for the real kube-scheduler, and what tests of pools read back."""

from collections import Counter
from contextlib import suppress

from autoscaler.kube.resources import NODES, PODS, ApiError, Resource
from crds.fleetpool import DEFAULT_CLASS
from crds.labels import POOL_LABEL
from tests.support.stand_ins.kubelet_stand_in import Kubelet

PRIORITY_CLASSES = Resource("scheduling.k8s.io/v1", "priorityclasses")


class KubeletOnly(Kubelet):
    async def _schedule(self, pod):
        """The real scheduler does this."""


async def add_node(space, name, cpu):
    """Only pods that select the test's namespace fit on it. Returns its name."""
    name, room = f"{space.name}-{name}", {"pods": "110", "cpu": str(cpu), "memory": "64Gi"}
    status = {"allocatable": room, "capacity": room, "addresses": [{"type": "ExternalIP", "address": "127.0.0.1"}]}
    labels = {"test": space.name, "kubernetes.io/hostname": name}
    await space.client.create(NODES.path(), {"metadata": {"name": name, "labels": labels}, "status": status})
    return name


def on_own_nodes(space, cpu="1"):
    """Returns the spec of a pod for the nodes of `add_node`."""
    container = {"name": "game", "image": "game:1", "resources": {"requests": {"cpu": cpu}}}
    return {"nodeSelector": {"test": space.name}, "containers": [container]}


async def add_priority_class(client, name=DEFAULT_CLASS, value=-10):
    with suppress(ApiError):
        await client.create(PRIORITY_CLASSES.path(), {"metadata": {"name": name}, "value": value})


async def pods(space, selector):
    found = await space.client.items(PODS.path(space.name), selector=selector)
    return [each for each in found if "deletionTimestamp" not in each["metadata"]]


async def by_node(space, selector):
    """Counts pods by the short name of their node, which is empty for those that wait."""
    nodes = (each["spec"].get("nodeName", "") for each in await pods(space, selector))
    return dict(Counter(each.removeprefix(f"{space.name}-") for each in nodes))


def placeholders(space):
    return by_node(space, POOL_LABEL)
