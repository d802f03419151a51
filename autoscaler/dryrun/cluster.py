"""Reads, once, what a dry run needs from a live cluster."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import msgspec

from autoscaler.kube.client import Client, connect
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import AUTOSCALERS, NODES, SETS, ApiError, ClusterError, Resource
from autoscaler.platforms.agones import AGONES_AUTOSCALERS, FLEETS, GAMESERVERS
from crds.gameserver import GameServer
from crds.manifests.document import Document
from crds.manifests.resources import Manifests, collect
from crds.manifests.sources import Item

__all__ = ["ClusterError", "read_cluster"]


def read_cluster(
    kubeconfig: str | os.PathLike[str] | None, context: str | None, namespace: str | None
) -> tuple[Manifests, bool]:
    """The objects, and whether the servers of every namespace are among them."""
    # On a thread of its own, so that it also works where a loop is already running, as in a notebook.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, _read(Credentials(kubeconfig, context), namespace)).result()


async def _read(credentials: Credentials, namespace: str | None) -> tuple[Manifests, bool]:
    async with connect(credentials) as client:
        items: list[Item] = []
        for resource in (AUTOSCALERS, AGONES_AUTOSCALERS, FLEETS, SETS):
            items += await _list(client, resource, namespace)
        with suppress(ApiError):  # Without access to nodes, none is known to be leaving.
            for node in await client.items(NODES.path()):
                items.append(Document(node | {"apiVersion": "v1", "kind": "Node"}))
        try:
            # Other namespaces' servers fill nodes too, and so change the order.
            return collect(items + await _list(client, GAMESERVERS, None)), True
        except ApiError as error:
            if error.status != 403 or namespace is None:
                raise
            return collect(items + await _list(client, GAMESERVERS, namespace)), False


async def _list(client: Client, resource: Resource, namespace: str | None) -> list[Item]:
    items: list[Item] = []
    try:
        await client.scan(resource.path(namespace), lambda raw: items.append(_item(raw, resource)))
    except ApiError as error:
        if error.status == 403 and namespace is None and resource != GAMESERVERS:
            raise ClusterError(f"{error}; to read one namespace only, use -n") from None
        if error.status != 404:  # A kind that is not installed has no objects.
            raise
    return items


def _item(raw: msgspec.Raw, resource: Resource) -> Item:
    if resource == GAMESERVERS:
        try:
            return msgspec.json.decode(raw, type=GameServer)
        except msgspec.ValidationError:
            pass  # As a document, it gets an error that names the field.
    return Document(msgspec.json.decode(raw))
