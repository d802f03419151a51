"""Steers a release for an operator. Each request is a change to the set, which the controller follows.

A Fleet's release can only be read and promoted, since Agones carries it out. All but `undo` write only annotations that
name one release, so they change no field that a manifest in Git has.
"""

from contextlib import suppress

from autoscaler.kube.client import Client, Json
from autoscaler.kube.conditional import as_operations, outdated_if_changed
from autoscaler.kube.resources import ObjectKey, Outdated
from autoscaler.operations.fleet_release import StoredFleet, promote_fleet
from autoscaler.operations.refusal import Refused
from autoscaler.operations.release_lookup import find_release
from autoscaler.operations.release_state import ReleaseState
from autoscaler.operations.set_release import StoredSet
from crds.fields.release import Release
from crds.labels import ABORT, APPROVED, PAUSE_RELEASE, PROMOTE, RETRY, UNDO
from policies.rollout.batches import partial_batches
from policies.rollout.release import is_pause_requested

_MAX_TRIES = 10


async def read_release(client: Client, key: ObjectKey, *, fleet_only: bool = False) -> ReleaseState:
    return (await find_release(client, key, fleet_only=fleet_only)).state()


async def _read_seen(client: Client, key: ObjectKey, verb: str) -> tuple[StoredSet, Release]:
    """Reads a set and its release. Raises Refused for a Fleet."""
    found = await find_release(client, key)
    if isinstance(found, StoredFleet):
        raise Refused(
            f"`release {verb}` is only for a GameServerSet, and Agones carries out the releases of the {found.id}. "
            "To go back, revert its template, or set spec.release.rollBack in its autoscaler"
        )
    return found, _seen_release(found)


def _seen_release(state: StoredSet) -> Release:
    """Raises Refused if status is not about the present template yet."""
    if state.seen:
        return state.target.release
    if not state.target.release.number and state.target.adopting:
        raise Refused(f"the set has no release yet. {state.state().view.message}")
    raise Refused("the controller has not seen this template yet; is `fleetscale run` running?")


async def _annotate(client: Client, state: StoredSet, annotations: dict[str, str | None]) -> None:
    await client.patch(state.path, {"metadata": {"annotations": annotations}})


async def promote(client: Client, key: ObjectKey, *, fleet_only: bool = False) -> str:
    state = await find_release(client, key, fleet_only=fleet_only)
    if isinstance(state, StoredFleet):
        return await promote_fleet(client, state)
    release = _seen_release(state)
    if not release.on_trial:
        is_between_batches = release.phase == "Paused" and not release.paused_by
        hint = " To end a batch's pause, use `approve`." if is_between_batches else ""
        raise Refused(f"the release is not on trial. It is {release.phase}: {release.message}{hint}")
    if not release.proven:
        raise Refused(f"the trial has not begun. The release is {release.phase}: {release.message}")
    await _annotate(client, state, {PROMOTE: release.request()})
    paused = " The release stays paused." if release.phase == "Paused" else ""
    return f"Ending the trial of revision {release.revision}. Bad matches can still abort it.{paused}"


async def abort(client: Client, key: ObjectKey) -> str:
    state, release = await _read_seen(client, key, "abort")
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
    state, release = await _read_seen(client, key, "retry")
    if release.phase != "Aborted":
        raise Refused(f"the release is not aborted, but {release.phase}. {release.message}")
    await _annotate(client, state, {RETRY: release.request(), ABORT: None})
    return f"Releasing revision {release.revision} again, from the start."


async def pause(client: Client, key: ObjectKey) -> str:
    state, release = await _read_seen(client, key, "pause")
    if not release.from_revision:
        raise Refused(
            f"there is no other revision to keep serving from. The release is {release.phase}: {release.message}"
        )
    await _annotate(client, state, {PAUSE_RELEASE: release.request("pause")})
    return f"Pausing the release of revision {release.revision}, until `fleetscale release resume`."


async def resume(client: Client, key: ObjectKey) -> str:
    state, release = await _read_seen(client, key, "resume")
    if not (release.from_revision and is_pause_requested(state.target, release)):
        is_between_batches = release.phase == "Paused" and not release.paused_by
        hint = " To end a batch's pause, use `approve`." if is_between_batches else ""
        raise Refused(f"nobody has paused the release. It is {release.phase}: {release.message}{hint}")
    await _annotate(client, state, {PAUSE_RELEASE: release.request("resume")})
    return f"Resuming the release of revision {release.revision}."


async def approve(client: Client, key: ObjectKey) -> str:
    state, release = await _read_seen(client, key, "approve")
    if release.paused_by:
        raise Refused(f"it is no batch that waits. {release.message}")
    if release.phase != "Paused" or not partial_batches(state.target.spec.strategy, release):
        hint = " To end the trial, use `promote`." if release.on_trial and release.proven else ""
        raise Refused(f"the release is not paused, but {release.phase}. {release.message}{hint}")
    await _annotate(client, state, {APPROVED: release.approval()})
    return f"Approved batch {release.batch} of {release.batches} of revision {release.revision}."


async def undo(client: Client, key: ObjectKey, *, to: str | None, in_batches: bool) -> str:
    """Sets the template back to the revision `to`, and returns a message that says so. Raises Refused.

    Without `to`, it goes back to where an unfinished release came from, or else to the good revision before this one.
    """
    state, release = await _read_seen(client, key, "undo")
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
    await _replace_template(client, state.path, state.body, chosen.template, request)
    pace = "in batches" if in_batches else "at once"
    return f"Going back to revision {chosen.number} ({chosen.hash}), {pace}."


def _revision_before(release: Release) -> str:
    if release.last_good_revision and release.last_good_revision != release.revision:
        return release.last_good_revision
    return release.previous_revision


async def _replace_template(client: Client, path: str, body: Json, template: Json, request: str) -> None:
    """Writes the template and the undo request in one patch, so that the controller never sees one alone."""
    judged = body["spec"]["template"]
    # A test of the template lets a resize pass. But the API server compares text as it is escaped, so that test always
    # fails where there is an "&" or an "é". Later tries therefore go by the generation.
    unchanged = {"op": "test", "path": "/spec/template", "value": judged}
    for _ in range(_MAX_TRIES):
        patch = [
            {"op": "test", "path": "/metadata/uid", "value": body["metadata"]["uid"]},
            unchanged,
            *as_operations(body, {"metadata": {"annotations": {UNDO: request}}}),
            {"op": "replace", "path": "/spec/template", "value": template},
        ]
        with suppress(Outdated), outdated_if_changed():
            await client.patch(path, patch)
            return
        body = await client.get(path)
        if body["metadata"].get("annotations", {}).get(UNDO) == request and body["spec"]["template"] == template:
            return  # The patch was sent twice, and the first took effect.
        if body["spec"]["template"] != judged:
            break
        unchanged = {"op": "test", "path": "/metadata/generation", "value": body["metadata"]["generation"]}
    raise Refused("the set has changed meanwhile, so nothing was undone; look at `release status`, and try again")
