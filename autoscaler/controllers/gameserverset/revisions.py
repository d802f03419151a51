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
    inherited = [revision for revision in revisions if revision.owner_uid != target.uid and revision.usable]
    for revision in inherited:
        await _take_over(client, target, revision)
    if inherited:
        revisions = await stored_revisions(client, target.id.namespace, target.id.name)
    others = [each for each in revisions if each.hash != target.revision]
    existing = next((each for each in revisions if each.hash == target.revision), None)
    number = others[-1].number + 1 if others else 1
    if existing and (existing.number < number or not existing.usable):
        # A patch would write `data` out again in other bytes, and be refused. Meanwhile the set has the template.
        await _delete(client, existing)
        existing = None
    if existing is None:
        body = _owned(target, target.revision, target.spec.template.content, number)
        await client.create(REVISIONS.path(target.id.namespace), body)
    for old in others[:-HISTORY]:
        if old.hash not in keep:
            with suppress(ApiError):
                await client.delete(old.path)
    templates = {each.hash: each.template for each in others if each.usable}
    return templates | {target.revision: target.spec.template.content}


async def store_earlier_revision(client: Client, target: SetTarget, template: Template) -> None:
    """Store a template that the set has never had, but that servers it adopts were made from. Its number is 0."""
    await _create_unless_there(client, target.id.namespace, _owned(target, template.revision, template.content, 0))


async def orphan_revisions(client: Client, namespace: str, set_name: str) -> None:
    """Replaces a set's revisions with copies that have no owner, for a set that is deleted with `--cascade=orphan`.

    The garbage collector would do that with a patch, which is refused, and the set would never go.
    """
    for revision in await stored_revisions(client, namespace, set_name):
        if revision.owner_uid:
            copy = _body(set_name, revision.hash, revision.template, revision.number)
            copy["metadata"]["name"] += "-orphaned"
            await _create_unless_there(client, namespace, copy)
            await _delete(client, revision)


async def _take_over(client: Client, target: SetTarget, revision: Revision) -> None:
    """Stores anew a revision of an earlier set of this name, whose servers may still run."""
    await _delete(client, revision)
    body = _owned(target, revision.hash, revision.template, revision.number)
    await _create_unless_there(client, target.id.namespace, body)


async def _delete(client: Client, revision: Revision) -> None:
    try:
        await client.delete(revision.path)
    except ApiError as error:
        if error.status != 404:  # The garbage collector came first.
            raise


async def _create_unless_there(client: Client, namespace: str, body: Json) -> None:
    try:
        await client.create(REVISIONS.path(namespace), body)
    except ApiError as error:
        if error.status != 409:
            raise


def _owned(target: SetTarget, revision: str, content: Json, number: int) -> Json:
    body = _body(target.id.name, revision, content, number)
    body["metadata"]["ownerReferences"] = [owner_reference(target)]
    return body


def _body(set_name: str, revision: str, content: Json, number: int) -> Json:
    metadata = {"name": f"{set_name}-{revision}", "labels": {OUR_SET_LABEL: set_name, REVISION_LABEL: revision}}
    return {"metadata": metadata, "revision": number, "data": content}
