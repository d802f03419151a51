"""Starts the gateway's parts, and stops them in an order that leaves no request without an answer."""

import asyncio
import asyncio.sslproto
import logging
import resource
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from yarl import URL

from autoscaler.gateway.certificates import RotatingContext, client_context, server_context
from autoscaler.gateway.demand import Cluster
from autoscaler.gateway.driver import Driver
from autoscaler.gateway.metrics import Metrics
from autoscaler.gateway.serving.grpc import GrpcServer
from autoscaler.gateway.serving.listener import Listener
from autoscaler.gateway.serving.rest import RestServer
from autoscaler.gateway.settings import Settings
from autoscaler.gateway.upstream.endpoint import Endpoint
from autoscaler.gateway.upstream.grpc import GrpcUpstream
from autoscaler.gateway.upstream.rest import RestUpstream
from autoscaler.kube.background import in_background
from autoscaler.kube.backoff import backoff
from autoscaler.kube.resources import ClusterError
from webhooks.listener import listening

log = logging.getLogger(__name__)
_GRACE_SECONDS = 15
# For connections that were accepted just before the port closed to send their requests.
_LAST_REQUESTS_SECONDS = 0.5
_RELOAD_SECONDS = 1
_PREPARE_SECONDS = 1
# Files that held requests may not take, so that others can still be forwarded and refused.
_RESERVED_FILES = 1024
_FILES_PER_GRPC_CONNECTION = 3
_TLS_BUFFER_BYTES = 2048


class Reporter(Cluster, Protocol):
    """The cluster side, as the process runs it."""

    async def run(self) -> None: ...

    async def put_demand(self, request: web.Request) -> web.StreamResponse: ...


def prepare_for_many_connections() -> None:
    """Changes two settings of the whole process."""
    # asyncio gives each TLS connection a buffer of 256 KiB, and has no option for it. A request needs far less.
    asyncio.sslproto.SSLProtocol.max_size = _TLS_BUFFER_BYTES
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # macOS refuses what its own hard limit allows.
        resource.setrlimit(resource.RLIMIT_NOFILE, (1 << 20 if hard == resource.RLIM_INFINITY else hard, hard))


