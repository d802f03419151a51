"""Says where a Fleet's release stands, as a sentence and as the condition ReleaseHealthy. None quotes a template."""

from typing import Literal

from crds.conditions import Condition
from crds.fields.fleet_release import PUT_BACK, RELEASE_HEALTHY, ROLLED_BACK, FleetRelease
from policies.verdict.judge import Verdict
from policies.wording import lasted


def describe(release: FleetRelease, verdict: Verdict | None) -> str:
    """`verdict` is there while matches are judged."""
    revision = f"Revision {release.revision}"
    if release.has_failed:
        return _failure(release)
    if release.phase == "RolledBack":
        return (
            f"{_failure(release)} The Fleet was rolled back to {release.revision}. Revert its manifest too, or the "
            "next apply brings the bad template back."
        )
    if release.phase == "Verifying" and release.starting_since is None:
        return f"{revision} is untried, since Agones has started no server from it."
    if release.phase == "Verifying":
        return f"{revision} waits for its first Ready server."
    if release.phase == "Progressing" and verdict:
        return f"{revision} {_awaited(verdict)}."
    if release.watched_until:
        return f"{revision} is proven by its matches, which are watched until {release.watched_until}."
    if release.last_good_revision:
        return f"{revision} is the last good one, and no release is under way."
    return f"{revision} is the first that was seen, and has yet to have a Ready server."


def health_of(release: FleetRelease) -> Condition:
    status: Literal["True", "False", "Unknown"] = "False"
    if release.phase == "Complete":
        status = "True"
        reason = "Complete"
    elif release.phase == "RolledBack":
        reason = ROLLED_BACK
    elif not release.has_failed:
        status = "Unknown"
        reason = release.phase
    elif release.revision in (release.rolled_back or ()):
        reason = PUT_BACK
    else:
        reason = release.failure_reason or release.phase
    return Condition.model_construct(type=RELEASE_HEALTHY, status=status, reason=reason, message=release.message)


def _failure(release: FleetRelease) -> str:
    why = f": {release.failure}" if release.failure else ""
    return f"Revision {release.failed_revision} is bad{why}."


def _awaited(verdict: Verdict) -> str:
    needed = lasted(verdict.needed_seconds)
    usual = ", as usual" if verdict.needed_seconds == verdict.usual_seconds else ""
    if not verdict.matches_needed:
        return f"waits until its matches have had {needed} to fail, and that could be reported"
    matches = "1 more match" if verdict.matches_needed == 1 else f"{verdict.matches_needed} more matches"
    reached = f"; they have reached {lasted(verdict.reached_seconds)}" if verdict.reached_seconds >= 1 else ""
    return f"waits for {matches} to last {needed}{usual}{reached}"
