"""Takes what the plan of cordons needs from an autoscaler's decision."""

from policies.decision import Need
from policies.retire.exclusions import rules_of
from policies.retire.plan import Demands
from policies.scaler.draft import Draft
from policies.scaler.recommendation import known_keys


def needs_plan(draft: Draft) -> bool:
    """Whether anything about the target could call for a cordon, an uncordon or a word on why there is none."""
    snapshot = draft.recommendation.strategy.snapshot
    members = snapshot.members
    return bool(
        draft.autoscaler.spec.retire
        or members.cordoned
        or members.steered
        or snapshot.excluded
        or snapshot.leaving_nodes
        or snapshot.target.id in snapshot.nodes.troubles
        or snapshot.target.quarantined
    )


def demands_of(draft: Draft, *, tick: bool) -> Demands:
    autoscaler = draft.autoscaler
    spec = autoscaler.spec
    recommendation = draft.recommendation
    answer = recommendation.answer
    size = recommendation.strategy.view.size
    needs = draft.needs or (answer.needs if answer else ())
    allowed = max(draft.bounded, draft.floor)

    def within_bounds(need: Need) -> Need:
        maximums = [maximum for maximum in (need.most, spec.max_replicas) if maximum is not None]
        least = max(need.least, spec.min_replicas or 0, draft.floor)
        return need._replace(least=least, most=max(min(maximums), draft.floor) if maximums else None)

    return Demands(
        rules=rules_of(autoscaler),
        causes=recommendation.causes,
        needs=[within_bounds(need) for need in needs] if answer and not recommendation.fault else None,
        keys=known_keys(autoscaler),
        at_maximum=answer is not None and allowed < answer.unclamped and allowed <= size,
        is_filled=draft.bounded <= size,
        tick=tick,
        repacks=draft.repacks,
        paused=bool(autoscaler.paused_directions) or recommendation.strategy.snapshot.target.deleting,
    )
