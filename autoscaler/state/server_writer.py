"""Makes every write to a server. Nothing else does, which tests/unit/controllers/test_one_writer.py checks.

A server can be allocated at any moment, so each write is conditional on a resourceVersion at which the server was
checked, and raises Outdated if the server has changed. That version is one of two:

- The judged one, which the caller's record has. Any change at all fails the write.
- One that is read just before the write, and compared with the caller's record in what matters. This is for servers
  whose counts change all the time, and for a Fleet's, whose records have no version.

Only `create` and `set_label` have no condition, and neither takes anything out of service.
"""

from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import msgspec

from autoscaler.kube.client import Client, Json
from autoscaler.kube.conditional import (
    delete_version,
    failures,
    get_if_there,
    outdated_if_changed,
    patch_version,
    raise_worst,
    was_rejected,
)
from autoscaler.kube.resources import ClusterError, Outdated
from autoscaler.kube.slots import Slots
from autoscaler.platforms.adapter import ServerKind, Write
from autoscaler.platforms.cordons import cordon_patch, uncordon_patch
from autoscaler.platforms.registry import servers_of
from autoscaler.state.expectations import Expectations
from autoscaler.state.records import server_record
from autoscaler.state.validator import InvalidReason, NoLongerValid, check_server
from crds.external.gameserver import ServerMetadata
from policies.servers import Server
from policies.targets import Target

# In one namespace.
CORDONS_AT_ONCE = 8
# A busy lobby's counters change all the time, and each change fails a write that was under way.
_MAX_TRIES = 5
# A write that the cache has not shown after this long may have been undone during a gap in the watch.
_CHECK_AFTER_SECONDS = 30

# Sends one write, given the server's path and the resourceVersion that it must have. Returns the answer.
_Send = Callable[[str, str], Awaitable[Json | None]]
# Gets a server and its metadata as it is now. Returns None if the server needs no patch any more.
OwnersPatch = Callable[[Server, Json], Json | None]


class Place(NamedTuple):
    """Says where servers are stored."""

    kind: ServerKind
    namespace: str


def place_of(target: Target) -> Place:
    return Place(servers_of(target), target.id.namespace)


def label_patch(key: str, value: str | None) -> Json:
    return {"metadata": {"labels": {key: value}}}


