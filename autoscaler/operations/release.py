"""Steers a release for an operator. Each request is a change to the set, which the controller follows.

All but `undo` write only annotations that name one release, so they change no field that a manifest in Git has.
"""

from contextlib import suppress
from dataclasses import dataclass

from autoscaler.controllers.gameserverset.revisions import Revision, list_revisions
from autoscaler.kube.client import Client, Json
from autoscaler.kube.conditional import as_operations, outdated_if_changed
from autoscaler.kube.resources import SETS, ObjectKey, Outdated
from autoscaler.manifests.document import Document
from autoscaler.manifests.resources import parse
from autoscaler.operations.refusal import Refused
from autoscaler.platforms.gameserverset import read_set
from autoscaler.reporting.conditions import find_condition
from crds.fields.release import Release
from crds.gameserverset import GameServerSet
from crds.labels import ABORT, APPROVED, PAUSE_RELEASE, RETRY, UNDO
from policies.rollout.batches import partial_batches
from policies.rollout.release import is_pause_requested
from policies.targets import SetTarget

_MAX_TRIES = 3


@dataclass(frozen=True)
class ReleaseState:
    target: SetTarget
    body: Json
    revisions: list[Revision]

    @property
    def seen(self) -> bool:
        """Whether the controller has seen the current template, so that the status is about it."""
        return self.target.release.revision == self.target.revision

    @property
    def shown(self) -> Release:
        """The release to show: the stored one, unless that is about an earlier template."""
        if self.seen:
            return self.target.release
        adopted = find_condition(self.body.get("status", {}), "Adopted")
        waiting = adopted.get("message") if adopted.get("status") == "False" else None
        message = waiting or "The controller has yet to see it."
        return self.target.release.model_copy(update={"phase": "Verifying", "message": message})


async def read_release(client: Client, key: ObjectKey) -> ReleaseState:
    body = await client.get(SETS.path(*key))
    parsed = parse(Document(body), GameServerSet)
    if parsed.model is None:
        raise Refused(f"the set is not valid: {'; '.join(map(str, parsed.errors))}")
    return ReleaseState(read_set(parsed.model), body, await list_revisions(client, *key))


async def _read_seen(client: Client, key: ObjectKey) -> tuple[ReleaseState, Release]:
    """Reads a set and its release. Raises Refused if status is not about the present template yet."""
    state = await read_release(client, key)
    if state.seen:
        return state, state.target.release
    if not state.target.release.number and state.target.adopting:
        raise Refused(f"the set has no release yet. {state.shown.message}")
    raise Refused("the controller has not seen this template yet; is `fleetscale run` running?")


async def _annotate(client: Client, state: ReleaseState, annotations: dict[str, str | None]) -> None:
    path = SETS.path(state.target.id.namespace, state.target.id.name)
    await client.patch(path, {"metadata": {"annotations": annotations}})


async def abort(client: Client, key: ObjectKey) -> str:
    state, release = await _read_seen(client, key)
    if release.phase == "Aborted" and state.target.retry_request == release.request():
        # Taking the retry back would come too late if the controller has just read it.
        await _annotate(client, state, {ABORT: release.retry_abort_request()})
        return f"Aborting the retry of revision {release.revision}, which has yet to start."
    if release.phase == "Aborted":
        return f"Revision {release.revision} is already aborted."
    good = release.fallback_revision
    if not good:
        raise Refused("there is no earlier good revision to go back to")
    if good not in (revision.hash for revision in state.revisions):
        raise Refused(f"the template of the last good revision, {good}, is no longer stored")
    await _annotate(client, state, {ABORT: release.request()})
    return f"Aborting revision {release.revision}. The set goes back to {good}, and its template stays as it is."


async def retry(client: Client, key: ObjectKey) -> str:
    state, release = await _read_seen(client, key)
    if release.phase != "Aborted":
        raise Refused(f"the release is not aborted, but {release.phase}. {release.message}")
    await _annotate(client, state, {RETRY: release.request(), ABORT: None})
    return f"Releasing revision {release.revision} again, from the start."


