"""Raises the size to a hold's floor. That is no answer of the policy, so no window of `behavior` remembers it."""

from policies.scaler.draft import Draft
from policies.scaler.hold import cap_on, floor_of
from policies.scaler.stages.stage import Glance, Stage


def hold(draft: Draft) -> None:
    if draft.hold is None:
        return
    cap = cap_on(draft.hold, draft.autoscaler.spec, draft.template)
    draft.floor = cap.servers if cap else draft.hold.min
    effect = f"raises {draft.size} to {draft.floor}" if draft.size < draft.floor else "is met"
    draft.reasons.append(f"A {draft.hold.in_words()} {effect}.")
    if cap:
        draft.reasons.append(f"It is not forced, so {cap.setting} caps it at {cap.servers}.")
    draft.size = max(draft.size, draft.floor)


def _ceiling(size: int, glance: Glance) -> int:
    if glance.hold is None:
        return size
    return max(size, floor_of(glance.hold, glance.autoscaler.spec, glance.view.template))


STAGE = Stage(hold, runs_without_answer=True, ceiling=_ceiling, is_occasional=True, reusable=True)
