"""Writes one server's cordon, or removes the server, on a version that has just been read and checked."""

from collections.abc import Awaitable, Callable, Collection
from typing import NamedTuple

import msgspec

from autoscaler.kube.client import Client, Json
from autoscaler.kube.conditional import delete_version, get_if_there, patch_version
from autoscaler.kube.resources import Outdated
from autoscaler.kube.slots import Slots
from autoscaler.platforms.adapter import ServerKind
from autoscaler.platforms.children import shutdown_patch
from autoscaler.platforms.cordons import cordon_patch, uncordon_patch
from autoscaler.platforms.pod_children import CHILD_PODS
from autoscaler.state.records import server_record
from crds.external.gameserver import ServerMetadata
from policies.servers import Server

# A busy lobby's counters change all the time, and each change fails a write that was under way.
_TRIES = 5
# In one namespace.
WRITES_AT_ONCE = 8


class Place(NamedTuple):
    """Says where servers are stored."""

    kind: ServerKind
    namespace: str

    def path(self, name: str) -> str:
        return self.kind.resource.path(self.namespace, name)


def _marks(server: Server) -> tuple[object, ...]:
    return server.owner, server.created, server.cordon, server.ops_state, server.child.draining, server.dying


def _use(server: Server) -> tuple[object, ...]:
    return server.state, server.usage, server.last_allocated


class CordonWriter:
    """Each write raises Outdated if the server has gone, or is no longer as it was judged."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._slots = Slots(per_namespace=WRITES_AT_ONCE, total=32)

    async def read(self, place: Place, name: str) -> Server | None:
        return server_record(await get_if_there(self._client, place.path(name)), place.kind)

    async def cordon(
        self,
        place: Place,
        server: Server,
        reason: str,
        remove_labels: Collection[str],
        now: float,
        *,
        by_user: bool,
    ) -> None:
        shut = place.kind is CHILD_PODS

        def write(path: str, metadata: ServerMetadata) -> Awaitable[Json]:
            patch = cordon_patch(metadata, reason, remove_labels, now, shut=shut, by_user=by_user)
            return patch_version(self._client, path, metadata.resource_version, patch)

        await self._if_same(place, server, write)

    async def uncordon(self, place: Place, server: Server) -> None:
        def write(path: str, metadata: ServerMetadata) -> Awaitable[Json]:
            return patch_version(self._client, path, metadata.resource_version, uncordon_patch(metadata))

        await self._if_same(place, server, write)

    async def remove(self, place: Place, server: Server, *, whatever_its_use: bool) -> None:
        def write(path: str, metadata: ServerMetadata) -> Awaitable[Json]:
            if place.kind is CHILD_PODS:
                return delete_version(self._client, path, metadata.resource_version)
            return patch_version(self._client, path, metadata.resource_version, shutdown_patch())

        await self._if_same(place, server, write, use_too=not whatever_its_use)

    async def _if_same(
        self,
        place: Place,
        judged: Server,
        write: Callable[[str, ServerMetadata], Awaitable[Json]],
        *,
        use_too: bool = False,
    ) -> None:
        path = place.path(judged.name)
        async with self._slots.take(place.namespace):
            for tries_left in reversed(range(_TRIES)):
                body = await get_if_there(self._client, path)
                found = server_record(body, place.kind)
                if not (body and found) or _marks(found) != _marks(judged) or (use_too and _use(found) != _use(judged)):
                    raise Outdated
                try:
                    await write(path, msgspec.convert(body["metadata"], ServerMetadata))
                    return
                except Outdated:
                    if not tries_left:
                        raise
