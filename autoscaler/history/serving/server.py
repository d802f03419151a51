"""Decides where a controller serves its record, and runs what passes the record on to other pods."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

from aiohttp import web

from autoscaler.history.copying.claim import ClaimController, ClaimSettings
from autoscaler.history.copying.handover import Handover
from autoscaler.history.copying.peers import Peers
from autoscaler.history.journal import Journal
from autoscaler.history.serving.copies import copy_routes
from autoscaler.history.serving.loopback import over_loopback_only
from autoscaler.kube.client import Client
from autoscaler.kube.lease import Leadership
from autoscaler.kube.resources import ObjectKey
from webhooks.listener import listening


@dataclass(frozen=True)
class Sharing:
    """Says who gets the record, and where."""

    # Whether the commands get answers.
    serves_queries: bool = True
    # The record's own address. Without one, it is served beside the probes, to this machine alone.
    listen: tuple[str, int] | None = None
    # The Services whose pods hold the same record.
    peers: Sequence[ObjectKey] = ()
    claim: ClaimSettings | None = None


class RecordServer:
    def __init__(
        self,
        client: Client,
        sharing: Sharing,
        journal: Journal,
        query_routes: list[web.RouteDef],
        leadership: Leadership | None,
    ) -> None:
        self._sharing = sharing
        self._journal = journal
        self._leadership = leadership
        self._query_routes = query_routes if sharing.serves_queries else []
        self._claims = ClaimController(client, sharing.claim, journal.store) if sharing.claim else None
        self._handover = Handover(Peers(client, sharing.peers), journal) if sharing.peers else None
        self._term_changed()
        if leadership:
            leadership.on_change.append(self._term_changed)

    def routes_beside_probes(self) -> list[web.RouteDef]:
        return [] if self._sharing.listen else over_loopback_only(self._query_routes)

    def holds_up_readiness(self) -> bool:
        return self._handover is not None and self._handover.holds_up_readiness

    @asynccontextmanager
    async def running(self, is_synced: Callable[[], bool]) -> AsyncIterator[None]:
        """Serves and copies during the block. Its end may wait for a replica to copy, so stop all else first."""
        async with AsyncExitStack() as stack:
            if self._sharing.listen:
                await stack.enter_async_context(listening(self._app(), *self._sharing.listen, shutdown_seconds=0.5))
            if self._handover:
                stack.push_async_callback(self._handover.linger)
                stack.callback(asyncio.create_task(self._handover.run(is_synced)).cancel)
            if self._claims:
                stack.callback(asyncio.create_task(self._claims.run(self._is_leading)).cancel)
            yield

    def _app(self) -> web.Application:
        app = web.Application()
        app.add_routes(self._query_routes)
        if self._handover:
            flush = partial(self._journal.catch_up, wholly=True)
            app.add_routes(copy_routes(self._handover.copier, self._journal.store, flush))
        return app

    def _is_leading(self) -> bool:
        return self._leadership is None or bool(self._leadership.term)

    def _term_changed(self) -> None:
        if self._handover:
            self._handover.copier.note_leading(self._is_leading())
