"""Reads Agones's GameServerSets for a move, and builds the patches that mark and unmark them."""

import json
from collections.abc import Sequence
from typing import Any

from autoscaler.platforms.fleet_templates import as_template, is_same_template
from autoscaler.platforms.owners import reference_to
from crds.gameserverset import Template
from crds.labels import FLEET_LABEL
from policies.rollout.fleet_sets import FleetSet, Mark
from policies.rollout.templates import closest_template, template_digest
from policies.servers import Server

Json = dict[str, Any]
# The key of a label, which names our set, and also of our finalizer.
MOVING = "fleetscale.dev/moving"
# While a set is held, this annotation has its `allocationOverflow`, as JSON.
PARKED_OVERFLOW = "fleetscale.dev/allocation-overflow"
# An annotation in the template of a set for old servers. With it, the Fleet never takes that set for its active one.
OLD_SERVERS = "fleetscale.dev/old-servers"
STATUS_COUNTS = ("replicas", "readyReplicas", "reservedReplicas", "allocatedReplicas")


def is_terminating(body: Json) -> bool:
    return bool(body["metadata"].get("deletionTimestamp"))


def replicas_of(body: Json) -> int:
    return int(body["spec"].get("replicas") or 0)


def count_of(body: Json, field: str) -> int:
    return int((body.get("status") or {}).get(field) or 0)


def marked_by(body: Json) -> str:
    """Returns the name of our set whose move has marked this one, or ""."""
    return str((body["metadata"].get("labels") or {}).get(MOVING, ""))


def parked_overflow(body: Json) -> Json | None:
    try:
        parked = json.loads((body["metadata"].get("annotations") or {}).get(PARKED_OVERFLOW, "null"))
    except (ValueError, RecursionError):
        return None
    return parked if isinstance(parked, dict) else None


def controlled_by(fleet: Json | None, sets: Sequence[Json]) -> list[Json]:
    """Returns the sets that a Fleet runs. One that is being deleted runs none."""
    if fleet is None or is_terminating(fleet):
        return []
    uid = fleet["metadata"]["uid"]
    return [body for body in sets if any(owner["uid"] == uid for owner in _owners(body))]


def is_for_old_servers(body: Json) -> bool:
    return OLD_SERVERS in _template_annotations(body)


def is_attached(body: Json) -> bool:
    return any(owner.get("controller") for owner in _owners(body))


def set_for_old_servers(fleet: Json, set_name: str, namespace: Json) -> Json:
    """Returns a held set with no replicas, in which Agones removes each server once it is idle.

    The Fleet owns it, but is not in control yet, or it would delete it as empty.
    """
    name = fleet["metadata"]["name"]
    template = fleet["spec"]["template"]
    annotations = _template_annotations(fleet) | {OLD_SERVERS: "true"}
    metadata = (template.get("metadata") or {}) | {"annotations": annotations}
    return {
        "apiVersion": fleet["apiVersion"],
        "kind": "GameServerSet",
        "metadata": {
            "generateName": f"{name}-",
            "labels": {FLEET_LABEL: name, MOVING: set_name},
            "ownerReferences": [reference_to(fleet["apiVersion"], "Fleet", fleet), namespace],
            "finalizers": [MOVING],
        },
        "spec": {
            "replicas": 0,
            "scheduling": fleet["spec"].get("scheduling", "Packed"),
            "template": template | {"metadata": metadata},
        },
    }


def has_template_of(fleet: Json, body: Json) -> bool:
    return has_template(body, fleet["spec"].get("template"))


def has_template(body: Json, template: Json | None) -> bool:
    wanted = as_template(template)
    found = as_template(body["spec"].get("template"))
    return bool(wanted and found and is_same_template(wanted, found))


def template_of(body: Json) -> Template | None:
    """Returns the template of a set's servers, or None if that is not known, or we could not make servers from it."""
    return None if is_for_old_servers(body) else as_template(body["spec"].get("template"))


