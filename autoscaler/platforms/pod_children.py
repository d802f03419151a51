"""Reads the pods of our own GameServerSet, and builds the patches that update them in place."""

import json
from collections.abc import Mapping
from sys import intern
from typing import Any

import msgspec
from msgspec.structs import replace

from autoscaler.kube.resources import PODS
from autoscaler.platforms.adapter import Json, ServerKind
from autoscaler.platforms.cordons import read_cordon
from autoscaler.platforms.game_exits import read_game
from autoscaler.platforms.pods import node_of, state_of, status_of
from autoscaler.platforms.starts import read_start, start_annotation
from autoscaler.platforms.steering import annotation, read_child, read_usage
from crds.base import API_VERSION, digest_of
from crds.external.gameserver import ServerMetadata
from crds.external.pod import Pod
from crds.fleetautoscaler import TargetId
from crds.labels import (
    BATCH_LABEL,
    DRAINING_LABEL,
    DRAINING_SINCE,
    GAME_CONTAINER,
    OUR_SET_LABEL,
    RELEASE_LABEL,
    REPLACING,
    REVISION_LABEL,
    SHAPE,
    START,
    STEERING_PREFIXES,
)
from policies.servers import (
    ABSENT,
    ALLOCATED,
    EXITED,
    READY,
    STARTING,
    UNHEALTHY,
    UNREADABLE,
    UPDATING,
    GameExit,
    Key,
    Server,
    Usage,
)
from policies.targets import SetTarget

_GATE_PREFIXES = tuple(f"{prefix}gate-" for prefix in STEERING_PREFIXES)


def _owner(metadata: ServerMetadata, default_namespace: str) -> TargetId | None:
    """Returns the set that a pod belongs to, if any. A Job that was given our labels still owns its own pods."""
    name = (metadata.labels or {}).get(OUR_SET_LABEL)
    controller = metadata.controller
    if not name or (controller and controller.api_version != API_VERSION):
        return None
    return TargetId.our_set(metadata.namespace or default_namespace, str(name))


def _being_replaced(pod: Pod) -> bool:
    """Whether an update in place still waits for new containers. Until then, readiness is that of the old ones."""
    try:
        old_ids = msgspec.json.decode(annotation(pod.metadata, REPLACING) or "{}", type=dict[str, str])
    except (msgspec.DecodeError, UnicodeError):
        return False
    containers = status_of(pod).container_statuses or ()
    ready_ids = {container.name: container.container_id for container in containers if container.ready}
    return any(ready_ids.get(name, old) == old for name, old in old_ids.items())


def _ends_the_match(
    game_exit: GameExit, state: str, usage: Mapping[Key, Usage], start: Mapping[Key, Usage] | None
) -> bool:
    """Whether the game exited while the pod was claimed or held players, and has reported none since."""
    has_players = any(count.used > (start or {}).get(key, ABSENT).used for key, count in usage.items())
    if state == ALLOCATED:
        return game_exit.after_claim and not (has_players and game_exit.before_counts)
    return state in (READY, STARTING) and start is not None and has_players and game_exit.after_counts


def read_pod_child(pod: Pod, default_namespace: str = "default") -> Server | None:
    metadata = pod.metadata
    owner = _owner(metadata, default_namespace)
    if owner is None:
        return None
    state = state_of(pod)
    if REPLACING in (metadata.annotations or {}) and (state == STARTING or (state == READY and _being_replaced(pod))):
        state = UPDATING
    usage, complaints = read_usage(metadata.annotations)
    game, doubts = read_game(pod)
    start = read_start(metadata.annotations)
    if game.exit and _ends_the_match(game.exit, state, usage, start):
        state = UNHEALTHY if game.exit.crashed else EXITED
    cordon, labels = read_cordon(metadata)
    # A pod that is cordoned or being updated has the label to keep matchmakers away, but is not draining.
    draining = DRAINING_LABEL in (metadata.labels or {}) and state != UPDATING and not cordon.shut
    child = read_child(metadata, draining=draining, keep_marks=state == ALLOCATED)
    return Server(
        name=metadata.name,
        state=UNREADABLE if complaints and state in (READY, STARTING, UPDATING) else state,
        owner=owner,
        node=intern(node_of(pod)),
        created=metadata.created,
        usage=usage,
        start=start,
        terminating=metadata.deletion_timestamp is not None,
        revision=intern(str((metadata.labels or {}).get(REVISION_LABEL) or "")),
        version=metadata.version,
        cordon=cordon,
        labels=labels,
        game=game,
        child=replace(
            child,
            complaints=child.complaints + complaints + doubts,
            shape=intern(annotation(metadata, SHAPE) or ""),
        ),
    )


