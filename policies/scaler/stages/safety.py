"""Stops short of any size at which the platform would remove a server in use."""

from policies.scaler.draft import Draft
from policies.scaler.stages.stage import Stage, no_growth


def safety(draft: Draft) -> None:
    strategy = draft.recommendation.strategy
    maximum = draft.autoscaler.spec.max_replicas
    if maximum is not None and draft.floor > maximum:
        maximum = draft.floor
    draft.size, reasons = strategy.safe_size(draft.size, maximum)
    if draft.size < draft.at_least and draft.size < draft.current:
        lowest = min(draft.at_least, draft.current)
        draft.size, reasons = strategy.safe_size(lowest, maximum)
        reasons.insert(0, f"Held at {lowest}: its servers changed while this was decided.")
    draft.reasons += reasons


# It grows a target only to cover servers that exist or are steered, and the shortcut leaves those cases to a step.
STAGE = Stage(safety, runs_without_answer=True, ceiling=no_growth, reusable=True)
