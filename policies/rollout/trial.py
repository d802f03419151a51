"""Limits how many matches a new revision can cost before it is judged.

It takes three breaks to abort a release, and a busy set starts many more matches while those three are being played.
So on a busy set a new revision first gets only a few servers, until one of them has held its players for a while.
"""

from typing import NamedTuple

from crds.fields.release import Release
from policies.rollout.evidence import Evidence
from policies.rollout.judge import MIN_BROKEN, is_watched
from policies.snapshot import SetSnapshot

MAX_AT_STAKE = 4
# A trial that has got no match ends after this many times its length. The allocator may never pick its servers.
_TIMEOUT_IN_TRIALS = 6


class Trial(NamedTuple):
    # How many more servers of the new revision there may be. None is no limit.
    room: int | None
    wake_at: float | None = None


def trial_of(snapshot: SetSnapshot, release: Release, evidence: Evidence | None, now: float) -> Trial | None:
    """Returns how the release's trial stands, or None if it has none any more."""
    strategy, members = snapshot.target.spec.strategy, snapshot.members
    seconds = strategy.abort_on.trial_seconds
    if not (release.on_trial and release.from_revision and seconds and is_watched(strategy.abort_on, release)):
        return None
    if evidence is None:
        return Trial(0 if release.proven else None)
    busy_until = evidence.busy_until
    if now >= busy_until:
        return None if release.proven else Trial(None)
    if not release.proven:
        return Trial(MAX_AT_STAKE - members.revisions[release.revision], busy_until)

    tally = evidence.outcomes.new
    lasts_at = [
        since + seconds
        for name, since in evidence.in_use_since.items()
        if (server := members.named(name)) and server.serving
    ]
    is_starting = members.revisions[release.revision] > members.serving[release.revision]
    patience = max(_TIMEOUT_IN_TRIALS * seconds, strategy.progress_deadline_seconds * is_starting)
    ends_at = min(busy_until, *(lasts_at or [evidence.last_ready_at + patience]))
    # So many breaks with no abort mean that the old revision does no better.
    if now >= ends_at or tally.ended >= MIN_BROKEN or tally.broken >= 2 * MAX_AT_STAKE:
        return None
    # A server that the allocator keeps passing over is not at stake, and must not keep others from being tried.
    passed_over_at = [since + seconds for since in evidence.ready_since.values()]
    at_stake = members.revisions[release.revision] - sum(now >= each for each in passed_over_at)
    at_stake += evidence.unsettled + (tally.broken if tally.broken < MIN_BROKEN else 0)
    return Trial(max(0, MAX_AT_STAKE - at_stake), min(each for each in (ends_at, *passed_over_at) if each > now))
