"""Saves the objects of a namespace, and restores them in another cluster as if they had been there all along."""

import json
from pathlib import Path

from autoscaler.kube.client import Json
from tests.support.cluster import Space, resource_of

STORED = Path(__file__).with_name("stored-by-58e69c7.jsonl")
_SET_BY_THE_SERVER = {"namespace", "resourceVersion", "creationTimestamp", "managedFields"}
# The kinds in the order in which they are restored, with owners first.
_KINDS = (
    ("agones.dev/v1", "Fleet"),
    ("fleetscale.dev/v1", "GameServerSet"),
    ("apps/v1", "Deployment"),
    ("apps/v1", "ReplicaSet"),
    ("apps/v1", "ControllerRevision"),
    ("agones.dev/v1", "GameServer"),
    ("v1", "Pod"),
    ("fleetscale.dev/v1", "FleetAutoscaler"),
)


async def dump(space: Space) -> list[str]:
    """Return a line of JSON for each object. The namespace's name becomes the name of the scene."""
    lines = []
    for api_version, kind in _KINDS:
        header = {"apiVersion": api_version, "kind": kind}
        for body in await space.client.items(resource_of(header).path(space.name)):
            metadata = {key: value for key, value in body["metadata"].items() if key not in _SET_BY_THE_SERVER}
            line = {"scene": space.name, "object": header | body | {"metadata": metadata}}
            lines.append(json.dumps(line, separators=(",", ":")))
    return lines


def stored(scene: str, kind: str | None = None) -> list[Json]:
    lines = map(json.loads, STORED.read_text().splitlines())
    return [each["object"] for each in lines if each["scene"] == scene and kind in (None, each["object"]["kind"])]


async def restore(space: Space, objects: list[Json]) -> None:
    """Create the objects with their status. References to their old uids are given the new ones."""
    new_uids: dict[str, str] = {}
    for original in objects:
        text = json.dumps(original)
        for old, new in new_uids.items():
            text = text.replace(old, new)
        body = json.loads(text)
        old_uid, generation = body["metadata"].pop("uid"), body["metadata"].pop("generation", 1)
        await space.create(body)
        created = await space.get(body)
        new_uids[old_uid] = created["metadata"]["uid"]
        # A GameServer has no status subresource, so it got its status when it was created.
        if "status" in body and body["kind"] != "GameServer":
            await space.patch(body, {"status": _renumbered(body["status"], generation)}, "status")


def _renumbered(status: Json, generation: int) -> Json:
    """Return the status for an object whose generation has gone back to 1, as it does on creation."""
    if "observedGeneration" not in status:
        return status
    return status | {"observedGeneration": int(status["observedGeneration"] == generation)}
