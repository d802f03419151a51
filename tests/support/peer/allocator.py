"""Runs Agones's real allocator service against a sandbox, with mutual TLS and one port for REST and gRPC."""

import shutil
import signal
import ssl
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import trustme

from autoscaler.sandbox.process import LOOPBACK, Process, free_ports
from tests.support.peer.isolated import require_isolation

_ACCOUNT = "var/run/secrets/kubernetes.io/serviceaccount"


class Allocator:
    """Holds the service's address and credentials.

    `authority` signed its certificate. `client_authorities` is the folder of those whose clients it lets in, among them
    `client_authority`, which signed `client_certificate`. That file has the key too.
    """

    def __init__(self, binaries, plane, flags):
        self._plane = plane
        self._flags = flags
        (self.port,) = free_ports(1)
        self.address = f"{LOOPBACK}:{self.port}"
        self.url = f"https://{self.address}"
        self.authority = plane.authority
        self.process = None

        # It reads its account and its certificates only from fixed paths, so it gets a root folder of its own.
        root = self._root = Path(tempfile.mkdtemp(prefix="allocator-", dir=plane.folder))
        for source, place in (
            (binaries / "allocator", "allocator"),
            (plane.certificate, "home/allocator/tls/tls.crt"),
            (plane.private_key, "home/allocator/tls/tls.key"),
            (plane.authority, f"{_ACCOUNT}/ca.crt"),
        ):
            (root / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, root / place)
        (root / _ACCOUNT / "token").write_text(plane.token)
        (root / "proc/self").mkdir(parents=True)
        (root / "proc/self/exe").symlink_to("/allocator")  # Go looks here for its own path.

        self.client_authority = trustme.CA()
        self.client_authorities = root / "home/allocator/client-ca"
        self.client_authorities.mkdir()
        self.client_authority.cert_pem.write_to_path(self.client_authorities / "clients.crt")
        self.client_certificate = root / "client.pem"
        issued = self.client_authority.issue_cert("matchmaker", common_name="matchmaker")
        issued.private_key_and_cert_chain_pem.write_to_path(self.client_certificate)

    def client_context(self):
        """Returns the TLS settings of a client that it lets in."""
        context = ssl.create_default_context(cafile=self.authority)
        context.load_cert_chain(self.client_certificate)
        return context

    async def start(self):
        """Starts the service, or starts it anew after `kill`, and returns once it answers."""
        ports = [f"--http-port={self.port}", f"--grpc-port={self.port}"]
        command = ["unshare", f"--root={self._root}", "/allocator", *ports, *self._flags]
        api_server = {"KUBERNETES_SERVICE_HOST": LOOPBACK, "KUBERNETES_SERVICE_PORT": str(self._plane.port)}
        self.process = Process(command, self._plane.folder / "agones-allocator.log", api_server)
        await self.process.wait_until(self._answers)

    def kill(self):
        if self.process:
            self.process.stop(signal.SIGKILL)

    async def _answers(self):
        try:
            async with aiohttp.ClientSession() as session, session.get(self.url, ssl=self.client_context()):
                return True
        except aiohttp.ClientError:
            return False


@asynccontextmanager
async def real_allocator(agones, *flags):
    """Starts the service beside `real_agones`, with its defaults and these flags, and yields it.

    Its probes want port 8080, which Agones's controller has. It logs that, and goes on without them.
    """
    require_isolation()
    allocator = Allocator(agones.binaries, agones.plane, flags)
    try:
        await allocator.start()
        yield allocator
    finally:
        allocator.kill()
