"""Copies bytes between two connections.

grpcio can't share a port with REST, and its TLS can't accept the certificates that Agones makes, which have no name. So
it speaks plain text on Unix sockets in a private folder, and a relay joins each of those to a connection of ours.
"""

import asyncio
from typing import cast


class End(asyncio.Protocol):
    """One side of a relay. Either side's closing, or being slow to read, is passed on to the other."""

    def __init__(self) -> None:
        self.closed: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.transport: asyncio.Transport | None = None
        self.error: Exception | None = None
        self._other: asyncio.Transport | None = None
        self._early = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def join(self, other: "End") -> None:
        for source, target in ((self, other), (other, self)):
            assert source.transport
            assert target.transport
            source._other = target.transport
            if source.closed.done():
                target.close()
            elif not target.closed.done():
                target.transport.write(source._early)
                source.transport.resume_reading()
            source._early = b""

    def close(self) -> None:
        if self.transport and not self.transport.is_closing():
            self.transport.close()

    def data_received(self, data: bytes) -> None:
        if self._other is None:
            assert self.transport
            self._early += data
            self.transport.pause_reading()
        elif not self._other.is_closing():
            self._other.write(data)

    def pause_writing(self) -> None:
        if self._other and not self._other.is_closing():
            self._other.pause_reading()

    def resume_writing(self) -> None:
        if self._other and not self._other.is_closing():
            self._other.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self.error = exc
        if not self.closed.done():
            self.closed.set_result(None)
        if self._other and not self._other.is_closing():
            self._other.close()
