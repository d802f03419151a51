"""Keeps routes to this machine, on a port that others can reach."""

from collections.abc import Iterable
from functools import partial
from ipaddress import ip_address

from aiohttp import web
from aiohttp.typedefs import Handler

_REFUSAL = "here the record is served only over loopback; to serve it to others, give --history-listen"


def over_loopback_only(routes: Iterable[web.RouteDef]) -> list[web.RouteDef]:
    return [web.route(route.method, route.path, partial(_guarded, route.handler)) for route in routes]


async def _guarded(handler: Handler, request: web.Request) -> web.StreamResponse:
    own_address = request.get_extra_info("sockname", ("",))[0]
    # A web page can point a name of its own at loopback, but the browser then sends that name.
    host = request.url.host or ""
    is_our_name = host in ("localhost", "0.0.0.0") or _is_loopback(host)
    if _is_loopback(request.remote or "") and _is_loopback(own_address) and is_our_name:
        return await handler(request)
    return web.json_response({"message": _REFUSAL}, status=403)


def _is_loopback(address: str) -> bool:
    try:
        return ip_address(address).is_loopback
    except ValueError:
        return False
