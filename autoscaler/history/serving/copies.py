"""Serves the record to the pods that copy it."""

from collections.abc import Awaitable, Callable
from functools import partial

import msgspec
from aiohttp import web

from autoscaler.history.copying.copier import Copier
from autoscaler.history.copying.excerpts import read_excerpt
from autoscaler.history.copying.messages import EXCERPT_PATH, OFFER_PATH
from autoscaler.history.database import Unavailable
from autoscaler.history.store import Store
from crds.conditions import LAST_TIME


def copy_routes(copier: Copier, store: Store, flush: Callable[[], Awaitable[None]] | None = None) -> list[web.RouteDef]:
    """Returns the routes of the offer and the excerpts. `flush` writes what has not reached the store yet."""

    async def offer(_: web.Request) -> web.Response:
        if flush:
            await flush()
        return await _packed(copier.offer())

    async def excerpt(request: web.Request) -> web.Response:
        try:
            start = float(request.query["start"])
            end = float(request.query["end"])
        except (KeyError, ValueError):
            start = end = 0
        if not 0 <= start < end <= LAST_TIME:
            return web.json_response({"message": "start and end must be seconds since 1970, in order"}, status=400)
        return await _packed(store.read(partial(read_excerpt, start=start, end=end)))

    return [web.get(OFFER_PATH, offer), web.get(EXCERPT_PATH, excerpt)]


async def _packed(answer: Awaitable[object]) -> web.Response:
    try:
        return web.Response(body=msgspec.msgpack.encode(await answer), content_type="application/vnd.msgpack")
    except Unavailable as error:
        return web.json_response({"message": f"its record can't be read: {error}"}, status=503)
