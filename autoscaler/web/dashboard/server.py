"""Serves the dashboard on loopback. It only reads, and answers only to loopback's own names."""

import asyncio
import dataclasses
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from autoscaler.history.answers import AutoscalerNow
from autoscaler.history.client import Unknown
from autoscaler.history.reader import Reader
from autoscaler.kube.resources import ObjectKey
from autoscaler.web.dashboard.fleet import FleetReader
from autoscaler.web.dashboard.pages import bad_range_page, error_page, fleet_page, outage_page, overview_page
from autoscaler.web.dashboard.ranges import BadRange, Range, has_local_times
from autoscaler.web.dashboard.sources import OPENING, UPDATING, Patience, Sources
from autoscaler.web.dashboard.visitors import is_another_user
from autoscaler.web.rendering import read_assets
from crds.base import LABEL_PATTERN, NAME_PATTERN
from crds.parsing.text import excerpt

_LOOPBACK = "127.0.0.1"
# Another site can point a name of its own at loopback, but the browser then sends that name. A tunnel changes the port.
_OUR_HOSTS = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
_HEADERS = {
    # The charts place their labels with style attributes, which can load nothing under this policy.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; style-src-attr 'unsafe-inline'; connect-src 'self'; "
        "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
# The script sends this with each update.
_UPDATE_HEADER = "X-Update"
_ASSETS = {
    "css": ("charts/charts.css", "dashboard/dashboard.css", "dashboard/release.css"),
    "js": ("charts/charts.js", "dashboard/dashboard.js", "dashboard/filter.js", "dashboard/zoom.js"),
}


class CannotListen(Exception):
    """The port can't be had. The message says why."""


class _Routes:
    def __init__(self, reader: Reader, namespace: str | None) -> None:
        self.sources = Sources()
        self._reader = reader
        self._fleets = FleetReader(reader)
        self._namespace = namespace

    async def overview(self, request: web.Request) -> web.Response:
        shown = _range_in(request)
        live = partial(self._reader.live_overview, self._namespace)
        stored = partial(self._reader.stored_overview, self._namespace)
        found = await self.sources.read("overview", live, stored, _patience_of(request))
        if found.answer is None:
            return _html(outage_page(found.outage, shown), 503)
        rows = await self._for_visitor(found.answer.autoscalers, request)
        overview = msgspec.structs.replace(found.answer, autoscalers=rows)
        return _html(overview_page(overview, shown, self._namespace, found.outage))

    async def fleet(self, request: web.Request) -> web.Response:
        key = ObjectKey(request.match_info["namespace"], request.match_info["name"])
        shown = _range_in(request)
        is_name = re.fullmatch(LABEL_PATTERN, key.namespace) and re.fullmatch(NAME_PATTERN, key.name)
        if not is_name or len(key.namespace) > 63 or len(key.name) > 253:
            return _refusal(400, "Not a name", f"{excerpt(key)} is not the namespace and name of an autoscaler.")
        if self._namespace not in (None, key.namespace):
            message = f"This dashboard was started with --namespace {self._namespace}, and shows no other."
            return _refusal(404, "Another namespace", message, shown)
        live = partial(self._fleets.read, key, shown)
        stored = partial(self._fleets.read_status, key, shown)
        found = await self.sources.read((key, shown), live, stored, _patience_of(request))
        fleet = found.answer
        if fleet is None:
            return _html(outage_page(found.outage, shown, key), 503)
        if fleet.detail:
            (row,) = await self._for_visitor([fleet.detail.autoscaler], request)
            fleet = dataclasses.replace(fleet, detail=msgspec.structs.replace(fleet.detail, autoscaler=row))
        return _html(fleet_page(fleet, shown, found.outage))

    async def _for_visitor(self, rows: list[AutoscalerNow], request: web.Request) -> list[AutoscalerNow]:
        """Adds the withheld messages. Another user of this machine gets no more than the record would give."""
        if not any(map(_has_private_text, rows)):
            return rows
        ours = request.get_extra_info("sockname")
        theirs = request.get_extra_info("peername")
        if not (ours and theirs) or await asyncio.to_thread(is_another_user, theirs[1], ours[1]):
            return list(map(_for_another_user, rows))
        return await self._reader.messages.fill_in(rows, _patience_of(request).messages)


def _has_private_text(row: AutoscalerNow) -> bool:
    """Whether it has a withheld message, or the reason in its status, which may quote an address too."""
    return any(trouble.withheld for trouble in row.troubles) or bool(row.reasons and not row.live)


def _for_another_user(row: AutoscalerNow) -> AutoscalerNow:
    """Says why a message is missing, since that user may be the same person, as after `sudo`."""
    why = "Another user of this machine started this dashboard. To see the message here, start your own."
    troubles = [
        msgspec.structs.replace(trouble, message=f"{trouble.message} {why}") if trouble.withheld else trouble
        for trouble in row.troubles
    ]
    return msgspec.structs.replace(row, troubles=troubles, reasons=row.reasons if row.live else [])


def _patience_of(request: web.Request) -> Patience:
    return UPDATING if _UPDATE_HEADER in request.headers else OPENING


def _range_in(request: web.Request) -> Range:
    """Raises BadRange. For a time with no zone, it sends the browser on to an address that means the same anywhere."""
    shown = Range.read(request.query)
    if has_local_times(request.query):
        address = request.rel_url.with_query(shown.query().removeprefix("?"))
        raise web.HTTPSeeOther(address.update_query(q=request.query["q"]) if "q" in request.query else address)
    return shown


async def _static(request: web.Request) -> web.Response:
    """Answers with all the style sheets, or all the scripts, as one."""
    kind = request.match_info["kind"]
    text = read_assets(*_ASSETS[kind])
    return web.Response(text=text, content_type="text/css" if kind == "css" else "text/javascript")


def _html(text: str, status: int = 200) -> web.Response:
    # A string from JSON may hold half a surrogate pair, which UTF-8 has no form for.
    return web.Response(body=text.encode(errors="replace"), status=status, content_type="text/html", charset="utf-8")


def _refusal(
    status: int, title: str, message: str, shown: Range | None = None, *, may_pass: bool = False
) -> web.Response:
    return _html(error_page(title, message, shown or Range(), may_pass=may_pass), status)


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    if not _OUR_HOSTS.fullmatch(request.headers.get("Host", "")):
        return web.Response(status=403, text=f"The dashboard answers only to {_LOOPBACK} and localhost.\n")
    try:
        return await handler(request)
    except BadRange as error:
        return _html(bad_range_page(str(error), request.rel_url.raw_path, request.query), 400)
    except web.HTTPNotFound:
        return _refusal(404, "No such page", "A fleet's page is at /fleets/NAMESPACE/NAME.")
    except Unknown as error:
        return _refusal(404, "No such fleet", _as_sentence(error), Range.read(request.query), may_pass=True)


def _as_sentence(error: Exception) -> str:
    text = str(error)
    return f"{text[:1].upper()}{text[1:]}."


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


@asynccontextmanager
async def serving(reader: Reader, port: int, namespace: str | None = None) -> AsyncIterator[str]:
    """Serves during the block, and yields the URL. A `port` of 0 takes any free one. Raises CannotListen."""
    routes = _Routes(reader, namespace)
    app = web.Application(middlewares=[_guard])
    app.on_response_prepare.append(_add_headers)
    app.router.add_get("/", routes.overview)
    app.router.add_get("/fleets/{namespace}/{name}", routes.fleet)
    app.router.add_get("/dashboard.{kind:css|js}", _static)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.5)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, _LOOPBACK, port).start()
        except OSError as error:
            why = os.strerror(error.errno).lower() if error.errno else error
            raise CannotListen(f"can't listen on {_LOOPBACK}:{port}: {why}") from None
        yield f"http://{_LOOPBACK}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
        await routes.sources.close()
