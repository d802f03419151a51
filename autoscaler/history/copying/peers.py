"""Reaches the other pods that hold the record, by a port-forward with this pod's own service account."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from urllib.parse import urlencode

import msgspec

from autoscaler.history.copying.messages import EXCERPT_PATH, OFFER_PATH, Excerpt, Offer
from autoscaler.history.copying.query_peer import Get, QueryPeer
from autoscaler.history.replicas import HISTORY_PORT, METRICS_PORT, record_port
from autoscaler.kube.client import Client
from autoscaler.kube.endpoints import PodEndpoint, endpoints_by_service, named
from autoscaler.kube.port_forward import port_forward
from autoscaler.kube.resources import ClusterError, ObjectKey

_CONNECT_SECONDS = 5
_ANSWER_SECONDS = 15


class CopyPeer:
    """Copies from a pod's routes for copies. Both methods raise ClusterError and msgspec.DecodeError."""

    async def offer(self, get: Get) -> Offer:
        return msgspec.msgpack.decode(await get(OFFER_PATH), type=Offer)

    async def excerpt(self, get: Get, start: float, end: float) -> Excerpt:
        body = await get(f"{EXCERPT_PATH}?{urlencode({'start': start, 'end': end})}")
        return msgspec.msgpack.decode(body, type=Excerpt)


def protocol_of(endpoint: PodEndpoint) -> CopyPeer | QueryPeer:
    return CopyPeer() if HISTORY_PORT in endpoint.ports else QueryPeer()


def is_this_pod(endpoint: PodEndpoint) -> bool:
    return endpoint.pod.name == (os.environ.get("HOSTNAME") or socket.gethostname())


def is_lasting_replica(endpoint: PodEndpoint) -> bool:
    """Whether it is a controller, and not on its way out. The keeper has no metrics."""
    return METRICS_PORT in endpoint.ports and not endpoint.is_terminating


class Peers:
    """Finds and reaches the pods of some Services, which share a namespace."""

    def __init__(self, client: Client, services: Sequence[ObjectKey]) -> None:
        self._client = client
        self._services = services

    async def find(self) -> list[PodEndpoint]:
        """Returns them all, with this pod if it is one. Raises ClusterError."""
        selector = named(service.name for service in self._services)
        found = await endpoints_by_service(self._client, self._services[0].namespace, selector)
        return [endpoint for endpoints in found.values() for endpoint in endpoints if record_port(endpoint)]

    @asynccontextmanager
    async def connect(self, endpoint: PodEndpoint) -> AsyncIterator[Get]:
        """Yields a function that gets a path. Every failure in the block that is the peer's becomes a ClusterError."""
        try:
            async with (
                asyncio.timeout(_CONNECT_SECONDS) as connecting,
                port_forward(self._client, endpoint.pod, record_port(endpoint) or 0) as connection,
            ):
                connecting.reschedule(None)
                yield lambda path: asyncio.wait_for(connection.get(path), _ANSWER_SECONDS)
        except TimeoutError:
            raise ClusterError("no answer in time") from None
        except msgspec.DecodeError as error:
            raise ClusterError(f"that is not an answer of fleetscale's ({error})") from None
