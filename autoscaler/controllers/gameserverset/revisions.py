"""Stores a set's templates as ControllerRevisions, so that a restart loses none.

A revision is never patched: the API server would write its `data` out again in other bytes, and then refuse the change.
So one that has to change is deleted and made again.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from autoscaler.kube.client import Client, Json
from autoscaler.kube.resources import REVISIONS, ApiError
from autoscaler.platforms.children import owner_reference
from crds.gameserverset import Template, is_too_deep
from crds.labels import OUR_SET_LABEL, REVISION_LABEL
from policies.targets import SetTarget

# How many earlier revisions are kept, besides those that a release needs.
HISTORY = 10
# The number of a revision that came with a Fleet's servers, and that the set has never had as its template.
_ADOPTED = 0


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
        """Whether it holds a template within the nesting limit. The API server takes any object as data."""
        spec = self.template.get("spec") if isinstance(self.template, dict) else None
        return isinstance(spec, dict) and not is_too_deep(self.template)


class StoredTemplates(NamedTuple):
    """Holds a set's templates by revision, oldest first."""

    own: dict[str, Json]
    adopted: dict[str, Json]


async def list_revisions(client: Client, namespace: str, set_name: str) -> list[Revision]:
    """Returns the revisions that servers can be made from, oldest first."""
    return [revision for revision in await _stored_revisions(client, namespace, set_name) if revision.usable]


async def store_revision(client: Client, target: SetTarget, keep: set[str]) -> StoredTemplates:
    """Makes the current template the newest revision, and drops old ones not in `keep`."""
    revisions = await _with_inherited(client, target)
    others = [revision for revision in revisions if revision.hash != target.revision]
    existing = next((revision for revision in revisions if revision.hash == target.revision), None)
    number = others[-1].number + 1 if others else 1
    if existing and (existing.number < number or not existing.usable):
        await _delete(client, existing)  # Meanwhile the set itself has the template.
        existing = None
    if existing is None:
        body = _owned_manifest(target, target.revision, target.spec.template.content, number)
        await client.create(REVISIONS.path(target.id.namespace), body)
    for old in others[:-HISTORY]:
        if old.hash not in keep:
            with suppress(ApiError):
                await client.delete(old.path)
    usable = [revision for revision in others if revision.usable]
    own = {revision.hash: revision.template for revision in usable if revision.number != _ADOPTED}
    adopted = {revision.hash: revision.template for revision in usable if revision.number == _ADOPTED}
    return StoredTemplates(own | {target.revision: target.spec.template.content}, adopted)


async def store_earlier_revision(client: Client, target: SetTarget, template: Template) -> None:
    """Stores a template that the set has never had, but that servers it adopts were made from."""
    body = _owned_manifest(target, template.revision, template.content, _ADOPTED)
    await _create_unless_there(client, target.id.namespace, body)


async def orphan_revisions(client: Client, namespace: str, set_name: str) -> None:
    """Replaces a set's revisions with copies that have no owner, for a set that is deleted with `--cascade=orphan`.

    The garbage collector would do that with a patch, which is refused, and the set would never go.
    """
    for revision in await _stored_revisions(client, namespace, set_name):
        if revision.owner_uid:
            copy = _manifest(set_name, revision.hash, revision.template, revision.number)
            copy["metadata"]["name"] += "-orphaned"
            await _create_unless_there(client, namespace, copy)
            await _delete(client, revision)


async def were_orphaned(client: Client, namespace: str, set_name: str) -> bool:
    """Whether a set was deleted with `--cascade=orphan`, so that its servers are to stay."""
    revisions = await _stored_revisions(client, namespace, set_name)
    return any(not revision.owner_uid for revision in revisions)


async def delete_owned_revisions(client: Client, namespace: str, set_name: str) -> None:
    """Deletes a deleted set's revisions. The garbage collector leaves them if the CRD went before it saw the set go."""
    for revision in await _stored_revisions(client, namespace, set_name):
        if revision.owner_uid:
            with suppress(ApiError):
                await client.delete(revision.path, {"preconditions": {"uid": revision.uid}})


async def _stored_revisions(client: Client, namespace: str, set_name: str) -> list[Revision]:
    bodies = await client.items(REVISIONS.path(namespace), selector=f"{OUR_SET_LABEL}={set_name}")
    revisions = [_read_revision(namespace, body) for body in bodies]
    return sorted(revisions, key=lambda revision: revision.number)


def _read_revision(namespace: str, body: Json) -> Revision:
    metadata = body["metadata"]
    owners = metadata.get("ownerReferences")
    return Revision(
        hash=metadata["labels"].get(REVISION_LABEL, ""),
        number=body.get("revision", 0),
        template=body["data"],
        path=REVISIONS.path(namespace, metadata["name"]),
        uid=metadata["uid"],
        owner_uid=owners[0]["uid"] if owners else "",
    )


async def _with_inherited(client: Client, target: SetTarget) -> list[Revision]:
    """Returns the set's revisions, after taking over those of an earlier set of its name, whose servers may run on."""
    namespace = target.id.namespace
    revisions = await _stored_revisions(client, namespace, target.id.name)
    inherited = [revision for revision in revisions if revision.owner_uid != target.uid and revision.usable]
    if not inherited:
        return revisions
    for revision in inherited:
        await _delete(client, revision)
        body = _owned_manifest(target, revision.hash, revision.template, revision.number)
        await _create_unless_there(client, namespace, body)
    return await _stored_revisions(client, namespace, target.id.name)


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


def _owned_manifest(target: SetTarget, revision: str, content: Json, number: int) -> Json:
    body = _manifest(target.id.name, revision, content, number)
    body["metadata"]["ownerReferences"] = [owner_reference(target)]
    return body


def _manifest(set_name: str, revision: str, content: Json, number: int) -> Json:
    labels = {OUR_SET_LABEL: set_name, REVISION_LABEL: revision}
    return {"metadata": {"name": f"{set_name}-{revision}", "labels": labels}, "revision": number, "data": content}
