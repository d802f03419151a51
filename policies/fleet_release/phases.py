"""Takes a Fleet's release from one phase to the next."""

import re
from typing import Any

from crds.conditions import from_timestamp, to_timestamp
from crds.fields.fleet_release import NEVER_READY, FleetRelease, FleetReleaseRules
from policies.fleet_release.fleet import FleetFacts, roll_back_mark
from policies.verdict.judge import Verdict
from policies.verdict.matches import Comparison

# How long a proven revision can still be found bad. A set's default is the same.
WATCH_SECONDS = 1800
# How long a roll-back is reported at most. With some tools, reverting the manifest changes nothing in the cluster.
ROLLED_BACK_SECONDS = 3600
_MAX_ROLLED_BACK = 10
_REVISION = re.compile("[0-9a-f]{10}")
_NO_FAILURE = {"failed_revision": None, "failure_reason": None, "failure": None}


def follow_fleet(
    stored: FleetRelease | None, fleet: FleetFacts, rules: FleetReleaseRules, promote: str, now: float
) -> FleetRelease:
    """Returns the release as the template, the servers and the time make it. `promote` is the annotation's value."""
    if stored is None:
        release = _first_seen(fleet, now)
    elif stored.revision != fleet.revision:
        release = _template_changed(stored, fleet, now)
    else:
        release = stored
    if fleet.roll_back_mark == roll_back_mark(release.revision, release.last_good_revision):
        release = _with_roll_back_spent(release, release.revision)
    if promote == release.request() or release.is_reverted(fleet.last_apply) or _has_passed(release.watched_until, now):
        release = _settled(release)
    if release.phase in ("Verifying", "Stalled"):
        release = _await_ready(release, fleet, rules, now)
    if not (release.is_under_way or release.last_good_revision) and fleet.has_serving(release.revision):
        release = _settled(release)
    idle_are_new = release.phase == "Progressing" and fleet.idle_are_new
    return _with(release, idle_are_new=idle_are_new or None, sets=_sets_to_keep(release, fleet))


def follow_verdict(release: FleetRelease, verdict: Verdict, now: float) -> FleetRelease:
    """Returns the release after a verdict on its matches. Unhealthy lasts until the template changes, or a promote."""
    if not release.is_judged:
        return release
    if verdict.fault:
        failed = _failed(release, verdict.fault.reason, verdict.fault.why)
        return _with(failed, phase="Unhealthy", watched_until=None, idle_are_new=None)
    if verdict.is_proven and release.phase == "Progressing":
        return _with(release, phase="Complete", watched_until=to_timestamp(now + WATCH_SECONDS), idle_are_new=None)
    return release


def comparison_of(release: FleetRelease) -> Comparison:
    """After a roll-back, the matches that are shown are still those that caused it."""
    return Comparison(release.number, release.failed_revision or release.revision, release.last_good_revision)


def _with_roll_back_spent(release: FleetRelease, revision: str) -> FleetRelease:
    spent = release.rolled_back or []
    return release if revision in spent else _with(release, rolled_back=[*spent, revision][-_MAX_ROLLED_BACK:])


def _first_seen(fleet: FleetFacts, now: float) -> FleetRelease:
    """Takes the template for good, unless it was once rolled back, or Agones has only just begun to release it."""
    settled = FleetRelease.model_construct(fleet_uid=fleet.uid, revision=fleet.revision)
    rolled_back, _, put_back = fleet.roll_back_mark.partition("/")
    if rolled_back == fleet.revision and _REVISION.fullmatch(put_back):
        return _with(settled, number=1, phase="Verifying", last_good_revision=put_back, started_at=to_timestamp(now))
    began = min((listed.created for listed in fleet.listed if listed.revision == fleet.revision), default=now)
    earlier = [
        listed
        for listed in fleet.listed
        if listed.revision != fleet.revision and listed.created <= began and fleet.has_serving(listed.revision)
    ]
    if not earlier or (began < now - WATCH_SECONDS and fleet.has_serving(fleet.revision)):
        return settled
    # Nobody has proven any of them, so the one that has most of the servers is taken for the last good one.
    good = max(earlier, key=lambda listed: (fleet.members.revisions[listed.name], -listed.created))
    return _with(settled, number=1, phase="Verifying", last_good_revision=good.revision, started_at=to_timestamp(began))


