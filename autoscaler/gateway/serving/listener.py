"""Accepts connections, and hands each to the server of its protocol."""

import asyncio
import hashlib
import socket
from collections.abc import Callable
from typing import cast

from autoscaler.gateway.certificates import RotatingContext
from autoscaler.gateway.keepalive import notice_dead_peer
from autoscaler.gateway.rare_warning import RareWarning
from webhooks.listener import CLIENT_SECONDS

# How an HTTP/2 connection begins. No HTTP/1 method does.
_HTTP2 = b"PRI "
_BACKLOG = 4096
_ACCEPTS_PER_TURN = 16
# A client's pool may open a connection well before it has a use for it.
_SILENT_SECONDS = 300
_CLOSE_SECONDS = 2

# Returns the protocol that takes over a connection.
Serve = Callable[[], asyncio.Protocol]


def client_of(transport: asyncio.BaseTransport) -> bytes:
    """Returns what a client keeps from one connection to the next: its certificate or, with none, its address."""
    tls = transport.get_extra_info("ssl_object")
    certificate = tls.getpeercert(binary_form=True) if tls else None
    if certificate:
        return hashlib.sha256(certificate).digest()
    return address_of(transport).encode()


def address_of(transport: asyncio.BaseTransport) -> str:
    return str((transport.get_extra_info("peername") or [""])[0])


def bound_sockets(host: str, port: int) -> list[socket.socket]:
    if not host and socket.has_dualstack_ipv6():
        return [socket.create_server(("", port), family=socket.AF_INET6, backlog=_BACKLOG, dualstack_ipv6=True)]
    found = socket.getaddrinfo(host or "0.0.0.0", port, type=socket.SOCK_STREAM)
    addresses = dict.fromkeys((family, address) for family, _, _, _, address in found)
    return [socket.create_server(address, family=family, backlog=_BACKLOG) for family, address in addresses]


class _FirstBytes(asyncio.Protocol):
    """Has a connection until it shows its protocol."""

    def __init__(self, rest: Serve, grpc: Serve, silent: set[asyncio.Transport]) -> None:
        self._rest = rest
        self._grpc = grpc
        self._silent = silent
        self._data = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        # asyncio keeps a decoded copy of the client's certificate, which takes 2 KB and which nothing reads.
        (transport.get_extra_info("peercert") or {}).clear()
        self._silent.add(self._transport)
        self._timer = asyncio.get_running_loop().call_later(_SILENT_SECONDS, self._transport.abort)

    def data_received(self, data: bytes) -> None:
        self._data += data
        if len(self._data) >= len(_HTTP2):
            self._let_go()
            protocol = self._grpc() if self._data.startswith(_HTTP2) else self._rest()
            self._transport.set_protocol(protocol)
            protocol.connection_made(self._transport)
            protocol.data_received(self._data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._let_go()

    def _let_go(self) -> None:
        self._timer.cancel()
        self._silent.discard(self._transport)


class Listener:
    """asyncio's own server would keep one TLS context for ever, and say nothing of a client that it refuses."""

    def __init__(self, address: tuple[str, int], tls: RotatingContext | None, rest: Serve, grpc: Serve) -> None:
        self._loop = asyncio.get_running_loop()
        self._tls = tls
        self._silent: set[asyncio.Transport] = set()
        self._first_bytes = lambda: _FirstBytes(rest, grpc, self._silent)
        self._handshakes: set[asyncio.Task[None]] = set()
        self._refused = RareWarning("Refused a client's TLS connection")
        self._full = RareWarning("Can't accept a connection")
        self.sockets = bound_sockets(*address)
        for listening in self.sockets:
            listening.setblocking(False)
            self._listen(listening)

    @property
    def connections(self) -> int:
        """Counts those that have not been handed on yet."""
        return len(self._handshakes) + len(self._silent)

    def stop_accepting(self) -> None:
        for listening in self.sockets:
            self._accept(listening, _BACKLOG)  # Closing it would reset those that the kernel has accepted for us.
            self._loop.remove_reader(listening)
            listening.close()
        self.sockets = []

    def close(self) -> None:
        self.stop_accepting()
        for handshake in self._handshakes:
            handshake.cancel()
        for transport in list(self._silent):
            transport.abort()

    def _listen(self, listening: socket.socket) -> None:
        if listening in self.sockets:
            self._loop.add_reader(listening, self._accept, listening, _ACCEPTS_PER_TURN)

    def _accept(self, listening: socket.socket, most: int) -> None:
        for _ in range(most):
            try:
                connection, address = listening.accept()
            except (BlockingIOError, ConnectionAbortedError):
                return
            except OSError as error:  # Most likely there is no file left.
                self._full.log(error)
                self._loop.remove_reader(listening)
                self._loop.call_later(0.1, self._listen, listening)
                return
            handshake = self._loop.create_task(self._shake_hands(connection, address[0]))
            self._handshakes.add(handshake)
            handshake.add_done_callback(self._handshakes.discard)

    async def _shake_hands(self, connection: socket.socket, host: str) -> None:
        tls = self._tls
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            notice_dead_peer(connection)
            await self._loop.connect_accepted_socket(
                self._first_bytes,
                connection,
                ssl=tls.current if tls else None,
                ssl_handshake_timeout=CLIENT_SECONDS if tls else None,
                ssl_shutdown_timeout=_CLOSE_SECONDS if tls else None,
            )
        except OSError as error:
            connection.close()
            if not isinstance(error, ConnectionResetError):  # That is how a load balancer checks a port.
                self._refused.log(f"{host}: {error}")
