"""Sends the few API verbs that we use. Lists and watches give raw JSON, so that callers decode only what they need."""

import asyncio
import inspect
import random
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from copy import copy
from functools import partial
from math import ceil
from typing import Any
from urllib.parse import urlencode

import aiohttp
import msgspec

from autoscaler.kube.connection import Connection, Credentials
from autoscaler.kube.failures import why_no_answer
from autoscaler.kube.resources import ApiError, ClusterError, NotLeading, older_path
from autoscaler.kube.throttle import Throttle, retry_after
from crds.parsing.nesting import cut_deep_parts, decode_any_depth

Json = dict[str, Any]
PAGE_SIZE = 500
WATCH_SECONDS = 45
# A list lets other tasks run at least this often, however costly its objects are to read.
_SLICE_SECONDS = 0.05
_TIMEOUT = aiohttp.ClientTimeout(total=60, sock_connect=5)


class _ListMetadata(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    next_page: str = msgspec.field(default="", name="continue")


class _ListPage(msgspec.Struct):
    metadata: _ListMetadata
    items: list[msgspec.Raw] | None = None


class WatchEvent(msgspec.Struct, gc=False):
    type: str
    object: msgspec.Raw


class _FailureStatus(msgspec.Struct):
    code: int = 500
    message: str = ""


_decode_event = msgspec.json.Decoder(WatchEvent).decode
# One object that nests too deeply must not break the answer or the page that it comes in.
_decode_page = partial(decode_any_depth, msgspec.json.Decoder(_ListPage).decode)
_decode_object = partial(decode_any_depth, msgspec.json.Decoder(Json).decode)


class Client:
    """Sends requests to the API server. Each raises ClusterError on failure, or ApiError if the server refused."""

    def __init__(self, connection: Connection, watch_seconds: int = WATCH_SECONDS, *, retry: bool = False) -> None:
        self._connection = connection
        self._throttle = Throttle(connection.host) if retry else None
        self._watch_seconds = watch_seconds
        self._seconds_to_write: Callable[[], float] | None = None
        self.host = connection.host
        # By method and HTTP status, which is 0 where no answer came.
        self.requests: Counter[tuple[str, int]] = Counter()

    @property
    def authorization(self) -> str:
        """The value of the Authorization header, or "" if there is none."""
        return self._connection.authorization

    def writing_while(self, seconds_left: Callable[[], float]) -> "Client":
        """Return a client that writes only while `seconds_left` is positive, and times each write out by then."""
        twin = copy(self)
        twin._seconds_to_write = seconds_left
        return twin

    async def get(self, path: str) -> Json:
        return await self._json("GET", path)

    async def create(self, path: str, body: Json) -> Json:
        return await self._json("POST", path, body)

    async def delete(self, path: str, options: Json | None = None) -> Json:
        return await self._json("DELETE", path, options)

    async def patch(self, path: str, patch: Json | list[Json], *, strategic: bool = False, manager: str = "") -> Json:
        """Send a mapping as a merge patch, or a list as a JSON Patch. Only built-in kinds take a `strategic` one.

        `manager` is the field manager, if that is not to follow from our User-Agent.
        """
        if isinstance(patch, list):
            content_type = "application/json-patch+json"
        elif strategic:
            content_type = "application/strategic-merge-patch+json"
        else:
            content_type = "application/merge-patch+json"
        query = {"fieldManager": manager} if manager else {}
        async with self._request("PATCH", path, query=query, body=patch, content_type=content_type) as response:
            return _decode_object(await response.read())

    async def scan(
        self, path: str, on_item: Callable[[msgspec.Raw], object], *, selector: str = "", fields: str = ""
    ) -> str:
        """Pass each object to `on_item`, a page at a time. Returns the version to watch from."""
        query = {"limit": str(PAGE_SIZE), "labelSelector": selector}
        if fields:
            query["fieldSelector"] = fields
        while True:
            async with self._request("GET", path, query=query) as response:
                page = _decode_page(await response.read())
            pause_at = time.monotonic() + _SLICE_SECONDS
            for item in page.items or ():
                on_item(item)
                if time.monotonic() > pause_at:
                    await asyncio.sleep(0)
                    pause_at = time.monotonic() + _SLICE_SECONDS
            if not page.metadata.next_page:
                return page.metadata.resource_version
            query["continue"] = page.metadata.next_page

    async def items(self, path: str, *, selector: str = "") -> list[Json]:
        found: list[Json] = []
        await self.scan(path, lambda raw: found.append(_decode_object(raw)), selector=selector)
        return found

    async def current_version(self, path: str) -> str:
        """Return the resourceVersion that the cluster has reached by now."""
        async with self._request("GET", path, query={"limit": "1"}) as response:
            return _decode_page(await response.read()).metadata.resource_version

    async def watch(
        self,
        path: str,
        version: str,
        *,
        on_open: Callable[[], object],
        on_event: Callable[[WatchEvent], object],
        selector: str = "",
        fields: str = "",
    ) -> None:
        """Deliver changes after `version`, until the server ends the watch. `on_open` may be a coroutine."""
        seconds = round(self._watch_seconds * random.uniform(1, 1.25))
        query = {"watch": "1", "resourceVersion": version, "allowWatchBookmarks": "true", "labelSelector": selector}
        if fields:
            query["fieldSelector"] = fields
        # An idle watch may be wholly silent, so only silence beyond its end shows a dead connection.
        timeout = aiohttp.ClientTimeout(sock_connect=5, sock_read=seconds * 1.2)
        query["timeoutSeconds"] = str(seconds)
        async with self._request("GET", path, query=query, timeout=timeout) as response:
            opening = on_open()
            if inspect.isawaitable(opening):
                await opening
            rest = b""
            # aiohttp's own readline refuses the long lines that large objects make.
            async for chunk in response.content.iter_any():
                *lines, rest = (rest + chunk).split(b"\n")
                for line in filter(None, lines):
                    try:
                        event = _decode_event(line)
                    except RecursionError:
                        event = _decode_event(cut_deep_parts(line))
                    if event.type == "ERROR":
                        failure = msgspec.json.decode(event.object, type=_FailureStatus)
                        raise ApiError(failure.code, failure.message)
                    on_event(event)
                # While data is waiting, reading never suspends, and a flood would keep everything else from running.
                await asyncio.sleep(0)

    def websocket(self, path: str, protocol: str) -> AbstractAsyncContextManager[aiohttp.ClientWebSocketResponse]:
        """Unlike the other methods, this raises aiohttp's own errors."""
        return self._connection.websocket(path, protocol)

    async def _json(self, method: str, path: str, body: Any = None) -> Json:
        async with self._request(method, path, body=body) as response:
            return _decode_object(await response.read())

    @asynccontextmanager
    async def _request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, str] | None = None,
        body: Any = None,
        content_type: str = "application/json",
        timeout: aiohttp.ClientTimeout = _TIMEOUT,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        left = self._seconds_to_write() if self._seconds_to_write and method != "GET" else None
        if left is not None:
            if left <= 0:
                raise NotLeading("this process does not hold the Lease")
            query = {**(query or {}), "timeout": f"{ceil(left * 1000)}ms"}
        path, _, own_query = path.partition("?")
        whole_query = "&".join(filter(None, [own_query, urlencode(query or {})]))
        parameters = f"?{whole_query}" if whole_query else ""
        status = 0

        def send(url: str) -> Awaitable[aiohttp.ClientResponse]:
            attempt = partial(self._connection.send, method, url, body=body, content_type=content_type, timeout=timeout)
            return self._throttle.send(attempt) if self._throttle else attempt()

        try:
            try:
                async with asyncio.timeout(left):
                    response = await send(path + parameters)
                    if response.status == 404 and (older := older_path(path)):
                        response.release()
                        response = await send(older + parameters)
                status = response.status
            finally:
                self.requests[method, status] += 1
            async with response:
                if status >= 300:
                    raise await _refusal(response)
                yield response
        except (aiohttp.ClientError, TimeoutError) as error:
            raise ClusterError(f"can't reach {self.host}: {why_no_answer(error)}") from None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise ClusterError(f"{self.host} did not answer as a Kubernetes API server does: {error}") from None


async def _refusal(response: aiohttp.ClientResponse) -> ApiError:
    body = await response.read()
    try:
        message = msgspec.json.decode(body, type=_FailureStatus).message
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        message = body[:200].decode(errors="replace").strip()
    wait = retry_after(response.headers.get("Retry-After", "")) or 0.0
    return ApiError(response.status, message, min(wait, 300))


@asynccontextmanager
async def connect(
    credentials: Credentials, watch_seconds: int = WATCH_SECONDS, *, retry: bool = True
) -> AsyncIterator[Client]:
    """With `retry`, a request that a busy server turns away is sent again. The controller decides anew instead."""
    async with Connection(credentials) as connection:
        yield Client(connection, watch_seconds, retry=retry)
