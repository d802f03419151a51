"""Decides whether a release has to be aborted: for its broken servers, for its Prometheus gate, or on request."""

from math import exp, lgamma
from typing import NamedTuple

from crds.fields.abort_on import AbortOn, Gate, Tally
from crds.fields.release import AbortReason, Release
from policies.rollout.evidence import Evidence
from policies.targets import SetTarget

MIN_BROKEN = 3
GATE_INTERVAL_SECONDS = 10
# The new revision is worse than the old if chance would give such a difference less often than this. It is small
# because the question is asked again after every break.
_CHANCE = 0.002


class Abort(NamedTuple):
    """Says why a release has to be aborted."""

    reason: AbortReason
    why: str


def is_watched(rules: AbortOn, release: Release) -> bool:
    """Whether `abortOn` applies: during a release, and for its window afterwards."""
    return rules.enabled and not release.exempt and bool(release.from_revision or release.watched_until)


def gate_of(rules: AbortOn, release: Release) -> Gate | None:
    """Returns the gate if it has to be asked. Before a new server has been Ready, no result is about the revision."""
    return rules.prometheus if release.proven and is_watched(rules, release) else None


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


def verdict(target: SetTarget, release: Release, evidence: Evidence | None, now: float) -> Abort | None:
    """Returns why the release has to be aborted, if it has to be and there is a revision to go back to."""
    fallback = release.fallback_revision
    if not fallback or (evidence and fallback not in evidence.stored):
        return None
    rules = target.spec.strategy.abort_on
    if evidence and is_watched(rules, release):
        abort = _for_breaks(rules, evidence, fallback) or _for_gate(gate_of(rules, release), evidence, now)
        if abort:
            return abort
    if target.abort_request == release.request():
        return Abort("Requested", "an operator asked for it")
    return None


def _for_breaks(rules: AbortOn, evidence: Evidence, fallback: str) -> Abort | None:
    new = evidence.outcomes.new
    old = evidence.outcomes.old
    if new.broken < MIN_BROKEN or new.broken * 100 < rules.broken_percent * new.used or not _is_worse(new, old):
        return None
    against = f", against {old.broken} of {old.used} on {fallback}" if old.used else ""
    return Abort("ServersBroke", f"{new.broken} of its {new.used} servers in use broke{against}")


def _for_gate(gate: Gate | None, evidence: Evidence, now: float) -> Abort | None:
    value = evidence.gate.value if evidence.gate else None
    if gate and value is not None and value > gate.above and gate_fault(gate, evidence, now) is None:
        return Abort("Prometheus", f"the gate's query gave {value:g}, which is above {gate.above:g}")
    return None


def _is_worse(new: Tally, old: Tally) -> bool:
    """Whether the new revision breaks more often than the old, by Fisher's exact test if the old has broken at all."""
    if not old.broken:
        return True
    if new.broken * old.used <= old.broken * new.used:
        return False
    broken = new.broken + old.broken
    chance = 0.0
    for of_new in range(new.broken, min(broken, new.used) + 1):
        ways = _log_choices(new.used, of_new) + _log_choices(old.used, broken - of_new)
        chance += exp(ways - _log_choices(new.used + old.used, broken))
    return chance < _CHANCE


def _log_choices(total: int, chosen: int) -> float:
    return lgamma(total + 1) - lgamma(chosen + 1) - lgamma(total - chosen + 1)
