"""Stores a set's templates as ControllerRevisions, so that a restart loses none."""

from contextlib import suppress
from dataclasses import dataclass

from autoscaler.kube.client import Client, Json
from autoscaler.kube.resources import REVISIONS, ApiError
from autoscaler.platforms.children import owner_reference
from crds.gameserverset import Template, is_too_deep
from crds.labels import OUR_SET_LABEL, REVISION_LABEL
from policies.snapshot import SetTarget

HISTORY = 10


@dataclass(frozen=True)
class Revision:
    hash: str
    number: int
    template: Json
    path: str
    uid: str
    # Empty if its set was deleted with `--cascade=orphan`.
    owner_uid: str

    @property
    def usable(self) -> bool:
        """Return whether it holds a template within the nesting limit. The API server takes any object as data."""
        spec = self.template.get("spec") if isinstance(self.template, dict) else None
        return isinstance(spec, dict) and not is_too_deep(self.template)


async def list_revisions(client: Client, namespace: str, set_name: str) -> list[Revision]:
    """Return the revisions that servers can be made from, oldest first."""
    return [each for each in await stored_revisions(client, namespace, set_name) if each.usable]


async def stored_revisions(client: Client, namespace: str, set_name: str) -> list[Revision]:
    revisions = [
        Revision(
            each["metadata"]["labels"].get(REVISION_LABEL, ""),
            each.get("revision", 0),
            each["data"],
            REVISIONS.path(namespace, each["metadata"]["name"]),
            each["metadata"]["uid"],
            next((owner["uid"] for owner in each["metadata"].get("ownerReferences", ())), ""),
        )
        for each in await client.items(REVISIONS.path(namespace), selector=f"{OUR_SET_LABEL}={set_name}")
    ]
    return sorted(revisions, key=lambda each: each.number)


async def store_revision(client: Client, target: SetTarget, keep: set[str]) -> dict[str, Json]:
    """Make the current template the newest revision, and drop old ones not in `keep`. Returns templates by hash."""
    revisions = await stored_revisions(client, target.id.namespace, target.id.name)
    for revision in revisions:
        if revision.owner_uid != target.uid and revision.usable:
            await _take_over(client, target, revision)
    others = [each for each in revisions if each.hash != target.revision]
    existing = next((each for each in revisions if each.hash == target.revision), None)
    number = others[-1].number + 1 if others else 1
    if existing and (existing.number < number or not existing.usable):
        # A patch would write `data` out again in other bytes, and be refused. Meanwhile the set has the template.
        await _delete(client, existing)
        existing = None
    if existing is None:
        await _create(client, target, target.revision, target.spec.template.content, number)
    for old in others[:-HISTORY]:
        if old.hash not in keep:
            with suppress(ApiError):
                await client.delete(old.path)
    templates = {each.hash: each.template for each in others if each.usable}
    return templates | {target.revision: target.spec.template.content}


async def store_earlier_revision(client: Client, target: SetTarget, template: Template) -> None:
    """Store a template that the set has never had, but that servers it adopts were made from. Its number is 0."""
    try:
        await _create(client, target, template.revision, template.content, 0)
    except ApiError as error:
        if error.status != 409:
            raise


async def _take_over(client: Client, target: SetTarget, revision: Revision) -> None:
    """Stores anew a revision of an earlier set of this name, whose servers may still run."""
    await _delete(client, revision)
    await _create(client, target, revision.hash, revision.template, revision.number)


async def _delete(client: Client, revision: Revision) -> None:
    try:
        await client.delete(revision.path)
    except ApiError as error:
        if error.status != 404:  # The garbage collector came first.
            raise


async def _create(client: Client, target: SetTarget, revision: str, content: Json, number: int) -> None:
    metadata = {
        "name": f"{target.id.name}-{revision}",
        "labels": {OUR_SET_LABEL: target.id.name, REVISION_LABEL: revision},
        "ownerReferences": [owner_reference(target)],
    }
    await client.create(
        REVISIONS.path(target.id.namespace), {"metadata": metadata, "revision": number, "data": content}
    )
