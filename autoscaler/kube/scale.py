"""Writes a replica count through the scale subresource."""

from autoscaler.kube.client import Client, Json
from autoscaler.kube.conditional import outdated_if_changed


async def set_replicas(client: Client, path: str, *, uid: str, version: str, was: int | None, to: int) -> None:
    """Set spec.replicas if it still is `was` (None: not set), on the same object. Raises Outdated if not.

    The condition is the count where there is one, not the resourceVersion: a busy Fleet's status changes many
    times a second, and each change would be a conflict.
    """
    patch: Json | list[Json] = {"metadata": {"resourceVersion": version}, "spec": {"replicas": to}}
    if was is not None:
        patch = [
            {"op": "test", "path": "/metadata/uid", "value": uid},
            {"op": "test", "path": "/spec", "value": {"replicas": was} if was else {}},
            {"op": "replace", "path": "/spec", "value": {"replicas": to}},
        ]
    with outdated_if_changed():
        await client.patch(f"{path}/scale", patch)
