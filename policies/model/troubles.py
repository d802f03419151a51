"""The one table of which status conditions mean trouble, and of who is told about each.

Events, the `*_problem` metrics, `fleetscale status` and the dashboard all ask `trouble_in`. The chart's alerts and the
health checks for Argo CD and Flux can't import it, so tests compare them with the table.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

ObjectKind = Literal["FleetAutoscaler", "GameServerSet", "FleetPool", "FleetDemand"]
WARNING = 1
CRITICAL = 2


@dataclass(frozen=True, kw_only=True)
class TroubleRule:
    """Says how one state of a condition is reported. The defaults are those of a condition that is fine."""

    # How `fleetscale status` and the dashboard rank it. At 0, they don't show it.
    severity: int = 0
    # It gets a Warning Event when it begins.
    warns: bool = False
    # It has a series in its kind's `*_problem` metric, and one of the chart's alerts fires on that.
    has_metric: bool = False
    alerts: bool = False
    # Argo CD and Flux report the object as failed.
    fails_sync: bool = False
    # Its message may be shown to whoever can read the record. Other messages may quote a template or an address.
    is_quoted: bool = False
    # `fleetscale status` names it by the condition's type, and not by its reason.
    is_named_by_type: bool = False


NO_TROUBLE = TroubleRule()

_PROBLEM = TroubleRule(severity=WARNING, warns=True, has_metric=True, alerts=True)
_QUOTED_PROBLEM = replace(_PROBLEM, is_quoted=True, is_named_by_type=True)
_BLOCKED = replace(_PROBLEM, severity=CRITICAL, fails_sync=True)
_NOTICE = TroubleRule(severity=WARNING, warns=True)
_METRIC_ONLY = TroubleRule(has_metric=True, alerts=True)
_FAILED_MOVE = replace(_METRIC_ONLY, warns=True, fails_sync=True)
_POOL_PROBLEM = replace(_METRIC_ONLY, warns=True)
_SET_PERMISSION = TroubleRule(severity=WARNING, is_quoted=True, is_named_by_type=True)

_NODE_REASONS = ("ReplacementsLeaving", "CannotSeeNodes", "CannotSeeDrift", "CannotTaintNodes", "NoRoomToMove")
ANY_REASON = "*"

# By kind of object, then by a condition's type, status and reason. A row that names the reason wins.
TROUBLES: Mapping[ObjectKind, Mapping[tuple[str, str, str], TroubleRule]] = {
    "FleetAutoscaler": {
        ("AbleToScale", "False", ANY_REASON): _BLOCKED,
        # Another autoscaler sizes the target, and the condition Conflict alerts.
        ("AbleToScale", "False", "Yielding"): replace(_PROBLEM, alerts=False),
        # The target may come later in the same sync.
        ("AbleToScale", "False", "TargetNotFound"): replace(_BLOCKED, fails_sync=False),
        ("AbleToScale", "False", "TargetDeleting"): replace(_BLOCKED, fails_sync=False),
        ("Starved", "True", ANY_REASON): replace(_QUOTED_PROBLEM, severity=CRITICAL),
        # It has a metric and an alert of its own.
        ("AtMaximum", "True", ANY_REASON): replace(_QUOTED_PROBLEM, has_metric=False, alerts=False),
        ("WaitingBlocked", "True", ANY_REASON): replace(_QUOTED_PROBLEM, severity=CRITICAL),
        ("DemandReported", "False", "NoBuffer"): replace(_PROBLEM, severity=CRITICAL, is_quoted=True),
        ("DemandReported", "False", "KeepingBuffer"): replace(_PROBLEM, is_quoted=True),
        ("Conflict", "True", ANY_REASON): _QUOTED_PROBLEM,
        ("CordonIgnored", "True", ANY_REASON): _QUOTED_PROBLEM,
        ("ReleaseHealthy", "False", ANY_REASON): replace(_PROBLEM, severity=CRITICAL, is_quoted=True, fails_sync=True),
        # The sync that reverts the manifest changes nothing, and so could not clear it.
        ("ReleaseHealthy", "False", "RolledBack"): replace(_PROBLEM, is_quoted=True),
        ("MissingPermission", "True", ANY_REASON): _QUOTED_PROBLEM,
        ("Degraded", "True", ANY_REASON): _PROBLEM,
        ("Degraded", "True", "NothingScales"): replace(_PROBLEM, is_quoted=True),
        ("Degraded", "True", "MaximumIsZero"): replace(_PROBLEM, is_quoted=True),
        **{("Degraded", "True", reason): replace(_PROBLEM, is_quoted=True) for reason in _NODE_REASONS},
    },
    "GameServerSet": {
        ("AbleToCreate", "False", ANY_REASON): _BLOCKED,
        ("Released", "False", "Stalled"): replace(_PROBLEM, fails_sync=True),
        ("Released", "False", "Aborted"): replace(_PROBLEM, fails_sync=True),
        ("Adopted", "False", "Refused"): _FAILED_MOVE,
        ("Adopted", "False", "WaitingForAutoscaler"): _METRIC_ONLY,
        ("Adopted", "False", "WaitingForFleet"): _METRIC_ONLY,
        ("HandedBack", "False", "Refused"): _FAILED_MOVE,
        ("HandedBack", "False", "WaitingForFleet"): _METRIC_ONLY,
        ("SafeToDelete", "False", ANY_REASON): TroubleRule(warns=True),
        ("TemplateValid", "False", ANY_REASON): _NOTICE,
        ("MissingPermission", "True", ANY_REASON): _SET_PERMISSION,
        ("MissingPermission", "True", "EvictionNotBlocked"): replace(_SET_PERMISSION, has_metric=True, alerts=True),
        ("Degraded", "True", ANY_REASON): _NOTICE,
        **{("Degraded", "True", reason): replace(_NOTICE, is_quoted=True) for reason in _NODE_REASONS},
    },
    "FleetPool": {
        ("Active", "False", ANY_REASON): _POOL_PROBLEM,
        ("Active", "False", "MemberUnknown"): _METRIC_ONLY,
        ("Active", "False", "NoAutoscaler"): TroubleRule(has_metric=True),
        ("Short", "True", ANY_REASON): _POOL_PROBLEM,
        ("Conflict", "True", ANY_REASON): _POOL_PROBLEM,
        ("HeadroomReady", "False", ANY_REASON): _PROBLEM,
        ("HeadroomReady", "False", "NotRead"): replace(_PROBLEM, warns=False),
        ("HeadroomReady", "False", "WaitingForNodes"): _METRIC_ONLY,
    },
    "FleetDemand": {
        ("Accepted", "False", ANY_REASON): replace(_METRIC_ONLY, fails_sync=True),
        # The autoscaler may come later in the same sync.
        ("Accepted", "False", "AutoscalerNotFound"): _METRIC_ONLY,
        ("Accepted", "False", "Deleting"): NO_TROUBLE,
    },
}


def trouble_in(kind: ObjectKind, condition: Mapping[str, Any]) -> TroubleRule:
    """Returns the rule for one entry of an object's `status.conditions`. An empty mapping is no trouble."""
    rules = TROUBLES[kind]
    state = (condition.get("type", ""), condition.get("status", ""))
    return rules.get((*state, condition.get("reason", ""))) or rules.get((*state, ANY_REASON), NO_TROUBLE)
