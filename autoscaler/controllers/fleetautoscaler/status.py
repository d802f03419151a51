"""Builds a FleetAutoscaler's status from the outcome of one pass."""

from autoscaler.controllers.fleetautoscaler.cordon_status import cordon_ignored, retiring
from autoscaler.controllers.fleetautoscaler.outcome import Outcome
from autoscaler.reporting.conditions import Status, condition
from autoscaler.reporting.messages import NOTHING_SCALES, ZERO_MAXIMUM
from autoscaler.state.autoscalers import ReportNotes
from autoscaler.state.records import AutoscalerRecord
from crds.conditions import Condition
from crds.fields.wind_down import stored_wind_down
from crds.fleetautoscaler import FleetAutoscalerStatus
from crds.parsing.text import printable
from policies.decision import Decision, Limit
from policies.model.conflicts import Conflict
from policies.scaler.results import ScalerStatus


def status_of(
    record: AutoscalerRecord,
    outcome: Outcome,
    last_scale_time: str | None,
    notes: ReportNotes | None = None,
    now: float = 0.0,
) -> Status:
    decision = outcome.decision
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
        reason=printable(_reason(outcome)),
        asleep=True if decision and decision.asleep else None,
        observed_wake=record.wake_request or None,
        cordoned=dict(sorted(outcome.cordoned.items())) or None,
        conditions=_conditions(record, outcome, notes or ReportNotes(), now),
    )
    return status.model_dump(exclude_none=True)


def scaler_fields(scaler: ScalerStatus | None, old: Status) -> Status:
    """Returns the fields from which another process can go on where this Scaler is now."""
    fields: Status = {}
    if scaler and scaler.decision:
        adaptive = [learned.model_dump() for learned in scaler.learned()]
        startup = scaler.startup.model_dump(exclude_none=True) if scaler.startup else None
        wind_down = scaler.wind_down
    else:  # Until it has decided once, what is stored still stands.
        adaptive = old.get("adaptive", [])
        startup = old.get("startup")
        wind_down = stored_wind_down(old)
    if adaptive:
        fields["adaptive"] = adaptive
    if startup:
        fields["startup"] = startup
    if scaler and scaler.outlook.is_reported:
        fields["waiting"] = scaler.outlook.waiting
    if scaler and scaler.outlook.expected:
        fields["expected"] = scaler.outlook.expected
    if scaler and scaler.membership:
        fields["pool"] = {"name": scaler.membership.pool.model.metadata.name}
        if scaler.claim:
            fields["pool"] |= scaler.claim.stored()
    if wind_down:
        fields["windDown"] = wind_down.model_dump(exclude_none=True)
    if "hold" in old:
        fields["hold"] = old["hold"]
    return fields


def _reason(outcome: Outcome) -> str:
    reasons = " ".join(outcome.decision.reasons) if outcome.decision else ""
    if not reasons and outcome.blocker:
        return outcome.blocker[1]
    return reasons


def _conditions(record: AutoscalerRecord, outcome: Outcome, notes: ReportNotes, now: float) -> list[Condition]:
    conditions = [
        _able_to_scale(record, outcome),
        _at_limit("Minimum", outcome.decision),
        _at_limit("Maximum", outcome.decision),
        _conflict(outcome.conflict, outcome.other_writer),
        _degraded(record, outcome, notes, now),
    ]
    has_rules = record.model is not None and record.model.spec.retire is not None
    cordons = retiring(outcome.cordoned, notes.retirement)
    if has_rules or cordons.status == "True":
        conditions.append(cordons)
    ignored = notes.ignored_cordon.shown_at(now)
    if has_rules or ignored:
        conditions.append(cordon_ignored(ignored))
    return conditions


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


def _degraded(record: AutoscalerRecord, outcome: Outcome, notes: ReportNotes, now: float) -> Condition:
    """Returns Degraded, which is true while the autoscaler works, but the target is not sized as its policy says."""
    decision = outcome.decision
    if error := notes.internal_error.shown_at(now):
        return condition("Degraded", True, "InternalError", f"An event was not handled: {error}")
    if outcome.is_unscaled:
        return condition("Degraded", True, "NothingScales", NOTHING_SCALES)
    if record.model and record.model.spec.max_replicas == 0:
        return condition("Degraded", True, "MaximumIsZero", f"spec.maxReplicas: {ZERO_MAXIMUM}.")
    if decision and decision.faults and not (decision.error or decision.unanswered):
        return condition("Degraded", True, "EntryFailed", "; ".join(decision.faults))
    if notes.retirement and notes.retirement.stopped:
        return condition("Degraded", True, *notes.retirement.stopped)
    return condition("Degraded", False, "AsExpected")


def _at_limit(limit: Limit, decision: Decision | None) -> Condition:
    if decision is None or decision.limit != limit:
        return condition(f"At{limit}", False, "NotLimited")
    if limit == "Maximum" and decision.pool_limit:
        return condition("AtMaximum", True, "PoolLimit", decision.pool_limit)
    message = f"The policy asks for {decision.unclamped}, and the {limit.lower()} makes that {decision.desired}."
    return condition(f"At{limit}", True, f"{limit}Reached", message)


def _conflict(conflict: Conflict | None, other_writer: str | None) -> Condition:
    if conflict:
        return condition("Conflict", True, "SecondAutoscaler", conflict.message)
    if other_writer:
        return condition("Conflict", True, "AnotherWriter", other_writer)
    return condition("Conflict", False, "NoConflict")
