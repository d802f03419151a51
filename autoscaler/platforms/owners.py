"""Builds the patches by which a GameServer gets a second owner, or passes between a Fleet and one of our sets."""

from collections.abc import Mapping
from typing import Any

from autoscaler.platforms.cordons import removed_labels
from crds.labels import (
    AGONES_SET_LABEL,
    BATCH_LABEL,
    DRAINING_LABEL,
    FLEET_LABEL,
    OUR_SET_LABEL,
    RELEASE_LABEL,
    REVISION_LABEL,
)

Json = dict[str, Any]
_OUR_LABELS = (OUR_SET_LABEL, REVISION_LABEL, RELEASE_LABEL, BATCH_LABEL, DRAINING_LABEL)


def agones_reference(kind: str, name: str, uid: str) -> Json:
    return {"apiVersion": "agones.dev/v1", "kind": kind, "name": name, "uid": uid}


def second_owner_patch(metadata: Json, owner: Json) -> Json | None:
    """Returns the patch that adds an owner without control, or None if the server has that owner.

    The garbage collector spares an object while any of its owners exists, and controllers heed only the one in control.
    """
    owners = metadata.get("ownerReferences") or []
    if any(each["uid"] == owner["uid"] for each in owners):
        return None
    plain = {key: owner[key] for key in ("apiVersion", "kind", "name", "uid")}
    return {"metadata": {"ownerReferences": [*owners, plain]}}


def adoption_patch(metadata: Json, owner: Json, revision: str) -> Json | None:
    """Returns the patch that puts our set in control of a Fleet's server, or None if one of our sets has it already."""
    if (metadata.get("labels") or {}).get(OUR_SET_LABEL):
        return None
    labels = {AGONES_SET_LABEL: None, OUR_SET_LABEL: owner["name"], REVISION_LABEL: revision}
    return _handed_to(metadata, owner, labels)


def hand_back_patch(metadata: Json, owner: Json, fleet: str) -> Json | None:
    """Returns the patch that puts a Fleet's set in control of our server, or None if it is no longer ours."""
    if not (metadata.get("labels") or {}).get(OUR_SET_LABEL):
        return None
    labels: Json = dict.fromkeys(_OUR_LABELS) | {AGONES_SET_LABEL: owner["name"]}
    if FLEET_LABEL not in removed_labels(metadata.get("annotations")):
        labels[FLEET_LABEL] = fleet
    return _handed_to(metadata, owner | {"controller": True}, labels)


def _handed_to(metadata: Json, owner: Json, labels: Mapping[str, str | None]) -> Json:
    """The owner and the labels change in one patch, so a crash leaves the server wholly on one side."""
    others = [
        each
        for each in metadata.get("ownerReferences") or ()
        if not each.get("controller") and each["uid"] != owner["uid"] and not _is_fleet(each)
    ]
    return {"metadata": {"ownerReferences": [owner, *others], "labels": dict(labels)}}


def _is_fleet(owner: Json) -> bool:
    return (owner["apiVersion"], owner["kind"]) == ("agones.dev/v1", "Fleet")
