"""Sends the HTTP requests of all callouts, with reused connections, a deadline, a size limit and no redirects."""

import asyncio
import os
import socket
import ssl
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple, Self

import aiohttp
from yarl import URL

from webhooks.client.errors import CalloutError
from webhooks.client.hosts import HostRules
from webhooks.plugins.pool import DEFAULT_TOTAL_MIB, PluginPool
from webhooks.tls import verify_as_go_does

MAX_REPLY_BYTES = 2**20


class Reply(NamedTuple):
    status: int
    body: bytes

    def ok(self) -> bytes:
        """Return the body, or raise CalloutError if the status is not 200."""
        if self.status != 200:
            redirect = ", and redirects are not followed" if 300 <= self.status < 400 else ""
            raise CalloutError(f"it answered with HTTP {self.status}{redirect}")
        return self.body


@lru_cache(maxsize=256)
def _trusting(certificates: str | None) -> ssl.SSLContext:
    """Return a TLS context that trusts `certificates`, or the system's if there are none.

    It is cached because aiohttp reuses a connection only for the same context.
    """
    return verify_as_go_does(ssl.create_default_context(cadata=certificates))


class Http:
    """Holds what the callouts of all autoscalers share: the connections, and the pool of Wasm plugins."""

    def __init__(self, hosts: HostRules, *, wasm_memory_mib: int = DEFAULT_TOTAL_MIB) -> None:
        self._hosts = hosts
        self.plugins = PluginPool(wasm_memory_mib)

    async def __aenter__(self) -> Self:
        # Connections are not limited, so that slow hosts can't starve others. An autoscaler makes one round at a time.
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=90, socket_factory=self._checked_socket)
        self._session = aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())
        return self

    async def __aexit__(self, *_: object) -> None:
        self.plugins.close()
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
        max_bytes: int = MAX_REPLY_BYTES,
        on_progress: Callable[[int], object] = lambda _: None,
    ) -> Reply:
        """Make a request and return its whole reply, telling `on_progress` the bytes so far. Raises CalloutError."""
        try:
            url = URL(address)
            self._hosts.check_host(url.raw_host or "")
        except ValueError:
            raise CalloutError("its address can't be read") from None
        options: dict[str, Any] = {"data": body, "headers": headers, "ssl": _trusting(certificates)}
        try:
            async with asyncio.timeout(seconds):
                try:
                    return await self._once(method, url, options, max_bytes, on_progress)
                except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError) as error:
                    if isinstance(error, aiohttp.ClientConnectorError):
                        raise
                    # The other side may have closed an idle connection just as we took it. A question can be repeated.
                    return await self._once(method, url, options, max_bytes, on_progress)
        except TimeoutError:
            raise CalloutError(f"{url.host} gave no whole reply within {seconds} s") from None
        except aiohttp.ClientConnectorError as error:
            raise CalloutError(f"can't connect to {url.host}:{url.port}: {_in_words(error.os_error)}") from None
        except (aiohttp.ClientError, ValueError) as error:  # Their text can quote the address or the reply.
            raise CalloutError(f"the exchange with {url.host} broke down ({type(error).__name__})") from None

    async def _once(
        self, method: str, url: URL, options: dict[str, Any], max_bytes: int, on_progress: Callable[[int], object]
    ) -> Reply:
        async with self._session.request(method, url, allow_redirects=False, **options) as response:
            body = bytearray()
            async for chunk in response.content.iter_chunked(2**16):
                body += chunk
                if len(body) > max_bytes:
                    raise CalloutError(f"the reply is larger than the limit of {max_bytes >> 20} MiB")
                on_progress(len(body))
            return Reply(response.status, bytes(body))


def _in_words(error: OSError) -> str:
    """Returns the system's words for a failed connection, in place of asyncio's, which quote Python's objects."""
    is_the_systems = error.errno and error.errno > 0 and not isinstance(error, ssl.SSLError)
    return os.strerror(error.errno or 0).lower() if is_the_systems else error.strerror or str(error)
