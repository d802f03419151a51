"""Words decisions and changes for the record, which must hold no template, Secret or callout's address."""

from collections.abc import Iterator

from autoscaler.history.entries import HOLD_MARK, RELEASE_MARK, SPEC_MARK, TARGET_MARK
from autoscaler.state.records import AutoscalerRecord
from policies.decision import Decision
from policies.snapshot import SetTarget, Target

_MAX_CHARACTERS = 1000


def safe_reasons(decision: Decision | None, problem: str) -> list[str]:
    """Returns a decision's reasons. Of a fault, which may quote an address or a reply, only the first words stay."""
    reasons = list(decision.reasons) if decision else []
    for fault in sorted(decision.faults, key=len, reverse=True) if decision else ():
        reasons = [each.replace(fault, fault.partition(": ")[0]) for each in reasons]
    if problem:
        reasons.append(f"It can't act, because of {problem}; see its conditions.")
    return [each[:_MAX_CHARACTERS] for each in reasons]


def autoscaler_marks(old: AutoscalerRecord, new: AutoscalerRecord) -> Iterator[tuple[str, str]]:
    if old.target and new.target and old.target != new.target:
        yield TARGET_MARK, "The autoscaler was given another target."
    elif (old.uid, old.generation) != (new.uid, new.generation):
        yield SPEC_MARK, "The autoscaler's spec changed."
    if old.paused != new.paused:
        yield SPEC_MARK, f"It was paused: {' and '.join(new.paused)}." if new.paused else "Its pause ended."
    if (hold := new.hold.latest) != (before := old.hold.latest):
        yield (
            HOLD_MARK,
            f"A {hold.in_words()} began." if hold else f"The {before.in_words() if before else 'hold'} ended.",
        )


def target_marks(old: Target, new: Target) -> Iterator[tuple[str, str]]:
    if isinstance(old, SetTarget) and isinstance(new, SetTarget):
        before, release = old.release, new.release
        if release.number > 1 and (before.number, before.phase) != (release.number, release.phase):
            yield RELEASE_MARK, f"The release of revision {release.revision} became {release.phase}."
    elif old.whole_template != new.whole_template:
        yield RELEASE_MARK, "The template changed."
