"""The stages that turn a policy's recommendation into a size. Each takes the `Draft`, and may change it with a reason.

A rule that applies to an autoscaler as a whole, whatever its policy, is a `Stage` in a file of its own, listed in
`STAGES`. A later stage outranks an earlier one. So a new one goes before `safety`, and before `bounds` unless it may
pass the maximum.
"""

from collections.abc import Sequence

from crds.fields.wind_down import WindDown
from crds.fleetautoscaler import FleetAutoscaler
from policies.scaler.draft import Draft
from policies.scaler.hold import floor_of
from policies.scaler.stages import (
    bounds,
    hold,
    keep_on_fault,
    keep_starting,
    pause,
    pool,
    replace_spent,
    safety,
    scale_to_zero,
    stabilize,
    waiting,
)
from policies.scaler.stages.stage import Stage
from policies.scaler.wind_down import with_wind_down

STAGES: tuple[Stage, ...] = (
    waiting.STAGE,
    bounds.STAGE,
    scale_to_zero.STAGE,
    keep_on_fault.STAGE,
    stabilize.STAGE,
    pool.STAGE,
    keep_starting.STAGE,
    hold.STAGE,
    replace_spent.STAGE,
    safety.STAGE,
    pause.STAGE,
)


def stages_for(autoscaler: FleetAutoscaler) -> list[Stage]:
    return [stage for stage in STAGES if stage.is_needed(autoscaler)]


def run_stages(draft: Draft, stages: Sequence[Stage], wind_down: WindDown | None) -> None:
    """Gives a new draft its size. `wind_down` answers in the policy's place after a schedule or a hold."""
    # A failing policy takes back nothing while anybody may be waiting.
    if wind_down and draft.autoscaler.winds_down and not (draft.outlook.at_most and draft.recommendation.failures):
        floor = floor_of(draft.hold, draft.autoscaler.spec, draft.template) if draft.hold else 0
        draft.recommendation = with_wind_down(draft.recommendation, wind_down, draft.current, floor)
    recommendation = draft.recommendation
    if not recommendation.resizable:
        draft.hold = None
    draft.size = draft.bounded = recommendation.answer.replicas if recommendation.answer else draft.current
    if not (recommendation.answer or recommendation.may_sleep):
        for stage in stages:
            if stage.may_answer:
                stage.apply(draft)
        if draft.recommendation.answer:
            stages = [stage for stage in stages if not stage.may_answer]
        else:
            stages = [stage for stage in stages if draft.hold and stage.runs_without_answer]
    for stage in stages:
        stage.apply(draft)
