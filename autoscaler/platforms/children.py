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
from policies.servers import SHUTDOWN
from policies.snapshot import SetTarget

Json = dict[str, Any]
# A template may come from a dumped object. These would tie a new server to the old one.
_IDENTITY = ("name", "namespace", "uid", "resourceVersion", "creationTimestamp", "managedFields")


def owner_reference(target: SetTarget) -> Json:
    reference = {"apiVersion": API_VERSION, "kind": "GameServerSet", "name": target.id.name, "uid": target.uid}
    return reference | {"controller": True, "blockOwnerDeletion": True}


def revision_labels(revision: str, release: Release) -> dict[str, str]:
    in_release = revision == release.revision and release.from_revision
    batch = {RELEASE_LABEL: str(release.number), BATCH_LABEL: str(release.batch)} if in_release else {}
    return {REVISION_LABEL: revision} | batch


def name_prefix(set_name: str) -> str:
    """Returns what the name of each server that a set starts begins with. Five random characters follow."""
    return f"{set_name[:57].rstrip('.')}-"


def is_child_name(name: str, set_name: str) -> bool:
    """Whether the set started this server itself. One from a Fleet has the name of Agones's set in between."""
    return name[:-5] == name_prefix(set_name)


def new_child(
    target: SetTarget, name: str, template: Json, revision: str, release: Release, namespace: Json | None = None
) -> Json:
    """`namespace` is the reference to the second owner, by which the server outlives its set."""
    metadata = {key: value for key, value in template.get("metadata", {}).items() if key not in _IDENTITY}
    labels = metadata.get("labels", {}) | {OUR_SET_LABEL: target.id.name} | revision_labels(revision, release)
    metadata |= {
        "name": name,
        "generateName": f"{target.id.name}-",
        "namespace": target.id.namespace,
        "labels": labels,
        "ownerReferences": [owner_reference(target), *([namespace] if namespace else [])],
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


def shutdown_patch() -> Json:
    """Return the patch that sets a server's state to Shutdown, upon which Agones deletes it."""
    return {"status": {"state": SHUTDOWN}}


def drain_patch(since: float | None) -> Json:
    """Return the patch that starts a drain or, with None, ends a drain or an update in place."""
    label, stamp = (None, None) if since is None else ("true", to_timestamp(since))
    return {"metadata": {"labels": {DRAINING_LABEL: label}, "annotations": {DRAINING_SINCE: stamp, REPLACING: None}}}


def marks_patch(marks: Marks) -> Json:
    return {"metadata": marks.model_dump(exclude_none=True)}
