"""The one HTTP client behind every callout: reused connections, a deadline, a size limit and no redirects."""

import asyncio
import socket
import ssl
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple, Self

import aiohttp
from yarl import URL

from webhooks.errors import CalloutError
from webhooks.hosts import HostRules
from webhooks.tls import verify_as_go_does

MOST_REPLY_BYTES = 2**20


class Reply(NamedTuple):
    status: int
    body: bytes

    def ok(self) -> bytes:
        if self.status != 200:
            redirect = ", and redirects are not followed" if 300 <= self.status < 400 else ""
            raise CalloutError(f"it answered with HTTP {self.status}{redirect}")
        return self.body


@lru_cache(maxsize=256)
def _trusting(certificates: str | None) -> ssl.SSLContext:
    """Cached, since connections are pooled by context and a new one each time would never reuse any."""
    return verify_as_go_does(ssl.create_default_context(cadata=certificates))


class Http:
    def __init__(self, hosts: HostRules) -> None:
        self._hosts = hosts

    async def __aenter__(self) -> Self:
        # No limit on connections, so that slow hosts can't starve others. Each autoscaler makes one round at a time.
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=90, socket_factory=self._checked_socket)
        self._session = aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    def _checked_socket(self, address_info: tuple[Any, ...]) -> socket.socket:
        family, kind, protocol, _, address = address_info
        self._hosts.check_address(address[0])
        return socket.socket(family, kind, protocol)

    async def send(
        self,
        method: str,
        address: str,
        *,
        seconds: float,
        certificates: str | None = None,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        most_bytes: int = MOST_REPLY_BYTES,
    ) -> Reply:
        """Raises CalloutError."""
        try:
            url = URL(address)
            self._hosts.check_host(url.raw_host or "")
        except ValueError:
            raise CalloutError("its address can't be read") from None
        options: dict[str, Any] = {"data": body, "headers": headers, "ssl": _trusting(certificates)}
        try:
            async with asyncio.timeout(seconds):
                try:
                    return await self._once(method, url, options, most_bytes)
                except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError) as error:
                    if isinstance(error, aiohttp.ClientConnectorError):
                        raise
                    # The other side may have closed an idle connection just as we took it. A question can be repeated.
                    return await self._once(method, url, options, most_bytes)
        except TimeoutError:
            raise CalloutError(f"{url.host} gave no whole reply within {seconds} s") from None
        except aiohttp.ClientConnectorError as error:
            raise CalloutError(f"can't connect to {url.host}:{url.port}: {error.os_error}") from None
        except (aiohttp.ClientError, ValueError) as error:  # Their text can quote the address or the reply.
            raise CalloutError(f"the exchange with {url.host} broke down ({type(error).__name__})") from None

    async def _once(self, method: str, url: URL, options: dict[str, Any], most_bytes: int) -> Reply:
        async with self._session.request(method, url, allow_redirects=False, **options) as response:
            body = bytearray()
            async for chunk in response.content.iter_chunked(2**16):
                body += chunk
                if len(body) > most_bytes:
                    raise CalloutError(f"the reply is larger than the limit of {most_bytes >> 20} MiB")
            return Reply(response.status, bytes(body))