def active_set(fleet: Json | None, sets: Sequence[Json]) -> Json | None:
    """Returns the set that has the Fleet's template or, if none seems to, the one that comes closest."""
    running = [body for body in controlled_by(fleet, sets) if not (is_terminating(body) or is_for_old_servers(body))]
    if fleet is None or not running:
        return None
    running.sort(key=lambda body: body["metadata"]["creationTimestamp"])
    for body in running:
        if has_template_of(fleet, body):
            return body
    newest_first = {body["metadata"]["name"]: body for body in reversed(running)}
    digests = {name: template_digest(body["spec"].get("template")) for name, body in newest_first.items()}
    return newest_first[closest_template(fleet["spec"].get("template"), digests)]


def read_fleet_set(body: Json, fleet: Json | None, sets: Sequence[Json], servers: Sequence[Server]) -> FleetSet:
    """Reads one of a Fleet's sets. `sets` and `servers` are all that have the Fleet's label."""
    name = body["metadata"]["name"]
    own = [server for server in servers if server.revision == name]
    in_use = sum(server.pinned for server in own)
    running = controlled_by(fleet, sets)
    fleet_counts_it = fleet is not None and _counted_in_use(fleet) >= sum(map(_counted_in_use, running))
    is_active = body is active_set(fleet, sets)
    has_surplus_matches = count_of(body, "allocatedReplicas") > replicas_of(body)
    return FleetSet(
        name=name,
        mark=_mark_of(body),
        is_doomed=is_terminating(body) or not any(body is other for other in running),
        is_active=is_active,
        is_blank=not own and (is_terminating(body) or not (replicas_of(body) or count_of(body, "replicas"))),
        is_counted=not in_use or (_counted_in_use(body) >= in_use and fleet_counts_it),
        is_overflowing=is_active and has_surplus_matches and parked_overflow(body) is not None,
        is_for_old_servers=is_for_old_servers(body),
        can_be_attached=not is_attached(body) and 0 < in_use <= _counted_in_use(body),
    )


def mark_patch(
    body: Json, mark: Mark, set_name: str, namespace: Json, *, is_active: bool = True, attach: bool = False
) -> Json:
    """Returns the patch that gives a set this mark, in place of any other. `namespace` is a reference to that.

    A set that is no longer active does not get its overflow back, or Agones would mark the matches that it was given.
    """
    metadata = body["metadata"]
    owners = [owner for owner in _owners(body) if owner["uid"] != namespace["uid"]]
    if attach or mark is not Mark.HELD:
        owners = [owner | {"controller": True} if owner["kind"] == "Fleet" else owner for owner in owners]
    finalizers = [name for name in metadata.get("finalizers") or () if name != MOVING]
    overflow = body["spec"].get("allocationOverflow")
    if not overflow and (is_active or mark is Mark.HELD):
        overflow = parked_overflow(body)
    # Agones would apply overflow by counts that a move has made wrong, and crashes if they are too high.
    is_parked = mark is Mark.HELD or is_terminating(body)
    if mark is not Mark.NONE:
        owners.append(namespace)
    # The API server lets nobody add a finalizer to an object that is being deleted.
    if mark is Mark.HELD and (MOVING in metadata.get("finalizers", ()) or not is_terminating(body)):
        finalizers.append(MOVING)
    return {
        "metadata": {
            "labels": {MOVING: None if mark is Mark.NONE else set_name},
            "annotations": {PARKED_OVERFLOW: json.dumps(overflow) if overflow and is_parked else None},
            "ownerReferences": owners,
            "finalizers": finalizers,
        },
        "spec": {"allocationOverflow": None if is_parked else overflow},
    }


def _mark_of(body: Json) -> Mark:
    if MOVING in (body["metadata"].get("finalizers") or ()):
        return Mark.HELD
    return Mark.KEPT if marked_by(body) else Mark.NONE


def _template_annotations(body: Json) -> Json:
    template = body["spec"].get("template") or {}
    return (template.get("metadata") or {}).get("annotations") or {}


def _owners(body: Json) -> list[Json]:
    return body["metadata"].get("ownerReferences") or []


def _counted_in_use(body: Json) -> int:
    return count_of(body, "allocatedReplicas") + count_of(body, "reservedReplicas")
