"""Starts the controller as the chart does: with its flags, its Lease, its permissions and its service account.

The real helm renders the chart, and its objects go to the real API server. With no kubelet here, a process stands in
for the pod: its ports are free ones on loopback, and its volumes are temporary folders.

    async with installed_controller(plane, tmp_path / "log", watchNamespace=space.name, platforms={"pods": True}):

Keyword arguments are the chart's values, and further positional ones its `extraArgs`.

- For a standby or a restart, give the same values again. A dead replica's Lease is freed, so there is no wait.
- For a proxy in between, or for other code, give `proxy=` or `program=`.
- A test that can't use the chart calls `bare_controller`, with `because=` and the reason.

A test fails if the controller logs that it lacks a permission, and tests/unit/test_installed.py fails if any test goes
round this module. The API server checks who may set an owner reference, as OpenShift's does.
"""

import hashlib
import json
import re
import sys
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path
from weakref import WeakKeyDictionary

import yaml

from autoscaler.kube.background import in_background
from autoscaler.kube.client import connect
from autoscaler.kube.conditional import get_if_there
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import LEASES, NAMESPACES, ApiError, Resource
from autoscaler.manager import Settings, run_controllers
from autoscaler.sandbox.controller import ControllerProcess, running_controller
from autoscaler.sandbox.process import LOOPBACK, free_ports
from tests.support.accounts import token_of
from tests.support.chart import objects, pod_of
from tests.support.forked import ForkedCommand
from tools.chart import CHART, render

PROGRAM = (sys.executable, "-m", "autoscaler")
# In place of a program, this means a fork of a process that has already imported ours. See tests/support/forked.py.
FORKED = ()
# tests/integration makes this FORKED. Benchmarks measure the start and the memory of the program itself.
DEFAULT_PROGRAM = PROGRAM
EVERY_PLATFORM = dict.fromkeys(yaml.safe_load((CHART / "values.yaml").read_text())["platforms"], True)

# These would start the pods that our processes stand in for, or lead to them.
_LEFT_OUT = {"Deployment", "StatefulSet", "Service"}
# The chart decides these, so a test sets them through its values.
_CHART_FLAGS = {"-n", "--namespace", "-l", "--selector", "--leader-elect", "--lease-name", "--lease-namespace"}
REFUSAL = re.compile(r"^.*(?:system:serviceaccount:\S+ cannot |is forbidden: cannot set ).*$", re.MULTILINE)
_TOKEN_SECONDS = 24 * 3600

_renders = {}
_installations = WeakKeyDictionary()


async def rendered(chart, release, namespace, values):
    """Runs helm once for all installations that differ only in their namespaces."""
    watched = values.get("watchNamespace", "")
    general = values | {"watchNamespace": "the-watched-namespace"} if watched else values
    # The chart shortens some names in its usual namespace.
    home = namespace if namespace == "fleetscale" else "the-home-namespace"
    key = (chart, release, home, json.dumps(general, sort_keys=True))
    if key not in _renders:
        _renders[key] = await render(home, general, chart=chart, release=release)
    return _renders[key].replace(home, namespace).replace("the-watched-namespace", watched)


def home_for(settings):
    """Returns a namespace for the installation that has these settings."""
    return f"home-{hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:8]}"


def resource_of(manifest):
    kind = manifest["kind"].lower()
    plural = kind + "es" if kind.endswith("s") else re.sub("y$", "ie", kind) + "s"
    return Resource(manifest["apiVersion"], plural)


async def apply_manifest(client, resource, manifest):
    metadata = manifest["metadata"]
    try:
        await client.create(resource.path(metadata.get("namespace")), manifest)
    except ApiError as error:
        if error.status != 409:
            raise
        await client.patch(resource.path(metadata.get("namespace"), metadata["name"]), manifest)


def _require_reason(because):
    if not because.strip():
        raise ValueError("say why this test can't start the controller as the chart does")


class Replica(ControllerProcess):
    """One of the chart's pods. `kubeconfig` is its service account's, and `webhook_port` is None without a webhook.

    `url` stands for its port 8080, and `history_url` for the port on its loopback that has the record.
    """

    def __init__(self, kubeconfig, log, arguments, program, webhook_port):
        self._program = DEFAULT_PROGRAM if program is None else program
        super().__init__(kubeconfig, log, arguments, self._program)
        self.kubeconfig = kubeconfig
        self.webhook_port = webhook_port
        for text in map(str, arguments):
            if text.startswith("--history-listen="):
                self.history_url = f"http://{text.partition('=')[2]}"

    def _spawn(self, command, env):
        return ForkedCommand(command, self.log) if self._program is FORKED else super()._spawn(command, env)

    def refusals(self):
        """The lines of its log that say that the chart lacks a permission. Nodes and pods are optional."""
        lines = REFUSAL.findall(self.log.read_text(errors="replace"))
        return [line for line in lines if not re.search("Going on without (nodes|pods)", line)]


