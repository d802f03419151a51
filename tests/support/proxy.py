"""A proxy on loopback in front of the real API server, to watch and to disturb a client's requests."""

import asyncio
import json
import ssl
from contextlib import asynccontextmanager, suppress

import aiohttp
from aiohttp import web

from autoscaler.sandbox.process import LOOPBACK, free_ports

# By the time of `replace_answer`, a request holds the API server's status code under this key.
STATUS = web.RequestKey("status", int)
_PASSED_ON = ("Authorization", "Content-Type", "User-Agent")


class Proxy:
    def __init__(self, plane, session, kubeconfig):
        self._plane = plane
        self._session = session
        self._watches = {}
        self._frozen = set()
        self.port = free_ports(1)[0]
        self.url = f"https://{LOOPBACK}:{self.port}"
        self.kubeconfig = plane.write_kubeconfig(kubeconfig, {"token": plane.token}, url=self.url)
        self.requests = []
        # Watches of these resources stay open, but deliver nothing.
        self.silenced = set()
        # Given a request, may return a response to send in the API server's place.
        self.interfere = lambda request: None
        # Given a request, the seconds for which it is held up.
        self.delay = lambda request: 0
        # Given a request, may return an awaitable, which holds the request up until it is done.
        self.hold = lambda request: None
        # Given a request that the API server has carried out, may return a response to send in place of its answer.
        self.replace_answer = lambda request: None
        # Is told of each PATCH that the API server has carried out, and of the object that resulted.
        self.on_patched = lambda request, body: None

    @property
    def writes(self):
        """All but those of a Lease, which a leader renews even when it has nothing to do."""
        return [(method, path) for method, path in self.requests if method != "GET" and "/leases" not in path]

    def cut_watches(self):
        for transport in list(self._watches):
            transport.abort()

    def freeze_watches(self, plural=None):
        """Those that are open now, on one resource or on all, deliver nothing more and never end. Returns them."""
        frozen = {transport for transport, watched in self._watches.items() if plural in (None, watched)}
        self._frozen |= frozen
        return frozen

    async def handle(self, request):
        self.requests.append((request.method, request.path))
        if (response := self.interfere(request)) is not None:
            return response
        await asyncio.sleep(self.delay(request))
        if (held := self.hold(request)) is not None:
            await held
        transport = request.transport
        try:
            return await self._forward(request)
        except (aiohttp.ClientError, ConnectionError):
            # The API server is down, and the client must find that out as it would without a proxy.
            if transport:
                transport.abort()
            return refusal(502)
        finally:
            self._watches.pop(transport, None)
            self._frozen.discard(transport)

    async def _forward(self, request):
        headers = {name: request.headers[name] for name in _PASSED_ON if name in request.headers}
        url, transport, watch = self._plane.url + request.path_qs, request.transport, "watch" in request.query
        async with self._session.request(request.method, url, headers=headers, data=await request.read()) as reply:
            request[STATUS] = reply.status
            patched = await reply.read() if request.method == "PATCH" and reply.status == 200 else None
            if patched:
                self.on_patched(request, json.loads(patched))
            if (response := self.replace_answer(request)) is not None:
                return response
            if patched:
                return web.Response(body=patched, content_type=reply.content_type)
            response, plural = web.StreamResponse(status=reply.status), request.path.rpartition("/")[2]
            response.content_type = reply.content_type
            if watch and transport:
                self._watches[transport] = plural
            with suppress(ConnectionError):
                await response.prepare(request)
                async for chunk in reply.content.iter_any():
                    if not (watch and (transport in self._frozen or plural in self.silenced)):
                        await response.write(chunk)
            if watch and transport in self._frozen:
                await asyncio.Event().wait()
            return response


def refusal(status, message="refused by the test", **headers):
    return web.json_response({"kind": "Status", "code": status, "message": message}, status=status, headers=headers)


@asynccontextmanager
async def proxy_to(plane, kubeconfig):
    connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=plane.authority), limit=0)
    async with aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout()) as session:
        proxy = Proxy(plane, session, kubeconfig)
        runner = web.ServerRunner(web.Server(proxy.handle, handler_cancellation=True), shutdown_timeout=0.01)
        await runner.setup()
        # A client sends its token only over TLS.
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(plane.certificate, plane.private_key)
        await web.TCPSite(runner, LOOPBACK, proxy.port, ssl_context=tls).start()
        try:
            yield proxy
        finally:
            await runner.cleanup()
