"""Moves a release forward. Its whole state is the `Release` in the set's status, so a restart loses nothing."""

from typing import Any, NamedTuple

from crds.conditions import from_timestamp, to_timestamp
from crds.fields.release import Pause, Release
from policies.census import Members
from policies.rollout import messages
from policies.rollout.abort import aborted, replacements_due
from policies.rollout.batches import Spare, batch_ready, partial_batches, spare_share, updated_share
from policies.rollout.evidence import Evidence
from policies.rollout.judge import abort_of, gate_fault, gate_of, is_watched
from policies.rollout.trial import Trial
from policies.servers import UNKNOWN_REVISION
from policies.snapshot import SetSnapshot
from policies.targets import SetTarget


class Updated(NamedTuple):
    """Counts the servers on the revision that the set serves, and those of them that are Ready or in use."""

    live: int
    serving: int


def updated_counts(target: SetTarget, members: Members) -> Updated:
    revision = target.serving_revision
    return Updated(members.revisions[revision] + members.revisions[""], members.serving[revision] + members.serving[""])


def _with(release: Release, **changes: Any) -> Release:
    """Most passes change nothing. They get the same object back, which spares them a new snapshot too."""
    is_same = all(getattr(release, field) == value for field, value in changes.items())
    return release if is_same else release.model_copy(update=changes)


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
        abort = abort_of(target, release, evidence and evidence.about(release.number), now)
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
    trial: Trial | None = None,
) -> tuple[Release, float | None]:
    """Returns the release as it should stand now, and when time alone will next change it."""
    target = snapshot.target
    members = snapshot.members
    release = target.release
    if release.revision != target.revision:
        release, _ = direct(snapshot, evidence, now)
    if release.phase == "Aborted":
        return release, None
    last_batch = len(partial_batches(target.spec.strategy, release)) + 1
    release = _with(release, batches=last_batch, batch=max(1, min(release.batch, last_batch)), paused_until=None)

    gate = gate_of(target.spec.strategy.abort_on, release)
    fault = gate_fault(gate, evidence, now) if gate and evidence else None
    is_gate_unasked = bool(gate) and not evidence  # As in a dry run. What the gate has paused then stays paused.
    if not is_gate_unasked and fault not in ("", release.gate_fault):
        release = _with(release, gate_fault=fault)
    if not (is_gate_unasked and release.paused_by == "Prometheus"):
        release = _with_pause(release, target, spare, is_gate_silent=fault is not None)
    if release.paused_by:
        return _with_pause_message(release), None

    # A set that is empty for a move starts no server, so it takes the revision untried.
    has_to_try = bool(release.from_revision) and not (target.is_in_move and not (replicas or members.size))
    if not release.proven and (has_to_try or outdated_idle):
        return _verifying(release, target, replicas, evidence, now)

    updated = updated_counts(target, members)
    release, is_paused = _through_batches(release, target, updated, replicas, spare, now)
    if is_paused:
        return _with(release, phase="Paused", message=messages.batch_paused(release)), _pause_end(release, target)
    if release.batch < last_batch or outdated_idle or (release.on_trial and has_to_try):
        return _in_progress(release, target, replicas, trial), None

    release = _finished(release, snapshot, evidence, now)
    release, window_end = _watched(release, "" if is_gate_unasked else fault, now)
    proven_at = evidence.verdict.proven_at if evidence else None
    wake_at = min(filter(None, (window_end, proven_at)), default=None)
    return _with_released_message(release, members.size - updated.live, evidence), wake_at


