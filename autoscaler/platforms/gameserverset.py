"""Reads our own GameServerSet as a target."""

from autoscaler.kube.resources import NAMESPACES, PODS, REVISIONS, SETS
from autoscaler.platforms.adapter import Platform, ServerKind, Watch
from autoscaler.platforms.agones import (
    AGONES_AUTOSCALERS,
    AGONES_FLEET,
    AGONES_SERVERS,
    AGONES_SWITCH,
    FLEET_SETS,
    FLEETS,
    GAMESERVERS,
    read_template,
)
from autoscaler.platforms.pod_children import CHILD_PODS, shape_of
from autoscaler.platforms.rbac import POD_PERMISSIONS, PROBE_KILLS, Switch, allow
from autoscaler.platforms.steering import read_usage
from autoscaler.platforms.templates import part, tolerated_taints
from crds.fleetautoscaler import TargetId
from crds.gameserverset import GameServerSet, GameServerSetSpec
from crds.labels import ABORT, APPROVED, OUR_SET_LABEL, PAUSE_RELEASE, PROMOTE, RETRY, UNDO
from policies.targets import SetTarget, Target, read_priorities


def read_set(resource: GameServerSet) -> SetTarget:
    metadata = resource.metadata
    spec = resource.spec
    template = spec.template
    if spec.server_kind == "Pod":
        start = read_usage(template.metadata.annotations if template.metadata else None)[0]
        pod_spec = template.spec
    else:
        start = read_template(template.server_spec())
        pod_spec = part(template.spec, "template", "spec")
    return SetTarget(
        id=TargetId.our_set(metadata.namespace, metadata.name),
        replicas=spec.replicas,
        template=start,
        packed=spec.scheduling == "Packed",
        priorities=read_priorities(spec.priorities or ()),
        deleting=metadata.deletion_timestamp is not None,
        labels=metadata.labels,
        annotations=metadata.annotations,
        uid=metadata.uid,
        spec=spec,
        release=resource.stored_release(),
        approval=str(metadata.annotations.get(APPROVED, "")),
        undo_request=str(metadata.annotations.get(UNDO, "")),
        abort_request=str(metadata.annotations.get(ABORT, "")),
        retry_request=str(metadata.annotations.get(RETRY, "")),
        promote_request=str(metadata.annotations.get(PROMOTE, "")),
        pause_request=str(metadata.annotations.get(PAUSE_RELEASE, "")),
        adopting=spec.adopt_from is not None and not resource.has_condition("Adopted"),
        tolerated=tolerated_taints(pod_spec),
        template_labels=(template.metadata and template.metadata.labels) or {},
        overflow_labels=(spec.allocation_overflow and spec.allocation_overflow.labels) or {},
        shape=shape_of(template.content) if spec.strategy.type == "InPlace" else "",
    )


_PERMISSIONS = (
    allow("patch", SETS, "scale"),
    allow(
        "update",
        SETS,
        "finalizers",
        why="Where owner references are checked, blockOwnerDeletion takes this.",
    ),
    allow("list create delete", REVISIONS),
    allow(
        "get",
        NAMESPACES,
        why="A set's servers name their namespace as a second owner, so that they outlive the set.",
    ),
)
_WITH_GAMESERVERS = AGONES_SWITCH._replace(
    unless="fleetsOnly",
    permissions=(
        *_PERMISSIONS,
        allow("create", GAMESERVERS),
        allow(
            "delete",
            GAMESERVERS,
            why="Never used to delete. Where owner references are checked, changing a server's owner takes this.",
        ),
        allow(
            "create patch delete",
            FLEET_SETS,
            why="A move marks a Fleet's sets, deletes those that it empties, and makes one for an old template.",
        ),
        allow("patch", FLEETS, "status", why="A move corrects the counts."),
        allow("patch", FLEET_SETS, "status"),
    ),
)
_WITH_PODS = Switch(
    "pods", "Our sets of plain pods.", (*_PERMISSIONS, allow("get create", PODS), *POD_PERMISSIONS, PROBE_KILLS)
)


def servers_for(spec: GameServerSetSpec) -> ServerKind:
    return CHILD_PODS if spec.server_kind == "Pod" else AGONES_SERVERS


def _has_pods(target: Target | None) -> bool:
    return isinstance(target, SetTarget) and servers_for(target.spec) is CHILD_PODS


class _SetPlatform(Platform):
    """Goes by each set's spec, which chooses between GameServers and pods."""

    def servers_of(self, target: Target) -> ServerKind:
        return CHILD_PODS if _has_pods(target) else AGONES_SERVERS

    def switch_for(self, target: Target | None) -> Switch:
        return _WITH_PODS if _has_pods(target) else _WITH_GAMESERVERS

    def watches(self, target: Target | None) -> tuple[Watch, ...]:
        if not isinstance(target, SetTarget):
            return _SET_ALONE
        if _has_pods(target):
            return _SET_OF_PODS
        return _SET_IN_A_MOVE if target.spec.fleet else _SET_OF_GAMESERVERS


OUR_SET = _SetPlatform(
    resource=SETS,
    model=GameServerSet,
    read=read_set,
    servers=AGONES_SERVERS,
    switches=(_WITH_GAMESERVERS, _WITH_PODS),
    member_label=OUR_SET_LABEL,
    sees_other_autoscalers=True,
    is_managed_by_us=True,
    status_shows_use=True,
)
_SET_ALONE = (Watch(OUR_SET),)
_SET_OF_PODS = (*_SET_ALONE, Watch(CHILD_PODS))
# A set needs Fleets only to avoid their names.
_SET_OF_GAMESERVERS = (*_SET_ALONE, Watch(AGONES_SERVERS), Watch(AGONES_FLEET, tolerates=(404,)))
_SET_IN_A_MOVE = (*_SET_OF_GAMESERVERS, Watch(AGONES_AUTOSCALERS, tolerates=(404,)))
