"""The Agones GameServers of our own set: what we read from them, and what we write to them."""

import re
from collections.abc import Mapping
from sys import intern
from typing import Any

from crds.base import API_VERSION
from crds.conditions import from_timestamp, to_timestamp
from crds.gameserver import ServerMetadata, ServerStatus
from crds.labels import (
    BATCH_LABEL,
    DRAINING_LABEL,
    DRAINING_SINCE,
    ERRORED_AT,
    FLEET_LABEL,
    OUR_SET_LABEL,
    RELEASE_LABEL,
    REVISION_LABEL,
    STEERING_PREFIXES,
    Marks,
)
from crds.problems import shown
from crds.release import Release
from policies.servers import ALLOCATED, KILL, MAINTAINING, SHUTDOWN, WAIT_TO_BE_DELETED, Child, Usage
from policies.snapshot import SetTarget

Json = dict[str, Any]
_OPS_STATES = (KILL, WAIT_TO_BE_DELETED, MAINTAINING, "None", "")
_NO_GATES: frozenset[str] = frozenset()
_NO_MARKS: Mapping[str, str] = {}
# A template may come from a dumped object. These would tie a new server to the old one.
_IDENTITY = ("name", "namespace", "uid", "resourceVersion", "creationTimestamp", "managedFields")


def _fault(name: str, value: str) -> str | None:
    if name == "deletion-cost":
        fits = re.fullmatch(r"[-+]?[0-9]{1,19}", value) and -(2**63) <= int(value) < 2**63
        return None if fits else "a whole number of at most 64 bits"
    if name == "ops-state":
        return None if value in _OPS_STATES else "Kill, WaitToBeDeleted or Maintaining"
    return None if value in ("true", "false") else '"true" or "false"'


def _steering(annotations: Mapping[str, Any]) -> tuple[dict[str, str], tuple[str, ...]]:
    """The readable values by their name without a prefix, and a complaint about each of the rest."""
    values, complaints = {}, []
    for prefix in reversed(STEERING_PREFIXES):
        for key, written in annotations.items():
            name = key.removeprefix(prefix)
            if name != key and (name in ("deletion-cost", "ops-state") or name.startswith("gate-")):
                if expected := _fault(name, value := str(written)):
                    complaints.append(f"{key} is {shown(value)}, not {expected}, so it counts as unset")
                else:
                    values[name] = value
    return values, tuple(complaints)


def read_child(metadata: ServerMetadata, status: ServerStatus) -> Child:
    labels, annotations = metadata.labels or {}, metadata.annotations or {}
    values, complaints = _steering(annotations)
    gates = [name[5:] for name, value in values.items() if name.startswith("gate-") and value == "true"]
    ops_state, allocated = values.get("ops-state", ""), status.state == ALLOCATED
    return Child(
        owner_uid=intern(next((owner.uid for owner in metadata.owner_references or () if owner.controller), "")),
        deletion_cost=int(values.get("deletion-cost", 0)),
        ops_state="" if ops_state == "None" else ops_state,
        open_gates=frozenset(gates) if gates else _NO_GATES,
        draining=DRAINING_LABEL in labels,
        draining_since=from_timestamp(annotations[DRAINING_SINCE]) if DRAINING_SINCE in annotations else None,
        errored_at=from_timestamp(annotations[ERRORED_AT]) if ERRORED_AT in annotations else None,
        players=Usage(status.players.count, status.players.capacity) if status.players else None,
        complaints=complaints,
        labels=labels if allocated else _NO_MARKS,
        annotations=annotations if allocated else _NO_MARKS,
    )


def owner_reference(target: SetTarget) -> Json:
    reference = {"apiVersion": API_VERSION, "kind": "GameServerSet", "name": target.id.name, "uid": target.uid}
    return reference | {"controller": True, "blockOwnerDeletion": True}


def new_child(target: SetTarget, name: str, template: Json, revision: str, release: Release) -> Json:
    metadata = {key: value for key, value in template.get("metadata", {}).items() if key not in _IDENTITY}
    labels = {FLEET_LABEL: target.id.name, OUR_SET_LABEL: target.id.name, REVISION_LABEL: revision}
    if revision == release.revision and release.from_revision:
        labels |= {RELEASE_LABEL: str(release.number), BATCH_LABEL: str(release.batch)}
    return {
        "apiVersion": "agones.dev/v1",
        "kind": "GameServer",
        "metadata": metadata
        | {
            "name": name,
            "generateName": f"{target.id.name}-",
            "namespace": target.id.namespace,
            "labels": metadata.get("labels", {}) | labels,
            "ownerReferences": [owner_reference(target)],
        },
        "spec": template["spec"] | {"scheduling": target.spec.scheduling},
    }


def shutdown_patch() -> Json:
    """Agones deletes a server that is in this state."""
    return {"status": {"state": SHUTDOWN}}


def drain_patch(since: float | None) -> Json:
    """Starts a drain, or with None cancels it."""
    label, stamp = (None, None) if since is None else ("true", to_timestamp(since))
    return {"metadata": {"labels": {DRAINING_LABEL: label}, "annotations": {DRAINING_SINCE: stamp}}}


def marks_patch(marks: Marks) -> Json:
    return {"metadata": marks.model_dump(exclude_none=True)}
