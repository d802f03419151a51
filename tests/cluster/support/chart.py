"""Installs fleetscale with Helm, from the image that its Dockerfile builds."""

import json
from dataclasses import dataclass
from pathlib import Path

from tests.cluster.harness.downloads import Downloads
from tests.cluster.harness.images import build_fleetscale
from tests.cluster.harness.layout import LOGS, REGISTRY
from tests.cluster.harness.shell import get, kubectl, run
from tests.support.cluster import eventually
from tests.support.shared import ROOT

NAMESPACE = "fleetscale"
_RELEASE = ("fleetscale", "--namespace", NAMESPACE)
_PODS = ("pods", "--namespace", NAMESPACE, "--selector", "app.kubernetes.io/name=fleetscale")


@dataclass(frozen=True)
class Version:
    source: Path

    @property
    def chart(self):
        return self.source / "deploy/helm/fleetscale"

    async def install(self, *flags, **values):
        """Installs or upgrades, the CRDs first. Keywords are the chart's values."""
        image = {"repository": f"{REGISTRY}/fleetscale", "tag": await build_fleetscale(self.source)}
        await kubectl("apply", "--server-side", "--force-conflicts", "-f", self.chart / "crds")
        await kubectl("wait", "--for=condition=Established", "crd", "--all", "--timeout=1m")
        command = ["helm", "upgrade", "--install", *_RELEASE, self.chart, "--create-namespace", "--values=-"]
        await run(*command, "--wait", "--timeout=3m", *flags, stdin=json.dumps({"image": image} | values))


TODAY = Version(ROOT)


def released():
    """Returns the last release, which needs its commit in the clone."""
    source = Downloads.from_environment().released
    assert (source / "deploy").exists(), "this clone lacks the commit of the last release: git fetch --unshallow"
    return Version(source)


async def roll_back():
    await run("helm", "rollback", *_RELEASE, "--wait", "--timeout=3m")


async def uninstall():
    await run("helm", "uninstall", *_RELEASE, "--wait", "--ignore-not-found")
    await eventually(replicas, [], seconds=90)


async def replicas():
    return (await get(*_PODS))["items"]


async def leader():
    """Returns the pod that holds the Lease, or None."""
    holder = (await get("lease", "fleetscale", "--namespace", NAMESPACE))["spec"].get("holderIdentity") or ""
    return next((pod for pod in await replicas() if holder.startswith(pod["metadata"]["name"])), None)


async def has_leader():
    return await leader() is not None


async def save_logs(name):
    """Returns the logs of the replicas that run, and keeps them with the cluster's."""
    logs = await kubectl("logs", *_PODS[1:], "--tail=-1", "--prefix", "--ignore-errors")
    (LOGS / f"fleetscale-{name}.log").write_text(logs)
    return logs
