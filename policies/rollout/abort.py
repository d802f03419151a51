"""Aborts a release, and keeps it aborted. The set serves the last good revision, whatever its template says."""

from crds.conditions import from_timestamp, to_timestamp
from crds.fields.release import Release
from policies.rollout import messages
from policies.rollout.judge import Abort
from policies.servers import READY
from policies.snapshot import SetSnapshot

# How long aborted servers stay open while replacements are starting, and while none is.
_MAX_WAIT_SECONDS = 120
_MIN_WAIT_SECONDS = 5


def aborted(release: Release, abort: Abort, now: float) -> Release:
    """Returns the aborted release. Servers that lose matches are closed at once; any others are better than none."""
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
        message=messages.aborted(release, abort.why, abort.details),
        abortedAt=to_timestamp(now),
        abortReason=abort.reason,
        quarantined=[*(release.quarantined or ()), release.revision],
        awaitsReplacements=abort.reason in ("Prometheus", "Requested") or None,
    )


def replacements_due(snapshot: SetSnapshot, release: Release, now: float) -> float | None:
    """Returns until when the aborted servers stay open for want of good ones, or None if they close now."""
    if not snapshot.members.serving[release.revision]:
        return None
    idle = snapshot.members.deletable.values()
    good = [server for server in idle if server.revision == release.last_good_revision]
    good_ready = sum(server.state == READY for server in good)
    aborted_ready = sum(server.state == READY and server.revision == release.revision for server in idle)
    if good_ready >= max(1, aborted_ready):
        return None
    wait = _MAX_WAIT_SECONDS if any(server.starting for server in good) else _MIN_WAIT_SECONDS
    until = (from_timestamp(release.aborted_at) or 0) + wait
    return until if now < until else None
