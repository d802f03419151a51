"""A small HTTP server on loopback that stands in for a user's webhook, file server or exporter."""

import inspect
import ssl
from contextlib import asynccontextmanager

from aiohttp import web

from autoscaler.sandbox.process import LOOPBACK, free_ports


class Responder:
    """`reply` is a size to ask for, bytes to send, or a function of the request that gives a response or either."""

    def __init__(self, scheme):
        self.address = f"{LOOPBACK}:{free_ports(1)[0]}"
        self.url = f"{scheme}://{self.address}/scale"
        self.reply = 0
        self.reviews = []
        self.connections = set()

    async def handle(self, request):
        self.connections.add(request.transport.get_extra_info("peername"))
        self.reviews.append(await request.json() if request.method == "POST" else None)
        review, reply = self.reviews[-1], self.reply(request) if callable(self.reply) else self.reply
        reply = await reply if inspect.iscoroutine(reply) else reply
        if isinstance(reply, int):
            return web.json_response({"response": {"uid": review["request"]["uid"], "scale": True, "replicas": reply}})
        return web.Response(body=reply) if isinstance(reply, bytes) else reply


@asynccontextmanager
async def responding(certificate=None):
    responder, context = Responder("https" if certificate else "http"), None
    if certificate:
        certificate.configure_cert(context := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH))
    runner = web.ServerRunner(web.Server(responder.handle, handler_cancellation=True), shutdown_timeout=0.01)
    await runner.setup()
    await web.TCPSite(runner, LOOPBACK, int(responder.address.partition(":")[2]), ssl_context=context).start()
    try:
        yield responder
    finally:
        await runner.cleanup()
