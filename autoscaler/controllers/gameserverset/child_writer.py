"""Creates and changes a set's servers, and keeps the expectations in step."""

import random
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from autoscaler.kube.client import Client, Json
from autoscaler.kube.conditional import delete_version, get_if_there, patch_version
from autoscaler.kube.resources import ApiError, ClusterError, ObjectKey, Outdated
from autoscaler.kube.slots import Slots
from autoscaler.platforms.adapter import ServerKind
from autoscaler.platforms.children import name_prefix, new_child, revision_labels, shutdown_patch
from autoscaler.platforms.pod_children import CHILD_PODS, update_patch
from autoscaler.state.expectations import Expectations
from autoscaler.state.records import server_record
from crds.fields.release import Release
from policies.servers import Child, Server
from policies.snapshot import SetTarget

# A write that the cache has not shown after this long may have been undone during a gap in the watch.
CHECK_AFTER_SECONDS = 30
# The API server's own alphabet for generated names: no vowels, so no words.
_ALPHABET = "bcdfghjklmnpqrstvwxz2456789"


def _surely_failed(error: ClusterError) -> bool:
    return isinstance(error, ApiError) and error.status < 500


class ChildWriter:
    """Writes one kind of server."""

    def __init__(
        self, client: Client, kind: ServerKind, expectations: Expectations, clock: Callable[[], float]
    ) -> None:
        self._client = client
        self._kind = kind
        self._expectations = expectations
        self._clock = clock
        self._slots = Slots(per_namespace=32, total=256)

    async def create(
        self, target: SetTarget, template: Json, revision: str, release: Release, namespace: Json | None
    ) -> None:
        """Creates a server. We choose the name, so that we can ask about a creation that got no answer."""
        async with self._slots.take(target.id.namespace):
            name = self._unused_name(target)
            server = Server(
                name,
                "",
                target.id,
                created=self._clock(),
                usage=target.template,
                revision=revision,
                child=Child(target.uid),
            )
            self._expectations.expect(server)
            try:
                body = new_child(target, name, template, revision, release, namespace)
                self._learn(server, await self._client.create(self._kind.resource.path(target.id.namespace), body))
            except ClusterError as error:
                if _surely_failed(error):
                    self._learn(server, None)
                raise

    async def change(self, server: Server, patch: Json) -> None:
        await self._if_unchanged(server, partial(patch_version, self._client, patch=patch))

    async def remove(self, server: Server) -> None:
        if self._kind is CHILD_PODS:
            await self._if_unchanged(server, self._delete)
        else:
            await self.change(server, shutdown_patch())

    async def update_in_place(self, server: Server, templates: Mapping[str, Json], release: Release) -> None:
        async def update(path: str, version: str) -> Json:
            pod = await get_if_there(self._client, path)
            if pod is None:
                raise Outdated
            labels = revision_labels(release.revision, release)
            patch = update_patch(pod, templates.get(server.revision, {}), templates[release.revision], labels)
            return await patch_version(self._client, path, version, patch)

        await self._if_unchanged(server, update)

    async def _delete(self, path: str, version: str) -> Json | None:
        """Deletes a pod. Returns it while it terminates, or None if it has gone at once."""
        body = await delete_version(self._client, path, version)
        return body if body["metadata"].get("deletionTimestamp") else None

    async def _if_unchanged(self, server: Server, write: Callable[[str, str], Awaitable[Json | None]]) -> None:
        """Writes only if the server is as it was judged, since it may have been allocated. Raises Outdated."""
        if not server.version:
            raise Outdated
        try:
            async with self._slots.take(_namespace(server)):
                self._learn(server, await write(self._path(server), str(server.version)))
        except (ClusterError, Outdated) as error:
            if isinstance(error, Outdated) or not _surely_failed(error):
                self._expectations.mark_unknown(server)
            raise

    async def check(self, server: Server) -> None:
        """Reads a server from the API server, to learn the outcome of a write that the cache has not shown."""
        async with self._slots.take(_namespace(server)):
            self._learn(server, await get_if_there(self._client, self._path(server)))

    def _learn(self, server: Server, body: Json | None) -> None:
        self._expectations.learn(server, server_record(body, self._kind), self._clock() + CHECK_AFTER_SECONDS)

    def _unused_name(self, target: SetTarget) -> str:
        while True:
            name = name_prefix(target.id.name) + "".join(random.choices(_ALPHABET, k=5))
            if not self._expectations.knows(ObjectKey(target.id.namespace, name)):
                return name

    def _path(self, server: Server) -> str:
        return self._kind.resource.path(_namespace(server), server.name)


def _namespace(server: Server) -> str:
    assert server.owner is not None
    return server.owner.namespace
