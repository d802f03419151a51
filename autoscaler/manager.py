"""Starts the caches and the controllers, and stops them together."""

import asyncio
import hashlib
import logging
import os
import secrets
import socket
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial

from autoscaler.controllers.fleetautoscaler.controller import AutoscalerController
from autoscaler.controllers.fleetautoscaler.recommender import Recommender
from autoscaler.controllers.gameserverset.controller import SetController
from autoscaler.kube.client import WATCH_SECONDS, Client, connect
from autoscaler.kube.connection import Credentials
from autoscaler.kube.lease import Leadership
from autoscaler.kube.resources import AUTOSCALERS, ApiError, ClusterError, ObjectKey
from autoscaler.server.advice import advise
from autoscaler.server.metrics import Exporter
from autoscaler.server.probes import serve_probes
from autoscaler.state.cluster import ClusterState
from webhooks.hosts import HostRules
from webhooks.http import Http
from webhooks.server import KeyPair, serving

log = logging.getLogger(__name__)
_PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class Settings:
    namespace: str | None = None
    listen: tuple[str, int] | None = None
    webhook_listen: tuple[str, int] | None = None
    webhook_tls: KeyPair | None = None
    callout_hosts: tuple[str, ...] = ()
    # A label selector for the autoscalers and sets to act on.
    selector: str = ""
    leader_elect: bool = False
    lease_name: str | None = None
    lease_namespace: str | None = None
    lease_seconds: int = 15
    watch_seconds: int = WATCH_SECONDS

    @property
    def shard(self) -> str:
        """Processes that act on the same objects come to the same name, and others to another."""
        digest = hashlib.sha256(self.selector.encode()).hexdigest()[:8] if self.selector else ""
        return self.lease_name or ".".join(filter(None, ["fleetscale", self.namespace, digest]))


async def run_controllers(credentials: Credentials, settings: Settings) -> None:
    """Runs until cancelled. If any part fails unexpectedly they all stop, so that none runs on a dead cache."""
    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(connect(credentials, settings.watch_seconds))
        log.info("Connecting to %s", client.host)
        await _check_selector(client, settings)
        leadership = None
        if settings.leader_elect:
            lease = ObjectKey(settings.lease_namespace or credentials.namespace(), settings.shard)
            identity = f"{socket.gethostname()}_{os.getpid()}_{secrets.token_hex(4)}"
            leadership = Leadership(client, lease, identity, settings.lease_seconds)
            client = client.writing_while(leadership.seconds_left)
        cluster = ClusterState(client, settings.namespace, settings.selector)
        cluster.on_fresh.append(lambda: log.info("Caches are synced") if cluster.fresh else None)
        recommender = Recommender(
            client, cluster, await stack.enter_async_context(Http(HostRules(settings.callout_hosts)))
        )
        stack.callback(recommender.close)
        advises = settings.webhook_listen is not None
        controllers = (
            AutoscalerController(client, cluster, recommender, settings.namespace, leadership, advises=advises),
            SetController(client, cluster, recommender, leadership=leadership),
        )
        if settings.webhook_listen:
            answer = partial(advise, client, cluster, recommender)
            await stack.enter_async_context(serving(answer, *settings.webhook_listen, settings.webhook_tls))
        if settings.listen:
            exporter = Exporter(client, cluster, recommender, controllers, leadership, settings.shard)
            await stack.enter_async_context(serve_probes(cluster, *settings.listen, exporter.page))
        try:
            async with asyncio.TaskGroup() as tasks:
                for part in (cluster, *controllers):
                    tasks.create_task(part.run())
                if leadership:
                    tasks.create_task(leadership.run(_fit_to_lead(cluster)))
        finally:
            if leadership:
                await leadership.release()
            log.info("Stopped")


def _fit_to_lead(cluster: ClusterState) -> Callable[[], bool]:
    """Once synced. One platform whose watch stays broken must not leave all the others without a leader."""
    patience_ends = time.monotonic() + _PATIENCE_SECONDS
    return lambda: cluster.fresh or (cluster.fresh_for(None) and time.monotonic() > patience_ends)


async def _check_selector(client: Client, settings: Settings) -> None:
    """Any other failure may pass, and the watches will report it."""
    if not settings.selector:
        return
    try:
        await client.scan(AUTOSCALERS.path(settings.namespace), lambda _: None, selector=settings.selector)
    except ClusterError as error:
        if isinstance(error, ApiError) and error.status == 400:
            raise ClusterError(f"--selector is not a label selector: {error}") from None
