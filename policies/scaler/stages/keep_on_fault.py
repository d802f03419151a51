"""Allows no shrinking while part of the policy has no answer. The size after this is the recommended one."""

from policies.scaler.draft import Draft
from policies.scaler.stages.stage import Stage, no_growth


def keep_on_fault(draft: Draft) -> None:
    fault = draft.recommendation.fault
    if fault and draft.size < draft.current:
        draft.size = draft.current
        draft.reasons.append(f"Held at {draft.current}, because {fault}.")
    draft.recommended = draft.size


STAGE = Stage(keep_on_fault, ceiling=no_growth, reusable=True)
