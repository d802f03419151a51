"""Builds a FleetAutoscaler's status from the outcome of one pass."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from autoscaler.controllers.fleetautoscaler.cordon_status import cordon_ignored, retiring
from autoscaler.reporting.conditions import condition
from autoscaler.reporting.messages import NOTHING_SCALES, ZERO_MAXIMUM
from autoscaler.state.records import AutoscalerRecord
from crds.conditions import Condition
from crds.fleetautoscaler import FleetAutoscalerStatus
from crds.parsing.text import printable
from policies.decision import Decision, Limit
from policies.model.conflicts import Conflict
from policies.retire.plan import RetirePlan


@dataclass(frozen=True)
class Outcome:
    decision: Decision | None = None
    servers: int = 0
    # What keeps the autoscaler from acting, as a condition's reason and message.
    blocker: tuple[str, str] | None = None
    conflict: Conflict | None = None
    other_writer: str | None = None
    # An error that came up lately while a watch event of its target was handled.
    internal_error: str | None = None
    # How many servers are cordoned, by reason, and what to say if one was allocated lately all the same.
    cordoned: Mapping[str, int] = field(default_factory=dict)
    cordon_ignored: str | None = None
    retirement: RetirePlan | None = None
    # It only advises, and nothing that we can see sizes its target.
    is_unscaled: bool = False

    @property
    def may_write(self) -> bool:
        """Whether the decision may be written. A failing policy does not stop the growth that a hold asks for."""
        if self.blocker is None:
            return True
        grows = self.decision is not None and self.decision.desired > self.decision.current
        return grows and self.blocker[0] == "PolicyFailed" and not (self.conflict and self.conflict.yields)

    @property
    def problem(self) -> str:
        """The reason for which AbleToScale is false, if it is."""
        return self.blocker[0] if self.blocker else ""

    def in_words(self) -> str:
        decision = self.decision
        decided = [f"{decision.current} to {decision.desired}.", *decision.reasons] if decision else []
        return " ".join([*decided, *([": ".join(self.blocker)] if self.blocker else [])])


def status_of(record: AutoscalerRecord, outcome: Outcome, last_scale_time: str | None) -> dict[str, Any]:
    decision, has_rules = outcome.decision, record.model is not None and record.model.spec.retire is not None
    cordons = retiring(outcome.cordoned, outcome.retirement)
    status = FleetAutoscalerStatus.model_construct(
        observed_generation=record.generation,
        target=f"{record.target.kind}/{record.target.name}" if record.target else None,
        current_replicas=outcome.servers,
        desired_replicas=decision.desired if decision else 0,
        unclamped_replicas=decision.unclamped if decision else 0,
        last_scale_time=last_scale_time,
        able_to_scale=outcome.blocker is None,
        scaling_limited=bool(decision and decision.limit),
        last_applied_policy=printable(decision.applied_policy) if decision else "",
        reason=printable(" ".join(decision.reasons if decision else ()) or (outcome.blocker or ("", ""))[1]),
        asleep=True if decision and decision.asleep else None,
        observed_wake=record.wake_request or None,
        cordoned=dict(sorted(outcome.cordoned.items())) or None,
        conditions=[
            _able_to_scale(record, outcome),
            _at_limit("Minimum", decision),
            _at_limit("Maximum", decision),
            _conflict(outcome),
            _degraded(record, outcome),
            *([cordons] if has_rules or cordons.status == "True" else []),
            *([cordon_ignored(outcome.cordon_ignored)] if has_rules or outcome.cordon_ignored else []),
        ],
    )
    return status.model_dump(exclude_none=True)


def _able_to_scale(record: AutoscalerRecord, outcome: Outcome) -> Condition:
    if outcome.blocker:
        return condition("AbleToScale", False, *outcome.blocker)
    if record.claim is None:
        return condition("AbleToScale", True, "Advising", "Decisions are reported, and never written.")
    if record.paused:
        return condition("AbleToScale", True, "Paused", f"Paused by annotation: {' and '.join(record.paused)}.")
    if outcome.decision and not outcome.decision.active:
        then = ", so it winds down to its earlier size" if outcome.decision.winds_down else ""
        return condition("AbleToScale", True, "Inactive", f"No schedule applies{then}.")
    return condition("AbleToScale", True, "Ready")


def _degraded(record: AutoscalerRecord, outcome: Outcome) -> Condition:
    """Returns Degraded, which is true while the autoscaler works, but the target is not sized as its policy says."""
    decision = outcome.decision
    if outcome.internal_error:
        return condition("Degraded", True, "InternalError", f"An event was not handled: {outcome.internal_error}")
    if outcome.is_unscaled:
        return condition("Degraded", True, "NothingScales", NOTHING_SCALES)
    if record.model and record.model.spec.max_replicas == 0:
        return condition("Degraded", True, "MaximumIsZero", f"spec.maxReplicas: {ZERO_MAXIMUM}.")
    if decision and decision.faults and not (decision.error or decision.unanswered):
        return condition("Degraded", True, "EntryFailed", "; ".join(decision.faults))
    if outcome.retirement and outcome.retirement.stopped:
        return condition("Degraded", True, *outcome.retirement.stopped)
    return condition("Degraded", False, "AsExpected")


def _at_limit(limit: Limit, decision: Decision | None) -> Condition:
    if decision is None or decision.limit != limit:
        return condition(f"At{limit}", False, "NotLimited")
    if limit == "Maximum" and decision.pool_limit:
        return condition("AtMaximum", True, "PoolLimit", decision.pool_limit)
    message = f"The policy asks for {decision.unclamped}, and the {limit.lower()} makes that {decision.desired}."
    return condition(f"At{limit}", True, f"{limit}Reached", message)


def _conflict(outcome: Outcome) -> Condition:
    if outcome.conflict:
        return condition("Conflict", True, "SecondAutoscaler", outcome.conflict.message)
    if outcome.other_writer:
        return condition("Conflict", True, "AnotherWriter", outcome.other_writer)
    return condition("Conflict", False, "NoConflict")
