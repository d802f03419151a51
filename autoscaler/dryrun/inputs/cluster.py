"""Reads, once, what a dry run needs from a live cluster."""

import os
from contextlib import nullcontext, suppress

import msgspec

from autoscaler.dryrun.inputs.blocking import run_blocking
from autoscaler.kube.client import Client, connect
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import (
    AUTOSCALERS,
    DEMANDS,
    NODE_CLAIMS,
    NODE_POOLS,
    NODES,
    POOLS,
    SETS,
    ApiError,
    ClusterError,
    Resource,
)
from autoscaler.manifests.document import Document
from autoscaler.manifests.resources import Manifests, collect
from autoscaler.manifests.sources import Item
from autoscaler.platforms.adapter import Platform
from autoscaler.platforms.agones import AGONES_AUTOSCALERS, FLEET_SETS, FLEETS, GAMESERVERS
from autoscaler.platforms.gameserverset import servers_for
from autoscaler.platforms.registry import WORKLOAD_PLATFORMS, find_platform
from crds.external.gameserver import GameServer
from crds.parsing.nesting import cut_deep_parts

__all__ = ["ClusterError", "read_cluster"]
_POD_AUTOSCALERS = Resource("autoscaling/v2", "horizontalpodautoscalers")


def read_cluster(
    kubeconfig: str | os.PathLike[str] | None, context: str | None, namespace: str | None
) -> tuple[Manifests, bool]:
    """Returns the cluster's objects, and whether the servers of every namespace are among them."""
    return run_blocking(_read(Credentials(kubeconfig, context), namespace))


async def _read(credentials: Credentials, namespace: str | None) -> tuple[Manifests, bool]:
    async with connect(credentials) as client:
        items: list[Item] = []
        for resource in (AUTOSCALERS, AGONES_AUTOSCALERS, FLEETS, SETS):
            items += await _list(client, resource, namespace)
        items += await _other_platforms(client, collect(items), namespace)
        with suppress(ClusterError):  # A user's rights may be older than pools.
            items += await _list(client, POOLS, namespace)
        with suppress(ClusterError):  # They only bring a warning.
            items += await _list(client, _POD_AUTOSCALERS, namespace, "HorizontalPodAutoscaler")
        with suppress(ClusterError):  # They only tell a Fleet's revisions apart.
            items += await _list(client, FLEET_SETS, namespace)
        with suppress(ApiError):  # Without access to nodes, none is known to be leaving.
            for node in await client.items(NODES.path()):
                items.append(Document(node | {"apiVersion": "v1", "kind": "Node"}))
        with suppress(ClusterError):  # Without both, no node is known to have drifted.
            items += await _list(client, NODE_CLAIMS, None) + await _list(client, NODE_POOLS, None)
        sees_all = True
        try:
            # Other namespaces' servers fill nodes too, and so change the order.
            items += await _list(client, GAMESERVERS, None)
        except ApiError as error:
            if error.status != 403 or namespace is None:
                raise
            items += await _list(client, GAMESERVERS, namespace)
            sees_all = False
        refusal = ""
        try:  # They come last, since a report lapses within seconds.
            items += await _list(client, DEMANDS, namespace)
        except ClusterError as error:  # A user's rights may be older than FleetDemands.
            refusal = str(error)
        manifests = collect(items)
        manifests.demands_refusal = refusal
        return manifests, sees_all


async def _other_platforms(client: Client, ours: Manifests, namespace: str | None) -> list[Item]:
    """Lists the other platforms' objects that our autoscalers and sets need, and any game platform that is readable."""
    autoscaled = {find_platform(parsed.shape.target) for parsed in ours.autoscalers if parsed.shape}
    items: list[Item] = []
    of_our_sets = (servers_for(parsed.shape.spec) for parsed in ours.sets if parsed.shape)
    server_kinds = [kind for kind in of_our_sets if kind.resource != GAMESERVERS]
    for platform in WORKLOAD_PLATFORMS:
        needed = platform in autoscaled
        if not needed and platform.servers.are_plain_pods:
            continue
        with nullcontext() if needed else suppress(ClusterError):
            targets = await _list(client, platform.resource, namespace, platform.kind)
            if targets:
                items += targets
                server_kinds.append(platform.servers)
                items += await _child_sets(client, platform, namespace)
    for kind in dict.fromkeys(server_kinds):
        items += await _list(client, kind.resource, namespace, kind.kind, kind.selector)
    return items


async def _child_sets(client: Client, platform: Platform, namespace: str | None) -> list[Item]:
    """Lists a platform's child sets, if the user may read them. Carrier's are targets too, and already listed."""
    kind = platform.child_sets
    if kind and all(kind.resource != other.resource for other in WORKLOAD_PLATFORMS):
        with suppress(ClusterError):
            return await _list(client, kind.resource, namespace, kind.kind)
    return []


async def _list(
    client: Client, resource: Resource, namespace: str | None, kind: str = "", selector: str = ""
) -> list[Item]:
    """Lists a resource's objects. `kind` fills in the header that the items of a built-in kind lack."""
    items: list[Item] = []
    try:
        await client.scan(
            resource.path(namespace), lambda raw: items.append(_item(raw, resource, kind)), selector=selector
        )
    except ApiError as error:
        if error.status == 403 and namespace is None and resource != GAMESERVERS:
            raise ClusterError(f"{error}; to read one namespace only, use -n") from None
        if error.status != 404:  # A kind that is not installed has no objects.
            raise
    return items


def _item(raw: msgspec.Raw, resource: Resource, kind: str) -> Item:
    if resource == GAMESERVERS:
        # If this fails, it is read as a document, which gives an error that names the field.
        with suppress(msgspec.ValidationError, RecursionError):
            return msgspec.json.decode(raw, type=GameServer)
    body = msgspec.json.decode(cut_deep_parts(bytes(raw)))
    return Document({"apiVersion": resource.api_version, "kind": kind} | body)
