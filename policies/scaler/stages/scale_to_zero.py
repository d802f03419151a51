"""Gives 0 once nothing has been in use for long enough."""

from crds.fleetautoscaler import FleetAutoscaler
from policies.scaler.draft import Draft
from policies.scaler.stages.stage import Stage, no_growth


def scale_to_zero(draft: Draft) -> None:
    settings = draft.autoscaler.spec.scale_to_zero
    if settings is None or draft.in_use:
        return
    seconds = settings.idle_seconds
    idle_since = draft.history.idle_since if draft.history else None
    if idle_since is not None and draft.now >= idle_since + seconds:
        draft.size = 0
        draft.asleep = True
        draft.reasons.append(f"Nothing has been in use for {seconds} s, so scaleToZero makes that 0.")
    else:
        draft.reasons.append(f"Nothing is in use; after {seconds} s of that, scaleToZero makes it 0.")


def _is_needed(autoscaler: FleetAutoscaler) -> bool:
    return autoscaler.spec.scale_to_zero is not None


STAGE = Stage(scale_to_zero, _is_needed, ceiling=no_growth, reusable=True)