def _template_changed(stored: FleetRelease, fleet: FleetFacts, now: float) -> FleetRelease:
    release = FleetRelease.model_construct(
        number=stored.number + 1,
        fleet_uid=fleet.uid,
        revision=fleet.revision,
        last_good_revision=stored.last_good_revision,
        rolled_back=stored.rolled_back,
        started_at=to_timestamp(now),
    )
    if fleet.revision == stored.last_good_revision:
        return _gone_back(release, stored, fleet, now)
    if stored.phase == "RolledBack" and fleet.revision == stored.failed_revision:
        phase = "Stalled" if stored.failure_reason == NEVER_READY else "Unhealthy"
        return _with(_failed(release, stored.failure_reason, stored.failure), number=stored.number, phase=phase)
    if stored.is_proven:
        release = _with(release, last_good_revision=stored.revision, rolled_back=None)
    return _with(release, phase="Verifying")


def _gone_back(release: FleetRelease, stored: FleetRelease, fleet: FleetFacts, now: float) -> FleetRelease:
    """The last good template is not judged again. The Fleet's annotation tells a roll-back from a user's revert."""
    is_marked = fleet.is_as_we_wrote_it or fleet.roll_back_mark == roll_back_mark(stored.revision, fleet.revision)
    if not is_marked or stored.revision in (stored.rolled_back or ()):
        return release
    return _with(
        _with_roll_back_spent(release, stored.revision),
        number=stored.number,
        phase="RolledBack",
        watched_until=to_timestamp(now + ROLLED_BACK_SECONDS),
        last_apply=fleet.last_apply,
        failed_revision=stored.revision,
        failure_reason=stored.failure_reason,
        failure=stored.failure,
    )


def _await_ready(release: FleetRelease, fleet: FleetFacts, rules: FleetReleaseRules, now: float) -> FleetRelease:
    if fleet.has_serving(release.revision):
        return _with(release, phase="Progressing", starting_since=None, **_NO_FAILURE)
    if release.phase == "Stalled":
        return release
    since = from_timestamp(release.starting_since)
    if since is None:
        return _with(release, starting_since=to_timestamp(now)) if fleet.is_starting_servers else release
    if not fleet.is_starting_servers:  # A Fleet that has gone to sleep has had no chance.
        return _with(release, starting_since=None)
    if now < since + rules.progress_deadline_seconds:
        return release
    why = f"none of its servers got Ready in {rules.progress_deadline_seconds} s"
    return _with(_failed(release, NEVER_READY, why), phase="Stalled")


def _settled(release: FleetRelease) -> FleetRelease:
    """Returns the release with its revision as the last good one, and nothing more to watch."""
    is_same = release.last_good_revision == release.revision
    return _with(
        release,
        phase="Complete",
        last_good_revision=release.revision,
        rolled_back=release.rolled_back if is_same else None,
        starting_since=None,
        watched_until=None,
        last_apply=None,
        **_NO_FAILURE,
    )


def _failed(release: FleetRelease, reason: str | None, why: str | None) -> FleetRelease:
    return _with(release, failed_revision=release.revision, failure_reason=reason, failure=why)


def _sets_to_keep(release: FleetRelease, fleet: FleetFacts) -> dict[str, str]:
    """Returns the known sets that have servers, or the present template and so may get some."""
    return {
        name: revision
        for name, revision in fleet.revisions.items()
        if name in fleet.members.revisions or revision == release.revision
    }


def _has_passed(time: str | None, now: float) -> bool:
    return time is not None and now >= (from_timestamp(time) or 0)


def _with(release: FleetRelease, **changes: Any) -> FleetRelease:
    return release.model_copy(update=changes)
