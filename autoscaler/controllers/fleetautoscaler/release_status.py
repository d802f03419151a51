"""Puts what is known of a Fleet's release into its autoscaler's status."""

from autoscaler.reporting.conditions import Status
from autoscaler.reporting.permissions import CANNOT_ROLL_BACK, MISSING_PERMISSION, cannot_roll_back
from autoscaler.state.fleet_watch import FleetWatch
from crds.fields.fleet_release import RELEASE_HEALTHY
from policies.fleet_release.messages import health_of

_FIELDS = ("release", "outcomes")


def with_release(status: Status, old: Status, watch: FleetWatch | None, fleet_uid: str | None) -> Status:
    """Returns the status with the release, its conditions, and the outcomes as they were last written.

    Until the watch has made its first pass, what is stored still stands. `fleet_uid` is None if there is no target.
    """
    others = [condition for condition in status["conditions"] if not _is_of_release(condition)]
    fields = {}
    conditions = []
    if fleet_uid and old.get("release", {}).get("fleetUid") == fleet_uid:
        fields = {name: old[name] for name in _FIELDS if name in old}
        conditions = [condition for condition in old.get("conditions", ()) if _is_of_release(condition)]
    if watch and watch.log and watch.release and watch.uid == fleet_uid:
        fields["release"] = watch.release.model_dump(exclude_none=True)
        conditions = [health_of(watch.release).model_dump(exclude_none=True)]
        if watch.lacks_permission:
            conditions.append(cannot_roll_back(watch.refusal))
    if any(condition["type"] == MISSING_PERMISSION for condition in others):
        conditions = [condition for condition in conditions if condition["type"] != MISSING_PERMISSION]
    rest = {name: value for name, value in status.items() if name not in _FIELDS}
    return rest | fields | {"conditions": [*others, *conditions]}


def latest_outcomes(watch: FleetWatch | None, now: float) -> Status:
    """Returns the field `outcomes` as it is now, or no field if the log has nothing to say."""
    if not (watch and watch.log and watch.release):
        return {}
    outcomes = watch.log.outcomes(now, in_release=watch.release.is_under_way)
    return {"outcomes": outcomes.to_status()} if outcomes else {}


def _is_of_release(condition: Status) -> bool:
    return bool(condition["type"] == RELEASE_HEALTHY or condition["reason"] == CANNOT_ROLL_BACK)
