"""Decides whether a release has to be aborted: for its broken servers, for its Prometheus gate, or on request."""

from math import exp, lgamma
from typing import NamedTuple

from crds.fields.abort_on import AbortOn, Gate, Tally
from crds.fields.release import AbortReason, Release
from policies.rollout.evidence import Evidence
from policies.snapshot import SetTarget

MIN_BROKEN = 3
GATE_INTERVAL_SECONDS = 10
# The new revision is worse than the old if chance would give such a difference less often than this. It is small
# because the question is asked again after every break.
_CHANCE = 0.002


class Verdict(NamedTuple):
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
    return (
        "its last answer is too old"
        if now > answer.asked_at + 2 * GATE_INTERVAL_SECONDS + gate.timeout_seconds
        else None
    )


def verdict(target: SetTarget, release: Release, evidence: Evidence | None, now: float) -> Verdict | None:
    """Returns why the release has to be aborted, if it has to be and there is a revision to go back to."""
    rules, fallback = target.spec.strategy.abort_on, release.fallback_revision
    if not fallback or (evidence and fallback not in evidence.stored):
        return None
    if evidence and is_watched(rules, release):
        new, old = evidence.outcomes.new, evidence.outcomes.old
        if new.broken >= MIN_BROKEN and new.broken * 100 >= rules.broken_percent * new.used and _is_worse(new, old):
            against = f", against {old.broken} of {old.used} on {fallback}" if old.used else ""
            return Verdict("ServersBroke", f"{new.broken} of its {new.used} servers in use broke{against}")
        gate, value = gate_of(rules, release), evidence.gate and evidence.gate.value
        if gate and value is not None and value > gate.above and gate_fault(gate, evidence, now) is None:
            return Verdict("Prometheus", f"the gate's query gave {value:g}, which is above {gate.above:g}")
    return Verdict("Requested", "an operator asked for it") if target.abort_request == release.request() else None


def _is_worse(new: Tally, old: Tally) -> bool:
    """Whether the new revision breaks more often than the old, by Fisher's exact test if the old has broken at all."""
    if not old.broken:
        return True
    if new.broken * old.used <= old.broken * new.used:
        return False
    broken, chance = new.broken + old.broken, 0.0
    for of_new in range(new.broken, min(broken, new.used) + 1):
        ways = _log_choices(new.used, of_new) + _log_choices(old.used, broken - of_new)
        chance += exp(ways - _log_choices(new.used + old.used, broken))
    return chance < _CHANCE


def _log_choices(total: int, chosen: int) -> float:
    return lgamma(total + 1) - lgamma(chosen + 1) - lgamma(total - chosen + 1)
