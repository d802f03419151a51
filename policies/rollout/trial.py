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
    # How many new servers may be in use, the age that their matches have reached, and the age that ends the trial.
    limit: int = MAX_AT_STAKE
    age: float = 0.0
    needed: float = 0.0
    # Requests want only the new revision, so the limit is lifted.
    gave_way: bool = False

    def noted_in(self, release: Release) -> Release:
        """Returns the release with what has to outlast a restart."""
        return release


def trial_of(snapshot: SetSnapshot, release: Release, evidence: Evidence | None, now: float) -> Trial | None:
    """Returns how the release's trial stands, or None if it has none any more."""
    strategy = snapshot.target.spec.strategy
    members = snapshot.members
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

    ends_at = min(busy_until, _passed_or_timed_out_at(snapshot, release, evidence))
    tally = evidence.outcomes.new
    # So many breaks with no abort mean that the old revision does no better.
    if now >= ends_at or tally.ended >= MIN_BROKEN or tally.broken >= 2 * MAX_AT_STAKE:
        return None
    # A server that the allocator keeps passing over is not at stake, and must not keep others from being tried.
    passed_over_at = [since + seconds for since in evidence.ready_since.values()]
    at_stake = members.revisions[release.revision] - sum(now >= moment for moment in passed_over_at)
    at_stake += evidence.unsettled
    if tally.broken < MIN_BROKEN:
        at_stake += tally.broken
    wake_at = min(moment for moment in (ends_at, *passed_over_at) if moment > now)
    return Trial(max(0, MAX_AT_STAKE - at_stake), wake_at)


def _passed_or_timed_out_at(snapshot: SetSnapshot, release: Release, evidence: Evidence) -> float:
    """Returns when the oldest match on the new revision will have lasted long enough. With none, when to give up."""
    strategy = snapshot.target.spec.strategy
    members = snapshot.members
    seconds = strategy.abort_on.trial_seconds
    match_starts = []
    for name, since in evidence.in_use_since.items():
        server = members.named(name)
        if server and server.serving:
            match_starts.append(since)
    if match_starts:
        return min(match_starts) + seconds
    timeout = _TIMEOUT_IN_TRIALS * seconds
    if members.revisions[release.revision] > members.serving[release.revision]:  # Some are still starting.
        timeout = max(timeout, strategy.progress_deadline_seconds)
    return evidence.last_ready_at + timeout
