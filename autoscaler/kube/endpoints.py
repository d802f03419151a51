"""Finds the pods behind Services. It reads EndpointSlices, which unlike pods give nothing of a pod's spec away."""

from collections.abc import Iterable
from typing import NamedTuple

from autoscaler.kube.client import Client, Json
from autoscaler.kube.resources import ObjectKey, Resource

ENDPOINT_SLICES = Resource("discovery.k8s.io/v1", "endpointslices")
_SERVICE_LABEL = "kubernetes.io/service-name"


class PodEndpoint(NamedTuple):
    pod: ObjectKey
    # By name, those of the Service's ports that this pod has.
    ports: dict[str, int]
    # The pod's own readiness, even if the Service publishes pods that are not ready.
    is_ready: bool
    is_terminating: bool


def named(services: Iterable[str]) -> str:
    """Returns the selector for the Services with these names."""
    return f"{_SERVICE_LABEL} in ({','.join(services)})"


async def endpoints_by_service(
    client: Client, namespace: str | None, selector: str
) -> dict[ObjectKey, list[PodEndpoint]]:
    """Returns the pods of each Service that has these labels. Raises ClusterError."""
    found: dict[ObjectKey, dict[ObjectKey, PodEndpoint]] = {}
    for endpoint_slice in await client.items(ENDPOINT_SLICES.path(namespace), selector=selector):
        metadata = endpoint_slice["metadata"]
        service = ObjectKey(metadata["namespace"], metadata["labels"].get(_SERVICE_LABEL, ""))
        # A pod with two addresses is in two slices.
        found.setdefault(service, {}).update((endpoint.pod, endpoint) for endpoint in _endpoints(endpoint_slice))
    return {service: list(by_pod.values()) for service, by_pod in found.items()}


def _endpoints(endpoint_slice: Json) -> Iterable[PodEndpoint]:
    ports = {port.get("name", ""): port["port"] for port in endpoint_slice.get("ports") or () if port.get("port")}
    for endpoint in endpoint_slice.get("endpoints") or ():
        target = endpoint.get("targetRef", {})
        conditions = endpoint.get("conditions", {})
        if target.get("kind") == "Pod" and target.get("name"):
            pod = ObjectKey(endpoint_slice["metadata"]["namespace"], target["name"])
            yield PodEndpoint(pod, ports, conditions.get("serving", True), conditions.get("terminating", False))
