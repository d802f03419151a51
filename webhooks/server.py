"""Answers Agones's webhook callouts, at POST /scale."""

import asyncio
import inspect
import logging
import operator
import os
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from aiohttp import web

from webhooks.listener import CLIENT_SECONDS, listening, log_broken
from webhooks.review import MAX_REPLICAS, ScaleRequest, decode_question, encode_answer

log = logging.getLogger(__name__)
MAX_REQUEST_BYTES = 2**20
_RELOAD_SECONDS = 60

Answerer = Callable[[ScaleRequest], Awaitable[int | None]]
KeyPair = tuple[str | os.PathLike[str], str | os.PathLike[str]]


class NoAnswer(Exception):
    """Raise it to reply with an error status, on which a Chain falls back. The message is sent to the caller."""

    def __init__(self, message: str, status: int = 503) -> None:
        super().__init__(message)
        self.status = status


def _app(answer: Answerer) -> web.Application:
    async def scale(http_request: web.Request) -> web.Response:
        try:
            async with asyncio.timeout(CLIENT_SECONDS):
                request = decode_question(await http_request.read())
        except (TimeoutError, ConnectionError):
            log_broken(http_request.remote, "its body never finished")
            return web.Response(status=408, text="the request never finished\n")
        except (ValueError, web.RequestPayloadError) as error:
            return web.Response(status=400, text=f"{error}\n")
        try:
            return web.Response(body=encode_answer(request, await answer(request)), content_type="application/json")
        except NoAnswer as refusal:
            return web.Response(status=refusal.status, text=f"{refusal}\n")

    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    app = web.Application(client_max_size=MAX_REQUEST_BYTES)
    app.add_routes([web.post("/scale", scale), web.get("/healthz", healthz)])
    return app


async def _reload(context: ssl.SSLContext, tls: KeyPair) -> None:
    """Load the certificate and key again every minute, since their files are replaced when they are renewed."""
    while True:
        await asyncio.sleep(_RELOAD_SECONDS)
        try:
            # The pair is tried on a spare context first, since a half-renewed one would break the context in use.
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(*tls)
            context.load_cert_chain(*tls)
        except OSError as error:
            log.warning("Keeping the old webhook certificate: %s", error)


@asynccontextmanager
async def serving(answer: Answerer, host: str, port: int, tls: KeyPair | None = None) -> AsyncIterator[None]:
    """Serve `answer` at POST /scale while the context is open."""
    context = None
    reloader = None
    if tls:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(*tls)
        except OSError as error:
            raise OSError(f"can't load the certificate {tls[0]} with the key {tls[1]}: {error}") from None
        reloader = asyncio.create_task(_reload(context, tls))
    try:
        async with listening(_app(answer), host, port, shutdown_seconds=1, tls=context):
            yield
    finally:
        if reloader:
            reloader.cancel()


def serve(
    policy: Callable[[ScaleRequest], int | Awaitable[int | None] | None],
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    tls: KeyPair | None = None,
) -> None:
    """Serve `policy` until interrupted. It returns the size, or None to keep the size, and may be async.

    `tls` is a certificate file and a key file.
    """

    async def answer(request: ScaleRequest) -> int | None:
        result = await asyncio.to_thread(policy, request)
        replicas = await result if inspect.isawaitable(result) else result
        if replicas is not None and not 0 <= operator.index(replicas) <= MAX_REPLICAS:
            raise ValueError(f"the policy returned {replicas}, which is not a size")
        return None if replicas is None else int(replicas)

    async def forever() -> None:
        async with serving(answer, host, port, tls):
            await asyncio.Event().wait()

    with suppress(KeyboardInterrupt):
        asyncio.run(forever())
