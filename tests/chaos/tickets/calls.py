"""A matchmaker's calls to the gateway, over REST or gRPC, and its retries."""

import asyncio
import json
import time
from contextlib import asynccontextmanager
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

import aiohttp
import grpc
from google.protobuf import json_format

from autoscaler.gateway.schema import WireRequest, WireResponse
from autoscaler.sandbox.agones_stand_in import FLEET_LABEL
from autoscaler.sandbox.allocator_stand_in import PATH
from tests.support.gateway.sockets import ALLOCATE

TICKET = "example.com/ticket"
# This outlasts both the gateway's hold in these runs and its longest call to the allocator.
_SILENCE_SECONDS = 75
_UNKNOWN = 2
_REFUSALS = (8, 10)
_NOT_SENT = ("the gateway can't reach the allocator", "failed to connect to all addresses")


class Outcome(Enum):
    SERVED = auto()
    # These two say that nothing was allocated.
    REFUSED = auto()
    NOT_SENT = auto()
    # These three leave that unclear: the allocator's own error, a connection that broke, and the client's time limit.
    FAILED = auto()
    BROKEN = auto()
    HUNG_UP = auto()
    # A client with no time limit got nothing at all.
    SILENT = auto()


class Call(NamedTuple):
    began: float
    ended: float
    outcome: Outcome
    # The server's name, or the error.
    text: str


class Habits(NamedTuple):
    """How a matchmaker asks. With no `timeout`, it waits for each answer."""

    protocol: str
    timeout: float | None
    pause: float
    # It sends the ticket's id as Idempotency-Key, by which the gateway can give an answer again.
    sends_key: bool = False


def _outcome_of_error(code, text):
    if code in _REFUSALS:
        return Outcome.REFUSED
    if text.startswith(_NOT_SENT):
        return Outcome.NOT_SENT
    return Outcome.FAILED if code == _UNKNOWN else Outcome.BROKEN


def request_for(ticket, namespace, fleets, annotations=None):
    return {
        "namespace": namespace,
        "gameServerSelectors": [{"matchLabels": {FLEET_LABEL: name}} for name in fleets],
        "metadata": {"annotations": {TICKET: ticket} | (annotations or {})},
    }


class Caller:
    def __init__(self, url, session, channel):
        self._url = url + PATH
        self._session = session
        self._allocate = channel.unary_unary(ALLOCATE)

    async def until_served(self, request, habits, is_wanted, on_call):
        """Repeats a request after any outcome, as a matchmaker does. Returns the server, or None if it gave up."""
        while True:
            call = await self.call(request, habits)
            on_call(call)
            if call.outcome is Outcome.SERVED:
                return call.text
            await asyncio.sleep(habits.pause)
            if not is_wanted():
                return None

    async def call(self, request, habits):
        ask = self._over_grpc if habits.protocol == "gRPC" else self._over_rest
        headers = {"idempotency-key": request["metadata"]["annotations"][TICKET]} if habits.sends_key else {}
        began = time.time()
        try:
            outcome, text = await ask(request, headers, habits.timeout or _SILENCE_SECONDS)
        except TimeoutError:
            outcome, text = Outcome.HUNG_UP if habits.timeout else Outcome.SILENT, ""
        return Call(began, time.time(), outcome, text)

    async def _over_rest(self, request, headers, seconds):
        try:
            async with (
                asyncio.timeout(seconds),
                self._session.post(self._url, json=request, headers=headers) as response,
            ):
                body = json.loads(await response.read())
        except aiohttp.ClientConnectorError as error:
            return Outcome.NOT_SENT, str(error)
        except aiohttp.ClientError as error:
            return Outcome.BROKEN, repr(error)
        if response.ok:
            return Outcome.SERVED, body["gameServerName"]
        return _outcome_of_error(body["code"], body["message"]), body["message"]

    async def _over_grpc(self, request, headers, seconds):
        message = json_format.ParseDict(request, WireRequest()).SerializeToString()
        try:
            answer = await self._allocate(message, timeout=seconds, metadata=tuple(headers.items()))
        except grpc.aio.AioRpcError as error:
            if error.code() is grpc.StatusCode.DEADLINE_EXCEEDED:
                raise TimeoutError from None
            return _outcome_of_error(error.code().value[0], error.details()), error.details()
        return Outcome.SERVED, WireResponse.FromString(answer).gameServerName


@asynccontextmanager
async def caller_of(service):
    """Yields a caller with mutual TLS. `service` is the gateway, or the real allocator."""
    own = Path(service.client_certificate).read_bytes()
    credentials = grpc.ssl_channel_credentials(Path(service.authority).read_bytes(), own, own)
    options = [
        ("grpc.enable_http_proxy", 0),
        ("grpc.initial_reconnect_backoff_ms", 200),
        ("grpc.max_reconnect_backoff_ms", 500),
    ]
    connector = aiohttp.TCPConnector(ssl=service.client_context(), limit=0)
    async with (
        aiohttp.ClientSession(connector=connector) as session,
        grpc.aio.secure_channel(service.address, credentials, options) as channel,
    ):
        yield Caller(service.url, session, channel)