CHILD_PODS = ServerKind(
    PODS, "Pod", Pod, _owner, read_pod_child, selector=OUR_SET_LABEL, can_cordon=True, heeds_draining_label=True
)


def _images(spec: Json) -> dict[str, Any]:
    containers = spec.get("containers")
    listed = containers if isinstance(containers, list) else ()
    return {str(container.get("name")): container.get("image") for container in listed if isinstance(container, dict)}


def shape_of(template: Json) -> str:
    """Returns a hash of all that an update in place can't change in the spec, or "" if no such update can work."""
    spec = template["spec"]
    # Under another restart policy, stopping the old container may end the pod.
    if spec.get("restartPolicy", "Always") != "Always" or not _images(spec):
        return ""
    containers = [entry | {"image": ""} if isinstance(entry, dict) else entry for entry in spec["containers"]]
    return digest_of(spec | {"containers": containers})


def _sole_container(spec: Json) -> dict[str, str]:
    """Returns the annotation that names a template's only container as the game, before admission adds sidecars."""
    names = list(_images(spec))
    return {GAME_CONTAINER: names[0]} if len(names) == 1 else {}


def pod_parts(target: SetTarget, template: Json) -> tuple[Json, Json]:
    """Returns a new pod's annotations and spec. Packed prefers nodes that hold the pods of any set, as Agones does."""
    spec = template["spec"]
    if target.packed and "affinity" not in spec:
        beside = {"matchExpressions": [{"key": OUR_SET_LABEL, "operator": "Exists"}]}
        term = {"weight": 100, "podAffinityTerm": {"topologyKey": "kubernetes.io/hostname", "labelSelector": beside}}
        spec = spec | {"affinity": {"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}}
    ours = {SHAPE: shape_of(template)} | start_annotation(template)
    return _sole_container(spec) | template.get("metadata", {}).get("annotations", {}) | ours, spec


def update_patch(pod: Json, old_template: Json, template: Json, labels: dict[str, str]) -> Json:
    """Returns the patch that gives a pod the template's images, labels and annotations, and marks it as draining.

    A merge patch replaces a list, so the containers are the pod's own, with whatever admission has added to them.
    """
    changed = _changed_images(pod, old_template, template)
    old_ids = dict.fromkeys(changed, "")
    for status in pod.get("status", {}).get("containerStatuses") or ():
        if status["name"] in changed:
            old_ids[status["name"]] = status.get("containerID", "")

    def from_template(section: str) -> Json:
        dropped = dict.fromkeys(old_template.get("metadata", {}).get(section, ()))
        return dropped | dict(template.get("metadata", {}).get(section, {}))

    closed_gates = {key: None for key in pod["metadata"].get("annotations") or () if key.startswith(_GATE_PREFIXES)}
    our_labels = {RELEASE_LABEL: None, BATCH_LABEL: None, DRAINING_LABEL: "true"} | labels
    our_annotations = {DRAINING_SINCE: None, REPLACING: json.dumps(old_ids), START: None} | start_annotation(template)
    containers = [
        container | {"image": changed.get(container["name"], container["image"])}
        for container in pod["spec"]["containers"]
    ]
    return {
        "metadata": {
            "labels": from_template("labels") | our_labels,
            "annotations": closed_gates | from_template("annotations") | our_annotations,
        },
        "spec": {"containers": containers},
    }


def _changed_images(pod: Json, old_template: Json, template: Json) -> dict[str, Any]:
    """Returns the new images by container. One that the templates agree on stays, as admission may have changed it."""
    before = _images(old_template.get("spec") or pod["spec"])
    wanted = _images(template["spec"])
    return {
        name: wanted[name]
        for name, image in _images(pod["spec"]).items()
        if name in wanted and wanted[name] not in (before.get(name), image)
    }
