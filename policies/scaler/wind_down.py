"""Returns a target to its earlier size once a schedule or a hold has ended, where no policy answers in their place.

Servers for waiting players that no policy has asked for are undone as a hold is. The earlier size is noted as
the schedule or the hold begins, and kept in status. On the way back, the target keeps as many servers spare as it had
then. It is over when that size is reached, the policy answers, or somebody else scales the target beyond its peak.
"""

from dataclasses import replace

from crds.fields.wind_down import EarlierSize, WindDown
from policies.decision import Answer
from policies.scaler.draft import Draft
from policies.scaler.recommendation import Recommendation


def with_wind_down(
    recommendation: Recommendation, earlier: WindDown | None, current: int, floor: int
) -> Recommendation:
    """Returns the recommendation with the next size on the way back, if one is due. `floor` is that of a hold."""
    before = _size_to_return_to(recommendation, earlier) if earlier else None
    if before is None or not max(before.replicas, floor) < current <= before.peak:
        return recommendation
    in_use = _in_use(recommendation)
    size = min(before.peak, max(before.replicas, in_use + before.spare))
    if recommendation.answer and recommendation.answer.replicas >= size:
        return replace(recommendation, fault=None, error=None, winds_down=True)
    cause = "The policy fails" if recommendation.active else "No schedule applies"
    reason = (
        f"{cause}, so it winds down to its earlier size of {before.replicas}, keeping {before.spare} spare: "
        f"with {in_use} in use, that makes {size}."
    )
    return replace(recommendation, answer=Answer(size, size, "", (reason,)), fault=None, error=None, winds_down=True)


def _size_to_return_to(recommendation: Recommendation, earlier: WindDown) -> EarlierSize | None:
    if not recommendation.resizable or recommendation.unanswered or _is_sound(recommendation):
        return None
    if recommendation.active:  # A failure alone never shrinks the target. It only undoes what a hold added.
        return earlier.before_hold
    return earlier.before_schedule or earlier.before_hold


def way_back(wind_down: WindDown | None) -> tuple[int, int] | None:
    """Returns the size to return to after a schedule, and the spare servers to keep meanwhile."""
    before = wind_down.before_schedule if wind_down else None
    return (before.replicas, before.spare) if before else None


def after_step(earlier: WindDown | None, draft: Draft) -> WindDown | None:
    """Returns what to remember after a step. It is the same object if nothing has changed."""
    recommendation = draft.recommendation
    answer = recommendation.answer
    is_sound = _is_sound(recommendation)
    is_held = draft.hold is not None or (not is_sound and bool(draft.waiting or draft.expected))
    is_scheduled = answer is not None and answer.scheduled
    if not (earlier or is_held or is_scheduled) or not recommendation.resizable:
        return earlier

    current = draft.current
    before_schedule = earlier.before_schedule if earlier else None
    before_hold = earlier.before_hold if earlier else None
    if not is_sound and not recommendation.unanswered:
        before_schedule = _unless_over(before_schedule, current, may_be_raised=is_held or recommendation.active)
        before_hold = _unless_over(before_hold, current, may_be_raised=is_held)
    if is_scheduled:
        before_schedule = before_schedule or before_hold or _noted(recommendation, current, current)
    elif is_sound:
        before_schedule = None
    if is_sound:
        without_hold = current if draft.recommended is None else draft.recommended
        peak = before_hold.peak if before_hold else current
        before_hold = _noted(recommendation, without_hold, peak) if is_held else None
    elif is_held and before_hold is None:
        before_hold = _noted(recommendation, current, current)
    if not (before_schedule or before_hold):
        return None

    if answer or draft.size > current:
        before_schedule = _raised_to(before_schedule, draft.size)
        before_hold = _raised_to(before_hold, draft.size)
    if earlier and before_schedule is earlier.before_schedule and before_hold is earlier.before_hold:
        return earlier
    return WindDown.model_construct(before_schedule=before_schedule, before_hold=before_hold)


def _is_sound(recommendation: Recommendation) -> bool:
    """Whether the policy itself has answered, and no part of it fails."""
    return recommendation.answer is not None and not (recommendation.fault or recommendation.winds_down)


def _in_use(recommendation: Recommendation) -> int:
    view = recommendation.strategy.view
    return max(view.allocated, view.pinned - view.unranked)


def _noted(recommendation: Recommendation, replicas: int, peak: int) -> EarlierSize:
    spare = max(0, replicas - _in_use(recommendation))
    return EarlierSize.model_construct(replicas=replicas, spare=spare, peak=peak)


def _unless_over(before: EarlierSize | None, current: int, *, may_be_raised: bool) -> EarlierSize | None:
    """Forgets a size once the target is back at it for good, or somebody else has scaled it beyond its peak."""
    if before is None or current > before.peak:
        return None
    return before if may_be_raised or current > before.replicas else None


def _raised_to(before: EarlierSize | None, size: int) -> EarlierSize | None:
    """Records a new peak."""
    return before.model_copy(update={"peak": size}) if before and size > before.peak else before
