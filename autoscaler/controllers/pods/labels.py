"""Writes the labels by which a disruption budget selects a pod, and by which a matchmaker passes over one."""

from autoscaler.kube.client import Client
from autoscaler.kube.conditional import outdated_if_changed, patch_version
from autoscaler.kube.resources import PODS
from crds.labels import DRAINING_LABEL, IN_USE_LABEL
from policies.servers import Server


async def write_in_use_label(client: Client, namespace: str, server: Server, *, wanted: bool) -> None:
    """Puts the label on however busy the pod is, but takes it off only if the pod is unchanged. Raises Outdated."""
    path = PODS.path(namespace, server.name)
    if wanted:
        with outdated_if_changed():
            await client.patch(path, {"metadata": {"labels": {IN_USE_LABEL: "true"}}})
    else:
        await patch_version(client, path, str(server.version), {"metadata": {"labels": {IN_USE_LABEL: None}}})


async def write_draining_label(client: Client, namespace: str, server: Server, value: str | None) -> None:
    """Raises Outdated if the pod has changed, since a hand-off may have written the same label."""
    patch = {"metadata": {"labels": {DRAINING_LABEL: value}}}
    await patch_version(client, PODS.path(namespace, server.name), str(server.version), patch)
