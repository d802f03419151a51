"""Keeps the size if the autoscaler is paused in the direction that it would go."""

from crds.fleetautoscaler import FleetAutoscaler
from policies.scaler.draft import Draft
from policies.scaler.stages.stage import Stage, no_growth


def pause(draft: Draft) -> None:
    direction = "scale-up" if draft.size > draft.current else "scale-down"
    if draft.size != draft.current and direction in draft.autoscaler.paused_directions:
        draft.reasons.append(f"It would go to {draft.size}, but {direction} is paused.")
        draft.size = draft.current


def _is_needed(autoscaler: FleetAutoscaler) -> bool:
    return bool(autoscaler.paused_directions)


STAGE = Stage(pause, _is_needed, runs_without_answer=True, ceiling=no_growth, reusable=True)
