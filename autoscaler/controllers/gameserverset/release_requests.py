"""Approves or undoes a release for an operator. Each request is a change to the set, which the controller follows."""

from dataclasses import dataclass

from autoscaler.controllers.gameserverset.revisions import Revision, list_revisions
from autoscaler.kube.client import Client, Json
from autoscaler.kube.resources import SETS, ObjectKey
from autoscaler.platforms.gameserverset import read_set
from crds.gameserverset import GameServerSet
from crds.labels import APPROVED, UNDO
from crds.manifests.document import Document
from crds.manifests.resources import parse
from policies.rollout.batches import partial_batches
from policies.snapshot import SetTarget


class Refused(Exception):
    """The request makes no sense for the release as it stands."""


@dataclass(frozen=True)
class ReleaseState:
    target: SetTarget
    body: Json
    revisions: list[Revision]

    @property
    def seen(self) -> bool:
        """Whether the controller has seen the current template, so that the status is about it."""
        return self.target.release.revision == self.target.revision


async def read_release(client: Client, key: ObjectKey) -> ReleaseState:
    body = await client.get(SETS.path(*key))
    parsed = parse(Document(body), GameServerSet)
    if parsed.model is None:
        raise Refused(f"the set is not valid: {'; '.join(map(str, parsed.errors))}")
    return ReleaseState(read_set(parsed.model), body, await list_revisions(client, *key))


def _require_seen(state: ReleaseState) -> None:
    if not state.seen:
        raise Refused("the controller has not seen this template yet; is `fleetscale run` running?")


async def approve(client: Client, key: ObjectKey) -> str:
    state = await read_release(client, key)
    _require_seen(state)
    release = state.target.release
    if release.phase != "Paused" or not partial_batches(state.target.spec.strategy, release):
        raise Refused(f"the release is not paused, but {release.phase}. {release.message}")
    await client.patch(SETS.path(*key), {"metadata": {"annotations": {APPROVED: release.approval()}}})
    return f"Approved batch {release.batch} of {release.batches} of revision {release.revision}."


async def undo(client: Client, key: ObjectKey, *, to: str | None, in_batches: bool) -> str:
    """Sets the template back to the revision `to`, and returns a message that says so. Raises Refused.

    Without `to`, it goes back to where an unfinished release came from, or else to the good revision before this one.
    """
    state = await read_release(client, key)
    _require_seen(state)
    release = state.target.release
    unfinished = release.last_good_revision != release.revision
    wanted = to or (release.last_good_revision if unfinished else "") or release.previous_revision
    chosen = next((each for each in state.revisions if wanted in (each.hash, str(each.number))), None)
    if chosen is None:
        known = ", ".join(f"{each.number} ({each.hash})" for each in state.revisions)
        raise Refused(f"there is no {f'revision {to}' if to else 'earlier good revision'}; the set has {known}")
    if chosen.hash == release.revision:
        raise Refused(f"the set's template is already revision {chosen.number} ({chosen.hash})")
    if in_batches and not state.target.spec.strategy.batches:
        raise Refused("the set has no strategy.batches to undo in")
    # One patch, so that the controller never sees the template without the request.
    annotations = state.body["metadata"].get("annotations", {})
    request = release.undo_request(chosen.hash, in_batches=in_batches)
    await client.patch(
        SETS.path(*key),
        [
            {"op": "test", "path": "/spec/template", "value": state.body["spec"]["template"]},
            {"op": "add", "path": "/metadata/annotations", "value": annotations | {UNDO: request}},
            {"op": "replace", "path": "/spec/template", "value": chosen.template},
        ],
    )
    return f"Going back to revision {chosen.number} ({chosen.hash}), {'in batches' if in_batches else 'at once'}."
