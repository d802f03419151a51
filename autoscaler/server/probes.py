"""Serves the liveness, readiness and metrics endpoints, and any further routes."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from autoscaler.state.cluster import ClusterState
from webhooks.listener import listening


@asynccontextmanager
async def serve_probes(
    cluster: ClusterState,
    host: str,
    port: int,
    metrics: Callable[[], Awaitable[bytes]],
    more: Iterable[web.RouteDef] = (),
    is_copying: Callable[[], bool] = lambda: False,
) -> AsyncIterator[None]:
    """Serves while the context lasts. The process is ready once its caches are fresh, and it has copied the record."""

    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(request: web.Request) -> web.Response:
        stale = [str(cache.resource) for cache in cluster.caches if not cache.fresh]
        if stale:
            return web.Response(status=503, text=f"not synced: {', '.join(stale)}\n")
        if is_copying():
            return web.Response(status=503, text="copying the record from another replica\n")
        return await healthz(request)

    async def scrape(_: web.Request) -> web.Response:
        return web.Response(body=await metrics(), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    app = web.Application()
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", scrape)])
    app.add_routes(more)
    async with listening(app, host, port, shutdown_seconds=0.5):
        yield