class Installation:
    """One release of the chart. Its replicas share a Lease, so all but one of them stand by."""

    def __init__(self, plane, namespace, arguments, token):
        self.namespace = namespace
        self.token = token
        self._plane = plane
        self._arguments = arguments
        self._replicas = []
        self.lease_path = LEASES.path(namespace, self._flag("--lease-name"))

    def _flag(self, name):
        return next((text.partition("=")[2] for text in self._arguments if text.startswith(f"{name}=")), None)

    def start(self, log, *extra_args, proxy=None, program=None):
        """Starts a replica with an empty volume, and returns at once. The caller stops it."""
        extra_flags = {str(text).partition("=")[0] for text in extra_args}
        if taken := _CHART_FLAGS & extra_flags:
            raise ValueError(f"the chart sets {', '.join(sorted(taken))}: give its values instead")
        plane = self._plane
        volume = Path(tempfile.mkdtemp(prefix="replica-", dir=plane.folder))
        kubeconfig = plane.write_kubeconfig(volume / "kubeconfig", {"token": self.token}, url=proxy and proxy.url)
        webhook_port = free_ports(1)[0] if "--webhook-listen=:8000" in self._arguments else None
        outside_the_pod = {
            "--history=/history/record.db": f"--history={volume}/record.db",
            "--history-listen=127.0.0.1:8081": f"--history-listen={LOOPBACK}:{free_ports(1)[0]}",
            "--webhook-listen=:8000": f"--webhook-listen={LOOPBACK}:{webhook_port}",
            "--webhook-cert=/tls/tls.crt": f"--webhook-cert={plane.certificate}",
            "--webhook-key=/tls/tls.key": f"--webhook-key={plane.private_key}",
        }
        kept = [text for text in self._arguments if text.partition("=")[0] not in extra_flags]
        arguments = [outside_the_pod.get(text, text) for text in kept]
        arguments.remove("--listen=:8080")  # ControllerProcess picks a port on loopback.
        replica = Replica(kubeconfig, log, [*arguments, *extra_args], program, webhook_port)
        self._replicas.append(replica)
        return replica

    async def leader(self, client):
        """The replica that the Lease names, which may have been killed since, or None."""
        lease = await get_if_there(client, self.lease_path) or {}
        holder = lease.get("spec", {}).get("holderIdentity") or ""
        # An identity has the process id between underscores.
        return next((replica for replica in reversed(self._replicas) if f"_{replica.pid}_" in holder), None)

    @asynccontextmanager
    async def running(self, log, *extra_args, proxy=None, program=None, may_be_refused=False):
        """Yields a replica once it is ready and some replica leads, and kills it afterwards.

        A Lease that a dead replica holds is freed first, to save the wait until it runs out. Unless `may_be_refused`,
        it is a failure if the replica has logged that it lacks a permission.
        """
        async with connect(Credentials(self._plane.kubeconfig)) as admin:
            leader = await self.leader(admin)
            if leader and leader.has_exited():
                await admin.patch(self.lease_path, {"spec": {"holderIdentity": None}})

            async def has_leader():
                return await self.leader(admin) is not None

            with self.start(log, *extra_args, proxy=proxy, program=program) as replica:
                await replica.wait_until(replica.ready)
                await replica.wait_until(has_leader)
                yield replica
        assert may_be_refused or not replica.refusals(), replica.refusals()[0]

    def in_this_process(self, proxy, *, because):
        """Runs the controller as a task, with the chart's account, Lease and namespace, but none of its other flags."""
        _require_reason(because)
        folder = Path(tempfile.mkdtemp(prefix="task-", dir=self._plane.folder))
        kubeconfig = self._plane.write_kubeconfig(folder / "kubeconfig", {"token": self.token}, url=proxy.url)
        settings = Settings(
            self._flag("--namespace"),
            leader_elect=True,
            lease_name=self._flag("--lease-name"),
            lease_namespace=self.namespace,
        )
        return in_background(run_controllers(Credentials(kubeconfig), settings))


async def install_chart(plane, *, namespace=None, chart=CHART, release="fleetscale", **values):
    """Installs the chart with these values, or finds the installation that has them.

    Each gets a namespace of its own. Naming one that is in use upgrades what is there, and keeps its Lease.
    """
    wanted = json.dumps([str(chart), release, values], sort_keys=True)
    namespace = namespace or home_for(wanted)
    installed = _installations.setdefault(plane, {})
    had, earlier = installed.get(namespace, (None, None))
    if had == wanted:
        return earlier

    text = await rendered(chart, release, namespace, values)
    pod = pod_of(text)
    async with connect(Credentials(plane.kubeconfig)) as admin:
        await apply_manifest(admin, NAMESPACES, {"metadata": {"name": namespace}})
        for manifest in objects(text):
            if manifest["kind"] not in _LEFT_OUT:
                await apply_manifest(admin, resource_of(manifest), manifest)
        token = await token_of(admin, namespace, pod["serviceAccountName"], expirationSeconds=_TOKEN_SECONDS)
    command, *arguments = pod["containers"][0]["args"]
    assert command == "run"
    installation = Installation(plane, namespace, arguments, token)
    if earlier:
        installation._replicas = earlier._replicas
    installed[namespace] = (wanted, installation)
    return installation


@asynccontextmanager
async def installed_controller(plane, log, *extra_args, proxy=None, program=None, may_be_refused=False, **values):
    """Installs the chart and runs one replica. A second one with the same values is the first one's standby."""
    installation = await install_chart(plane, **values)
    async with installation.running(
        log, *extra_args, proxy=proxy, program=program, may_be_refused=may_be_refused
    ) as replica:
        replica.installation = installation
        yield replica


def bare_controller(kubeconfig, log, *arguments, because, program=PROGRAM):
    """Runs the controller with only these flags, as the kubeconfig's user. `because` says why the chart won't do."""
    _require_reason(because)
    return running_controller(kubeconfig, log, *arguments, program=program)
