"""Builds a GameServerSet's status."""

from autoscaler.controllers.gameserverset.creation_backoff import CreationBackoff
from autoscaler.controllers.gameserverset.moves.round import RoundResult
from autoscaler.controllers.gameserverset.template_condition import template_conditions
from autoscaler.reporting.conditions import Status, condition
from crds.conditions import Condition
from crds.fields.abort_on import Outcomes
from crds.labels import FLEET_LABEL, OUR_SET_LABEL
from policies.model.totals import totals
from policies.rollout.plan import NAME_TAKEN
from policies.snapshot import SetSnapshot


def set_status(
    snapshot: SetSnapshot,
    generation: int,
    failing: CreationBackoff | None,
    outcomes: Outcomes | None,
    move: RoundResult | None,
    unprotected: str,
) -> Status:
    """`unprotected` says why some servers lack their second owner, if they do."""
    target = snapshot.target
    members = snapshot.members
    release = target.release
    status = totals(snapshot) | {
        "observedGeneration": generation,
        "updatedReplicas": members.revisions[target.revision] + members.revisions[""],
        "updatedReadyReplicas": members.serving[target.revision] + members.serving[""],
        "selector": f"{OUR_SET_LABEL}={target.id.name}",
    }
    conditions = [_able_to_create(snapshot, failing)]
    if release.number:  # A set that waits to adopt has had none yet.
        status["release"] = release.model_dump(exclude_none=True)
        fault = f" The gate's fault: {release.gate_fault}." if release.gate_fault else ""
        conditions.append(condition("Released", release.is_released, release.phase, release.message + fault))
    if FLEET_LABEL in target.matchmaker_labels:
        status["fleetLabel"] = target.fleet_label
    if unprotected:
        message = f"Deleting the set would end matches, since not every server has its second owner: {unprotected}"
        conditions.append(condition("SafeToDelete", False, "OwnerRefused", message))
    conditions += template_conditions(target.spec)
    if stopped := snapshot.node_trouble():
        conditions.append(condition("Degraded", True, *stopped))
    if outcomes:
        status["outcomes"] = outcomes.to_status()
    if move:
        conditions.append(move.condition)
        if move.adopted_from:
            status["adoptedFrom"] = move.adopted_from
        if move.spare is not None and move.condition.status == "False":
            status["spareWhileMoving"] = move.spare
    return status | {"conditions": [entry.model_dump(exclude_none=True) for entry in conditions]}


def blocked_status(old: Status, generation: int, reason: str, message: str) -> Status:
    """Returns the old status with AbleToCreate false. The rest is kept, above all the state of the release."""
    others = [entry for entry in old.get("conditions", ()) if entry["type"] != "AbleToCreate"]
    blocked = condition("AbleToCreate", False, reason, message).model_dump(exclude_none=True)
    return old | {"observedGeneration": generation, "conditions": [blocked, *others]}


def _able_to_create(snapshot: SetSnapshot, failing: CreationBackoff | None) -> Condition:
    if snapshot.target.name_taken:
        return condition("AbleToCreate", False, "NameTakenByFleet", NAME_TAKEN)
    if failing:
        return condition("AbleToCreate", False, failing.reason, failing.message)
    return condition("AbleToCreate", True, "Ready")


def is_held_by_gate(status: Status) -> bool:
    """Whether the release in a status is paused because its Prometheus gate gives no answer that lets it go on."""
    release = status.get("release", {})
    return bool(release.get("phase") == "Paused" and release.get("pausedBy") == "Prometheus")
