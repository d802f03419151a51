"""Starts the caches and the controllers, and stops them together."""

import asyncio
import logging
from contextlib import AsyncExitStack
from dataclasses import dataclass

from autoscaler.controllers.autoscalers import AutoscalerController
from autoscaler.controllers.probes import serve_probes
from autoscaler.controllers.sets import SetController
from autoscaler.controllers.view import ClusterView
from autoscaler.kube.client import connect
from autoscaler.kube.connection import Credentials

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Settings:
    namespace: str | None = None
    listen: tuple[str, int] | None = None


async def run_controllers(credentials: Credentials, settings: Settings) -> None:
    """Runs until cancelled. If any part fails unexpectedly they all stop, so that none runs on a dead cache."""
    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(connect(credentials))
        log.info("Connecting to %s", client.host)
        view = ClusterView(client, settings.namespace)
        view.on_fresh.append(lambda: log.info("Caches are synced: %d game servers", len(view.servers.records)))
        controllers = AutoscalerController(client, view), SetController(client, view)
        if settings.listen:
            await stack.enter_async_context(serve_probes(view, *settings.listen))
        try:
            async with asyncio.TaskGroup() as tasks:
                for controller in controllers:
                    tasks.create_task(controller.run())
                for cache in view.caches:
                    tasks.create_task(cache.run())
        finally:
            log.info("Stopped")
