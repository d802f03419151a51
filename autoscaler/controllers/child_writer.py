"""Creates and changes a set's servers, and keeps the ledger in step."""

import asyncio
import random
from collections.abc import Callable

import msgspec

from autoscaler.controllers.ledger import Ledger
from autoscaler.controllers.records import decode_server
from autoscaler.kube.client import Client, Json
from autoscaler.kube.resources import ApiError, ClusterError, ObjectKey, Outdated
from autoscaler.platforms.agones import GAMESERVERS
from autoscaler.platforms.children import new_child
from crds.release import Release
from policies.servers import Child, Server
from policies.snapshot import SetTarget

# Across all sets, so that one large set can't take every connection from the autoscalers' own writes.
PARALLEL_WRITES = 32
# A write that the cache has not shown after this long may have been undone during a gap in the watch.
CHECK_AFTER_SECONDS = 30
# The API server's own alphabet for generated names: no vowels, so no words.
_ALPHABET = "bcdfghjklmnpqrstvwxz2456789"


def _record(body: Json) -> Server:
    return decode_server(msgspec.Raw(msgspec.json.encode(body))).record


def _surely_failed(error: ClusterError) -> bool:
    return isinstance(error, ApiError) and error.status < 500


class ChildWriter:
    def __init__(self, client: Client, ledger: Ledger, clock: Callable[[], float]) -> None:
        self._client = client
        self._ledger = ledger
        self._clock = clock
        self._slots = asyncio.Semaphore(PARALLEL_WRITES)

    async def create(self, target: SetTarget, template: Json, revision: str, release: Release) -> None:
        """We choose the name, so that we can ask about a creation that got no answer."""
        async with self._slots:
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
            self._ledger.intend(server)
            try:
                body = new_child(target, name, template, revision, release)
                self._learn(server, await self._client.create(GAMESERVERS.path(target.id.namespace), body))
            except ClusterError as error:
                if _surely_failed(error):
                    self._learn(server, None)
                raise

    async def change(self, server: Server, patch: Json) -> None:
        """Only if the server is still as it was judged: since then it may have been allocated. Raises Outdated."""
        if not server.version:
            raise Outdated
        metadata = patch.get("metadata", {}) | {"resourceVersion": str(server.version)}
        try:
            async with self._slots:
                self._learn(server, await self._client.patch(_path(server), patch | {"metadata": metadata}))
        except ClusterError as error:
            outdated = isinstance(error, ApiError) and error.status in (404, 409)
            if outdated or not _surely_failed(error):
                self._ledger.doubt(server)
            if outdated:
                raise Outdated from error
            raise

    async def check(self, server: Server) -> None:
        try:
            async with self._slots:
                self._learn(server, await self._client.get(_path(server)))
        except ApiError as error:
            if error.status != 404:
                raise
            self._learn(server, None)

    def _learn(self, server: Server, body: Json | None) -> None:
        self._ledger.learn(server, _record(body) if body else None, self._clock() + CHECK_AFTER_SECONDS)

    def _unused_name(self, target: SetTarget) -> str:
        while True:
            name = f"{target.id.name[:57].rstrip('.')}-{''.join(random.choices(_ALPHABET, k=5))}"
            if not self._ledger.knows(ObjectKey(target.id.namespace, name)):
                return name


def _path(server: Server) -> str:
    assert server.owner is not None
    return GAMESERVERS.path(server.owner.namespace, server.name)
