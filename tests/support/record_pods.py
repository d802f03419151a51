"""Gives a release's processes pods and EndpointSlices, so that they can be found and reached by a port-forward."""

from contextlib import asynccontextmanager
from urllib.parse import urlsplit

from autoscaler.kube.endpoints import ENDPOINT_SLICES
from autoscaler.kube.resources import PODS
from tests.support.installed import PROGRAM

_PORTS = {"metrics": 8080, "history": 8081}


def in_pod(name, program=PROGRAM):
    return ("env", f"HOSTNAME={name}", *program)


class Pods:
    """Stands in for the controllers of Deployments and EndpointSlices. Each pod gets a slice of its own."""

    def __init__(self, client, kubelet, installation):
        self._client = client
        self._kubelet = kubelet
        self._installation = installation
        self._namespace = installation.namespace

    async def add(self, name, urls, service="fleetscale-metrics", *, is_ready=True):
        """`urls` are the process's addresses, by the name of the pod's port."""
        spec = {"nodeName": self._kubelet.node, "containers": [{"name": "main", "image": "any"}]}
        await self._client.create(PODS.path(self._namespace), {"metadata": {"name": name}, "spec": spec})
        for port, url in urls.items():
            self._kubelet.ports[self._namespace, name, _PORTS[port]] = urlsplit(url).port
        labels = {"kubernetes.io/service-name": service}
        labels["app.kubernetes.io/name"] = "fleetscale" if "metrics" in urls else "fleetscale-keeper"
        endpoint_slice = {
            "metadata": {"name": name, "labels": labels},
            "addressType": "IPv4",
            "ports": [{"name": port, "port": _PORTS[port]} for port in urls],
            "endpoints": [_endpoint(name, serving=is_ready)],
        }
        await self._client.create(ENDPOINT_SLICES.path(self._namespace), endpoint_slice)

    async def mark_terminating(self, name):
        endpoints = [_endpoint(name, serving=True, terminating=True)]
        await self._client.patch(ENDPOINT_SLICES.path(self._namespace, name), {"endpoints": endpoints})

    async def remove(self, name):
        await self._client.delete(ENDPOINT_SLICES.path(self._namespace, name))
        await self._client.delete(PODS.path(self._namespace, name), {"gracePeriodSeconds": 0})

    @asynccontextmanager
    async def replica(self, name, folder, installation=None, program=PROGRAM):
        """Yields a replica at once, before it is ready. Afterwards it is killed, and its pod is gone."""
        installation = installation or self._installation
        with installation.start(folder / f"{name}.log", program=in_pod(name, program)) as replica:
            urls = {"metrics": replica.url}
            if replica.history_url != replica.url:
                urls["history"] = replica.history_url
            await self.add(name, urls)
            try:
                yield replica
            finally:
                await self.remove(name)
        assert "Traceback" not in replica.log.read_text()
        assert not replica.refusals()


def _endpoint(pod, **conditions):
    """Nothing connects to the address, which is one of those kept for documentation."""
    return {"addresses": ["192.0.2.1"], "conditions": conditions, "targetRef": {"kind": "Pod", "name": pod}}
