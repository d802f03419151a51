"""Serves the allocator's REST API, and PUT /demand."""

import asyncio
import re

from aiohttp import web
from aiohttp.typedefs import Handler

from autoscaler.gateway.driver import Driver, Upstream
from autoscaler.gateway.messages import Message, Reply
from autoscaler.gateway.serving.listener import client_of
from autoscaler.gateway.upstream.endpoint import MAX_MESSAGE_BYTES
from autoscaler.gateway.upstream.rest import end_to_end
from webhooks.listener import CLIENT_SECONDS, start_runner

# The allocator takes this header as a REST client's deadline.
_TIMEOUT_HEADER = "grpc-timeout"
_TIMEOUT = re.compile(r"([0-9]{1,12})([HMSmun])")
_UNITS = {"H": 3600, "M": 60, "S": 1, "m": 1e-3, "u": 1e-6, "n": 1e-9}
# The allocator never closes an idle connection. A close that crosses a request leaves its client unsure, so be slow to.
_IDLE_SECONDS = 3630


class RestServer:
    def __init__(self, driver: Driver, upstream: Upstream, put_demand: Handler) -> None:
        self._driver = driver
        self._upstream = upstream
        app = web.Application(client_max_size=MAX_MESSAGE_BYTES)
        app.router.add_post("/gameserverallocation", self._allocate)
        app.router.add_put("/demand/{namespace}/{name}", put_demand)
        app.router.add_route("*", "/{path:.*}", self._forward)
        self._app = app

    @property
    def connections(self) -> int:
        # The public list is a copy, which would take too long to make for each request.
        return len(self._runner.server._connections) if self._runner.server else 0

    async def start(self, shutdown_seconds: float) -> None:
        self._runner = await start_runner(
            self._app,
            shutdown_seconds,
            keepalive_timeout=_IDLE_SECONDS,
            handler_cancellation=True,
            auto_decompress=False,
        )

    def serve(self) -> asyncio.Protocol:
        assert self._runner.server
        return self._runner.server()

    async def stop(self) -> None:
        await self._runner.cleanup()

    async def _allocate(self, request: web.Request) -> web.Response:
        if request.transport is None:
            raise asyncio.CancelledError
        client = client_of(request.transport)
        stated = _TIMEOUT.fullmatch(request.headers.get(_TIMEOUT_HEADER, ""))
        timeout = int(stated[1]) * _UNITS[stated[2]] if stated else 0
        message = await _message(request, _TIMEOUT_HEADER if stated else "")
        return self._response(await self._driver.allocate(message, client, timeout or None))

    async def _forward(self, request: web.Request) -> web.Response:
        return self._response(await self._upstream.call(await _message(request)))

    def _response(self, reply: Reply) -> web.Response:
        headers = [(name, str(value)) for name, value in reply.headers]
        response = web.Response(status=reply.status, body=reply.body, headers=headers)
        if self._driver.is_closed:
            response.force_close()  # The client's next connection then finds another replica.
        return response


async def _message(request: web.Request, also_drop: str = "") -> Message:
    try:
        async with asyncio.timeout(None if request.content.is_eof() else CLIENT_SECONDS):
            body = await request.read()
    except TimeoutError:
        raise web.HTTPRequestTimeout from None
    headers = end_to_end(request.headers.items(), also_drop)
    return Message("rest", request.method, request.rel_url.raw_path_qs, headers, body, request.remote or "")
