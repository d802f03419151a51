"""A connection that fails is told in plain words, whatever is at the other end."""

import asyncio

import pytest

from autoscaler.history.client import Unreachable, at_url
from autoscaler.sandbox.process import LOOPBACK, free_ports


@pytest.mark.parametrize(
    ("scheme", "reply", "words"),
    [
        ("http", None, "connection refused"),
        ("http", b"", "the connection ended before the answer did"),
        ("http", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{", "the connection ended before the answer did"),
        ("http", b"SSH-2.0\r\n\r\n", "its answer is not valid HTTP"),
        ("https", b"HTTP/1.1 400 Bad Request\r\n\r\n", "TLS failed: [a-z ]+"),
    ],
)
async def test_no_cause_quotes_python(scheme, reply, words):
    async def answer(reader, writer):
        await reader.read(4096)
        writer.write(reply)
        writer.close()

    async with await asyncio.start_server(answer, LOOPBACK, 0) as server:
        port = free_ports(1)[0] if reply is None else server.sockets[0].getsockname()[1]
        async with at_url(f"{scheme}://{LOOPBACK}:{port}") as controllers:
            with pytest.raises(Unreachable, match=f":{port}: {words}$"):
                await controllers.overview(None)
