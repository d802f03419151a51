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
from autoscaler.platforms.game_exits import read_game_exit
from autoscaler.platforms.pods import node_of, state_of, status_of
from autoscaler.platforms.starts import read_start, start_annotation
from autoscaler.platforms.steering import annotation, read_child, read_usage
from crds.base import API_VERSION, digest_of
from crds.external.gameserver import ServerMetadata
from crds.external.workload_servers import Pod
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
from policies.snapshot import SetTarget


def _owner(metadata: ServerMetadata, default_namespace: str) -> TargetId | None:
    """Return the set that a pod belongs to, if any. A Job that was given our labels still owns its own pods."""
    name, controller = (metadata.labels or {}).get(OUR_SET_LABEL), metadata.controller
    if not name or (controller and controller.api_version != API_VERSION):
        return None
    return TargetId.our_set(metadata.namespace or default_namespace, str(name))


def _being_replaced(pod: Pod) -> bool:
    """Say whether an update in place still waits for new containers. Until then, readiness is that of the old ones."""
    try:
        old_ids = msgspec.json.decode(annotation(pod.metadata, REPLACING) or "{}", type=dict[str, str])
    except (msgspec.DecodeError, UnicodeError):
        return False
    ready_ids = {each.name: each.container_id for each in status_of(pod).container_statuses or () if each.ready}
    return any(ready_ids.get(name, old) == old for name, old in old_ids.items())


def _ends_the_match(
    game_exit: GameExit, state: str, usage: Mapping[Key, Usage], start: Mapping[Key, Usage] | None
) -> bool:
    """Say whether the game exited while the pod was claimed or held players, and has reported none since."""
    has_players = any(count.used > (start or {}).get(key, ABSENT).used for key, count in usage.items())
    if state == ALLOCATED:
        return game_exit.after_claim and not (has_players and game_exit.before_counts)
    return state in (READY, STARTING) and start is not None and has_players and game_exit.after_counts


def read_pod_child(pod: Pod, default_namespace: str = "default") -> Server | None:
    metadata, state = pod.metadata, state_of(pod)
    owner = _owner(metadata, default_namespace)
    if owner is None:
        return None
    if REPLACING in (metadata.annotations or {}) and (state == STARTING or (state == READY and _being_replaced(pod))):
        state = UPDATING
    usage, complaints = read_usage(metadata.annotations)
    game_exit, doubts = read_game_exit(pod)
    start = read_start(metadata.annotations)
    if game_exit and _ends_the_match(game_exit, state, usage, start):
        state = UNHEALTHY if game_exit.crashed else EXITED
    child = read_child(metadata, keep_marks=state == ALLOCATED)
    cordon, labels = read_cordon(metadata)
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
        child=replace(
            child,
            # A pod that is cordoned or being updated has the label to keep matchmakers away, but is not draining.
            draining=child.draining and state != UPDATING and not cordon.shut,
            complaints=child.complaints + complaints + doubts,
            game_exit=game_exit,
            shape=intern(annotation(metadata, SHAPE) or ""),
        ),
    )


CHILD_PODS = ServerKind(
    PODS, "Pod", Pod, _owner, read_pod_child, selector=OUR_SET_LABEL, can_cordon=True, heeds_draining_label=True
)


def _images(spec: Json) -> dict[str, Any]:
    containers = spec.get("containers")
    listed = containers if isinstance(containers, list) else ()
    return {str(each.get("name")): each.get("image") for each in listed if isinstance(each, dict)}


def shape_of(template: Json) -> str:
    """Return a hash of all that an update in place can't change in the spec, or "" if no such update can work."""
    spec = template["spec"]
    # Under another restart policy, stopping the old container may end the pod.
    if spec.get("restartPolicy", "Always") != "Always" or not _images(spec):
        return ""
    containers = [each | {"image": ""} if isinstance(each, dict) else each for each in spec["containers"]]
    return digest_of(spec | {"containers": containers})


def _sole_container(spec: Json) -> dict[str, str]:
    """Return the annotation that names a template's only container as the game, before admission adds sidecars."""
    names = list(_images(spec))
    return {GAME_CONTAINER: names[0]} if len(names) == 1 else {}


def pod_parts(target: SetTarget, template: Json) -> tuple[Json, Json]:
    """Return a new pod's annotations and spec. Packed prefers nodes that hold the pods of any set, as Agones does."""
    spec = template["spec"]
    if target.packed and "affinity" not in spec:
        beside = {"matchExpressions": [{"key": OUR_SET_LABEL, "operator": "Exists"}]}
        term = {"weight": 100, "podAffinityTerm": {"topologyKey": "kubernetes.io/hostname", "labelSelector": beside}}
        spec = spec | {"affinity": {"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}}
    ours = {SHAPE: shape_of(template)} | start_annotation(template)
    return _sole_container(spec) | template.get("metadata", {}).get("annotations", {}) | ours, spec


def update_patch(pod: Json, old_template: Json, template: Json, labels: dict[str, str]) -> Json:
    """Return the patch that gives a pod the template's images, labels and annotations, and marks it as draining.

    A merge patch replaces a list, so the containers are the pod's own, with whatever admission has added to them.
    """
    before, images = _images(old_template.get("spec") or pod["spec"]), _images(template["spec"])
    # An image that the templates agree on stays as it is, since admission may have rewritten it.
    changed = {
        name: images[name]
        for name, image in _images(pod["spec"]).items()
        if name in images and images[name] not in (before.get(name), image)
    }
    statuses = pod.get("status", {}).get("containerStatuses") or ()
    old_ids = dict.fromkeys(changed, "") | {
        s["name"]: s.get("containerID", "") for s in statuses if s["name"] in changed
    }
    gates = tuple(f"{prefix}gate-" for prefix in STEERING_PREFIXES)

    def marks(kind: str) -> Json:
        dropped = dict.fromkeys(old_template.get("metadata", {}).get(kind, ()))
        return dropped | dict(template.get("metadata", {}).get(kind, {}))

    closed = {key: None for key in pod["metadata"].get("annotations") or () if key.startswith(gates)}
    ours = {DRAINING_SINCE: None, REPLACING: json.dumps(old_ids), START: None} | start_annotation(template)
    return {
        "metadata": {
            "labels": marks("labels") | {RELEASE_LABEL: None, BATCH_LABEL: None, DRAINING_LABEL: "true"} | labels,
            "annotations": closed | marks("annotations") | ours,
        },
        "spec": {
            "containers": [
                each | {"image": changed.get(each["name"], each["image"])} for each in pod["spec"]["containers"]
            ]
        },
    }
