"""Calls the allocator over gRPC, through a relay that does the TLS."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import grpc

from autoscaler.gateway.keepalive import notice_dead_peer
from autoscaler.gateway.messages import Headers, Message, Reply, Result, result_of_error
from autoscaler.gateway.rare_warning import RareWarning
from autoscaler.gateway.relay import End
from autoscaler.gateway.upstream.endpoint import CALL_SECONDS, CONNECT_SECONDS, UNAVAILABLE, Endpoint

_READY = grpc.ChannelConnectivity.READY
_BROKEN = (grpc.ChannelConnectivity.TRANSIENT_FAILURE, grpc.ChannelConnectivity.SHUTDOWN)
# These belong to one connection. grpcio writes its own.
_HOP_BY_HOP = frozenset(
    {"content-length", "content-type", "date", "host", "te", "trailer", "user-agent"}
    | {"grpc-accept-encoding", "grpc-encoding", "grpc-timeout"}
)
_OPTIONS = (
    ("grpc.enable_retries", 0),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_channelz", 0),
    # The default grows to two minutes, for which an allocator that is back would stay unused.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
)


def end_to_end(metadata: Iterable[Any] | None) -> Headers:
    return tuple((name, value) for name, value in metadata or () if name not in _HOP_BY_HOP)


class GrpcUpstream:
    def __init__(self, endpoint: Endpoint, socket_path: Path) -> None:
        self._endpoint = endpoint
        self._path = socket_path
        self._warning = RareWarning(f"A gRPC connection to {endpoint.url} failed")
        self._trouble = "it closed the connection"
        self._server: asyncio.Server | None = None
        self._relays: set[asyncio.Task[None]] = set()
        authority = ("grpc.default_authority", endpoint.url.raw_authority)
        self._channel = grpc.aio.insecure_channel(f"unix:{socket_path}", (*_OPTIONS, authority))

    async def start(self) -> None:
        self._server = await asyncio.get_running_loop().create_unix_server(self._accept, self._path)

    async def close(self) -> None:
        await self._channel.close()
        if self._server:
            self._server.close()
        for relay in self._relays:
            relay.cancel()
        await asyncio.gather(*self._relays, return_exceptions=True)

    async def call(self, message: Message, timeout: float | None = None) -> Reply:
        # gRPC gives one code whether or not a call was sent. So we connect first, and know that much.
        if self._channel.get_state() is not _READY and not await self._connect():
            self._warning.log(self._trouble)
            text = f"the gateway can't reach the allocator: {self._trouble}"
            return self.error(Result.UNREACHABLE, UNAVAILABLE, text)
        method: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes] = self._channel.unary_unary(message.target)
        try:
            call = method(message.body, metadata=message.headers, timeout=min(timeout or CALL_SECONDS, CALL_SECONDS))
            body = await call
        except grpc.aio.AioRpcError as error:
            code = error.code().value[0]
            text = error.details() or ""
            headers = end_to_end(error.initial_metadata())
            return Reply(result_of_error(code, text), code, text, b"", headers, end_to_end(error.trailing_metadata()))
        headers = end_to_end(await call.initial_metadata())
        # With --http-unallocated-status-code=200, the allocator refuses with an empty answer.
        result = Result.ALLOCATED if body else Result.NONE_FREE
        return Reply(result, body=body, headers=headers, trailers=end_to_end(await call.trailing_metadata()))

    def error(self, result: Result, code: int, text: str) -> Reply:
        return Reply(result, code, text)

    async def _connect(self) -> bool:
        state = self._channel.get_state(try_to_connect=True)
        with suppress(TimeoutError):
            async with asyncio.timeout(CONNECT_SECONDS + 1):
                while state is not _READY and state not in _BROKEN:
                    await self._channel.wait_for_state_change(state)
                    state = self._channel.get_state(try_to_connect=True)
        return state is _READY

    def _accept(self) -> End:
        inner = End()
        relay = asyncio.create_task(self._relay(inner))
        self._relays.add(relay)
        relay.add_done_callback(self._relays.discard)
        return inner

    async def _relay(self, inner: End) -> None:
        url = self._endpoint.url
        tls = self._endpoint.tls
        outer = End()
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                transport, _ = await asyncio.get_running_loop().create_connection(
                    lambda: outer,
                    url.raw_host or "",
                    url.port or 0,
                    ssl=tls.current if tls else None,
                    server_hostname=self._endpoint.name if tls else None,
                )
            notice_dead_peer(transport.get_extra_info("socket"))
            inner.join(outer)
            await outer.closed
            self._trouble = str(outer.error or "it closed the connection")
        except OSError as error:
            self._trouble = str(error) or "it did not answer in time"
        finally:
            await asyncio.sleep(0)  # asyncio tells `inner` of its transport one turn after it is made.
            inner.close()
            outer.close()