def _through_batches(
    release: Release, target: SetTarget, updated: Updated, replicas: int, spare: Spare | None, now: float
) -> tuple[Release, bool]:
    """Passes each batch that is ready and has had its pause. Returns the release, and whether a pause stops it."""
    strategy = target.spec.strategy
    while release.batch < release.batches:
        goal = updated_share(strategy, release, replicas)
        if spare and spare.slots:  # The new revision gets no more than its share of them.
            goal = min(goal, spare.pinned_updated + spare_share(strategy, release, replicas, spare.slots))
        backfills = spare.backfills if spare else 0
        is_ready = batch_ready(goal, updated.live, updated.serving, strategy.failure_threshold, backfills)
        if is_ready:
            release = _with(release, batch_ready_at=release.batch_ready_at or to_timestamp(now))
        # On a busy set, each allocation leaves a ready batch short for a moment. That does not end its pause.
        if release.batch_ready_at and _pause_of(release, target) and target.approval != release.approval():
            end = _pause_end(release, target)
            if end is None or now < end:
                return _with(release, paused_until=None if end is None else to_timestamp(end)), True
        if not is_ready:
            break
        release = _with(release, batch=release.batch + 1, batch_ready_at=None)
    return release, False


def _pause_of(release: Release, target: SetTarget) -> Pause | None:
    return partial_batches(target.spec.strategy, release)[release.batch - 1].pause


def _pause_end(release: Release, target: SetTarget) -> float | None:
    """Returns when the pause after a ready batch ends, or None if it waits for approval."""
    pause = _pause_of(release, target)
    if pause is None or pause.seconds is None:
        return None
    return (from_timestamp(release.batch_ready_at) or 0) + pause.seconds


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


def _with_pause_message(release: Release) -> Release:
    if release.paused_by == "Request":
        return _with(release, phase="Paused", message=messages.BY_OPERATOR)
    if release.gate_fault:
        return _with(release, phase="Paused", message=messages.BY_SILENT_GATE)
    if release.phase == "Paused":  # The gate is being asked for the first time since a restart.
        return release
    return _with(release, phase="Progressing", message=messages.BY_UNASKED_GATE)


def _start(target: SetTarget, members: Members, now: float) -> Release:
    """Returns a new release of the set's template."""
    last = target.release
    revision = target.revision
    good = _last_good(target, members)
    previous = last.previous_revision
    undo_in_batches = target.undo_request == last.undo_request(revision, in_batches=True)
    undo_at_once = target.undo_request == last.undo_request(revision, in_batches=False)
    base = _served_in_full(last) or good
    from_revision = base
    if revision == base:  # Back to where the unfinished release came from.
        from_revision = last.revision if undo_in_batches and last.proven and last.phase != "Aborted" else ""
    elif revision == good:
        previous = base
    # A rollback happens because something is wrong, so the gate would abort it, and it is exempt. Releasing a revision
    # again after an undo is a new release, so it can be aborted.
    goes_back = revision == good or (revision == last.previous_revision and not last.exempt)
    is_exempt = goes_back or undo_in_batches or undo_at_once
    return Release(
        number=last.number + 1,
        revision=revision,
        fromRevision=from_revision,
        lastGoodRevision=good,
        previousRevision=previous,
        proven=revision == base,
        skipBatches=undo_at_once or not from_revision,
        alreadyUpdated=members.revisions[revision] if undo_in_batches else 0,
        startedAt=to_timestamp(now),
        exempt=is_exempt or None,
        awaitsMatches=(revision == base and not is_exempt) or None,
        quarantined=[name for name in last.quarantined or () if name != revision] or None,
    )


def _last_good(target: SetTarget, members: Members) -> str:
    """Returns the revision that a new release can go back to, or "" if there is none."""
    last = target.release
    good = last.last_good_revision or _commonest_working_revision(members, other_than=target.revision)
    if good or last.previous_revision:
        return good or last.previous_revision
    # A set that has slept since it was created has never tried its first template, and knows nothing against it.
    is_empty = not (target.replicas or members.size)
    return last.revision if is_empty else ""


def _served_in_full(last: Release) -> str:
    """Returns the revision that the idle servers had before the last release, or have since, if it is not a good one.

    It supplies the servers outside the next release's share. Its clients may not work with the last good revision.
    """
    if last.is_released:
        return last.revision if last.proven else ""
    return "" if last.revision == last.last_good_revision else last.from_revision


