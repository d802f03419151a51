"""Clients of the allocator service and a stand-in for it, on real sockets. REST and gRPC share one interface."""

import asyncio
import json
import ssl
from collections import deque
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

import aiohttp
import grpc
import trustme
from aiohttp import web

from autoscaler.sandbox.process import LOOPBACK, free_ports

PROTOCOLS = ("rest", "grpc")
ALLOCATE = "/allocation.AllocationService/Allocate"
NONE_FREE = "there is no available GameServer to allocate"
CODES = {code.value[0]: code for code in grpc.StatusCode}
_STATUSES = {2: 500, 8: 429, 10: 409, 14: 503}


def field(number, *parts):
    """Writes a protobuf field that holds text or a message."""
    data = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    size, length = len(data), b""
    while size >= 0x80:
        length += bytes([size & 0x7F | 0x80])
        size >>= 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + data


def entry(number, key, value):
    return field(number, field(1, key), field(2, value))


def request_for(protocol, ticket="", namespace="games", fleet="duel"):
    if protocol == "grpc":
        selector = field(8, entry(1, "agones.dev/fleet", fleet))
        return field(1, namespace) + field(7, entry(2, "ticket", str(ticket))) + selector
    selectors = [{"matchLabels": {"agones.dev/fleet": fleet}}]
    metadata = {"annotations": {"ticket": str(ticket)}}
    return json.dumps({"namespace": namespace, "gameServerSelectors": selectors, "metadata": metadata}).encode()


class Pair(NamedTuple):
    """The files of a certificate and its key."""

    cert: Path
    key: Path


class Certificates:
    """An authority in a folder of its own, and certificates for a server on loopback and for a client."""

    def __init__(self, folder):
        self.folder = folder
        self.authorities = folder / "authorities"
        self.authorities.mkdir(parents=True)
        self.authority = self.authorities / "ca.crt"
        self.issuer = trustme.CA()
        self.issuer.cert_pem.write_to_path(self.authority)
        self.server = self.issue("server", LOOPBACK)
        self.client = self.issue("client", "matchmaker")

    def issue(self, name, *identities, **options):
        issued = self.issuer.issue_cert(*identities, **options)
        pair = Pair(self.folder / f"{name}.crt", self.folder / f"{name}.key")
        pair.cert.write_bytes(b"".join(blob.bytes() for blob in issued.cert_chain_pems))
        issued.private_key_pem.write_to_path(pair.key)
        return pair


class Answer(NamedTuple):
    code: int  # gRPC's, in either protocol. 14 if there was no answer.
    text: str = ""
    body: bytes = b""
    headers: dict | None = None
    status: int | None = None


@asynccontextmanager
async def client_of(protocol, port, authority=None, pair=None):
    """Yields `async ask(body, timeout=None, headers=())`, which has connections of its own."""
    make = _grpc_client if protocol == "grpc" else _rest_client
    async with make(port, authority, pair) as ask:
        yield ask


@asynccontextmanager
async def _rest_client(port, authority, pair):
    tls = ssl.create_default_context(cafile=authority) if authority else False
    if tls:
        tls.set_alpn_protocols(["h2", "http/1.1"] if pair is None else ["http/1.1"])
    if pair:
        tls.load_cert_chain(*pair)
    origin = f"{'https' if tls else 'http'}://{LOOPBACK}:{port}"

    async def ask(body, timeout=None, headers=(), path="/gameserverallocation"):
        headers = [*headers, *([("Grpc-Timeout", f"{int(timeout * 1000)}m")] if timeout else [])]
        try:
            async with session.post(origin + path, data=body, headers=headers, allow_redirects=False) as response:
                data = await response.read()
        except aiohttp.ClientError as error:
            return Answer(14, repr(error))
        error = json.loads(data) if response.status != 200 and data.startswith(b"{") else {}
        returned = {name.lower(): value for name, value in response.headers.items()}
        return Answer(error.get("code", 0), error.get("message", ""), data, returned, response.status)

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=tls, limit=0)) as session:
        yield ask


