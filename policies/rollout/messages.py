"""Words what a release waits for. Commands and pages print these sentences as they are.

Each change of one is a write of status, so none has a figure that moves with every second. The dashboard and the record
show them too, so none quotes an address, a query or a reply.
"""

from crds.fields.release import Release
from policies.rollout.start_failure import StartReport
from policies.rollout.trial import Trial
from policies.verdict.judge import Verdict
from policies.wording import counted, lasted

BY_OPERATOR = "An operator paused it, until `fleetscale release resume`."
BY_SILENT_GATE = "It waits for a full answer from the Prometheus gate."
BY_UNASKED_GATE = "It waits for the first answer from the Prometheus gate."
WATCHED_BY_SILENT_GATE = "It stays under watch until the Prometheus gate has a full answer."
_AGE_STEP_PERCENT = 10


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


def verifying(release: Release, *, is_asleep: bool) -> str:
    if is_asleep:
        return f"The set is empty, so it tries revision {release.revision} on one server, which is not Ready yet."
    return f"No server of revision {release.revision} has become Ready yet, so the release goes no further."


def start_trouble(report: StartReport) -> str:
    if report.words or not report.crashes:
        return report.words
    return "Its servers end before they are Ready. Look at their logs."


def on_trial(release: Release, trial: Trial) -> str:
    if trial.gave_way:
        limit = "but requests want only its servers, so their number is not limited"
    else:
        limit = f"with at most {counted(trial.limit, 'server')} in use for now"
    state = f"Revision {release.revision} is on trial, {limit}."
    if not trial.needed:  # A dry run with no evidence.
        return state
    percent = int(100 * trial.age / trial.needed) // _AGE_STEP_PERCENT * _AGE_STEP_PERCENT
    waits = f"{state} It waits for matches that last {lasted(trial.needed)}"
    if not percent:
        return f"{waits}."
    return f"{waits}, and its oldest have reached {percent}% of that, less the time that a crash takes to show."


def moving(release: Release, goal: int, replicas: int) -> str:
    return f"Batch {release.batch} of {release.batches} moves {goal} of {replicas} to {release.revision}."


def batch_paused(release: Release) -> str:
    until = f"until {release.paused_until}" if release.paused_until else "for approval"
    return f"Batch {release.batch} of {release.batches} is ready, and waits {until}."


def released(release: Release, outdated: int) -> str:
    if outdated:
        state = f"Only {counted(outdated, 'server')} in use will change to {release.revision} later."
    else:
        state = f"Every server is on revision {release.revision}."
    if not release.awaits_matches:
        return state
    return f"{state} It waits for matches to prove it, and until then can go back to {release.fallback_revision}."


def doubts(release: Release, verdict: Verdict) -> str:
    """Says what speaks against a revision that has been released, and not aborted."""
    if verdict.fault:
        return f"It is bad, but there is no stored revision to go back to: {verdict.fault.why}."
    if verdict.suspects and release.awaits_matches:
        return f"So far {verdict.suspects} of them broke or ended early."
    return ""


def aborted(release: Release, why: str, details: str) -> str:
    serves = f"The set serves {release.fallback_revision} until the template changes, or `fleetscale release retry`."
    return sentences(f"Revision {release.revision} was aborted: {why}.", details, serves)