def _commonest_working_revision(members: Members, *, other_than: str) -> str:
    """Stands in for the last good revision where none is recorded, as after a restore without status."""
    working = [name for name in members.serving if name not in (other_than, "", UNKNOWN_REVISION)]
    return min(working, key=lambda name: (-members.serving[name], name), default="")


def _verifying(
    release: Release, target: SetTarget, replicas: int, evidence: Evidence | None, now: float
) -> tuple[Release, float | None]:
    """Returns the release while it waits for its first Ready server, and when it will count as Stalled."""
    deadline = (from_timestamp(release.started_at) or now) + target.spec.strategy.progress_deadline_seconds
    cause = messages.start_trouble(evidence.start) if evidence else ""
    message = messages.sentences(messages.verifying(release, is_asleep=not replicas), cause)
    if now < deadline:
        return _with(release, phase="Verifying", message=message), deadline
    return _with(release, phase="Stalled", message=message), None


def _in_progress(release: Release, target: SetTarget, replicas: int, trial: Trial | None) -> Release:
    if release.on_trial and trial:
        return _with(release, phase="Progressing", message=messages.on_trial(release, trial))
    goal = updated_share(target.spec.strategy, release, replicas)
    return _with(release, phase="Progressing", message=messages.moving(release, goal, replicas))


def _finished(release: Release, snapshot: SetSnapshot, evidence: Evidence | None, now: float) -> Release:
    """Ends the release, once every idle server has the revision: old matches may run for hours.

    The revision becomes the last good one only when matches have proven it. On a sleeping set that can take weeks.
    """
    rules = snapshot.target.spec.strategy.abort_on
    can_go_back = rules.enabled and rules.window_seconds > 0 and not release.exempt and release.fallback_revision
    was_waiting = bool(release.awaits_matches)
    if not was_waiting and release.last_good_revision == release.revision and not release.from_revision:
        return release

    is_proven = evidence is not None and evidence.verdict.is_proven
    waits = bool(can_go_back) and not is_proven
    if can_go_back and not (waits and was_waiting):  # The window begins with the release, and again with the proof.
        release = _with(release, watched_until=to_timestamp(now + rules.window_seconds))
    if release.last_good_revision != release.revision and (not waits or _has_no_players(snapshot, evidence)):
        previous = release.last_good_revision or release.previous_revision
        good = release.revision if release.proven else ""
        release = _with(release, previous_revision=previous, last_good_revision=good)
    if release.on_trial:
        release = release.without_trial()
    return _with(release, from_revision="", skip_batches=True, awaits_matches=waits or None)


def _has_no_players(snapshot: SetSnapshot, evidence: Evidence | None) -> bool:
    """Whether the set is awake, and no match has ever been seen on it. Its game may have no way to show one.

    Matches say no more for the old revision than for the new then, and the way back must not get ever older.
    """
    target = snapshot.target
    is_awake = target.replicas > 0 and snapshot.members.serving[target.revision] > 0
    return is_awake and evidence is not None and evidence.shows_no_players


def _watched(release: Release, gate_fault: str | None, now: float) -> tuple[Release, float | None]:
    """Ends a released revision's window once it has passed, unless the gate has no answer."""
    until = from_timestamp(release.watched_until)
    if until is None:
        return release, None
    if now < until:
        return release, until
    if gate_fault is None:
        release = _with(release, watched_until=None)
    return release, None


def _with_released_message(release: Release, outdated: int, evidence: Evidence | None) -> Release:
    message = messages.sentences(
        messages.released(release, outdated),
        messages.WATCHED_BY_SILENT_GATE if release.gate_fault else "",
        messages.start_trouble(evidence.start) if evidence and not release.proven else "",
        messages.doubts(release, evidence.verdict) if evidence else "",
    )
    return _with(release, phase="Finishing" if outdated else "Complete", message=message)