def channel_to(port, authority=None, pair=None):
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
    if not authority:
        return grpc.aio.insecure_channel(f"{LOOPBACK}:{port}", options)
    own = (pair.key.read_bytes(), pair.cert.read_bytes()) if pair else ()
    credentials = grpc.ssl_channel_credentials(Path(authority).read_bytes(), *own)
    return grpc.aio.secure_channel(f"{LOOPBACK}:{port}", credentials, options)


@asynccontextmanager
async def _grpc_client(port, authority, pair):
    async def ask(body, timeout=None, headers=(), path=ALLOCATE):
        call = channel.unary_unary(path)(body, timeout=timeout, metadata=tuple(headers))
        try:
            data = await call
        except grpc.aio.AioRpcError as error:
            return Answer(error.code().value[0], error.details(), headers=dict(tuple(error.trailing_metadata())))
        return Answer(0, body=data, headers=dict([*await call.initial_metadata(), *await call.trailing_metadata()]))

    async with channel_to(port, authority, pair) as channel:
        yield ask


class AllocatorStandIn:
    """Answers at once, on one port for each protocol. It does not read the requests."""

    def __init__(self, certificates, server):
        self.free = 0
        self.allocated = 0
        self.refusal = 8, NONE_FREE
        self.errors = deque()  # Pairs of a code and a text, to answer with first.
        self.seen = deque(maxlen=1000)  # The body and headers of each call.
        self.gate = asyncio.Event()  # While it is clear, answers wait, though their servers are allocated.
        self.gate.set()
        self.ports = dict(zip(PROTOCOLS, free_ports(2), strict=True))
        self.urls = [f"{'https' if certificates else 'http'}://{LOOPBACK}:{port}" for port in self.ports.values()]
        self._certificates = certificates
        self._server = server or (certificates and certificates.server)

    async def start(self):
        handler = grpc.unary_unary_rpc_method_handler(self._answer_grpc)
        service = grpc.method_handlers_generic_handler("allocation.AllocationService", {"Allocate": handler})
        self._grpc = grpc.aio.server(handlers=[service])
        address = f"{LOOPBACK}:{self.ports['grpc']}"
        tls = None
        if self._certificates:
            authority = self._certificates.authority
            own = [(self._server.key.read_bytes(), self._server.cert.read_bytes())]
            self._grpc.add_secure_port(address, grpc.ssl_server_credentials(own, authority.read_bytes(), True))
            tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=authority)
            tls.verify_mode = ssl.CERT_REQUIRED
            tls.load_cert_chain(*self._server)
        else:
            self._grpc.add_insecure_port(address)
        await self._grpc.start()
        app = web.Application(client_max_size=8 << 20)
        app.router.add_post("/gameserverallocation", self._answer_rest)
        self._rest = web.AppRunner(app, access_log=None, shutdown_timeout=0.01)
        await self._rest.setup()
        await web.TCPSite(self._rest, LOOPBACK, self.ports["rest"], ssl_context=tls, backlog=1024).start()

    async def rest_connections(self):
        return len(self._rest.server.connections)

    async def stop(self):
        await self._grpc.stop(None)
        await self._rest.cleanup()

    async def _decide(self, body, headers):
        self.seen.append((body, headers))
        if self.errors or not self.free:
            outcome = self.errors.popleft() if self.errors else self.refusal
        else:
            self.free -= 1
            self.allocated += 1
            outcome = 0, f"server-{self.allocated}"
        await self.gate.wait()
        return outcome

    async def _answer_rest(self, request):
        code, text = await self._decide(await request.read(), {k.lower(): v for k, v in request.headers.items()})
        body = {"code": code, "message": text, "details": []} if code else {"gameServerName": text, "new": 1}
        return web.json_response(body, status=_STATUSES.get(code, 200), headers={"X-Zone": "a"})

    async def _answer_grpc(self, body, context):
        code, text = await self._decide(body, dict(context.invocation_metadata()))
        if code:
            await context.abort(CODES[code], text, (("x-zone", "a"),))
        context.set_trailing_metadata((("x-zone", "a"),))
        return field(2, text) + field(15, "new") if text else b""


@asynccontextmanager
async def allocator_stand_in(certificates=None, server=None):
    allocator = AllocatorStandIn(certificates, server)
    await allocator.start()
    try:
        yield allocator
    finally:
        await allocator.stop()
