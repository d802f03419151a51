"""Writes the label by which a disruption budget selects a pod that holds players."""

from autoscaler.kube.client import Client
from autoscaler.kube.conditional import outdated_if_changed, patch_version
from autoscaler.kube.resources import PODS
from crds.labels import IN_USE_LABEL
from policies.servers import Server


async def write_in_use_label(client: Client, namespace: str, server: Server, *, wanted: bool) -> None:
    """Puts the label on however busy the pod is, but takes it off only if the pod is unchanged. Raises Outdated."""
    path = PODS.path(namespace, server.name)
    if wanted:
        with outdated_if_changed():
            await client.patch(path, {"metadata": {"labels": {IN_USE_LABEL: "true"}}})
    else:
        await patch_version(client, path, str(server.version), {"metadata": {"labels": {IN_USE_LABEL: None}}})
