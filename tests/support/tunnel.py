"""A stand-in for a company's HTTP proxy. Whatever host is asked for, it connects to a port on loopback."""

import asyncio
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

from autoscaler.sandbox.process import LOOPBACK


async def _copy(reader, writer):
    with suppress(OSError):
        while chunk := await reader.read(2**16):
            writer.write(chunk)
    writer.close()


@asynccontextmanager
async def tunnel_to(port, path=None):
    """Yields a record with the proxy's `address`, the `heads` of the requests that it got, and its `status`.

    Its `ports` may give a host a port of its own. With a `path`, it listens there on a Unix socket.
    """
    tunnel = SimpleNamespace(heads=[], status=200, ports={})

    async def serve(reader, writer):
        tunnel.heads.append(head := (await reader.readuntil(b"\r\n\r\n")).decode())
        host = head.split()[1].partition(":")[0]
        from_server, to_server = await asyncio.open_connection(LOOPBACK, tunnel.ports.get(host, port))
        if head.startswith("CONNECT"):
            writer.write(f"HTTP/1.1 {tunnel.status} Tunnel\r\n\r\n".encode())
        else:
            to_server.write(head.encode())
        await asyncio.gather(_copy(reader, to_server), _copy(from_server, writer))

    server = await (asyncio.start_unix_server(serve, path) if path else asyncio.start_server(serve, LOOPBACK, 0))
    tunnel.address = str(path or f"{LOOPBACK}:{server.sockets[0].getsockname()[1]}")
    try:
        yield tunnel
    finally:
        server.close()
