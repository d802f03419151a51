"""A set's templates, kept as ControllerRevisions so that a restart loses none."""

from contextlib import suppress
from dataclasses import dataclass

from autoscaler.kube.client import Client, Json
from autoscaler.kube.resources import REVISIONS, ApiError
from autoscaler.platforms.children import owner_reference
from crds.labels import OUR_SET_LABEL, REVISION_LABEL
from policies.snapshot import SetTarget

HISTORY = 10


@dataclass(frozen=True)
class Revision:
    hash: str
    number: int
    template: Json
    path: str


async def list_revisions(client: Client, namespace: str, set_name: str) -> list[Revision]:
    """Oldest first."""
    revisions = [
        Revision(
            each["metadata"]["labels"].get(REVISION_LABEL, ""),
            each.get("revision", 0),
            each["data"],
            REVISIONS.path(namespace, each["metadata"]["name"]),
        )
        for each in await client.items(REVISIONS.path(namespace), selector=f"{OUR_SET_LABEL}={set_name}")
    ]
    return sorted(revisions, key=lambda each: each.number)


async def store_revision(client: Client, target: SetTarget, keep: set[str]) -> dict[str, Json]:
    """Make today's template the newest revision, and drop old ones not in `keep`. Returns templates by hash."""
    revisions = await list_revisions(client, target.id.namespace, target.id.name)
    others = [each for each in revisions if each.hash != target.revision]
    existing = next((each for each in revisions if each.hash == target.revision), None)
    number = others[-1].number + 1 if others else 1
    if existing and existing.number < number:
        # A patch would write `data` out again in other bytes, and be refused. Meanwhile the set has the template.
        await client.delete(existing.path)
        existing = None
    if existing is None:
        metadata = {
            "name": f"{target.id.name}-{target.revision}",
            "labels": {OUR_SET_LABEL: target.id.name, REVISION_LABEL: target.revision},
            "ownerReferences": [owner_reference(target)],
        }
        body = {"metadata": metadata, "revision": number, "data": target.spec.template.content}
        await client.create(REVISIONS.path(target.id.namespace), body)
    for old in others[:-HISTORY]:
        if old.hash not in keep:
            with suppress(ApiError):
                await client.delete(old.path)
    return {each.hash: each.template for each in others} | {target.revision: target.spec.template.content}
