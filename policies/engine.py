"""Makes one decision: the policy's recommendation goes through the stages, and is then written up with its victims.

`decide` does all three for a caller that keeps its own history. `policies.scaler` keeps it for you.
"""

from collections.abc import Iterable, Mapping

from crds.fields.hold import Hold
from crds.fields.wind_down import WindDown, stored_wind_down
from crds.fleetautoscaler import FleetAutoscaler
from policies.decision import Answer, Decision, Limit
from policies.demand import Demand
from policies.pools.pool import Membership
from policies.rules.replies import Replies
from policies.scale_down.protection import players_dropped
from policies.scaler.history import History
from policies.scaler.hold import floor_of
from policies.scaler.recommendation import Recommendation, protected_keys, recommend
from policies.scaler.stages import HOLD_STAGES, Draft, Stage, stages_for
from policies.scaler.wind_down import with_wind_down
from policies.snapshot import Snapshot

__all__ = ["decide", "protected_keys", "run_stages", "to_decision"]


def decide(
    autoscaler: FleetAutoscaler,
    snapshot: Snapshot,
    now: float,
    replies: Replies | None = None,
    history: History | None = None,
    demands: Mapping[str, Demand] | None = None,
    *,
    at_least: int = 0,
) -> Decision:
    """Returns the size that a tick would give the target, why, and which servers that removes.

    `demands` is what Adaptive policies have learned, where there is no `history` to hold it. A scale-down stops at
    `at_least`, which is for a caller that has seen the target busier than this snapshot shows.
    """
    demands = demands or (history.demands if history else {})
    recommendation, current = recommend(autoscaler, snapshot, now, replies or {}, demands), snapshot.target.replicas
    stages, hold = stages_for(autoscaler), autoscaler.hold_at(now)
    wind_down = stored_wind_down(autoscaler.status)
    draft = run_stages(stages, autoscaler, recommendation, current, now, history, hold, at_least, wind_down=wind_down)
    return to_decision(draft)


def run_stages(
    stages: Iterable[Stage],
    autoscaler: FleetAutoscaler,
    recommendation: Recommendation,
    current: int,
    now: float,
    history: History | None,
    hold: Hold | None,
    at_least: int = 0,
    seat: Membership | None = None,
    wind_down: WindDown | None = None,
) -> Draft:
    if wind_down and autoscaler.winds_down:
        floor = floor_of(hold, autoscaler.spec, recommendation.strategy.snapshot.target.template) if hold else 0
        recommendation = with_wind_down(recommendation, wind_down, current, floor)
    answer = recommendation.answer
    size = answer.replicas if answer else current
    draft = Draft(autoscaler, recommendation, current, now, history, at_least, size, [], size, seat=seat)
    if hold and recommendation.resizable:
        draft.hold = hold
    if not (answer or recommendation.may_sleep):
        stages = HOLD_STAGES if draft.hold else ()
    for stage in stages:
        stage(draft)
    return draft


def to_decision(draft: Draft) -> Decision:
    recommendation, current = draft.recommendation, draft.current
    strategy, notes = recommendation.strategy, (recommendation.note,) if recommendation.note else ()
    answer = recommendation.answer or Answer(current, current, "", notes)
    staged = draft.recommended is not None
    victims = strategy.victims(draft.size) if staged else ()
    return Decision(
        current,
        draft.size,
        answer.unclamped,
        limit=None if draft.asleep else _limit(draft, answer.unclamped),
        applied_policy=answer.applied_policy,
        reasons=(
            *((*strategy.view.notes, *recommendation.notes) if staged else ()),
            *answer.reasons,
            *draft.reasons,
        ),
        warnings=players_dropped(victims, strategy.snapshot.target, strategy.protected),
        victims=victims,
        error=recommendation.error,
        active=recommendation.active,
        recommended=draft.recommended,
        in_use=draft.in_use,
        asleep=draft.asleep,
        unanswered=recommendation.unanswered,
        faults=recommendation.faults,
        floor=draft.floor,
        pool_limit=draft.pool_limit,
        winds_down=recommendation.winds_down,
    )


def _limit(draft: Draft, unclamped: int) -> Limit | None:
    """Returns the limit that binds. None does where a hold gives more than both it and the policy."""
    if max(draft.bounded, draft.floor) < unclamped:
        return "Maximum"
    return "Minimum" if draft.bounded > unclamped and draft.bounded >= draft.floor else None
