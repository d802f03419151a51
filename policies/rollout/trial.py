"""Limits how many matches a new revision can cost before it is judged.

A crash is only seen when a match gets to it, and a busy set starts many more matches meanwhile. So a new revision
begins with four servers, and gets more as its matches grow older, by the same factor each minute. With 80 matches
under way, that is 10 servers a third of the way into the usual match, 29 at two thirds, and all at its end.

The limit must refuse nobody. Old servers fill the rest of the buffer, and if `uptake` shows that requests want only the
new revision, the limit gives way.

A set that is quiet or asleep could wait for days for those matches, so its release goes ahead with no trial. It gets
none later, since by then a pipeline may have shipped clients that the old revision can't serve.
"""

from collections import Counter
from collections.abc import Sequence
from math import inf, log
from typing import NamedTuple

from crds.conditions import from_timestamp, to_timestamp
from crds.fields.abort_on import AbortOn
from crds.fields.release import Release
from policies.model.use import is_in_use
from policies.rollout.evidence import Evidence
from policies.rollout.judge import is_watched
from policies.snapshot import SetSnapshot
from policies.uptake.log import NO_UPTAKE, Uptake
from policies.verdict.judge import MAX_PROOF_SECONDS

FIRST_LIMIT = 4
# Where too few matches last, the clock stands in for their age. It lags by the trial's length, within these bounds.
_MIN_LAG_SECONDS = 60.0
_MAX_LAG_SECONDS = 300.0
# So many suspect matches with no abort mean that the old revision does no better. Then they no longer count.
_MAX_SUSPECTS = 8
_AFTER_SHORTAGE_SECONDS = 60.0


class Trial(NamedTuple):
    # How many new servers there may be, in use or idle. `uptake` may add some that no match is at stake on.
    room: int
    uptake: Uptake = NO_UPTAKE
    wake_at: float | None = None
    # How many new servers may be in use, the age that their matches have reached, and the age that ends the trial.
    limit: int = FIRST_LIMIT
    age: float = 0.0
    needed: float = 0.0
    # When the revision had its first Ready server.
    since: float | None = None

    @property
    def gave_way(self) -> bool:
        """Whether the limit is lifted, since requests want only the new revision."""
        return self.uptake.wants_new

    def noted_in(self, release: Release) -> Release:
        """Returns the release with what has to outlast a restart."""
        if self.since is None:
            return release
        since = release.trial_since or to_timestamp(self.since)
        changes = {"trial_since": since, "trial_limit": self.limit, "trial_gave_way": self.gave_way or None}
        return release.model_copy(update=changes)


def follow_trial(
    snapshot: SetSnapshot, release: Release, evidence: Evidence | None, wanted: int, now: float
) -> tuple[Release, Trial | None]:
    """Goes on with the release's trial, or ends it. Returns the release, and any trial."""
    target = snapshot.target
    if not release.on_trial:
        return release, None
    is_promoted = target.promote_request == release.request()
    is_handed_back = bool(target.spec.hand_back_to) and not wanted  # The Fleet makes the servers from here on.
    if is_promoted or is_handed_back or not _calls_for_trial(target.spec.strategy.abort_on, release):
        return release.without_trial(), None

    trial = trial_of(snapshot, release, evidence, now)
    return (trial.noted_in(release) if trial else release.without_trial()), trial


def _calls_for_trial(rules: AbortOn, release: Release) -> bool:
    return rules.chosen_trial_seconds != 0 and is_watched(rules, release)


def _is_within_first_limit(snapshot: SetSnapshot, evidence: Evidence) -> bool:
    """Whether the servers in use are that few, even with those that start for players who wait."""
    in_use = _in_use_by_revision(snapshot).total()
    return max(in_use, min(in_use + evidence.waiting, snapshot.target.replicas)) <= FIRST_LIMIT


def trial_of(snapshot: SetSnapshot, release: Release, evidence: Evidence | None, now: float) -> Trial | None:
    """Returns how the release's trial stands, or None if it has none any more."""
    rules = snapshot.target.spec.strategy.abort_on
    chosen = rules.chosen_trial_seconds
    if not (release.on_trial and release.from_revision and _calls_for_trial(rules, release)):
        return None
    since = (from_timestamp(release.trial_since) or now) if release.proven else None
    limit = release.trial_limit or FIRST_LIMIT
    if evidence is None:  # As in a dry run. The trial then stays as it is.
        return Trial(limit, Uptake(wants_new=bool(release.trial_gave_way)), limit=limit)

    verdict = evidence.verdict
    uptake = evidence.uptake
    needed = chosen or verdict.needed_seconds
    if since is None:
        return Trial(limit, uptake, None if uptake.changes_at == inf else uptake.changes_at, needed=needed)

    in_use = _in_use_by_revision(snapshot)
    lag = min(max(needed, _MIN_LAG_SECONDS), _MAX_LAG_SECONDS)
    age = max(verdict.reached_seconds, now - since - lag)
    ends_at = now + needed - age
    if _is_within_first_limit(snapshot, evidence):
        # A set that is short of servers only looks quiet.
        quiet_from = max(_quiet_from(evidence.matches.latest_starts, needed), uptake.short_at + _AFTER_SHORTAGE_SECONDS)
        ends_at = min(ends_at, quiet_from)
    if chosen is None:
        # A few short matches can prove a revision early, and say nothing of a crash later in the usual one.
        ends_at = min(ends_at, since + (needed if verdict.is_proven else MAX_PROOF_SECONDS))
    if now >= ends_at:
        return None

    # The limit never falls, or each match that ends might remove a new server.
    growth = max(1.0, in_use.total() / FIRST_LIMIT)
    limit = max(limit, int(FIRST_LIMIT * growth ** (age / needed)))
    grows_in = needed * log((limit + 1) / FIRST_LIMIT, growth) - age if growth > 1 else inf

    suspects = verdict.suspects if verdict.suspects < _MAX_SUSPECTS else 0
    room = max(1, limit - suspects)
    # A server whose game has died can stay Allocated. It is among the suspects, and must not count twice.
    room += max(0, min(verdict.suspects, in_use[release.revision] - evidence.matches.new.counts.running))
    return Trial(
        room=room,
        uptake=uptake,
        wake_at=min(now + max(1.0, min(grows_in, ends_at - now)), uptake.changes_at),
        limit=limit,
        age=verdict.reached_seconds,
        needed=needed,
        since=since,
    )


def _in_use_by_revision(snapshot: SetSnapshot) -> Counter[str]:
    members = snapshot.members
    idle = (server for server in members.deletable.values() if not is_in_use(server, snapshot.target))
    return members.revisions - Counter(server.revision for server in idle)


def _quiet_from(starts: Sequence[float], seconds: float) -> float:
    """Returns from when so few matches have begun within `seconds` that the first limit would have held back none."""
    return starts[-FIRST_LIMIT - 1] + seconds if len(starts) > FIRST_LIMIT else -inf
