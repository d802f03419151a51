"""Builds a FleetDemand's condition Accepted. No message has a figure that changes with a renewal."""

from autoscaler.reporting.conditions import condition
from autoscaler.state.demand_records import DemandRecord
from autoscaler.state.demands import DemandIndex
from crds.conditions import Condition
from crds.fleetdemand import MAX_CLOCK_SKEW_SECONDS, MAX_PER_AUTOSCALER

ACCEPTED = "Accepted"
NOT_FOUND = "AutoscalerNotFound"

_COUNTED = condition(ACCEPTED, True, "Counted")
_DELETING = condition(ACCEPTED, False, "Deleting", "It is being deleted, so it counts no more.")
_DATED_AHEAD = condition(
    ACCEPTED,
    False,
    "DatedAhead",
    f"spec.renewTime was over {MAX_CLOCK_SKEW_SECONDS} s in the future when it was written, so waiting is ignored. "
    "Check the reporter's clock and time zone. For players who come later, use spec.expected.",
)
_TOO_MANY = condition(
    ACCEPTED,
    False,
    "TooMany",
    f"Only {MAX_PER_AUTOSCALER} FleetDemands count for one autoscaler, and this is not among them. "
    "Delete those that are not used, or merge them.",
)
_LAPSED = condition(
    ACCEPTED,
    True,
    "Lapsed",
    "waiting counts no more, since renewTime is over ttlSeconds ago. If the reporter is running, check its clock.",
)


def verdict_on(record: DemandRecord, index: DemandIndex, now: float, *, has_autoscaler: bool) -> Condition:
    if record.deleting:
        return _DELETING
    if record.model is None:
        return condition(ACCEPTED, False, "InvalidSpec", record.error)
    if not has_autoscaler:
        message = (
            f"This namespace has no FleetAutoscaler {record.autoscaler.name} of the group fleetscale.dev. "
            "One of Agones's group does not read FleetDemands."
        )
        return condition(ACCEPTED, False, NOT_FOUND, message)
    if record.key in index.left_out:
        return _TOO_MANY
    if record.key in index.dated_ahead:
        return _DATED_AHEAD
    spec = record.model.spec
    # It is routine for a reporter to fall silent once it has said that nobody waits.
    if spec.waiting and spec.lapses_at is not None and spec.lapses_at <= now:
        return _LAPSED
    return _COUNTED
