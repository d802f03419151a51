"""Serves the allocator's gRPC API, and gRPC's health check."""

import asyncio
import itertools
import logging
import socket
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from typing import Any

import grpc

from autoscaler.gateway.driver import Driver, Upstream
from autoscaler.gateway.messages import Message, Reply, Result
from autoscaler.gateway.rare_warning import RareWarning
from autoscaler.gateway.relay import End
from autoscaler.gateway.schema import HealthRequest, HealthResponse
from autoscaler.gateway.serving.goaway import ServerEnd
from autoscaler.gateway.serving.listener import address_of, client_of
from autoscaler.gateway.upstream.grpc import end_to_end

_ALLOCATE = "/allocation.AllocationService/Allocate"
_HEALTH = "/grpc.health.v1.Health/"
_SERVING = 1
_NOT_SERVING = 2
_UNKNOWN_SERVICE = 3
_CODES = {code.value[0]: code for code in grpc.StatusCode}
_UNLIMITED = 2**31 - 1
_OPTIONS = (
    # A client may ping as often as it likes. The default would hang up on pings that the allocator allows.
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_ping_strikes", 0),
    # One connection may carry a matchmaker's whole line. By default, calls are dropped once 1,000 await their handlers.
    ("grpc.max_concurrent_streams", _UNLIMITED),
    ("grpc.server.max_pending_requests", _UNLIMITED),
    ("grpc.server.max_pending_requests_hard_limit", _UNLIMITED),
    ("grpc.enable_channelz", 0),
)
_FLUSH_SECONDS = 3
# When no call has come for this long after GOAWAY, the clients have seen it.
_QUIET_SECONDS = 1
# A client's deadline passes before our copy of it does. A server sent later than this is better kept for the retry.
_TRAVEL_SECONDS = 0.02

Context = grpc.aio.ServicerContext[bytes, bytes]


class GrpcServer(grpc.GenericRpcHandler):
    def __init__(self, driver: Driver, upstream: Upstream, folder: Path) -> None:
        self._driver = driver
        self._upstream = upstream
        self._folder = folder
        self._path = str(folder / "server")
        self._calls = 0
        self._numbers = itertools.count()
        self._relays: dict[asyncio.Task[None], ServerEnd] = {}
        # Each client and its address, by the name of the relay's socket, which grpcio gives as the peer.
        self._clients: dict[str, tuple[bytes, str]] = {}
        self._stopping = asyncio.Event()
        self._warning = RareWarning("Can't serve a gRPC connection")
        self._handlers: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
            # A stream of one message is the same on the wire, and lets us see whether the message could be written.
            _ALLOCATE: grpc.unary_stream_rpc_method_handler(self._allocate),
            f"{_HEALTH}Check": grpc.unary_unary_rpc_method_handler(self._check, HealthRequest.FromString),
            f"{_HEALTH}Watch": grpc.unary_stream_rpc_method_handler(self._watch, HealthRequest.FromString),
        }
        self._server = grpc.aio.server(handlers=[self], options=_OPTIONS)
        self._server.add_insecure_port(f"unix:{self._path}")

    @property
    def connections(self) -> int:
        return len(self._relays)

    async def start(self) -> None:
        logging.getLogger("grpc._cython.cygrpc").addFilter(_is_not_a_hang_up)
        await self._server.start()

    def announce_stop(self) -> None:
        self._stopping.set()

    async def stop(self, grace: float) -> None:
        self.announce_stop()
        for inner in self._relays.values():
            inner.send_client_away()
        seen = None
        while self._relays and seen != self._calls and grace > _QUIET_SECONDS:
            seen = self._calls
            await asyncio.wait(self._relays, timeout=_QUIET_SECONDS)
            grace -= _QUIET_SECONDS
        await self._server.stop(grace)
        if self._relays:  # The last answers are still on their way through them.
            await asyncio.wait(self._relays, timeout=_FLUSH_SECONDS)

    def service(self, handler_call_details: grpc.HandlerCallDetails) -> "grpc.RpcMethodHandler[Any, Any]":
        self._calls += 1
        method = handler_call_details.method
        return self._handlers.get(method) or grpc.unary_stream_rpc_method_handler(partial(self._forward, method))

    def serve(self) -> asyncio.Protocol:
        outer = End()
        inner = ServerEnd()
        relay = asyncio.create_task(self._relay(outer, inner))
        self._relays[relay] = inner
        relay.add_done_callback(self._relays.pop)
        return outer

    async def _relay(self, outer: End, inner: End) -> None:
        assert outer.transport
        path = self._folder / str(next(self._numbers))
        self._clients[path.name] = client_of(outer.transport), address_of(outer.transport)
        try:
            await asyncio.get_running_loop().create_unix_connection(lambda: inner, sock=await self._connect_from(path))
            outer.join(inner)
            await outer.closed
        except OSError as error:
            self._warning.log(error)
        finally:
            del self._clients[path.name]
            inner.close()
            outer.close()

    async def _connect_from(self, path: Path) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.setblocking(False)
            connection.bind(str(path))
            path.unlink()
            while True:
                try:
                    connection.connect(self._path)
                    return connection
                except BlockingIOError:  # A Unix socket says so when the server's backlog is full.
                    await asyncio.sleep(0.01)
        except BaseException:
            connection.close()
            raise

    async def _allocate(self, body: bytes, context: Context) -> None:
        peer = self._clients.get(context.peer().rpartition("/")[2])
        if peer is None:
            await context.abort(grpc.StatusCode.CANCELLED, "the connection has closed")
        client, address = peer
        message = Message("grpc", "POST", _ALLOCATE, end_to_end(context.invocation_metadata()), body, address)
        await self._driver.allocate(message, client, context.time_remaining(), partial(_send, context))

    async def _forward(self, method: str, body: bytes, context: Context) -> None:
        message = Message("grpc", "POST", method, end_to_end(context.invocation_metadata()), body)
        await _send(context, await self._upstream.call(message, context.time_remaining()))

    async def _check(self, request: Any, context: Context) -> bytes:
        if request.service:
            await context.abort(grpc.StatusCode.NOT_FOUND, "unknown service")
        return _health(_NOT_SERVING if self._stopping.is_set() else _SERVING)

    async def _watch(self, request: Any, _: Context) -> AsyncIterator[bytes]:
        if not self._stopping.is_set():
            yield _health(_UNKNOWN_SERVICE if request.service else _SERVING)
            await self._stopping.wait()
        yield _health(_NOT_SERVING)


def _health(status: int) -> bytes:
    data: bytes = HealthResponse(status=status).SerializeToString()
    return data


async def _send(context: Context, reply: Reply) -> None:
    """Raises if the reply can't reach the client."""
    remaining = context.time_remaining()
    if reply.result is Result.ALLOCATED and remaining is not None and remaining < _TRAVEL_SECONDS:
        await context.abort(grpc.StatusCode.DEADLINE_EXCEEDED, "Deadline Exceeded")
    if reply.headers:
        await context.send_initial_metadata(reply.headers)
    if reply.trailers:
        context.set_trailing_metadata(reply.trailers)
    if reply.code:
        context.set_code(_CODES.get(reply.code, grpc.StatusCode.UNKNOWN))
        context.set_details(reply.text)
    else:
        await context.write(reply.body)


def _is_not_a_hang_up(record: logging.LogRecord) -> bool:
    """grpcio logs a traceback when it can't write to a call that has just been cancelled."""
    return not str(record.msg).startswith("ExecuteBatchError raised in core")
