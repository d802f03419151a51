"""Writes a replica count through the scale subresource."""

from autoscaler.kube.client import Client, Json
from autoscaler.kube.conditional import outdated_if_changed
from autoscaler.kube.resources import Resource


async def set_replicas(client: Client, path: str, *, uid: str, version: str, was: int | None, to: int) -> None:
    """Sets spec.replicas if it still is `was` (None: not set), on the same object. Raises Outdated if not.

    The condition is the count where there is one, not the resourceVersion: a busy Fleet's status changes many
    times a second, and each change would be a conflict.
    """
    patch: Json | list[Json]
    if was is None:
        patch = {"metadata": {"resourceVersion": version}, "spec": {"replicas": to}}
    else:
        patch = [
            {"op": "test", "path": "/metadata/uid", "value": uid},
            {"op": "test", "path": "/spec", "value": {"replicas": was} if was else {}},
            {"op": "replace", "path": "/spec", "value": {"replicas": to}},
        ]
    with outdated_if_changed():
        await client.patch(f"{path}/scale", patch)


async def scale_object(client: Client, resource: Resource, body: Json, to: int) -> None:
    """Does the same for an object that has just been read."""
    metadata = body["metadata"]
    path = resource.path(metadata["namespace"], metadata["name"])
    was = body["spec"].get("replicas")
    await set_replicas(client, path, uid=metadata["uid"], version=metadata["resourceVersion"], was=was, to=to)
