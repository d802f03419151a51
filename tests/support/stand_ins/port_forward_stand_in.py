"""A stand-in for a kubelet's port-forward endpoint, behind the real API server. A pod's ports are ports on loopback."""

import asyncio
import ssl
from contextlib import asynccontextmanager, suppress

from aiohttp import web

from autoscaler.kube.resources import NODES
from autoscaler.sandbox.process import LOOPBACK, free_ports
from webhooks.listener import listening

_DATA = b"\0"
_ERRORS = b"\1"


class PortForwardStandIn:
    def __init__(self, node):
        self.node = node
        # By a pod's namespace, name and port: the port on loopback.
        self.ports = {}
        # While this is clear, nothing is forwarded.
        self.is_open = asyncio.Event()
        self.is_open.set()

    async def forward(self, request):
        port = int(request.query["port"])
        socket = web.WebSocketResponse(protocols=["v4.channel.k8s.io"])
        await socket.prepare(request)
        with suppress(ConnectionError):
            for channel in (_DATA, _ERRORS):
                await socket.send_bytes(channel + port.to_bytes(2, "little"))
            await self.is_open.wait()
            try:
                target = self.ports[request.match_info["namespace"], request.match_info["pod"], port]
                reader, writer = await asyncio.open_connection(LOOPBACK, target)
            except (KeyError, OSError):
                await socket.send_bytes(_ERRORS + f"error forwarding port {port}: connection refused".encode())
                return socket
            answering = asyncio.create_task(_send_back(reader, socket))
            try:
                async for message in socket:
                    writer.write(message.data[1:])
            finally:
                answering.cancel()
                writer.close()
        return socket


async def _send_back(reader, socket):
    with suppress(ConnectionError):
        while chunk := await reader.read(32 * 1024):
            await socket.send_bytes(_DATA + chunk)
    await socket.close()


@asynccontextmanager
async def forwarding_node(plane, client):
    """Yields the stand-in, once a node of its own has its address."""
    (port,) = free_ports(1)
    stand_in = PortForwardStandIn(f"forwarding-{port}")
    app = web.Application()
    app.router.add_get("/portForward/{namespace}/{pod}", stand_in.forward)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(plane.certificate, plane.private_key)
    status = {
        "addresses": [{"type": "InternalIP", "address": LOOPBACK}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
    }
    async with listening(app, LOOPBACK, port, shutdown_seconds=0.1, tls=tls):
        await client.create(NODES.path(), {"metadata": {"name": stand_in.node}, "status": status})
        try:
            yield stand_in
        finally:
            await client.delete(NODES.path(None, stand_in.node))
