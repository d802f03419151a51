"""Installs CRDs in the sandbox: ours, and either Agones's own or minimal ones written to stand in for them."""

import asyncio
from pathlib import Path

from autoscaler.kube.client import Client, Json
from autoscaler.kube.resources import CRDS, ApiError, Resource
from autoscaler.manifests.definitions import GENERATED
from autoscaler.manifests.document import Document
from autoscaler.manifests.sources import read_paths
from autoscaler.sandbox.binaries import SandboxError

_POLL_SECONDS = 0.05
_MAX_POLLS = 600


def minimal_crd(group: str, kind: str, subresources: Json, version_name: str = "v1") -> Json:
    """Return a CRD that accepts any fields, and checks none."""
    plural = f"{kind.lower()}s"
    version = {
        "name": version_name,
        "served": True,
        "storage": True,
        "subresources": subresources,
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
    }
    return {
        "apiVersion": CRDS.api_version,
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [version],
        },
    }


def minimal_agones_crds() -> list[Json]:
    scale = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
    return [
        minimal_crd("agones.dev", "Fleet", {"status": {}, "scale": scale}),
        # As in Agones, a GameServer's status is part of the main resource.
        minimal_crd("agones.dev", "GameServer", {}),
        minimal_crd("autoscaling.agones.dev", "FleetAutoscaler", {"status": {}}),
    ]


def crds_in(folder: Path) -> list[Json]:
    found = []
    for item in read_paths([folder]):
        if not isinstance(item, Document):
            raise SandboxError(f"can't read CRDs: {item}")
        if isinstance(item.body, dict) and item.body.get("kind") == "CustomResourceDefinition":
            found.append(item.body)
    return found


async def create_crds(client: Client, crds: list[Json]) -> None:
    """Create the CRDs, and return once the API server serves each."""
    for crd in crds:
        await client.create(CRDS.path(), crd)
    for crd in crds:
        await wait_until_served(client, crd)


async def wait_until_served(client: Client, crd: Json) -> None:
    spec = crd["spec"]
    resource = Resource(f"{spec['group']}/{spec['versions'][0]['name']}", spec["names"]["plural"])
    for _ in range(_MAX_POLLS):
        try:
            await client.items(resource.path())
        except ApiError:
            await asyncio.sleep(_POLL_SECONDS)
        else:
            return
    raise SandboxError(f"the API server does not serve {resource}")


async def install_crds(client: Client, agones_crds: Path | None = None) -> None:
    """Create our CRDs, and Agones's from this folder or else minimal ones."""
    ours = crds_in(GENERATED)
    theirs = crds_in(agones_crds) if agones_crds else minimal_agones_crds()
    await create_crds(client, ours + theirs)
