"""Moves a release forward. Its whole state is the `Release` in the set's status, so a restart loses nothing."""

from typing import Any, NamedTuple

from crds.conditions import from_timestamp, to_timestamp
from crds.fields.release import Batch, Release
from policies.census import Members
from policies.rollout.abort import aborted, replacements_due
from policies.rollout.batches import Spare, batch_ready, partial_batches, spare_share, updated_share
from policies.rollout.evidence import Evidence
from policies.rollout.judge import gate_fault, gate_of, is_watched, verdict
from policies.rollout.trial import MAX_AT_STAKE
from policies.servers import UNKNOWN_REVISION
from policies.snapshot import SetSnapshot
from policies.targets import SetTarget
from policies.wording import counted


class Updated(NamedTuple):
    """Counts the servers on the revision that the set serves, and those of them that are Ready or in use."""

    live: int
    serving: int


def updated_counts(target: SetTarget, members: Members) -> Updated:
    revision = target.serving_revision
    return Updated(members.revisions[revision] + members.revisions[""], members.serving[revision] + members.serving[""])


def _with(release: Release, **changes: Any) -> Release:
    return release.model_copy(update=changes)


def direct(snapshot: SetSnapshot, evidence: Evidence | None, now: float) -> tuple[Release, float | None]:
    """Starts, retries or aborts the release, which settles the revision that the set serves. `advance` does the rest.

    Returns the release, and when time alone will next change it.
    """
    target = snapshot.target
    members = snapshot.members
    strategy = target.spec.strategy
    release = target.release
    is_retried = target.is_aborted and target.retry_request == release.request()
    if release.revision != target.revision or is_retried:
        release = _start(target, members, now)
        has_trial = bool(evidence) and is_watched(strategy.abort_on, release) and strategy.type != "Recreate"
        release = _with(release, on_trial=has_trial or None)
    if release.quarantined:
        kept = [name for name in release.quarantined if members.revisions[name] or name == release.revision]
        release = _with(release, quarantined=kept or None)
    if release.phase != "Aborted":
        if members.serving[release.revision]:
            release = _with(release, proven=True)
        abort = verdict(target, release, evidence and evidence.about(release.number), now)
        if abort:
            release = aborted(release, abort, now)
    if not release.awaits_replacements:
        return release, None
    due = replacements_due(snapshot, release, now)
    return _with(release, awaits_replacements=bool(due) or None), due


def advance(
    snapshot: SetSnapshot,
    replicas: int,
    outdated_idle: int,
    now: float,
    *,
    spare: Spare | None = None,
    evidence: Evidence | None = None,
    is_on_demand: bool = False,
) -> tuple[Release, float | None]:
    """Returns the release as it should stand now, and when time alone will next change it.

    An empty set takes a revision untried, unless it `is_on_demand`: then it is only between two players.
    """
    target = snapshot.target
    members = snapshot.members
    strategy = target.spec.strategy
    release = target.release
    if release.revision != target.revision:
        release, _ = direct(snapshot, evidence, now)
    if release.phase == "Aborted":
        return release, None
    batches = partial_batches(strategy, release)
    release = _with(release, batches=len(batches) + 1, batch=max(1, min(release.batch, len(batches) + 1)))

    gate = gate_of(strategy.abort_on, release)
    fault = gate_fault(gate, evidence, now) if gate and evidence else None
    is_gate_unasked = bool(gate) and not evidence  # As in a dry run. What the gate has paused then stays paused.
    if not (is_gate_unasked and release.paused_by == "Prometheus"):
        release = _with_pause(release, target, spare, is_gate_silent=fault is not None)
    if release.paused_by:
        return _with_pause_message(release, fault), None

    updated = updated_counts(target, members)
    while release.batch <= len(batches):
        goal = updated_share(strategy, release, replicas)
        if spare and spare.slots:  # The new revision gets no more than its share of them.
            goal = min(goal, spare.pinned_updated + spare_share(strategy, release, replicas, spare.slots))
        is_ready = batch_ready(goal, updated.live, updated.serving, strategy.failure_threshold)
        if is_ready:
            release = _with(release, batch_ready_at=release.batch_ready_at or to_timestamp(now))
        # On a busy set, each allocation leaves a ready batch short for a moment. That does not end its pause.
        if release.batch_ready_at:
            paused = _paused_after_batch(release, batches[release.batch - 1], target, now)
            if paused:
                return paused
        if not is_ready:
            return _in_progress(release, target, replicas, now)
        release = _with(release, batch=release.batch + 1, batch_ready_at=None)

    nothing_to_protect = not (replicas or members.size or is_on_demand)
    is_tried = release.proven and not release.on_trial
    if outdated_idle or not (is_tried or nothing_to_protect or not release.from_revision):
        return _in_progress(release, target, replicas, now)
    release = _finished(release, target, members.size - updated.live, now)
    return _watched(release, "" if is_gate_unasked else fault, now)


def is_pause_requested(target: SetTarget, release: Release) -> bool:
    """Whether an operator has paused the release. That lasts until `resume`, even if a sync wipes the annotation."""
    was_paused = release.paused_by == "Request" and target.pause_request != release.request("resume")
    return was_paused or target.pause_request == release.request("pause")


