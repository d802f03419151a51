"""Runs the real Agones controller, admission webhooks and allocator, on a sandbox of their own."""

import base64
import shutil
import signal
import ssl
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from autoscaler.kube.background import in_background
from autoscaler.kube.client import Client, connect
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import Resource
from autoscaler.sandbox.control_plane import ControlPlane, answers, control_plane
from autoscaler.sandbox.definitions import install_crds
from autoscaler.sandbox.process import LOOPBACK, Process, free_ports
from tests.support.peer.isolated import require_isolation
from tests.support.peer.kubelet_stand_in import PROMPT, KubeletStandIn

# Without the first, Agones probes a cloud metadata address. The rates are those of its Helm chart.
_SHARED_FLAGS = ["--cloud-product=generic", "--api-server-qps=400", "--api-server-qps-burst=500"]


@dataclass
class Agones:
    binaries: Path
    plane: ControlPlane
    client: Client
    controller: Process
    extensions: Process
    url: str
    session: aiohttp.ClientSession
    kubelet: KubeletStandIn

    def restart_controller(self):
        """Start the controller anew, as its kubelet would after a crash."""
        self.controller.stop(signal.SIGKILL)
        self.controller = start_controller(self.binaries, self.plane)

    async def allocate(self, namespace, fleet, **spec):
        """Post a GameServerAllocation. Returns the server's name, or None if none was free."""
        selectors = [{"matchLabels": {"agones.dev/fleet": fleet}}]
        body = {"apiVersion": "allocation.agones.dev/v1", "kind": "GameServerAllocation"}
        path = Resource(body["apiVersion"], "gameserverallocations").path(namespace)
        async with self.session.post(self.url + path, json=body | {"spec": {"selectors": selectors} | spec}) as reply:
            if not reply.ok:
                message = await reply.text()
                raise aiohttp.ClientResponseError(reply.request_info, (), status=reply.status, message=message)
            status = (await reply.json())["status"]
        return status["gameServerName"] if status["state"] == "Allocated" else None


def start_controller(binaries, plane, *more_flags):
    flags = [f"--kubeconfig={plane.kubeconfig}", "--min-port=7000", "--max-port=8000", *more_flags]
    return Process([binaries / "controller", *_SHARED_FLAGS, *flags], plane.folder / "agones-controller.log")


def start_extensions(binaries, plane, port):
    """Start Agones's `extensions` in a root folder of its own, because it reads certificates only from /certs."""
    root = plane.folder / f"extensions-{port}"
    for source, place in (
        (binaries / "extensions", "extensions"),
        (plane.certificate, "certs/server.crt"),
        (plane.private_key, "certs/server.key"),
        (plane.kubeconfig, "kubeconfig"),
        (plane.authority, plane.authority.relative_to("/")),
    ):
        (root / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, root / place)
    (root / "proc/self").mkdir(parents=True)
    (root / "proc/self/exe").symlink_to("/extensions")  # Go looks here for its own path.
    flags = ["--kubeconfig=/kubeconfig", f"--webhook-port={port}", f"--http-port={free_ports(1)[0]}"]
    command = ["unshare", f"--root={root}", "/extensions", *_SHARED_FLAGS, *flags]
    return Process(command, plane.folder / "agones-extensions.log")


async def register_webhooks(client, url, authority):
    def rule(group, resources, *operations):
        return {"apiGroups": [group], "apiVersions": ["v1"], "resources": resources, "operations": list(operations)}

    autoscalers = rule("autoscaling.agones.dev", ["fleetautoscalers"], "CREATE", "UPDATE")
    created = rule("agones.dev", ["gameservers", "fleets"], "CREATE")
    changed = rule("agones.dev", ["fleets", "gameserversets"], "CREATE", "UPDATE")
    for kind, path, rules in (("mutating", "mutate", [created]), ("validating", "validate", [created, changed])):
        webhook = {
            "name": f"{path}.agones.dev",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": f"{url}/{path}", "caBundle": base64.b64encode(authority.read_bytes()).decode()},
            "rules": [*rules, autoscalers],
        }
        resource = Resource("admissionregistration.k8s.io/v1", f"{kind}webhookconfigurations")
        await client.create(resource.path(), {"metadata": {"name": "agones"}, "webhooks": [webhook]})


@asynccontextmanager
async def real_agones(binaries: Path, crds: Path, *, nodes=20, pods_per_node=4, pace=PROMPT):
    """Start a sandbox with the real Agones, and yield it.

    `binaries` holds Agones's statically linked `controller` and `extensions`, and `crds` its five CRDs. `pace` is that
    of the stand-in for the kubelet.
    """
    require_isolation()
    async with AsyncExitStack() as stack:
        plane = await stack.enter_async_context(control_plane())
        client = await stack.enter_async_context(connect(Credentials(plane.kubeconfig), retry=False))
        await install_crds(client, crds)
        kubelet = KubeletStandIn(client, nodes=nodes, pods_per_node=pods_per_node, pace=pace)
        await kubelet.create_nodes()
        await stack.enter_async_context(in_background(kubelet.run()))

        (port,) = free_ports(1)
        url = f"https://{LOOPBACK}:{port}"
        extensions = stack.enter_context(start_extensions(binaries, plane, port))
        await extensions.wait_until(lambda: answers(url, authority=plane.authority))
        await register_webhooks(client, url, plane.authority)

        controller = stack.enter_context(start_controller(binaries, plane))
        await controller.wait_until(lambda: answers(f"http://{LOOPBACK}:8080/live"))

        connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=plane.authority))
        session = await stack.enter_async_context(aiohttp.ClientSession(connector=connector))
        agones = Agones(binaries, plane, client, controller, extensions, url, session, kubelet)
        stack.callback(lambda: agones.controller.stop(signal.SIGKILL))
        yield agones
