"""Moves a release forward. Its whole state is the `Release` in the set's status, so a restart loses nothing."""

from typing import Any

from crds.conditions import from_timestamp, to_timestamp
from crds.release import Batch, Phase, Release
from policies.rollout.batches import batch_ready, partial_batches, updated_share
from policies.snapshot import SetSnapshot, SetTarget
from policies.state.index import TargetServers
from policies.wording import counted


def updated_counts(target: SetTarget, members: TargetServers) -> tuple[int, int]:
    """Returns how many servers are on the current template, and how many of those are Ready, Reserved or Allocated."""
    revisions = (target.revision, "")
    return sum(members.revisions[each] for each in revisions), sum(members.serving[each] for each in revisions)


def _with(release: Release, **changes: Any) -> Release:
    return release.model_copy(update=changes)


def advance(snapshot: SetSnapshot, replicas: int, outdated_idle: int, now: float) -> tuple[Release, float | None]:
    """Returns the release as it should stand now, and when time alone will next change it."""
    target, members = snapshot.target, snapshot.members
    strategy, release = target.spec.strategy, target.release
    if release.revision != target.revision:
        release = _start(target, members, now)
    if members.serving[release.revision]:
        release = _with(release, proven=True)
    batches = partial_batches(strategy, release)
    release = _with(release, batches=len(batches) + 1, batch=max(1, min(release.batch, len(batches) + 1)))
    counts = updated_counts(target, members)
    while release.batch <= len(batches):
        if not batch_ready(updated_share(strategy, release, replicas), *counts, strategy.failure_threshold):
            return _in_progress(release, target, replicas, now)
        release = _with(release, batch_ready_at=release.batch_ready_at or to_timestamp(now))
        if paused := _paused(release, batches[release.batch - 1], target, now):
            return paused
        release = _with(release, batch=release.batch + 1, batch_ready_at=None)
    nothing_to_protect = not (replicas or members.size)
    if outdated_idle or not (release.proven or nothing_to_protect or not release.from_revision):
        return _in_progress(release, target, replicas, now)
    return _finished(release, members.size - counts[0]), None


def _start(target: SetTarget, members: TargetServers, now: float) -> Release:
    last, revision = target.release, target.revision
    # With no record of a good revision, as after a restore without status, servers that work are the evidence.
    working = [each for each, _ in members.serving.most_common() if each not in (revision, "")]
    good = last.last_good_revision or (min(working, key=lambda each: (-members.serving[each], each)) if working else "")
    undo_in_batches = target.undo_request == last.undo_request(revision, in_batches=True)
    undo_at_once = target.undo_request == last.undo_request(revision, in_batches=False)
    from_revision = good
    if revision == good:  # Back to where the unfinished release came from.
        from_revision = last.revision if undo_in_batches and last.proven else ""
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
    )


def _paused(release: Release, batch: Batch, target: SetTarget, now: float) -> tuple[Release, float | None] | None:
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
    if release.proven:
        goal = updated_share(strategy, release, replicas)
        message = f"Batch {release.batch} of {release.batches} moves {goal} of {replicas} to {release.revision}."
        return _with(release, phase="Progressing", message=message), None
    deadline = (from_timestamp(release.started_at) or now) + strategy.progress_deadline_seconds
    phase: Phase = "Verifying" if now < deadline else "Stalled"
    message = f"No server of revision {release.revision} has become Ready yet, so the release goes no further."
    return _with(release, phase=phase, message=message), deadline if now < deadline else None


def _finished(release: Release, outdated: int) -> Release:
    """Ends the release. Old matches may run for hours, so a revision counts as good once every idle server has it."""
    if release.last_good_revision != release.revision:
        previous = release.last_good_revision or release.previous_revision
        good = release.revision if release.proven else ""
        release = _with(release, previous_revision=previous, last_good_revision=good)
    release = _with(release, from_revision="", skip_batches=True)
    if outdated:
        message = f"Only {counted(outdated, 'server')} in use will change to {release.revision} later."
        return _with(release, phase="Finishing", message=message)
    return _with(release, phase="Complete", message=f"Every server is on revision {release.revision}.")
