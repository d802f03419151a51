"""Defines what a Scaler gives its driver, and writes a finished draft up as a `Decision`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

import msgspec

from crds.fields.adaptive import Learned
from crds.fields.hold import Hold
from crds.fields.policy import CALLOUT_TYPES
from crds.fields.startup import Startup
from crds.fields.wind_down import WindDown
from policies.decision import Answer, Decision, Fault, Limit
from policies.demand import Demand
from policies.pools.members import Claim
from policies.pools.pool import Membership
from policies.retire.plan import RetirePlan
from policies.rules.evaluation import adaptive_in
from policies.rules.replies import Replies
from policies.scale_down.protection import players_dropped
from policies.scaler.draft import Draft
from policies.waiting.outlook import NO_OUTLOOK, Outlook
from policies.waiting.seating import without_room

_BLIND = "bufferSize is 0 and no FleetDemand says who waits, so no server will start for a request that finds none."


class Step(msgspec.Struct, frozen=True):
    # The size that the target should have. It is 0, and means nothing, if there was no valid spec or no snapshot.
    desired: int
    # Only a tick may shrink the target. Any step may grow it.
    tick: bool
    # The driver should make the callouts, and report them with `Replied`, which brings the tick.
    callouts_due: bool = False
    failures: tuple[Fault, ...] = ()
    # The size with its reasons and victims. None if there was no valid spec, or no snapshot other than a lazy one.
    decision: Decision | None = None
    # The cordons to write. None if there was no decision, or nothing about the target could call for one.
    retirement: RetirePlan | None = None


class Preview(NamedTuple):
    decision: Decision
    # It is empty unless it was asked for.
    retirement: RetirePlan


@dataclass(slots=True)
class ScalerStatus:
    """Holds the part of a Scaler's state that its driver may read. Only the Scaler changes it."""

    # The last decision, and the hold that was in force at the last step or change of spec.
    decision: Decision | None = None
    hold: Hold | None = None
    wind_down: WindDown | None = None
    replies: Replies = field(default_factory=dict)
    demands: Mapping[str, Demand] = field(default_factory=dict)
    next_tick_at: float = inf
    # Who waited and who was expected at the last step.
    outlook: Outlook = NO_OUTLOOK
    # The start-up time to store, as of the last tick. None if none is known, or the autoscaler has no use for one.
    startup: Startup | None = None

    # Its place in a FleetPool, and what the last step asked of that. A new member has yet to step there.
    membership: Membership | None = None
    claim: Claim | None = None
    is_new_member: bool = False

    # The rest follows from the spec.
    calls_out: bool = False
    # A scale-down rests on what was seen over time, which no live read can confirm.
    shrinks_by_history: bool = False
    # It has a use for `ServerUpdated`.
    follows_servers: bool = False
    # Any change to the servers or the size has to be decided on within a second, even if it calls for no growth.
    follows_changes: bool = False

    def learned(self) -> list[Learned]:
        """Returns what Adaptive policies have learned, as it is stored."""
        return [demand.learned(name) for name, demand in self.demands.items()]


def to_decision(draft: Draft) -> Decision:
    recommendation = draft.recommendation
    strategy = recommendation.strategy
    answer = recommendation.answer
    if answer is None:
        notes = (recommendation.note,) if recommendation.note else ()
        answer = Answer(draft.current, draft.current, "", notes)
    reasons = (*answer.reasons, *draft.reasons)
    was_sized = draft.recommended is not None
    if was_sized:
        reasons = (*strategy.view.notes, *recommendation.notes, *reasons)
    is_blind = _is_blind(draft, answer)
    warning = _BLIND if is_blind else _why_max_wait_is_off(draft, answer)
    if warning:
        reasons = (*reasons, warning)
    is_short = draft.waiting and draft.size < strategy.view.pinned + draft.waiting
    victims = strategy.victims(draft.size) if was_sized else ()
    return Decision(
        draft.current,
        draft.size,
        answer.unclamped,
        limit=_limit(draft, answer.unclamped),
        applied_policy=answer.applied_policy,
        reasons=reasons,
        warnings=players_dropped(victims, strategy.snapshot.target, strategy.protected),
        victims=victims,
        error=recommendation.error,
        active=recommendation.active,
        recommended=draft.recommended,
        in_use=draft.in_use,
        asleep=draft.asleep,
        unanswered=recommendation.unanswered,
        failures=recommendation.failures,
        floor=draft.floor,
        pool_limit=draft.pool_limit,
        winds_down=recommendation.winds_down,
        outlook=draft.outlook,
        unserved=without_room(draft.size, draft.outlook, strategy.view, strategy.snapshot) if is_short else 0,
        is_blind=is_blind,
        demand_warning=warning,
    )


def _is_blind(draft: Draft, answer: Answer) -> bool:
    if not answer.needs or answer.needs[0].spare or draft.outlook.is_reported or draft.outlook.expected:
        return False
    if any(need.spare for need in answer.needs) or draft.size > draft.recommendation.strategy.view.pinned:
        return False
    nodes = draft.autoscaler.spec.policy.nodes
    has_callout = any(node.policy.type in CALLOUT_TYPES for node in nodes)
    return not has_callout and any(getattr(node.policy.block, "buffer_size", None) == 0 for node in nodes)


def _why_max_wait_is_off(draft: Draft, answer: Answer) -> str:
    inputs = draft.recommendation.inputs
    if not (inputs and inputs.demands and answer.needs):
        return ""
    for policy in adaptive_in(draft.autoscaler.spec.policy):
        demand = inputs.demands.get(policy.key or "")
        if not policy.max_wait_seconds or demand is None or demand.promise:
            continue
        if not draft.outlook.is_reported:
            return "maxWait does not apply, as no FleetDemand says who waits."
        if policy.key != (draft.outlook.unit and draft.outlook.unit.name):
            return f"maxWait does not apply, as FleetDemands count in the {draft.outlook.unit}, and Adaptive does not."
        return "maxWait does not apply for now, as the FleetDemands may be missing requests."
    return ""


def _limit(draft: Draft, unclamped: int) -> Limit | None:
    """Returns the limit that binds. None does where a hold gives more than both it and the policy."""
    if draft.asleep:
        return None
    if max(draft.bounded, draft.floor) < unclamped:
        return "Maximum"
    if draft.bounded > unclamped and draft.bounded >= draft.floor:
        return "Minimum"
    return None
