"""Shrinks a workload by its spent servers, where a maximum leaves no room to replace them first."""

from policies.scaler.draft import Draft
from policies.scaler.stages.stage import Stage, no_growth
from policies.wording import counted


def replace_spent(draft: Draft) -> None:
    recommendation = draft.recommendation
    view = recommendation.strategy.view
    if not (view.pending_delete and recommendation.answer) or recommendation.fault:
        return
    if max(draft.bounded, draft.size) >= recommendation.answer.replicas:
        return
    spent = len(view.pending_delete)
    usable = view.size + len(view.draining)
    is_handed_over = any(server.standing.fence_holds for server in view.pending_delete)
    if is_handed_over and draft.current < min(draft.size, usable + spent):
        draft.size = draft.current  # Growing before they have gone would call their removal off.
        draft.reasons.append(f"It waits at {draft.size} for {counted(spent, 'spent server')} to go.")
    elif draft.size <= draft.current and "scale-up" not in draft.autoscaler.paused_directions:
        draft.size = min(draft.size, max(usable, draft.current - spent))
        reason = f"To replace {counted(spent, 'spent server')} within the maximum, it first goes to {draft.size}."
        draft.reasons.append(reason)


STAGE = Stage(replace_spent, ceiling=no_growth, reusable=True)
