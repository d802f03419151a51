"""Writes the owners of servers, each on a version that has just been read."""

from collections.abc import Callable, Iterable

from autoscaler.controllers.writes import failures
from autoscaler.kube.client import Client, Json
from autoscaler.kube.conditional import get_if_there, patch_version
from autoscaler.kube.resources import NAMESPACES, Outdated
from autoscaler.kube.slots import Slots
from autoscaler.platforms.adapter import ServerKind
from autoscaler.platforms.owners import reference_to
from policies.servers import Server

# A busy lobby's counters change all the time, and each change fails a write that was under way.
_TRIES = 5

# Gets a server and its metadata as it is now. Returns None if the server needs no patch any more.
PatchFor = Callable[[Server, Json], Json | None]


class OwnerWriter:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._slots = Slots(per_namespace=16, total=64)

    async def namespace_reference(self, namespace: str) -> Json:
        return reference_to("v1", "Namespace", await self._client.get(NAMESPACES.path(None, namespace)))

    async def patch_all(self, kind: ServerKind, servers: Iterable[Server], patch_for: PatchFor) -> int:
        """Returns the newest version that was written, or 0. Raises the first error, once every write has ended."""
        versions = [0]

        async def patch(server: Server) -> None:
            versions.append(await self._patch(kind, server, patch_for))

        errors = await failures(map(patch, servers))
        if errors:
            # A refusal matters more than a server that changed.
            raise min(errors, key=lambda error: isinstance(error, Outdated))
        return max(versions)

    async def try_one(self, kind: ServerKind, servers: Iterable[Server], patch_for: PatchFor) -> None:
        """Patches these servers in a dry run. Raises if the API server takes none of them."""
        attempts = [self._dry_run(kind, server, patch_for) for server in servers]
        errors = await failures(attempts)
        if errors and len(errors) == len(attempts):
            raise errors[0]

    async def _dry_run(self, kind: ServerKind, server: Server, patch_for: PatchFor) -> None:
        await self._patch(kind, server, patch_for, query="?dryRun=All")

    async def _patch(self, kind: ServerKind, server: Server, patch_for: PatchFor, query: str = "") -> int:
        """Returns the server's new version, or 0 if it has gone or needs no patch."""
        assert server.owner is not None
        path = kind.resource.path(server.owner.namespace, server.name)
        async with self._slots.take(server.owner.namespace):
            for _ in range(_TRIES):
                body = await get_if_there(self._client, path)
                if body is None or body["metadata"].get("deletionTimestamp"):
                    return 0
                patch = patch_for(server, body["metadata"])
                if patch is None:
                    return 0
                try:
                    body = await patch_version(self._client, path + query, body["metadata"]["resourceVersion"], patch)
                except Outdated:
                    continue
                return int(body["metadata"]["resourceVersion"])
        raise Outdated
