"""Finds the chart's replicas, and asks their leader through a port-forward, with the user's own rights.

A port-forward goes by the kubelet, so it works where the API server can't reach pods, as on a private GKE cluster.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import count

import msgspec

from autoscaler.kube.client import Client, Json
from autoscaler.kube.endpoints import PodEndpoint, endpoints_by_service, named
from autoscaler.kube.port_forward import CannotForward, port_forward
from autoscaler.kube.resources import ApiError, ClusterError, ObjectKey

HISTORY_PORT = "history"
METRICS_PORT = "metrics"
_OURS = "app.kubernetes.io/name=fleetscale"
FIND_PODS = f"kubectl get pods -A -l {_OURS}"
# Where the chart goes by default, for a user who may not look in every namespace.
_USUAL_NAMESPACE = "fleetscale"
# A replica on a dead node never answers. After this long, a standby's answer will do.
LEADER_SECONDS = 2.0
_MAX_RETRIES = 3
_READERS_HINT = "the chart's history.readers gives that right"

Services = dict[ObjectKey, list[PodEndpoint]]


def record_port(endpoint: PodEndpoint) -> int | None:
    """Returns the port of a pod's record. One with no port for that serves it beside its metrics."""
    return endpoint.ports.get(HISTORY_PORT) or endpoint.ports.get(METRICS_PORT)


async def find_services(client: Client, service: ObjectKey | None) -> tuple[Services, bool]:
    """Returns one Service or all of the chart's, and whether that is all that was asked for. Raises ClusterError."""
    if service:
        found = await _list(client, service.namespace, named([service.name]))
        if not found:
            raise ClusterError(f"there is no Service {service}")
        return found, True
    try:
        found = _of_controllers(await endpoints_by_service(client, None, _OURS))
    except ApiError as error:
        if error.status != 403:
            raise
    else:
        if not found:
            raise ClusterError(
                "the cluster has no Service of fleetscale's; if it runs elsewhere, give --controller URL"
            )
        return found, True
    elsewhere = "if it is in another namespace, give --controller NAMESPACE/SERVICE"
    try:
        found = _of_controllers(await _list(client, _USUAL_NAMESPACE, _OURS))
    except ClusterError as error:
        raise ClusterError(f"{error}; {elsewhere}") from None
    if not found:
        raise ClusterError(f"the namespace {_USUAL_NAMESPACE} has no Service of fleetscale's; {elsewhere}")
    return found, False


async def _list(client: Client, namespace: str, selector: str) -> Services:
    try:
        return await endpoints_by_service(client, namespace, selector)
    except ApiError as error:
        if error.status != 403:
            raise
        raise ClusterError(f"you may not list EndpointSlices in the namespace {namespace}; {_READERS_HINT}") from None


def _of_controllers(services: Services) -> Services:
    """Leaves out the webhook's Service. One with no pods has no ports either, so then its name has to tell."""
    return {
        service: endpoints
        for service, endpoints in services.items()
        if any(map(record_port, endpoints)) or (not endpoints and service.name.endswith("-metrics"))
    }


async def ask_service(client: Client, endpoints: Sequence[PodEndpoint], path: str) -> Json:
    """Gets a path from one of a Service's pods. Raises ClusterError, or ApiError for a controller's refusal."""
    replicas = []
    for endpoint in endpoints:
        port = record_port(endpoint)
        if port and not endpoint.is_terminating:
            replicas.append(partial(_ask_pod, client, endpoint.pod, port))
    if not replicas:
        raise ClusterError("it has no running pod")
    return await ask_leader(replicas, path)


async def ask_leader(replicas: Sequence[Callable[[str], Awaitable[Json]]], path: str) -> Json:
    """Returns the leader's answer, since only its decisions were applied. Failing that, any replica's will do."""
    may_lead = len(replicas)
    no_leader = asyncio.Event()

    async def ask(replica: Callable[[str], Awaitable[Json]]) -> Json:
        nonlocal may_lead
        try:
            return await replica(f"{path}&leader=true")
        except ClusterError as error:
            may_lead -= 1
            if not may_lead:
                no_leader.set()
            if not (isinstance(error, ApiError) and error.status == 409):
                raise
        with suppress(TimeoutError):
            await asyncio.wait_for(no_leader.wait(), LEADER_SECONDS)
        return await replica(path)

    tasks = [asyncio.create_task(ask(replica)) for replica in replicas]
    failures: list[ClusterError] = []
    try:
        for answer in asyncio.as_completed(tasks):
            try:
                return await answer
            except ClusterError as error:
                if isinstance(error, ApiError) and error.status in (400, 404):  # The others would say the same.
                    raise
                failures.append(error)
        raise failures[-1]
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _ask_pod(client: Client, pod: ObjectKey, port: int, path: str) -> Json:
    retries = count()
    while True:
        try:
            async with port_forward(client, pod, port) as connection:
                return msgspec.json.decode(await connection.get(path), type=Json)
        except (msgspec.DecodeError, RecursionError):
            raise ClusterError("that is not an answer of fleetscale's") from None
        except (ApiError, CannotForward) as error:
            if error.status == 403:
                raise ClusterError(f"{error}; {_READERS_HINT}") from None
            if error.status != 429 or next(retries) == _MAX_RETRIES:
                raise
            await asyncio.sleep(error.retry_after or 1)
