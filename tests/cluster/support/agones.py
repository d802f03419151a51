"""Runs the real Agones for the cluster. Its controller and extensions are processes, and its sidecar is an image."""

import os
import ssl
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from types import SimpleNamespace

import aiohttp

from autoscaler.sandbox.control_plane import answers
from autoscaler.sandbox.process import LOOPBACK, free_ports
from tests.cluster.harness.images import from_files, push
from tests.cluster.harness.layout import AUTHORITY, KUBECONFIG, LOGS, REGISTRY, STATE
from tests.cluster.harness.shell import apply, kubectl
from tests.support.peer.agones import Agones, register_webhooks, start_controller, start_extensions

_SIDECAR = f"{REGISTRY}/agones-sdk:test"
IS_GIVEN = bool(os.environ.get("AGONES"))


@asynccontextmanager
async def running_agones(client):
    binaries, crds = (Path(os.environ[name]).resolve() for name in ("AGONES", "AGONES_CRDS"))
    await from_files(_SIDECAR, {"/sdk-server": binaries / "sdk-server"}, '--entrypoint=["/sdk-server"]')
    await push(_SIDECAR)
    if not await kubectl("get", "crd", "fleets.agones.dev", "--ignore-not-found"):
        await kubectl("create", "--validate=false", "-f", crds)
        await kubectl("wait", "--for=condition=Established", "crd", "--all", "--timeout=1m")
    files = {"certificate": STATE / "server.crt", "private_key": STATE / "server.key", "authority": AUTHORITY}
    plane = SimpleNamespace(folder=STATE, kubeconfig=KUBECONFIG, **files)
    for name in ("agones-controller.log", "agones-extensions.log"):
        (STATE / name).unlink(missing_ok=True)
        (STATE / name).symlink_to(LOGS / name)
    (port,) = free_ports(1)
    url = f"https://{LOOPBACK}:{port}"
    async with AsyncExitStack() as stack:
        extensions = stack.enter_context(start_extensions(binaries, plane, port))
        await extensions.wait_until(lambda: answers(url, authority=AUTHORITY))
        await register_webhooks(client, url, AUTHORITY)
        webhooks = "mutatingwebhookconfigurations,validatingwebhookconfigurations"
        stack.push_async_callback(kubectl, "delete", webhooks, "agones")
        # The request is that of Agones's chart.
        flags = [f"--sidecar-image={_SIDECAR}", "--sidecar-cpu-request=30m"]
        controller = stack.enter_context(start_controller(binaries, plane, *flags))
        await controller.wait_until(lambda: answers(f"http://{LOOPBACK}:8080/live"))
        connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=AUTHORITY))
        session = await stack.enter_async_context(aiohttp.ClientSession(connector=connector))
        yield Agones(binaries, plane, client, controller, extensions, url, session, None)


async def set_up_namespace(namespace):
    """Gives a namespace what Agones's chart would: the sidecar's account, and the budget that protects servers."""
    await kubectl("-n", namespace, "create", "serviceaccount", "agones-sdk")
    rules = [
        {"apiGroups": ["agones.dev"], "resources": ["gameservers"], "verbs": ["list", "watch", "patch"]},
        {"apiGroups": [""], "resources": ["events"], "verbs": ["create", "patch"]},
    ]
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "agones-sdk"}}
    await apply(role | {"rules": rules}, namespace=namespace)
    account = f"--serviceaccount={namespace}:agones-sdk"
    await kubectl("-n", namespace, "create", "rolebinding", "agones-sdk", "--role=agones-sdk", account)
    spec = {"maxUnavailable": "0%", "selector": {"matchLabels": {"agones.dev/safe-to-evict": "false"}}}
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "agones"}, "spec": spec}
    await apply(budget, namespace=namespace)
