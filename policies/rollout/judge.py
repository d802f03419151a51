"""Decides whether a release has to be aborted: for its matches, its failure to start, its gate, or on request."""

from typing import NamedTuple

from crds.fields.abort_on import AbortOn, Gate
from crds.fields.release import AbortReason, Release
from policies.rollout.evidence import Evidence
from policies.rollout.start_failure import why_it_cannot_start
from policies.targets import SetTarget

GATE_INTERVAL_SECONDS = 10


class Abort(NamedTuple):
    """Says why a release has to be aborted."""

    reason: AbortReason
    why: str
    # Whole sentences that add to it.
    details: str = ""


def is_watched(rules: AbortOn, release: Release) -> bool:
    """Whether `abortOn` applies: during a release, until matches have proven it, and for its window."""
    is_open = release.from_revision or release.awaits_matches or release.watched_until
    return rules.enabled and not release.exempt and bool(is_open)


def gate_of(rules: AbortOn, release: Release) -> Gate | None:
    """Returns the gate if it has to be asked.

    Before a new server has been Ready, no result is about the revision. Nor is it asked for as long as a released
    revision may wait for players, but only in the window.
    """
    is_due = release.proven and (release.from_revision or release.watched_until)
    return rules.prometheus if is_due and is_watched(rules, release) else None


def gate_fault(gate: Gate, evidence: Evidence, now: float) -> str | None:
    """Says why the gate has no full and recent answer: "" while the first is on its way. None if it has one."""
    answer = evidence.gate
    if answer is None:
        return ""
    if answer.value is None:
        return answer.fault
    if now > answer.asked_at + 2 * GATE_INTERVAL_SECONDS + gate.timeout_seconds:
        return "its last answer is too old"
    return None


def abort_of(target: SetTarget, release: Release, evidence: Evidence | None, now: float) -> Abort | None:
    """Returns why the release has to be aborted, if it has to be and there is a revision to go back to."""
    fallback = release.fallback_revision
    if not fallback or (evidence and fallback not in evidence.stored):
        return None
    rules = target.spec.strategy.abort_on
    if evidence and is_watched(rules, release):
        if evidence.verdict.fault:
            return Abort(*evidence.verdict.fault)
        abort = _for_start(target, release, evidence, now) or _for_gate(gate_of(rules, release), evidence, now)
        if abort:
            return abort
    if target.abort_request == release.request():
        return Abort("Requested", "an operator asked for it")
    return None


def _for_start(target: SetTarget, release: Release, evidence: Evidence, now: float) -> Abort | None:
    """Aborts a revision that can't start, unless another one is serving the set's players meanwhile.

    Then the release only stalls, and goes on if the cause passes. An empty set would keep a node for nothing.
    """
    if release.proven or (target.replicas and release.from_revision):
        return None
    why = why_it_cannot_start(evidence.start, target.spec.strategy.progress_deadline_seconds, now)
    return Abort("FailedToStart", why, evidence.start.words) if why else None


def _for_gate(gate: Gate | None, evidence: Evidence, now: float) -> Abort | None:
    value = evidence.gate.value if evidence.gate else None
    if gate and value is not None and value > gate.above and gate_fault(gate, evidence, now) is None:
        return Abort("Prometheus", f"the gate's query gave {value:g}, which is above {gate.above:g}")
    return None
