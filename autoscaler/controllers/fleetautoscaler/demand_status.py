"""Builds the conditions DemandReported and WaitingBlocked. An autoscaler that has no use for reports gets neither."""

from typing import Any

from autoscaler.kube.cache import WatchCache
from autoscaler.reporting.conditions import condition, find_condition
from autoscaler.state.autoscalers import AutoscalerState
from autoscaler.state.records import TargetRecord
from crds.conditions import Condition
from policies.decision import Decision

DEMAND_REPORTED = "DemandReported"
WAITING_BLOCKED = "WaitingBlocked"
# At a maximum, the line may empty and fill several times a second. The condition stays true for this long afterwards.
_BLOCKED_SECONDS = 30.0
_NOT_BLOCKED = condition(WAITING_BLOCKED, False, "NotBlocked")


def demand_conditions(
    state: AutoscalerState, decision: Decision | None, target: TargetRecord | None, demands: WatchCache[Any], now: float
) -> list[Condition]:
    """Returns both conditions, or neither. `demands` is the cache of FleetDemands."""
    if decision is None:
        return []
    has_reporter = any(demand.spec.waiting is not None for demand in state.demands.values())
    if not (has_reporter or decision.demand_warning):
        return []
    return [_reported(decision, demands), _blocked_lately(state, decision, target, now)]


def _reported(decision: Decision, demands: WatchCache[Any]) -> Condition:
    if decision.outlook.is_reported:
        return condition(DEMAND_REPORTED, True, "Reported", decision.demand_warning)
    cause = _why_no_reports(demands)
    if not decision.demand_warning:
        return condition(DEMAND_REPORTED, False, "Lapsed", f"No report is fresh, so the policy alone decides. {cause}")
    reason = "NoBuffer" if decision.is_blind else "KeepingBuffer"
    return condition(DEMAND_REPORTED, False, reason, f"{decision.demand_warning} {cause}")


def _why_no_reports(demands: WatchCache[Any]) -> str:
    if demands.is_missing:
        return "The CRD of FleetDemand is not installed. Apply this version's CRDs, which Helm does not upgrade."
    if demands.refusal:
        return "The controller may not watch fleetdemands. Upgrade the chart, which grants that."
    if not demands.fresh:
        return "The controller's watch of fleetdemands is not working."
    return "Check the gateway or the matchmaker, and `kubectl get fleetdemands`."


def _blocked_lately(state: AutoscalerState, decision: Decision, target: TargetRecord | None, now: float) -> Condition:
    notes = state.notes
    if blocked := _handed_back(decision, target) or _blocked(decision, state.record.paused):
        notes.blocked = blocked
        notes.blocked_until = now + _BLOCKED_SECONDS
    if notes.blocked is None or now >= notes.blocked_until:
        return _NOT_BLOCKED
    notes.report_at = min(notes.report_at, notes.blocked_until)
    return notes.blocked


def _handed_back(decision: Decision, record: TargetRecord | None) -> Condition | None:
    """Once its Fleet serves, a set starts no server, whatever its size."""
    fleet = record.target.handing_back_to if record and record.target else None
    if not (record and fleet and decision.outlook.waiting):
        return None
    if find_condition(record.status, "HandedBack").get("reason") not in ("HandingBack", "HandedBack"):
        return None
    message = f"The set starts no more servers. Report those who wait to an autoscaler of the Fleet {fleet.name}."
    return condition(WAITING_BLOCKED, True, "HandedBack", message)


def _blocked(decision: Decision, paused: tuple[str, ...]) -> Condition | None:
    if not decision.unserved:
        return None
    if "scale-up" in paused:
        reason, why = "Paused", "Growth is paused by annotation."
    elif decision.pool_limit:
        reason, why = "PoolLimit", decision.pool_limit
    elif decision.limit == "Maximum":
        reason, why = "MaximumReached", "Raise the maximum."
    else:  # A rate in `behavior` only delays growth, as its owner has asked.
        return None
    message = f"At a size of {decision.desired}, there is no room for {decision.unserved} of those who wait. {why}"
    return condition(WAITING_BLOCKED, True, reason, message)
