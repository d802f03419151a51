"""Runs the gateway: in this process with a stand-in for its cluster side, or as the command."""

import asyncio
import sys
from contextlib import asynccontextmanager

import aiohttp
from aiohttp import web
from prometheus_client.parser import text_string_to_metric_families

from autoscaler.gateway.certificates import TlsFiles
from autoscaler.gateway.demand import Route
from autoscaler.gateway.process import Gateway
from autoscaler.gateway.settings import Settings
from autoscaler.sandbox.process import LOOPBACK, Process, free_ports
from tests.support.gateway.virtual import DUEL


class _ClusterStandIn:
    def route(self, request):
        return Route(autoscaler=DUEL)

    def waiting_changed(self, autoscalers):
        pass

    async def run(self):
        await asyncio.Future()

    async def put_demand(self, request):
        return web.Response(status=204)


@asynccontextmanager
async def gateway_before(allocator, certificates=None, **settings):
    """Yields a gateway and its port. With certificates, both of its sides have mutual TLS."""
    (port,) = free_ports(1)
    if certificates:
        settings.setdefault("tls", TlsFiles(*certificates.server, certificates.authorities))
        settings.setdefault("upstream_tls", TlsFiles(*certificates.client, certificates.authority))
    rest, grpc = allocator.urls
    gateway = Gateway(Settings(rest, (LOOPBACK, port), grpc, **settings))
    async with gateway.serving(_ClusterStandIn()):
        yield gateway, port
    assert gateway.metrics.registry.get_sample_value("fleetscale_gateway_faults_total", {"part": "line"}) == 0


class GatewayCommand(Process):
    def __init__(self, folder, flags, program):
        self.port, self._probe_port = free_ports(2)
        listen = [f"--listen={LOOPBACK}:{self.port}", f"--probe-listen={LOOPBACK}:{self._probe_port}"]
        # Unless a flag names one, it has no kubeconfig, and so no cluster.
        no_cluster = {"KUBECONFIG": str(folder / "no-kubeconfig"), "KUBERNETES_SERVICE_HOST": "", "TMPDIR": "/tmp"}
        super().__init__([*program, "gateway", *listen, *flags], folder / f"gateway-{self.port}.log", no_cluster)

    async def get(self, path):
        """Returns a probe's status and text."""
        try:
            async with aiohttp.request("GET", f"http://{LOOPBACK}:{self._probe_port}{path}") as response:
                return response.status, await response.text()
        except aiohttp.ClientError:
            return None, ""

    async def is_ready(self):
        return (await self.get("/readyz"))[0] == 200

    async def metric(self, name, **labels):
        """Returns the sum of a gateway's series that have these labels."""
        _, page = await self.get("/metrics")
        samples = [sample for family in text_string_to_metric_families(page) for sample in family.samples]
        wanted = f"fleetscale_gateway_{name}"
        return sum(item.value for item in samples if item.name == wanted and labels.items() <= item.labels.items())


def tls_flags(certificates):
    return [
        f"--tls-cert={certificates.server.cert}",
        f"--tls-key={certificates.server.key}",
        f"--client-ca={certificates.authorities}",
    ]


def stand_in_flags(urls, certificates=None):
    flags = [f"--upstream={urls[0]}", f"--grpc-upstream={urls[1]}"]
    if certificates:
        client = certificates.client
        flags += [f"--upstream-ca={certificates.authority}", f"--upstream-cert={client.cert}"]
        flags += [f"--upstream-key={client.key}", *tls_flags(certificates)]
    return flags


@asynccontextmanager
async def gateway_command(folder, *flags, program=(sys.executable, "-m", "autoscaler")):
    with GatewayCommand(folder, flags, program) as gateway:
        await gateway.wait_until(gateway.is_ready)
        try:
            yield gateway
        finally:
            await asyncio.to_thread(gateway.stop)
