"""Sends requests to the API server through the `kubernetes` library's transport, and keeps the credentials fresh."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Self

import aiohttp
from kubernetes.aio.client.rest import RESTClientObject
from multidict import CIMultiDict
from yarl import URL

from autoscaler.kube.backoff import backoff
from autoscaler.kube.credentials import SERVICE_ACCOUNT, ClusterConfig, Credentials
from autoscaler.kube.resources import ClusterError
from webhooks.tls import verify_as_go_does

__all__ = ["REFRESH_SECONDS", "SERVICE_ACCOUNT", "Connection", "Credentials"]

log = logging.getLogger(__name__)
REFRESH_SECONDS = 60.0
# A burst of 401s shares one refresh, since an exec plugin may be slow or prompt for a login.
_MIN_REFRESH_GAP_SECONDS = 1.0
# An exec plugin that hangs is stopped after this long, so that it can be tried again.
_REFRESH_TIMEOUT_SECONDS = 30.0
# How long the other end of a WebSocket gets to confirm its closing.
_CLOSE_SECONDS = 0.2


class Connection:
    """Sends requests with credentials that are read again every minute, and whenever one is refused.

    If reading them fails, the old ones stay in use, and it is tried again after a second, then less and less often.
    """

    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._refreshing: asyncio.Task[None] | None = None
        self._refreshed_at = 0.0
        self._failures = 0

    async def __aenter__(self) -> Self:
        self._config = await self._credentials.load()
        self.host = str(self._config.host)
        # The proxy is already chosen. Left to itself, aiohttp would choose by other rules, and log in from ~/.netrc.
        self._config.client_session_kwargs = {"trust_env": False}
        # Callers limit their requests for each namespace. A limit here would let slow namespaces hold up the rest.
        self._config.connection_pool_maxsize = 0
        try:
            self._transport = RESTClientObject(self._config)
        except OSError as error:
            raise ClusterError(f"can't load the certificates for {self.host}: {error}") from None
        verify_as_go_does(self._transport.ssl_context)
        self._refresher = asyncio.create_task(self._refresh_periodically())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._refresher.cancel()
        if self._refreshing:
            self._refreshing.cancel()
        await self._transport.close()

    @property
    def authorization(self) -> str:
        return self._config.authorization

    async def send(
        self, method: str, path: str, *, body: Any, content_type: str, timeout: aiohttp.ClientTimeout
    ) -> aiohttp.ClientResponse:
        async def attempt() -> aiohttp.ClientResponse:
            headers = self._headers()
            headers.update({"Accept": "application/json", "Content-Type": content_type})
            try:
                reply = await self._transport.request(method, self.host + path, headers, body, None, timeout)
            except aiohttp.ClientHttpProxyError as error:
                raise self._proxy_refusal(error) from None
            response: aiohttp.ClientResponse = reply.response
            return response

        response = await attempt()
        if response.status != 401:
            return response
        response.close()
        await self._refresh()
        return await attempt()

    @asynccontextmanager
    async def websocket(self, path: str, protocol: str) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        """Opens a WebSocket, which the library's transport can't. Raises aiohttp's errors, as `send` does."""
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(sock_connect=5)) as session:

            async def attempt() -> aiohttp.ClientWebSocketResponse:
                try:
                    return await session.ws_connect(
                        self.host + path,
                        protocols=[protocol],
                        headers=self._headers(),
                        proxy=self._transport.proxy,
                        ssl=self._transport.ssl_context,
                        server_hostname=self._config.tls_server_name,
                        timeout=aiohttp.ClientWSTimeout(ws_close=_CLOSE_SECONDS),
                    )
                except aiohttp.ClientHttpProxyError as error:
                    raise self._proxy_refusal(error) from None

            try:
                socket = await attempt()
            except aiohttp.WSServerHandshakeError as error:
                if error.status != 401:
                    raise
                await self._refresh()
                socket = await attempt()
            async with socket:
                yield socket

    def _headers(self) -> CIMultiDict[str]:
        headers = CIMultiDict(self._config.impersonation)
        headers["User-Agent"] = "fleetscale"
        if self._config.authorization:
            headers["Authorization"] = self._config.authorization
        return headers

    def _proxy_refusal(self, error: aiohttp.ClientHttpProxyError) -> ClusterError:
        """Leaves out the error's own text, which may quote the proxy's password."""
        proxy = URL(self._transport.proxy or "").host_port_subcomponent
        return ClusterError(f"can't reach {self.host}: the proxy {proxy} answers HTTP {error.status}")

    async def _refresh_periodically(self) -> None:
        while True:
            retry = backoff(self._failures, first=1, most=REFRESH_SECONDS / 4)
            await asyncio.sleep(retry if self._failures else REFRESH_SECONDS)
            await self._refresh()

    async def _refresh(self) -> None:
        """Wait for the refresh that is under way, or start one. It goes on even if the caller gives up."""
        if self._refreshing is None or self._refreshing.done():
            if time.monotonic() - self._refreshed_at < _MIN_REFRESH_GAP_SECONDS:
                return
            self._refreshing = asyncio.create_task(self._reload())
        await asyncio.shield(self._refreshing)

    async def _reload(self) -> None:
        try:
            async with asyncio.timeout(_REFRESH_TIMEOUT_SECONDS):
                self._adopt(await self._credentials.load())
            self._failures = 0
        except (ClusterError, OSError) as error:
            self._failures += 1
            log.warning("Keeping the old credentials: %s", str(error) or "the exec plugin gave no answer in time")
        self._refreshed_at = time.monotonic()

    def _adopt(self, fresh: ClusterConfig) -> None:
        """Uses newly loaded credentials, unless they are for another server or are empty."""
        if fresh.host != self.host:
            raise ClusterError(f"the context now names another server, {fresh.host}")
        if self._config.authorization and not (fresh.authorization or fresh.cert_file):
            raise ClusterError("the new ones have no token")
        if fresh.cert_file:
            self._transport.ssl_context.load_cert_chain(fresh.cert_file, fresh.key_file)
        self._config.api_key = fresh.api_key
        self._config.impersonation = fresh.impersonation
