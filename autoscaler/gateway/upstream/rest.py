"""Calls the allocator over REST."""

import asyncio
import json
import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import aiohttp
from yarl import URL

from autoscaler.gateway.keepalive import notice_dead_peer
from autoscaler.gateway.messages import Headers, Message, Reply, Result, result_of_error
from autoscaler.gateway.rare_warning import RareWarning
from autoscaler.gateway.upstream.endpoint import CALL_SECONDS, CONNECT_SECONDS, UNAVAILABLE, Endpoint

# These describe one connection, or one body's framing, so they end at the gateway.
_HOP_BY_HOP = frozenset(
    {"connection", "content-length", "expect", "host", "keep-alive", "proxy-authenticate", "proxy-authorization"}
    | {"te", "trailer", "transfer-encoding", "upgrade", "http2-settings"}
)
# The HTTP status of each gRPC code, from 0 on.
_STATUSES = (200, 499, 500, 400, 504, 404, 409, 403, 429, 400, 409, 400, 501, 500, 503, 500, 401)
# Shorter than the minute after which many proxies close an idle connection, perhaps just as it is used.
_IDLE_SECONDS = 50
_MAX_READY_CONNECTIONS = 100
_NEW_CONNECTIONS_AT_ONCE = 20
# In TLS 1.3, a client learns that its certificate was refused only after it has sent its request, which goes unread.
_CERTIFICATE_ALERT = re.compile(r"_ALERT_(\w*CERTIFICATE|UNKNOWN_CA)")
_NO_NAME = re.compile(rb'"gameServerName": *""')


def end_to_end(headers: Iterable[tuple[str, str]], also_drop: str = "") -> Headers:
    pairs = [(name.lower(), name, value) for name, value in headers]
    named = {word.strip().lower() for lower, _, value in pairs if lower == "connection" for word in value.split(",")}
    named.add(also_drop)
    return tuple((name, value) for lower, name, value in pairs if lower not in _HOP_BY_HOP and lower not in named)


def _new_socket(address: Any) -> socket.socket:
    connection = socket.socket(*address[:3])
    notice_dead_peer(connection)
    return connection


class RestUpstream:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._base = str(endpoint.url).rstrip("/")
        self._warning = RareWarning(f"A call to {self._base} failed")
        self._ready = 0
        self._connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS, socket_factory=_new_socket)
        # aiohttp repeats a request on a connection that turns out to be closed, but never a POST.
        self._session = aiohttp.ClientSession(
            connector=self._connector,
            timeout=aiohttp.ClientTimeout(total=CALL_SECONDS, connect=CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        )

    async def close(self) -> None:
        await self._session.close()

    async def prepare_for(self, calls: int) -> None:
        """Opens connections for a line, a few more each time.

        Each call in flight needs one. Handshakes at the moment when many servers come would miss the allocator's batch,
        and calls that found a connection would pass those that did not.
        """
        self._ready = min(calls, self._ready + _NEW_CONNECTIONS_AT_ONCE, _MAX_READY_CONNECTIONS)
        tls = self._endpoint.tls
        request = aiohttp.ClientRequest(
            "POST", self._endpoint.url, ssl=tls.current if tls else True, server_hostname=self._endpoint.name
        )

        async def borrow() -> None:
            with suppress(aiohttp.ClientError, OSError):  # A real call reports the trouble.
                connection = await self._connector.connect(request, [], self._session.timeout)
                try:
                    await asyncio.sleep(0)  # Meanwhile the others take theirs, and open those that are lacking.
                finally:
                    connection.release()

        await asyncio.gather(*(borrow() for _ in range(self._ready)))

    async def call(self, message: Message, timeout: float | None = None) -> Reply:
        tls = self._endpoint.tls
        headers = [(name, str(value)) for name, value in message.headers]
        if timeout is not None:
            headers.append(("Grpc-Timeout", f"{min(int(timeout * 1000), 99_999_999)}m"))
        try:
            async with self._session.request(
                message.method,
                URL(self._base + message.target, encoded=True),
                headers=headers,
                data=message.body or None,
                allow_redirects=False,
                ssl=tls.current if tls else True,
                server_hostname=self._endpoint.name,
            ) as response:
                body = await response.read()
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            self._warning.log(error)
            return self.error(Result.UNREACHABLE, UNAVAILABLE, f"the gateway can't reach the allocator: {error}")
        except (aiohttp.ClientError, OSError, ValueError) as error:
            self._warning.log(error)
            cause = str(error) or type(error).__name__
            if isinstance(error, OSError) and _CERTIFICATE_ALERT.search(cause):
                text = f"the allocator refuses the gateway's client certificate: {cause}"
                return self.error(Result.UNREACHABLE, UNAVAILABLE, text)
            return self.error(Result.FAILED, UNAVAILABLE, f"the allocator did not answer the gateway: {cause}")
        # aiohttp has undone any compression by a proxy, so that a refusal can be recognised.
        returned = end_to_end(response.headers.items(), also_drop="content-encoding")
        if response.status == 200:
            result = Result.NONE_FREE if _names_no_server(body) else Result.ALLOCATED
            return Reply(result, body=body, headers=returned, status=200)
        code, text = _error_in(body)
        return Reply(result_of_error(code, text), code, text, body, returned, status=response.status)

    def error(self, result: Result, code: int, text: str) -> Reply:
        body = json.dumps({"code": code, "message": text, "details": []} if code else {"gameServerName": ""}).encode()
        status = _STATUSES[code] if 0 <= code < len(_STATUSES) else 500
        return Reply(result, code, text, body, (("Content-Type", "application/json"),), status=status)


def _names_no_server(body: bytes) -> bool:
    """Returns whether this is the refusal of an allocator with --http-unallocated-status-code=200."""
    try:
        return bool(_NO_NAME.search(body)) and json.loads(body)["gameServerName"] == ""
    except (ValueError, TypeError, KeyError):
        return False


def _error_in(body: bytes) -> tuple[int, str]:
    try:
        error = json.loads(body)
        return int(error["code"]), str(error["message"])
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        return 0, ""