class ServerWriter:
    """Each controller has a writer of its own, so that its writes wait for no other's.

    With `expectations`, the caches show each creation, and each write on a judged version, as soon as it is made.
    """

    def __init__(
        self,
        client: Client,
        now: Callable[[], float],
        expectations: Mapping[ServerKind, Expectations] | None = None,
    ) -> None:
        self._client = client
        self._now = now
        self._expectations = expectations or {}
        self._slots = Slots(per_namespace=32, total=256)
        self._fence_slots = Slots(per_namespace=16, total=64)
        self._owner_slots = Slots(per_namespace=16, total=64)
        self._cordon_slots = Slots(per_namespace=CORDONS_AT_ONCE, total=32)

    async def read(self, place: Place, name: str) -> Server | None:
        body = await get_if_there(self._client, place.kind.resource.path(place.namespace, name))
        return server_record(body, place.kind)

    # Writes with no condition.

    async def create(self, place: Place, build: Callable[[], tuple[Server, Json]]) -> None:
        """Creates a server. `build` is called in its turn, for the manifest and a record to count meanwhile."""
        async with self._slots.take(place.namespace):
            placeholder, manifest = build()
            self._expectations[place.kind].expect(placeholder)
            try:
                body = await self._client.create(place.kind.resource.path(place.namespace), manifest)
            except ClusterError as error:
                if was_rejected(error):
                    self._learn(place, placeholder, None)
                raise
            self._learn(place, placeholder, body)

    async def set_label(self, place: Place, server: Server, key: str, value: str | None) -> None:
        """Sets a label that takes nothing out of service, however busy the server is."""
        with outdated_if_changed():
            await self._client.patch(_path(place, server), label_patch(key, value))

    # Writes on the judged version.

    async def patch(self, place: Place, server: Server, patch: Json) -> None:
        await self._on_judged_version(place, server, partial(patch_version, self._client, patch=patch))

    async def patch_with_body(self, place: Place, server: Server, patch_for: Callable[[Json], Json]) -> None:
        """Sends a patch that has to be built from the whole object, such as one that replaces a list."""

        async def send(path: str, version: str) -> Json:
            body = await get_if_there(self._client, path)
            if body is None:
                raise NoLongerValid(InvalidReason.SERVER_GONE)
            return await patch_version(self._client, path, version, patch_for(body))

        await self._on_judged_version(place, server, send)

    async def remove(self, place: Place, server: Server) -> None:
        await self._on_judged_version(place, server, partial(self._send_removal, place.kind))

    async def write_fence(self, place: Place, server: Server, writes: Iterable[Write]) -> None:
        """Sends the patches that put a fence on or take it off. Each is conditional on the result of the last."""
        version = _judged_version(server)
        async with self._fence_slots.take(place.namespace):
            for write in writes:
                path = _path(place, server, write.subresource)
                body = await patch_version(self._client, path, version, write.patch, strategic=write.strategic)
                version = body["metadata"]["resourceVersion"]

    async def _on_judged_version(self, place: Place, server: Server, send: _Send) -> None:
        version = _judged_version(server)
        try:
            async with self._slots.take(place.namespace):
                self._learn(place, server, await send(_path(place, server), version))
        except (ClusterError, Outdated) as error:
            if place.kind in self._expectations and not was_rejected(error):
                self._expectations[place.kind].mark_unknown(server)
            raise

    async def _send_removal(self, kind: ServerKind, path: str, version: str) -> Json | None:
        """Ends a server in its platform's way. Returns the object, or None if it has gone at once."""
        if kind.removal_patch:
            return await patch_version(self._client, path, version, kind.removal_patch)
        body = await delete_version(self._client, path, version)
        return body if body and body["metadata"].get("deletionTimestamp") else None

    async def check_outcome(self, place: Place, server: Server) -> None:
        """Reads a server, to learn the outcome of a write that the cache has not shown."""
        async with self._slots.take(place.namespace):
            self._learn(place, server, await get_if_there(self._client, _path(place, server)))

    def _learn(self, place: Place, server: Server, body: Json | None) -> None:
        if place.kind in self._expectations:
            record = server_record(body, place.kind)
            self._expectations[place.kind].learn(server, record, self._now() + _CHECK_AFTER_SECONDS)

    # Writes on a version that has just been read.

    async def patch_latest(self, place: Place, server: Server, patch_for: Callable[[Json], Json | None]) -> None:
        """Sends the patch, if any, that `patch_for` makes of the server as it is now."""

        def prepare(body: Json | None) -> _Send | None:
            patch = patch_for(body) if body else None
            return partial(patch_version, self._client, patch=patch) if patch else None

        await self._on_latest_version(self._slots, place, server, prepare)

    async def cordon(
        self, place: Place, server: Server, reason: str, remove_labels: Collection[str], *, by_user: bool
    ) -> None:
        now = self._now()
        shut = place.kind.heeds_draining_label

        def patch_for(metadata: ServerMetadata) -> Json:
            return cordon_patch(metadata, reason, remove_labels, now, shut=shut, by_user=by_user)

        await self._write_cordon(place, server, patch_for)

    async def uncordon(self, place: Place, server: Server) -> None:
        await self._write_cordon(place, server, uncordon_patch)

    async def _write_cordon(self, place: Place, server: Server, patch_for: Callable[[ServerMetadata], Json]) -> None:
        def prepare(body: Json | None) -> _Send:
            check_server(server, server_record(body, place.kind), relies_on_use=False)
            assert body is not None
            patch = patch_for(msgspec.convert(body["metadata"], ServerMetadata))
            return partial(patch_version, self._client, patch=patch)

        await self._on_latest_version(self._cordon_slots, place, server, prepare)

    async def recheck_and_remove(self, place: Place, server: Server, *, even_in_use: bool = False) -> None:
        """Removes a server unless its marks have changed, or its use has. `even_in_use` is for an owner's deadline."""

        def prepare(body: Json | None) -> _Send:
            check_server(server, server_record(body, place.kind), relies_on_use=not even_in_use)
            return partial(self._send_removal, place.kind)

        await self._on_latest_version(self._cordon_slots, place, server, prepare)

    async def set_owners(self, place: Place, servers: Iterable[Server], patch_for: OwnersPatch) -> int:
        """Patches the servers at once. Returns the newest version that was written, or 0."""
        versions = [0]

        async def patch(server: Server) -> None:
            body = await self._patch_owners(place, server, patch_for)
            if body:
                versions.append(int(body["metadata"]["resourceVersion"]))

        raise_worst(await failures(map(patch, servers)))
        return max(versions)

    async def try_owners(self, place: Place, servers: Sequence[Server], patch_for: OwnersPatch) -> None:
        """Patches the servers in a dry run. Raises if the API server takes none of them."""
        errors = await failures(self._patch_owners(place, server, patch_for, "?dryRun=All") for server in servers)
        if errors and len(errors) == len(servers):
            raise errors[0]

    async def _patch_owners(self, place: Place, server: Server, patch_for: OwnersPatch, query: str = "") -> Json | None:
        def prepare(body: Json | None) -> _Send | None:
            if body is None or body["metadata"].get("deletionTimestamp"):
                return None
            patch = patch_for(server, body["metadata"])
            if patch is None:
                return None
            return lambda path, version: patch_version(self._client, path + query, version, patch)

        return await self._on_latest_version(self._owner_slots, place, server, prepare)

    async def _on_latest_version(
        self, slots: Slots, place: Place, server: Server, prepare: Callable[[Json | None], _Send | None]
    ) -> Json | None:
        """Reads a server, and sends the write that `prepare` makes of it, if any. A conflict starts that again."""
        path = _path(place, server)
        async with slots.take(place.namespace):
            for _ in range(_MAX_TRIES):
                body = await get_if_there(self._client, path)
                send = prepare(body)
                if send is None or body is None:
                    return None
                try:
                    return await send(path, body["metadata"]["resourceVersion"])
                except Outdated:
                    continue
        raise Outdated


def _path(place: Place, server: Server, subresource: str | None = None) -> str:
    return place.kind.resource.path(place.namespace, server.name, subresource)


def _judged_version(server: Server) -> str:
    if not server.version:  # It is still being created. To the API server, a version of 0 is no condition.
        raise Outdated
    return str(server.version)