def _with_pause(release: Release, target: SetTarget, spare: Spare | None, *, is_gate_silent: bool) -> Release:
    """Applies a pause that an operator or the gate asks for."""
    is_requested = is_pause_requested(target, release)
    if not (release.from_revision and (is_requested or is_gate_silent)):
        return _with(release, paused_by=None, paused_percent=None) if release.paused_by else release
    percent = release.paused_percent
    if percent is None:
        percent = 100 * spare.new // max(1, spare.old + spare.new) if spare else 0
    return _with(release, paused_by="Request" if is_requested else "Prometheus", paused_percent=percent)


def _with_pause_message(release: Release, fault: str | None) -> Release:
    if release.paused_by == "Request":
        return _with(release, phase="Paused", message="An operator paused it, until `fleetscale release resume`.")
    if fault:
        return _with(release, phase="Paused", message=f"It waits for a full answer from the Prometheus gate: {fault}.")
    if release.phase == "Paused":  # The gate is being asked for the first time since a restart.
        return release
    return _with(release, phase="Progressing", message="It waits for the first answer from the Prometheus gate.")


def _start(target: SetTarget, members: Members, now: float) -> Release:
    """Returns a new release of the set's template."""
    last = target.release
    revision = target.revision
    good = last.last_good_revision or _commonest_working_revision(members, other_than=revision)
    undo_in_batches = target.undo_request == last.undo_request(revision, in_batches=True)
    undo_at_once = target.undo_request == last.undo_request(revision, in_batches=False)
    from_revision = good
    if revision == good:  # Back to where the unfinished release came from.
        from_revision = last.revision if undo_in_batches and last.proven and last.phase != "Aborted" else ""
    # A rollback happens because something is wrong, so the gate would abort it, and it is exempt. Releasing a revision
    # again after an undo is a new release, so it can be aborted.
    goes_back = revision == good or (revision == last.previous_revision and not last.exempt)
    return Release(
        number=last.number + 1,
        revision=revision,
        fromRevision=from_revision,
        lastGoodRevision=good,
        previousRevision=last.previous_revision,
        proven=revision == good,
        skipBatches=undo_at_once or not from_revision,
        alreadyUpdated=members.revisions[revision] if undo_in_batches else 0,
        startedAt=to_timestamp(now),
        exempt=goes_back or undo_in_batches or undo_at_once or None,
        quarantined=[name for name in last.quarantined or () if name != revision] or None,
    )


def _commonest_working_revision(members: Members, *, other_than: str) -> str:
    """Stands in for the last good revision where none is recorded, as after a restore without status."""
    working = [name for name in members.serving if name not in (other_than, "", UNKNOWN_REVISION)]
    return min(working, key=lambda name: (-members.serving[name], name), default="")


def _paused_after_batch(
    release: Release, batch: Batch, target: SetTarget, now: float
) -> tuple[Release, float | None] | None:
    """Returns the paused release and the time that the pause ends, or None if the release may go on."""
    if batch.pause is None or target.approval == release.approval():
        return None
    ready = f"Batch {release.batch} of {release.batches} is ready"
    if batch.pause.seconds is None:
        return _with(release, phase="Paused", message=f"{ready}, and waits for approval."), None
    until = (from_timestamp(release.batch_ready_at) or now) + batch.pause.seconds
    if now >= until:
        return None
    return _with(release, phase="Paused", message=f"{ready}, and waits until {to_timestamp(until)}."), until


def _in_progress(release: Release, target: SetTarget, replicas: int, now: float) -> tuple[Release, float | None]:
    strategy = target.spec.strategy
    if release.proven and release.on_trial:
        tried = f"at most {MAX_AT_STAKE} of its servers take players, until one has lasted {strategy.abort_on.trial}"
        return _with(release, phase="Progressing", message=f"Revision {release.revision} is on trial: {tried}."), None
    if release.proven:
        goal = updated_share(strategy, release, replicas)
        message = f"Batch {release.batch} of {release.batches} moves {goal} of {replicas} to {release.revision}."
        return _with(release, phase="Progressing", message=message), None
    deadline = (from_timestamp(release.started_at) or now) + strategy.progress_deadline_seconds
    message = f"No server of revision {release.revision} has become Ready yet, so the release goes no further."
    if now < deadline:
        return _with(release, phase="Verifying", message=message), deadline
    return _with(release, phase="Stalled", message=message), None


def _finished(release: Release, target: SetTarget, outdated: int, now: float) -> Release:
    """Ends the release. Old matches may run for hours, so a revision counts as good once every idle server has it."""
    if release.last_good_revision != release.revision:
        previous = release.last_good_revision or release.previous_revision
        good = release.revision if release.proven else ""
        release = _with(release, previous_revision=previous, last_good_revision=good)
        rules = target.spec.strategy.abort_on
        if good and previous and rules.enabled and not release.exempt:
            release = _with(release, watched_until=to_timestamp(now + rules.window_seconds))
    release = _with(release, from_revision="", skip_batches=True, on_trial=None)
    if outdated:
        message = f"Only {counted(outdated, 'server')} in use will change to {release.revision} later."
        return _with(release, phase="Finishing", message=message)
    return _with(release, phase="Complete", message=f"Every server is on revision {release.revision}.")


def _watched(release: Release, gate_fault: str | None, now: float) -> tuple[Release, float | None]:
    """Ends the watch over a released revision once its window has passed, unless the gate has no answer."""
    until = from_timestamp(release.watched_until)
    if until is None:
        return release, None
    if gate_fault:
        silent = f"It stays under watch until the Prometheus gate has a full answer: {gate_fault}."
        release = _with(release, message=f"{release.message} {silent}")
    if now < until:
        return release, until
    if gate_fault is None:
        release = _with(release, watched_until=None)
    return release, None