class Gateway:
    """Making one reads the certificates, and raises OSError if they can't be used."""

    def __init__(self, settings: Settings) -> None:
        self.metrics = Metrics()
        self._settings = settings
        self._contexts: list[RotatingContext] = []
        # A client that offers both is a REST client, and aiohttp has no HTTP/2. gRPC clients offer only that.
        self._tls = self._server_tls(["http/1.1", "h2"])
        self._grpc_tls = self._server_tls(["h2", "http/1.1"]) if settings.grpc_listen else None
        rest_endpoint = self._endpoint(settings.upstream, "http/1.1")
        grpc_endpoint = self._endpoint(settings.grpc_upstream or settings.upstream, "h2")
        self._folder = tempfile.TemporaryDirectory(prefix="fleetscale-")
        self._rest_upstream = RestUpstream(rest_endpoint)
        self._grpc_upstream = GrpcUpstream(grpc_endpoint, Path(self._folder.name, "upstream"))
        upstreams: dict[str, Any] = {"rest": self._rest_upstream, "grpc": self._grpc_upstream}
        self.driver = Driver(upstreams, settings.limits, settings.max_wait, self.metrics)
        self.listeners: list[Listener] = []

    @asynccontextmanager
    async def serving(self, reporter: Reporter) -> AsyncIterator[None]:
        settings = self._settings
        self.driver.cluster = reporter
        async with AsyncExitStack() as stack:
            stack.enter_context(self._folder)
            stack.push_async_callback(self._rest_upstream.close)
            stack.push_async_callback(self._grpc_upstream.close)
            await self._grpc_upstream.start()
            chores = [self._reload_certificates(), self._keep_connections_ready(), self.driver.keep_routes_fresh()]
            for work in (self._report(reporter), *chores):
                await stack.enter_async_context(in_background(work))

            rest = RestServer(self.driver, self._rest_upstream, reporter.put_demand)
            grpc = GrpcServer(self.driver, self._grpc_upstream, Path(self._folder.name))
            await rest.start(_GRACE_SECONDS)
            await grpc.start()
            stack.push_async_callback(self._finish_calls, rest, grpc)
            self._measure(rest, grpc)
            for address, tls in ((settings.listen, self._tls), (settings.grpc_listen, self._grpc_tls)):
                if address:
                    self.listeners.append(Listener(address, tls, rest.serve, grpc.serve))
            if settings.probe_listen:
                await stack.enter_async_context(listening(self._probes(), *settings.probe_listen, shutdown_seconds=0.5))
            log.info("Forwarding REST and gRPC from port %d to %s", settings.listen[1], settings.upstream)
            try:
                yield
            finally:
                log.info("Stopping: refusing %d held requests", self.driver.line.held)
                self.driver.close()
                grpc.announce_stop()
                await asyncio.sleep(settings.shutdown_delay)  # A Service takes a moment to stop sending to a pod.

    async def _finish_calls(self, rest: RestServer, grpc: GrpcServer) -> None:
        for listener in self.listeners:
            listener.stop_accepting()
        if any(listener.connections for listener in self.listeners):
            await asyncio.sleep(_LAST_REQUESTS_SECONDS)
        for listener in self.listeners:
            listener.close()
        loop = asyncio.get_running_loop()
        ends_at = loop.time() + _GRACE_SECONDS
        await asyncio.gather(rest.stop(), grpc.stop(_GRACE_SECONDS))
        await self.driver.finish(max(0, ends_at - loop.time()))

    def _server_tls(self, protocols: list[str]) -> RotatingContext | None:
        files = self._settings.tls
        if files is None:
            return None
        self._contexts.append(RotatingContext(files, partial(server_context, files, protocols)))
        return self._contexts[-1]

    def _endpoint(self, text: str, protocol: str) -> Endpoint:
        url = URL(text)
        if url.scheme == "http":
            return Endpoint(url)
        files = self._settings.upstream_tls
        name = self._settings.upstream_name
        self._contexts.append(RotatingContext(files, lambda _: client_context(files, protocol, name != "")))
        return Endpoint(url, self._contexts[-1], name or None)

    def _measure(self, rest: RestServer, grpc: GrpcServer) -> None:
        """Gives the metrics their gauges, and the driver its view of the open files."""

        def connections(grpc_weight: int) -> int:
            new = sum(listener.connections for listener in self.listeners)
            return new + rest.connections + grpc_weight * grpc.connections

        driver = self.driver
        max_held = self._settings.limits.max_held
        files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        usable = files - min(_RESERVED_FILES, files // 2)
        if usable < max_held:
            log.warning("The limit of %d open files lets it hold requests on only %d connections", files, usable)
        driver.has_room = lambda: connections(_FILES_PER_GRPC_CONNECTION) <= usable
        self.metrics.add_gauge("held_requests", lambda: driver.line.held)
        self.metrics.add_gauge("held_bytes", lambda: driver.line.held_bytes)
        self.metrics.add_gauge("held_limit", lambda: max_held)
        self.metrics.add_gauge("connections", lambda: connections(1))
        self.metrics.add_waiting(driver)

    def _probes(self) -> web.Application:
        """Readiness asks nothing of the allocator or the cluster, or their trouble would take out every replica."""

        async def healthz(_: web.Request) -> web.Response:
            return web.Response(text="ok\n")

        async def readyz(request: web.Request) -> web.Response:
            return web.Response(status=503, text="stopping\n") if self.driver.is_closed else await healthz(request)

        async def scrape(_: web.Request) -> web.Response:
            page = generate_latest(self.metrics.registry)
            return web.Response(body=page, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

        app = web.Application()
        app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", scrape)])
        return app

    async def _report(self, reporter: Reporter) -> None:
        failures = 0
        while True:
            try:
                await reporter.run()
            except ClusterError as error:
                log.warning("Can't report who waits: %s. Requests are still forwarded and held", error)
            except Exception:
                self.metrics.faults["cluster",].inc()
                log.exception("The cluster side failed. Requests are still forwarded and held")
            failures += 1
            await asyncio.sleep(backoff(failures, first=1, most=30))

    async def _keep_connections_ready(self) -> None:
        while True:
            await asyncio.sleep(_PREPARE_SECONDS)
            await self._rest_upstream.prepare_for(self.driver.held("rest"))

    async def _reload_certificates(self) -> None:
        while True:
            await asyncio.sleep(_RELOAD_SECONDS)
            for context in self._contexts:
                try:
                    context.reload()
                except OSError as error:
                    self.metrics.faults["certificates",].inc()
                    log.warning("Keeping the certificates in use: %s", error)
