"""Builds the manifests and patches for the servers of our own GameServerSet."""

from typing import Any

from autoscaler.platforms.pod_children import pod_parts
from crds.base import API_VERSION
from crds.conditions import to_timestamp
from crds.fields.release import Release
from crds.labels import (
    BATCH_LABEL,
    DRAINING_LABEL,
    DRAINING_SINCE,
    FLEET_LABEL,
    OUR_SET_LABEL,
    RELEASE_LABEL,
    REPLACING,
    REVISION_LABEL,
    Marks,
)
from policies.targets import SetTarget

Json = dict[str, Any]
# A template may come from a dumped object. These would tie a new server to the old one.
_IDENTITY = ("name", "namespace", "uid", "resourceVersion", "creationTimestamp", "managedFields")


def owner_reference(target: SetTarget) -> Json:
    reference = {"apiVersion": API_VERSION, "kind": "GameServerSet", "name": target.id.name, "uid": target.uid}
    return reference | {"controller": True, "blockOwnerDeletion": True}


def revision_labels(revision: str, release: Release) -> dict[str, str]:
    """Returns the labels that say which revision a new server has, and which batch of a release it is in."""
    labels = {REVISION_LABEL: revision}
    if revision == release.revision and release.from_revision:
        labels[RELEASE_LABEL] = str(release.number)
        labels[BATCH_LABEL] = str(release.batch)
    return labels


def name_prefix(set_name: str) -> str:
    """Returns what the name of each server that a set starts begins with. Five random characters follow."""
    return f"{set_name[:57].rstrip('.')}-"


def is_child_name(name: str, set_name: str) -> bool:
    """Whether the set started this server itself. One from a Fleet has the name of Agones's set in between."""
    return name[:-5] == name_prefix(set_name)


def new_child(
    target: SetTarget, name: str, template: Json, revision: str, release: Release, namespace: Json | None = None
) -> Json:
    """Returns a new server's manifest. `namespace` refers to its second owner, by which it outlives its set."""
    metadata = {key: value for key, value in template.get("metadata", {}).items() if key not in _IDENTITY}
    labels = metadata.get("labels", {}) | {OUR_SET_LABEL: target.id.name} | revision_labels(revision, release)
    owners = [owner_reference(target)]
    if namespace:
        owners.append(namespace)
    metadata |= {
        "name": name,
        "generateName": f"{target.id.name}-",
        "namespace": target.id.namespace,
        "labels": labels,
        "ownerReferences": owners,
    }
    if target.spec.server_kind == "Pod":
        annotations, spec = pod_parts(target, template)
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata | {"annotations": annotations}, "spec": spec}
    return {
        "apiVersion": "agones.dev/v1",
        "kind": "GameServer",
        "metadata": metadata | {"labels": labels | {FLEET_LABEL: target.fleet_label}},
        "spec": template["spec"] | {"scheduling": target.spec.scheduling},
    }


def drain_patch(since: float | None) -> Json:
    """Returns the patch that starts a drain or, with None, ends a drain or an update in place."""
    label = None if since is None else "true"
    stamp = None if since is None else to_timestamp(since)
    return {"metadata": {"labels": {DRAINING_LABEL: label}, "annotations": {DRAINING_SINCE: stamp, REPLACING: None}}}


def marks_patch(marks: Marks) -> Json:
    return {"metadata": marks.model_dump(exclude_none=True)}
