"""Slow and broken clients, against both the webhook server and the probes."""

import asyncio
import logging
import socket
import ssl
import sys
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from types import SimpleNamespace

import aiohttp
import psutil
import pytest
import trustme

from autoscaler.sandbox.process import LOOPBACK, free_ports
from autoscaler.server.probes import serve_probes
from tests.support.cluster import eventually
from webhooks.listener import CLIENT_SECONDS
from webhooks.server import serving

GET = b"GET /healthz HTTP/1.1\r\nHost: a\r\n"
POST = b"POST /scale HTTP/1.1\r\nHost: a\r\n"


async def failing_policy(request):
    raise ConnectionError("a bug of ours")


async def large_page():
    return bytes(2**24)


def webhook_server(port, tls=None):
    return serving(failing_policy, LOOPBACK, port, tls)


def probes(port):
    return serve_probes(SimpleNamespace(caches=[]), LOOPBACK, port, large_page)


@asynccontextmanager
async def sending(port, data, tls=None):
    reader, writer = await asyncio.open_connection(LOOPBACK, port, ssl=tls)
    writer.write(data)
    try:
        yield reader, writer
    finally:
        writer.transport.abort()


def warnings_in(caplog):
    return [record for record in caplog.records if record.levelno >= logging.WARNING]


async def test_a_client_that_stalls_at_any_step_is_dropped(tmp_path, caplog, monkeypatch):
    assert CLIENT_SECONDS < 30
    for module in ("listener", "server"):
        monkeypatch.setattr(f"webhooks.{module}.CLIENT_SECONDS", 2)
    (plain, secure, probe), authority, pair = free_ports(3), trustme.CA(), tmp_path / "pair.pem"
    authority.issue_cert(LOOPBACK).private_key_and_cert_chain_pem.write_to_path(pair)
    authority.configure_trust(trust := ssl.create_default_context())
    stalls = {"silent": b"", "half a header": GET + b"Acc", "idle after a reply": GET + b"\r\n"}
    clients = {f"{name}, port {port}": (port, data) for name, data in stalls.items() for port in (plain, probe)}
    clients |= {f"half a header, client {number}": (plain, GET + b"Acc") for number in range(100)}
    clients |= {
        "half a body": (plain, POST + b"Content-Length: 9\r\n\r\n{"),
        "half a body that nobody reads": (probe, GET + b"Content-Length: 9\r\n\r\n{"),
        "half a handshake": (secure, b"\x16\x03\x01"),
        "half a header after a handshake": (secure, GET + b"Acc", trust),
    }

    async def until_dropped(reader):
        with suppress(ConnectionError):
            await reader.read()

    async def drip(reader, writer):
        while not (reader.at_eof() or writer.is_closing()):
            writer.write(b"a")
            await asyncio.sleep(0.5)

    async def still_served():
        return [each for each in psutil.Process().net_connections() if each.laddr.port == probe and each.raddr]

    async with webhook_server(plain), webhook_server(secure, (pair, pair)), probes(probe), AsyncExitStack() as stack:
        waits = {}
        for name, client in clients.items():
            reader, _ = await stack.enter_async_context(sending(*client))
            waits[name] = asyncio.create_task(until_dropped(reader))
        waits["a byte at a time"] = asyncio.create_task(drip(*await stack.enter_async_context(sending(plain, GET))))
        never_reads = stack.enter_context(socket.create_connection((LOOPBACK, probe)))
        never_reads.sendall(b"GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n")

        await asyncio.wait(waits.values(), timeout=10)
        assert [name for name, wait in waits.items() if not wait.done()] == []
        if sys.platform == "linux":
            await eventually(still_served, [], seconds=10)
    assert [record.getMessage() for record in warnings_in(caplog)] == [
        f"Broken HTTP request from {LOOPBACK}: its body never finished"
    ]


@pytest.mark.parametrize("server", [webhook_server, probes])
@pytest.mark.parametrize(
    "data",
    [
        pytest.param(b"not http\r\n\r\n", id="method"),
        pytest.param(b"GET / HTTP/9\x1b[2J\r\n\r\n", id="version"),
        pytest.param(GET + b"%s\x1b\xff: a\r\n\r\n", id="header"),
        pytest.param(GET + b"A: " + b"a" * 9000 + b"\r\n\r\n", id="long header"),
        pytest.param(POST + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n", id="chunk"),
        pytest.param(POST + b"Content-Encoding: gzip\r\nContent-Length: 4\r\n\r\nabcd", id="encoding"),
        pytest.param(GET + b"Expect: \xff\r\n\r\n", id="expectation"),
        pytest.param(b"GET http://xn--a/ HTTP/1.1\r\nHost: a\r\n\r\n", id="host"),
    ],
)
async def test_broken_http_is_dropped_with_one_plain_line_in_the_log(server, data, caplog):
    (port,) = free_ports(1)
    async with server(port), sending(port, data) as (reader, _):
        await asyncio.wait_for(reader.read(), 10)
    (record,) = warnings_in(caplog)
    assert not record.exc_info
    assert record.getMessage().startswith("Broken HTTP request from ")
    assert record.getMessage().isprintable()
    assert len(record.getMessage()) < 300


async def test_a_client_that_leaves_in_the_middle_of_its_body_gets_one_line(caplog):
    async def tracebacks():
        return [bool(record.exc_info) for record in warnings_in(caplog)]

    (port,) = free_ports(1)
    async with webhook_server(port):
        async with sending(port, POST + b"Expect: 100-continue\r\nContent-Length: 9\r\n\r\n") as (reader, _):
            assert b"100 Continue" in await reader.readline()
        await eventually(tracebacks, [False], seconds=10)


async def test_an_error_in_a_policy_keeps_its_traceback(caplog):
    (port,), request = free_ports(1), {"uid": "u", "name": "game", "namespace": "ns"}
    async with webhook_server(port), aiohttp.ClientSession() as session:
        assert (await session.post(f"http://{LOOPBACK}:{port}/scale", json={"request": request})).status == 500
    (record,) = warnings_in(caplog)
    assert str(record.exc_info[1]) == "a bug of ours"
