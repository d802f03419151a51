"""Starts the gateway as the chart does: with its flags, its permissions and its service account.

As in `installed`, a process stands in for the pod. Its ports are free ones on loopback, and each Secret is a folder.

    async with installed_gateway(plane, tmp_path / "log", allocator, watchNamespace=space.name) as gateway:

`allocator` is the real one, or the URL of a stand-in in plain text. Either way the gateway serves with mutual TLS, and
`gateway.client_context()` is a client's. Keyword arguments are the chart's values, such as
`gateway={"maxWait": "5s"}`, and further positional ones its `extraArgs`. `tokens` is the content of the Secret that
grants PUT /demand. A test fails if the gateway logs that it lacks a permission.
"""

import shutil
import signal
import ssl
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

import trustme

from autoscaler.kube.client import connect
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import NAMESPACES
from autoscaler.sandbox.control_plane import answers
from autoscaler.sandbox.process import LOOPBACK, Process, free_ports
from tests.support.accounts import token_of
from tests.support.chart import objects, pod_of
from tests.support.installed import PROGRAM, REFUSAL, apply_manifest, home_for, rendered, resource_of
from tools.chart import CHART

# The chart is rendered with this, and so only once for all allocators.
_UPSTREAM = "upstream.example:443"
_RIGHTS = {"ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"}
# It signs the clients' certificates where there is no real allocator to take an authority from.
_CLIENTS = trustme.CA()


class Gateway:
    """One of the chart's pods. `url` and `address` stand for its port 8443, and `probe_url` for 8080.

    `secrets` has a folder for each Secret. After `kill` or `stop`, `start` is a restart of the container.
    """

    def __init__(self, plane, log, arguments, secrets, kubeconfig):
        port, probe_port = free_ports(2)
        self.address = f"{LOOPBACK}:{port}"
        self.url = f"{'http' if '--disable-tls' in arguments else 'https'}://{self.address}"
        self.probe_url = f"http://{LOOPBACK}:{probe_port}"
        self.authority = plane.authority
        self.client_certificate = secrets / "client.pem"
        self.secrets = secrets
        self.kubeconfig = kubeconfig
        self.log = log
        self.process = None
        outside_the_pod = {
            "--listen=:8443": f"--listen={self.address}",
            "--probe-listen=:8080": f"--probe-listen={LOOPBACK}:{probe_port}",
        }
        arguments = [outside_the_pod.get(text, text).replace("=/secrets/", f"={secrets}/") for text in arguments]
        self._command = [*PROGRAM, *arguments, f"--kubeconfig={kubeconfig}"]

    def client_context(self):
        context = ssl.create_default_context(cafile=self.authority)
        context.load_cert_chain(self.client_certificate)
        return context

    async def start(self):
        """Returns once it is ready, which may be before it has read the cluster."""
        self.process = Process(self._command, self.log)
        await self.process.wait_until(lambda: answers(f"{self.probe_url}/readyz"))

    def stop(self):
        """Returns the exit status. With the chart's delay, that takes 5 s."""
        return self.process.stop()

    def kill(self):
        if self.process:
            self.process.stop(signal.SIGKILL)

    def refusals(self):
        return REFUSAL.findall(self.log.read_text(errors="replace"))


def _write_secrets(folder, plane, allocator, tokens):
    for name in ("tls", "client-ca", "upstream-ca", "upstream-tls", "demand-tokens"):
        (folder / name).mkdir()
    shutil.copy(plane.certificate, folder / "tls/tls.crt")
    shutil.copy(plane.private_key, folder / "tls/tls.key")
    for name, token in tokens.items():
        (folder / "demand-tokens" / name).write_text(token)
    clients = getattr(allocator, "client_authority", _CLIENTS)
    clients.cert_pem.write_to_path(folder / "client-ca/clients.crt")
    clients.issue_cert("matchmaker").private_key_and_cert_chain_pem.write_to_path(folder / "client.pem")
    if not isinstance(allocator, str):
        shutil.copy(allocator.authority, folder / "upstream-ca/tls-ca.crt")
        own = clients.issue_cert("gateway")
        own.cert_chain_pems[0].write_to_path(folder / "upstream-tls/tls.crt")
        own.private_key_pem.write_to_path(folder / "upstream-tls/tls.key")


async def _install(plane, values):
    """Creates the gateway's account and its rights. Returns the container's arguments, and the account's token."""
    home = home_for(values)
    text = await rendered(CHART, "fleetscale", home, values)
    its_own = [manifest for manifest in objects(text) if manifest["metadata"]["name"].endswith("gateway")]
    pod = pod_of(text, "gateway")
    async with connect(Credentials(plane.kubeconfig)) as admin:
        await apply_manifest(admin, NAMESPACES, {"metadata": {"name": home}})
        for manifest in its_own:
            if manifest["kind"] in _RIGHTS:
                await apply_manifest(admin, resource_of(manifest), manifest)
        token = await token_of(admin, home, pod["serviceAccountName"], expirationSeconds=24 * 3600)
    return pod["containers"][0]["args"], token


@asynccontextmanager
async def installed_gateway(
    plane, log, allocator, *extra_args, tokens=None, proxy=None, may_be_refused=False, gateway=None, **values
):
    """Runs one replica, and kills it afterwards. For a second one, call this again. `proxy` is to the API server."""
    scheme, _, address = getattr(allocator, "url", allocator).partition("://")
    own = {
        "enabled": True,
        "namespace": "",
        "upstream": {"url": f"{scheme}://{_UPSTREAM}"},
        "demandTokensSecret": "demand-tokens" if tokens else "",
        "extraArgs": list(extra_args),
    }
    arguments, token = await _install(plane, values | {"gateway": own | (gateway or {})})
    folder = Path(tempfile.mkdtemp(prefix="gateway-", dir=plane.folder))
    _write_secrets(folder, plane, allocator, tokens or {})
    kubeconfig = plane.write_kubeconfig(folder / "kubeconfig", {"token": token}, url=proxy and proxy.url)
    replica = Gateway(plane, log, [text.replace(_UPSTREAM, address) for text in arguments], folder, kubeconfig)
    try:
        await replica.start()
        yield replica
    finally:
        replica.kill()
    assert may_be_refused or not replica.refusals(), replica.refusals()[0]
