"""Starts the caches and the controllers, and stops them together."""

import asyncio
import logging
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial

from autoscaler.controllers.advice import advise
from autoscaler.controllers.autoscalers import AutoscalerController
from autoscaler.controllers.deciders import Deciders
from autoscaler.controllers.probes import serve_probes
from autoscaler.controllers.sets import SetController
from autoscaler.controllers.view import ClusterView
from autoscaler.kube.client import connect
from autoscaler.kube.connection import Credentials
from webhooks.hosts import HostRules
from webhooks.http import Http
from webhooks.server import KeyPair, serving

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Settings:
    namespace: str | None = None
    listen: tuple[str, int] | None = None
    webhook_listen: tuple[str, int] | None = None
    webhook_tls: KeyPair | None = None
    callout_hosts: tuple[str, ...] = ()


async def run_controllers(credentials: Credentials, settings: Settings) -> None:
    """Runs until cancelled. If any part fails unexpectedly they all stop, so that none runs on a dead cache."""
    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(connect(credentials))
        log.info("Connecting to %s", client.host)
        view = ClusterView(client, settings.namespace)
        view.on_fresh.append(lambda: log.info("Caches are synced") if view.fresh else None)
        deciders = Deciders(client, view, await stack.enter_async_context(Http(HostRules(settings.callout_hosts))))
        stack.callback(deciders.close)
        controllers = (
            AutoscalerController(client, view, deciders, settings.namespace),
            SetController(client, view, deciders),
        )
        if settings.webhook_listen:
            answer = partial(advise, client, view, deciders)
            await stack.enter_async_context(serving(answer, *settings.webhook_listen, settings.webhook_tls))
        if settings.listen:
            await stack.enter_async_context(serve_probes(view, *settings.listen))
        try:
            async with asyncio.TaskGroup() as tasks:
                for controller in controllers:
                    tasks.create_task(controller.run())
                tasks.create_task(view.run())
        finally:
            log.info("Stopped")
