"""Turns decisions and changes into the text that the record stores. That must hold no template, Secret or address."""

from collections.abc import Iterator

from autoscaler.history.entries import FAILED_RELEASE_MARK, HOLD_MARK, RELEASE_MARK, SPEC_MARK, TARGET_MARK
from autoscaler.history.releases.describe import release_of, set_release
from autoscaler.history.releases.evidence import evidence_in_words
from autoscaler.history.releases.view import ReleaseNow
from autoscaler.reporting.conditions import Status
from autoscaler.state.records import AutoscalerRecord
from policies.decision import Decision
from policies.snapshot import Target

_MAX_CHARACTERS = 1000


def safe_reasons(decision: Decision | None, problem: str) -> list[str]:
    """Returns a decision's reasons. Of a fault, which may quote an address or a reply, only the summary stays."""
    reasons: list[str] = []
    if decision:
        reasons += decision.reasons
        for fault in sorted(decision.failures, key=lambda fault: -len(str(fault))):
            reasons = [reason.replace(str(fault), fault.summary) for reason in reasons]
    if problem:
        reasons.append(f"It can't act, because of {problem}.")
    return [reason[:_MAX_CHARACTERS] for reason in reasons]


def autoscaler_marks(old: AutoscalerRecord, new: AutoscalerRecord) -> Iterator[tuple[str, str]]:
    """Yields the kind and the text of a mark for each thing that has changed."""
    if old.target and new.target and old.target != new.target:
        yield TARGET_MARK, "The autoscaler was given another target."
    elif (old.uid, old.generation) != (new.uid, new.generation):
        yield SPEC_MARK, "The autoscaler's spec changed."
    if old.paused != new.paused:
        yield SPEC_MARK, f"It was paused: {' and '.join(new.paused)}." if new.paused else "Its pause ended."
    if old.hold.latest != new.hold.latest:
        if new.hold.latest:
            yield HOLD_MARK, f"A {new.hold.latest.in_words()} began."
        elif old.hold.latest:
            yield HOLD_MARK, f"The {old.hold.latest.in_words()} ended."
    if old.release_stage != new.release_stage and (release := release_of(new, {})):
        yield _release_mark(release)


def target_marks(old: Target, new: Target, status: Status) -> Iterator[tuple[str, str]]:
    """Yields a mark for each phase of a set's release, or for a new template of any other target."""
    before = old.current_release
    release = new.current_release
    if before and release:
        if release.number > 1 and (before.number, before.phase) != (release.number, release.phase):
            yield _release_mark(set_release(new.id, release, status))
    elif old.whole_template != new.whole_template:
        yield RELEASE_MARK, "The template changed."


def _release_mark(release: ReleaseNow) -> tuple[str, str]:
    """A failure is stored with its evidence, since the next release replaces that in status."""
    text = f"The release of revision {release.revision} became {release.phase}."
    if not release.trouble:
        return RELEASE_MARK, text
    sentences = [text, release.message[:_MAX_CHARACTERS], evidence_in_words(release)[:_MAX_CHARACTERS]]
    return FAILED_RELEASE_MARK, " ".join(filter(None, sentences))
