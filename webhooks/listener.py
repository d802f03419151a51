"""Serves an aiohttp application with a time limit on every wait for a client, and one log line for broken HTTP."""

import asyncio
import logging
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from traceback import walk_tb
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError

from crds.parsing.text import excerpt

log = logging.getLogger(__name__)
# How long a client may keep us waiting at any one step. It is not a whole number, so that an idle connection does not
# close just as a client that asks every so many seconds reuses it.
CLIENT_SECONDS = 12.5
# How long the rest of a refused request is read, so that the client sees the reply and not a reset.
_LINGER_SECONDS = 1


def log_broken(sender: object, cause: object) -> None:
    """Log one line about a broken request. `cause` may quote the client, so it is cut short and made printable."""
    log.warning("Broken HTTP request from %s: %s", sender or "a client", excerpt(" ".join(str(cause).split())))


def _is_the_clients_fault(error: BaseException) -> bool:
    """Return whether aiohttp failed to parse a request, or failed on it before any handler of ours ran."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__))
    unparsed = isinstance(error, HttpProcessingError | web.RequestPayloadError)
    return unparsed or all(module.startswith("aiohttp.") for module in modules)


class _ServerLog(logging.LoggerAdapter[logging.Logger]):
    """Turns aiohttp's traceback for a broken request into one line. Errors in our handlers keep theirs."""

    def log(self, level: int, msg: object, *args: object, **options: Any) -> None:
        error = options.get("exc_info")
        if isinstance(error, BaseException) and _is_the_clients_fault(error):
            log_broken(args[0] if args else None, getattr(error, "message", error))
        else:
            super().log(level, msg, *args, **options)


def _drop_unreadable_hosts(server: web.Server) -> None:
    """Close a connection whose URL has a host that can't be decoded. aiohttp would leave it open, with no timeout."""
    make_request = server.request_factory

    def checked(message: Any, payload: Any, connection: web.RequestHandler, *rest: Any) -> web.BaseRequest:
        try:
            return make_request(message, payload, connection, *rest)
        except ValueError as error:
            log_broken(connection.peername and connection.peername[0], error)
            connection.force_close()
            raise asyncio.CancelledError from None  # This is how aiohttp ends the task of a closed connection.

    server.request_factory = checked


async def start_runner(app: web.Application, shutdown_seconds: float, **options: Any) -> web.AppRunner:
    """Make `app` ready for connections, which the runner's `server` serves. The options are aiohttp's."""
    runner = web.AppRunner(
        app,
        access_log=None,
        logger=_ServerLog(log),
        lingering_time=_LINGER_SECONDS,
        shutdown_timeout=shutdown_seconds,
        **options,
    )
    await runner.setup()
    assert runner.server
    _drop_unreadable_hosts(runner.server)
    return runner


@asynccontextmanager
async def listening(
    app: web.Application, host: str, port: int, *, shutdown_seconds: float, tls: ssl.SSLContext | None = None
) -> AsyncIterator[None]:
    """Serve `app` while the context is open. A handler that reads a body must limit that to CLIENT_SECONDS itself."""
    # aiohttp counts this from the connection's start or the last reply until a request's headers are complete.
    runner = await start_runner(app, shutdown_seconds, keepalive_timeout=CLIENT_SECONDS)
    try:
        assert runner.server
        # aiohttp's TCPSite has no way to pass these timeouts.
        tls_seconds = CLIENT_SECONDS if tls else None
        server = await asyncio.get_running_loop().create_server(
            runner.server,
            host or None,
            port,
            ssl=tls,
            ssl_handshake_timeout=tls_seconds,
            ssl_shutdown_timeout=tls_seconds,
        )
        try:
            if hasattr(socket, "TCP_USER_TIMEOUT"):
                for listener in server.sockets:  # Linux then drops a client that does not read its reply.
                    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(CLIENT_SECONDS * 1000))
            yield
        finally:
            server.close()
    finally:
        await runner.cleanup()
