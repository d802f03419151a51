"""Runs a real etcd and kube-apiserver on loopback, in a temporary folder. There is no kubelet, so no pod runs."""

import json
import secrets
import shutil
import signal
import ssl
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

import aiohttp

from autoscaler.sandbox.binaries import install
from autoscaler.sandbox.process import LOOPBACK, Process, free_ports


async def answers(url: str, *, authority: Path | None = None) -> bool:
    """Say whether a GET of a health endpoint succeeds."""
    # True is aiohttp's own context. A new one without an authority would read all of the system's certificates.
    context = ssl.create_default_context(cafile=authority) if authority else True
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=5)) as session,
            session.get(url, ssl=context) as response,
        ):
            return response.status == 200
    except (aiohttp.ClientError, TimeoutError):
        return False


class ControlPlane:
    """Holds the credentials and ports of one sandbox, and starts its programs. They end when `processes` closes."""

    def __init__(
        self,
        programs: Path,
        folder: Path,
        processes: ExitStack,
        admission_plugins: Sequence[str],
        addresses: Sequence[str] = (),
    ) -> None:
        """The certificate is valid for loopback, and for any `addresses`."""
        self.programs = programs
        self.folder = folder
        self.port, self._etcd_port, self._etcd_peer_port = free_ports(3)
        self.url = f"https://{LOOPBACK}:{self.port}"
        self.authority = folder / "ca.crt"
        # This certificate is valid for any server on loopback, such as an admission webhook.
        self.certificate = folder / "server.crt"
        self.private_key = folder / "server.key"
        self.token = secrets.token_hex(16)
        self.kubeconfig = self.write_kubeconfig(folder / "kubeconfig", {"token": self.token})
        self._processes = processes
        self._admission_plugins = admission_plugins
        # More flags, from the API server's next start on.
        self.api_server_flags: dict[str, object] = {}
        self._write_secrets(addresses)

    def write_kubeconfig(self, path: Path, user: dict[str, Any], *, url: str | None = None) -> Path:
        cluster = {"server": url or self.url, "certificate-authority": str(self.authority)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "sandbox", "user": user}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
        }
        path.write_text(json.dumps(config))
        return path

    def _write_secrets(self, addresses: Sequence[str]) -> None:
        import trustme

        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.authority)
        server = authority.issue_cert(LOOPBACK, "localhost", *addresses, common_name="sandbox")
        server.cert_chain_pems[0].write_to_path(self.certificate)
        server.private_key_pem.write_to_path(self.private_key)
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")

    def _start(self, program: str, flags: dict[str, object]) -> Process:
        command = [str(self.programs / program), *(f"--{flag}={value}" for flag, value in flags.items())]
        env = {
            "ETCD_UNSUPPORTED_ARCH": "arm64",  # Without it, etcd 3.4 refuses to start on Arm.
            "GOGC": "250",  # This trades memory for a faster start.
        }
        return self._processes.enter_context(Process(command, self.folder / f"{program}.log", env))

    async def start_etcd(self) -> None:
        clients = f"http://{LOOPBACK}:{self._etcd_port}"
        peers = f"http://{LOOPBACK}:{self._etcd_peer_port}"
        flags = {
            "data-dir": self.folder / "etcd",
            "listen-client-urls": clients,
            "advertise-client-urls": clients,
            "listen-peer-urls": peers,
            "initial-advertise-peer-urls": peers,
            "initial-cluster": f"default={peers}",
        }
        self.etcd = self._start("etcd", flags)
        await self.etcd.wait_until(lambda: answers(f"{clients}/health"))

    async def start_api_server(self) -> None:
        flags = {
            "etcd-servers": f"http://{LOOPBACK}:{self._etcd_port}",
            "bind-address": LOOPBACK,
            "advertise-address": LOOPBACK,
            "endpoint-reconciler-type": "none",
            "secure-port": self.port,
            "tls-cert-file": self.certificate,
            "tls-private-key-file": self.private_key,
            "token-auth-file": self.folder / "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": self.url,
            "service-account-key-file": self.private_key,
            "service-account-signing-key-file": self.private_key,
            "service-cluster-ip-range": "10.0.0.0/24",
            # No controller is here to make the default service account, or to lift a new node's taint.
            "disable-admission-plugins": "ServiceAccount,TaintNodesByCondition",
            # OpenShift checks who may set an owner reference, so permissions that do here do there too.
            "enable-admission-plugins": ",".join(["OwnerReferencesPermissionEnforcement", *self._admission_plugins]),
        }
        self.api_server = self._start("kube-apiserver", flags | self.api_server_flags)
        await self.api_server.wait_until(lambda: answers(f"{self.url}/readyz", authority=self.authority))

    async def restart_api_server(self) -> None:
        """Kill the API server, as a crash would, and return once it serves again."""
        self.api_server.stop(signal.SIGKILL)
        await self.start_api_server()

    def stop_and_save(self, folder: Path) -> None:
        """Stop the API server and etcd, and move the cluster's objects to a new folder."""
        self.api_server.stop(signal.SIGKILL)
        self.etcd.stop()
        shutil.move(self.folder / "etcd", folder)

    def start_controller_manager(self, *controllers: str, flags: dict[str, object] | None = None) -> Process:
        """Start kube-controller-manager with only the named controllers, and with no listening port."""
        chosen = {"controllers": ",".join(controllers), **(flags or {})}
        return self._start("kube-controller-manager", self._component_flags() | chosen)

    def start_scheduler(self) -> Process:
        """Start kube-scheduler, with no listening port."""
        return self._start("kube-scheduler", self._component_flags())

    def _component_flags(self) -> dict[str, object]:
        return {"kubeconfig": self.kubeconfig, "leader-elect": "false", "secure-port": 0}


@asynccontextmanager
async def control_plane(
    *, admission_plugins: Sequence[str] = (), saved: Path | None = None
) -> AsyncIterator[ControlPlane]:
    """Start etcd and an API server, with these admission plugins on top of its default ones.

    The cluster is empty, or has the objects that `ControlPlane.stop_and_save` put in the folder `saved`.
    """
    programs = await install()
    with tempfile.TemporaryDirectory(prefix="fleetscale-") as folder, ExitStack() as processes:
        plane = ControlPlane(programs, Path(folder), processes, admission_plugins)
        if saved:
            shutil.copytree(saved, plane.folder / "etcd")
        await plane.start_etcd()
        await plane.start_api_server()
        yield plane
