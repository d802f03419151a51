"""Builds the patches that set a server's owners. `controllers.gameserverset.moves` has the rule that they follow.

The garbage collector spares an object while any of its owners exists, and controllers heed only the one in control.
So each of our servers has its namespace as a second owner: that exists for as long as the server can.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from autoscaler.platforms.cordons import removed_labels
from crds.base import API_VERSION
from crds.labels import (
    AGONES_SET_LABEL,
    BATCH_LABEL,
    DRAINING_LABEL,
    FLEET_LABEL,
    OUR_SET_LABEL,
    RELEASE_LABEL,
    REMOVED_LABELS,
    REVISION_LABEL,
)
from policies.servers import UNKNOWN_REVISION

Json = dict[str, Any]
_OUR_LABELS = (OUR_SET_LABEL, RELEASE_LABEL, BATCH_LABEL, DRAINING_LABEL)
# The kinds of second owner that we put on servers. Stored servers may have a Fleet or one of our sets as that.
_OUR_SECOND_OWNERS = {("v1", "Namespace"), ("agones.dev/v1", "Fleet"), (API_VERSION, "GameServerSet")}


def reference_to(api_version: str, kind: str, body: Json) -> Json:
    metadata = body["metadata"]
    return {"apiVersion": api_version, "kind": kind, "name": metadata["name"], "uid": metadata["uid"]}


def own_patch(metadata: Json, owners: list[Json]) -> Json | None:
    """Returns the patch that gives one of our servers these owners, or None if it has them or has left its set."""
    present = metadata.get("ownerReferences") or []
    if not _is_ours(metadata) or all(owner in present for owner in owners):
        return None
    return _owned_by(metadata, owners, {})


def adoption_patch(metadata: Json, owners: list[Json], set_name: str, revision: str) -> Json | None:
    """Returns the patch that makes a Fleet's server ours, or None if one of our sets has it already.

    `revision` is that of the server's set. If that is unknown, one that a hand-back has left on the server stands.
    """
    if _is_ours(metadata):
        return None
    if revision == UNKNOWN_REVISION:
        revision = _revision_of(metadata) or revision
    return _owned_by(metadata, owners, {AGONES_SET_LABEL: None, OUR_SET_LABEL: set_name, REVISION_LABEL: revision})


def revision_patch(metadata: Json, aliases: Mapping[str, str]) -> Json | None:
    """Returns the patch that gives our server the other hash of its revision, or None if there is none."""
    revision = aliases.get(_revision_of(metadata))
    return {"metadata": {"labels": {REVISION_LABEL: revision}}} if revision and _is_ours(metadata) else None


def hand_back_patch(metadata: Json, fleet_set: Json, fleet: str, *, keeps_revision: bool) -> Json | None:
    """Returns the patch that puts a Fleet's set in control of our server, or None if it is no longer ours.

    A server `keeps_revision` where the set's template does not say what it was made from, in case it is taken back.
    """
    if not _is_ours(metadata):
        return None
    labels: Json = dict.fromkeys(_OUR_LABELS) | {AGONES_SET_LABEL: fleet_set["name"]}
    if not keeps_revision:
        labels[REVISION_LABEL] = None
    patch = _owned_by(metadata, [fleet_set | {"controller": True}], labels)
    taken_off = removed_labels(metadata.get("annotations"))
    if FLEET_LABEL in taken_off:  # Cordoned. This record is what names its Fleet until the cordon ends.
        patch["metadata"]["annotations"] = {REMOVED_LABELS: json.dumps(taken_off | {FLEET_LABEL: fleet})}
    else:
        patch["metadata"]["labels"][FLEET_LABEL] = fleet
    return patch


def _is_ours(metadata: Json) -> bool:
    return bool((metadata.get("labels") or {}).get(OUR_SET_LABEL))


def _revision_of(metadata: Json) -> str:
    return str((metadata.get("labels") or {}).get(REVISION_LABEL) or "")


def _owned_by(metadata: Json, owners: Iterable[Json], labels: Mapping[str, str | None]) -> Json:
    """Returns one patch for both the owners and the labels, so that a crash leaves the server wholly on one side."""
    foreign = [
        owner
        for owner in metadata.get("ownerReferences") or ()
        if not owner.get("controller") and (owner["apiVersion"], owner["kind"]) not in _OUR_SECOND_OWNERS
    ]
    return {"metadata": {"ownerReferences": [*owners, *foreign], "labels": dict(labels)}}