async def pause(client: Client, key: ObjectKey) -> str:
    state, release = await _read_seen(client, key)
    if not release.from_revision:
        raise Refused(
            f"there is no other revision to keep serving from. The release is {release.phase}: {release.message}"
        )
    await _annotate(client, state, {PAUSE_RELEASE: release.request("pause")})
    return f"Pausing the release of revision {release.revision}, until `fleetscale release resume`."


async def resume(client: Client, key: ObjectKey) -> str:
    state, release = await _read_seen(client, key)
    if not (release.from_revision and is_pause_requested(state.target, release)):
        is_between_batches = release.phase == "Paused" and not release.paused_by
        hint = " To end a batch's pause, use `approve`." if is_between_batches else ""
        raise Refused(f"nobody has paused the release. It is {release.phase}: {release.message}{hint}")
    await _annotate(client, state, {PAUSE_RELEASE: release.request("resume")})
    return f"Resuming the release of revision {release.revision}."


async def approve(client: Client, key: ObjectKey) -> str:
    state, release = await _read_seen(client, key)
    if release.paused_by:
        raise Refused(f"it is no batch that waits. {release.message}")
    if release.phase != "Paused" or not partial_batches(state.target.spec.strategy, release):
        raise Refused(f"the release is not paused, but {release.phase}. {release.message}")
    await _annotate(client, state, {APPROVED: release.approval()})
    return f"Approved batch {release.batch} of {release.batches} of revision {release.revision}."


async def undo(client: Client, key: ObjectKey, *, to: str | None, in_batches: bool) -> str:
    """Sets the template back to the revision `to`, and returns a message that says so. Raises Refused.

    Without `to`, it goes back to where an unfinished release came from, or else to the good revision before this one.
    """
    state, release = await _read_seen(client, key)
    wanted = to or _revision_before(release)
    chosen = next((revision for revision in state.revisions if wanted in (revision.hash, str(revision.number))), None)
    if chosen is None:
        missing = f"revision {to}" if to else "earlier good revision"
        known = ", ".join(f"{revision.number} ({revision.hash})" for revision in state.revisions)
        raise Refused(f"there is no {missing}; the set has {known}")
    if chosen.hash == release.revision:
        raise Refused(f"the set's template is already revision {chosen.number} ({chosen.hash})")
    if in_batches and not state.target.spec.strategy.batches:
        raise Refused("the set has no strategy.batches to undo in")
    request = release.undo_request(chosen.hash, in_batches=in_batches)
    await _replace_template(client, key, state.body, chosen.template, request)
    pace = "in batches" if in_batches else "at once"
    return f"Going back to revision {chosen.number} ({chosen.hash}), {pace}."


def _revision_before(release: Release) -> str:
    if release.last_good_revision and release.last_good_revision != release.revision:
        return release.last_good_revision
    return release.previous_revision


async def _replace_template(client: Client, key: ObjectKey, body: Json, template: Json, request: str) -> None:
    """Writes the template and the undo request in one patch, so that the controller never sees one alone."""
    judged = body["spec"]["template"]
    for _ in range(_MAX_TRIES):
        patch = [
            {"op": "test", "path": "/spec/template", "value": judged},
            *as_operations(body, {"metadata": {"annotations": {UNDO: request}}}),
            {"op": "replace", "path": "/spec/template", "value": template},
        ]
        with suppress(Outdated), outdated_if_changed():
            await client.patch(SETS.path(*key), patch)
            return
        body = await client.get(SETS.path(*key))
        if body["metadata"].get("annotations", {}).get(UNDO) == request and body["spec"]["template"] == template:
            return  # The patch was sent twice, and the first took effect.
        if body["spec"]["template"] != judged:
            break
    raise Refused("the set has changed meanwhile, so nothing was undone; look at `release status`, and try again")
