"""Answers `PUT /demand/NAMESPACE/NAME[?reporter=NAME]`, by which a matchmaker reports a queue of its own.

The body has fields of a FleetDemand's spec, such as `waiting` and `expected`, and replaces all that this reporter has
said before. The gateway dates it, so the matchmaker's clock does not matter.
"""

import asyncio
import re
from dataclasses import dataclass
from ipaddress import ip_address

import msgspec
from aiohttp import web
from pydantic import ValidationError

from autoscaler.gateway.cluster.grants import Grants
from autoscaler.gateway.cluster.objects import explained
from autoscaler.gateway.cluster.queue_reports import (
    MAX_REPORTERS,
    WRITES_PER_SECOND,
    QueueReports,
    TooFast,
    TooManyReporters,
)
from autoscaler.gateway.cluster.records import Sizer
from autoscaler.gateway.cluster.watches import Watches
from autoscaler.kube.client import Json
from autoscaler.kube.clock import Clock
from autoscaler.kube.resources import AUTOSCALERS, DEMANDS, ApiError, ClusterError, ObjectKey
from crds.fleetdemand import FleetDemandSpec, to_micro_timestamp
from crds.parsing.problems import dotted, faults
from crds.parsing.text import excerpt
from webhooks.listener import CLIENT_SECONDS

MAX_BODY_BYTES = 64 * 1024
_FIELDS = ("waiting", "parties", "expected", "ttlSeconds", "longestWaitSeconds")
_REPORTER = re.compile(r"[-._A-Za-z0-9]{0,63}")
_MAX_FAULTS = 5
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    def response(self) -> web.Response:
        return web.json_response({"message": str(self)}, status=self.status, headers=_HEADERS.get(self.status))


@dataclass(frozen=True)
class Access:
    """With no `grants`, nobody may report, unless the gateway `is_open`: on loopback, with no TLS."""

    grants: Grants | None
    is_open: bool

    def matchmaker(self, request: web.Request) -> str:
        """Returns the name that goes with the caller's token."""
        namespace = request.match_info["namespace"]
        if self.grants is None:
            if self.is_open and _names_this_machine(request):
                return ""
            remedy = "give the gateway --demand-tokens, or set the chart's gateway.demandTokensSecret"
            raise Refusal(403, f"nobody may report demand here; {remedy}")
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise Refusal(401, "reporting demand takes the namespace's token, as `Authorization: Bearer TOKEN`")
        name = self.grants.matchmaker(namespace, token.strip())
        if name is None:
            raise Refusal(403, f"this token may not report demand for the namespace {excerpt(namespace)}")
        return name


async def put_demand(
    request: web.Request, matchmaker: str, watches: Watches, reports: QueueReports, clock: Clock
) -> web.Response:
    """Raises Refusal. `matchmaker` is what `Access` has said."""
    key = ObjectKey(request.match_info["namespace"], request.match_info["name"])
    reporter = "/".join([matchmaker, _reporter_in(request)])
    body = await _body_of(request)
    sizer = _sizer(watches, key)
    spec = spec_from(body, key.name, clock.now())
    try:
        written = await reports.write(sizer, reporter, spec)
    except TooManyReporters:
        advice = "use names that outlast a restart. One that stops is forgotten within ten minutes"
        raise Refusal(409, f"{key} has {MAX_REPORTERS} reporters, which is the most; {advice}") from None
    except TooFast:
        raise Refusal(429, f"a namespace may send {WRITES_PER_SECOND} reports a second") from None
    except (ClusterError, TimeoutError) as error:
        is_invalid = isinstance(error, ApiError) and error.status in (400, 422)
        raise Refusal(400 if is_invalid else 503, f"the report was not stored: {explained(error)}") from None
    stated = {name: value for name, value in spec.items() if value is not None}
    return web.json_response({"fleetDemand": written.name} | stated)


def spec_from(body: bytes, autoscaler: str, now: float) -> Json:
    """Returns a merge patch of a FleetDemand's spec, which removes what the body leaves out."""
    try:
        given = msgspec.json.decode(body, type=Json)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Refusal(400, f'the body must be a JSON object, such as {{"waiting": 3}}: {excerpt(error)}') from None
    for name in given:
        if name not in _FIELDS:
            raise Refusal(400, f"{excerpt(name)}: unknown field; there are {', '.join(_FIELDS)}")
    spec = dict.fromkeys(_FIELDS) | given | {"renewTime": to_micro_timestamp(now)}
    whole = spec | {"autoscaler": autoscaler}
    try:
        model = FleetDemandSpec.model_validate(whole)
    except ValidationError as error:
        problems = [excerpt(f"{dotted(path)}: {message}") for path, message in faults(error, FleetDemandSpec, whole)]
        raise Refusal(400, "; ".join(problems[:_MAX_FAULTS])) from None
    expected = [entry.model_dump(exclude_none=True) for entry in model.expected]
    return spec | {"expected": expected or None, "ttlSeconds": model.ttl_seconds}


def _names_this_machine(request: web.Request) -> bool:
    """A web page can point a name of its own at loopback, but the browser then sends that name."""
    try:
        return request.url.host == "localhost" or ip_address(request.url.host or "").is_loopback
    except ValueError:
        return False


def _reporter_in(request: web.Request) -> str:
    for name in request.query:
        if name != "reporter":
            raise Refusal(400, f"{excerpt(name)}: unknown parameter; there is only reporter")
    reporter = request.query.get("reporter", "")
    if not _REPORTER.fullmatch(reporter):
        raise Refusal(400, "reporter: must be at most 63 letters, digits and - _ .")
    return reporter


async def _body_of(request: web.Request) -> bytes:
    body = b""
    try:
        async with asyncio.timeout(CLIENT_SECONDS):
            while chunk := await request.content.read(MAX_BODY_BYTES):
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    raise Refusal(413, f"the body may have at most {MAX_BODY_BYTES} bytes")
    except TimeoutError:
        raise Refusal(408, f"the body did not come within {CLIENT_SECONDS} s") from None
    except (web.RequestPayloadError, ConnectionError) as error:
        raise Refusal(400, f"the body can't be read: {excerpt(error)}") from None
    return body


def _sizer(watches: Watches, key: ObjectKey) -> Sizer:
    if not watches.covers(key.namespace):
        raise Refusal(404, f"this gateway does not watch the namespace {excerpt(key.namespace)}")
    record = watches.autoscaler(key)
    if record is None and watches.is_fresh(key.namespace, AUTOSCALERS):
        raise Refusal(404, f"there is no FleetAutoscaler {excerpt(key)} of fleetscale.dev; name it, and not its fleet")
    if record is None:
        raise Refusal(503, f"the gateway can't watch {AUTOSCALERS}; its log says why")
    # Without that watch, nothing would bound the number of objects.
    if not watches.has_read(key.namespace, DEMANDS):
        raise Refusal(503, f"the gateway can't watch {DEMANDS}: it needs that CRD, and the right to list and watch it")
    return record.sizer
