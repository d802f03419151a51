"""Aborts a release, and keeps it aborted. The set serves the last good revision, whatever its template says."""

from crds.conditions import from_timestamp, to_timestamp
from crds.fields.release import Release
from policies.rollout.judge import Verdict
from policies.servers import READY
from policies.snapshot import SetSnapshot

# How long aborted servers stay open at most, and if no replacement is starting.
_MAX_WAIT_SECONDS, _MIN_WAIT_SECONDS = 120, 5


def aborted(release: Release, verdict: Verdict, now: float) -> Release:
    """Returns the aborted release. Servers that break are closed at once; any others are better than none."""
    good = release.fallback_revision
    return Release(
        number=release.number,
        revision=release.revision,
        lastGoodRevision=good,
        previousRevision="" if release.previous_revision == good else release.previous_revision,
        proven=release.proven,
        batch=release.batch,
        batches=release.batches,
        startedAt=release.started_at,
        phase="Aborted",
        message=f"Revision {release.revision} was aborted: {verdict.why}. The set serves {good} until the template "
        "changes, or `fleetscale release retry`.",
        abortedAt=to_timestamp(now),
        abortReason=verdict.reason,
        quarantined=[*(release.quarantined or ()), release.revision],
        awaitsReplacements=verdict.reason != "ServersBroke" or None,
    )


def replacements_due(snapshot: SetSnapshot, release: Release, now: float) -> float | None:
    """Returns until when the aborted servers stay open for want of good ones, or None if they close now."""
    good = [each for each in snapshot.members.deletable.values() if each.revision == release.last_good_revision]
    bad = [each for each in snapshot.members.deletable.values() if each.revision == release.revision]
    if not snapshot.members.serving[release.revision]:
        return None
    if sum(each.state == READY for each in good) >= max(1, sum(each.state == READY for each in bad)):
        return None
    wait = _MAX_WAIT_SECONDS if any(each.starting for each in good) else _MIN_WAIT_SECONDS
    until = (from_timestamp(release.aborted_at) or 0) + wait
    return until if now < until else None
