"""Builds a GameServerSet's status."""

from autoscaler.controllers.gameserverset.creation_backoff import CreationBackoff
from autoscaler.reporting.conditions import Status, condition
from crds.conditions import Condition
from crds.labels import OUR_SET_LABEL
from crds.release import Release
from policies.rollout.plan import NAME_TAKEN
from policies.rollout.release import updated_counts
from policies.snapshot import SetSnapshot
from policies.state.totals import totals


def set_status(snapshot: SetSnapshot, generation: int, release: Release, failing: CreationBackoff | None) -> Status:
    updated, updated_ready = updated_counts(snapshot.target, snapshot.members)
    conditions = [
        _able_to_create(snapshot, failing),
        condition("Released", release.phase in ("Finishing", "Complete"), release.phase, release.message),
    ]
    return totals(snapshot) | {
        "observedGeneration": generation,
        "updatedReplicas": updated,
        "updatedReadyReplicas": updated_ready,
        "selector": f"{OUR_SET_LABEL}={snapshot.target.id.name}",
        "release": release.model_dump(exclude_none=True),
        "conditions": [each.model_dump(exclude_none=True) for each in conditions],
    }


def blocked_status(old: Status, generation: int, reason: str, message: str) -> Status:
    """Returns the old status with AbleToCreate false. The rest is kept, above all the state of the release."""
    others = [each for each in old.get("conditions", ()) if each["type"] != "AbleToCreate"]
    blocked = condition("AbleToCreate", False, reason, message).model_dump(exclude_none=True)
    return old | {"observedGeneration": generation, "conditions": [blocked, *others]}


def _able_to_create(snapshot: SetSnapshot, failing: CreationBackoff | None) -> Condition:
    if snapshot.target.name_taken:
        return condition("AbleToCreate", False, "NameTakenByFleet", NAME_TAKEN)
    if failing:
        return condition("AbleToCreate", False, failing.reason, failing.message)
    return condition("AbleToCreate", True, "Ready")
