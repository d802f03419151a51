"""Reads our own GameServerSet as a target."""

from autoscaler.kube.resources import SETS
from autoscaler.platforms.adapter import Platform, ServerKind, Watch
from autoscaler.platforms.agones import AGONES_AUTOSCALERS, AGONES_FLEET, AGONES_SERVERS, read_template
from autoscaler.platforms.pod_children import CHILD_PODS, shape_of
from autoscaler.platforms.steering import read_usage
from autoscaler.platforms.templates import part, tolerated_taints
from crds.fleetautoscaler import TargetId
from crds.gameserverset import GameServerSet
from crds.labels import ABORT, APPROVED, OUR_SET_LABEL, PAUSE_RELEASE, RETRY, UNDO
from policies.snapshot import SetTarget, Target, read_priorities


def read_set(resource: GameServerSet) -> SetTarget:
    metadata, spec, template = resource.metadata, resource.spec, resource.spec.template
    marks = template.metadata.annotations if template.metadata else None
    return SetTarget(
        id=TargetId.our_set(metadata.namespace, metadata.name),
        replicas=spec.replicas,
        template=read_usage(marks)[0] if spec.server_kind == "Pod" else read_template(template.server_spec()),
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
        pause_request=str(metadata.annotations.get(PAUSE_RELEASE, "")),
        adopting=spec.adopt_from is not None and not resource.has_condition("Adopted"),
        tolerated=tolerated_taints(
            template.spec if spec.server_kind == "Pod" else part(template.spec, "template", "spec")
        ),
        template_labels=(template.metadata and template.metadata.labels) or {},
        overflow_labels=(spec.allocation_overflow and spec.allocation_overflow.labels) or {},
        shape=shape_of(template.content) if spec.strategy.type == "InPlace" else "",
    )


class _SetPlatform(Platform):
    """Goes by each set's spec, which chooses between GameServers and pods."""

    def servers_of(self, target: Target) -> ServerKind:
        has_pods = isinstance(target, SetTarget) and target.spec.server_kind == "Pod"
        return CHILD_PODS if has_pods else AGONES_SERVERS

    def watches(self, target: Target | None) -> tuple[Watch, ...]:
        if not isinstance(target, SetTarget):
            return _SET_ALONE
        if target.spec.server_kind == "Pod":
            return _SET_OF_PODS
        return _SET_IN_A_MOVE if target.spec.fleet else _SET_OF_GAMESERVERS


OUR_SET = _SetPlatform(
    resource=SETS,
    model=GameServerSet,
    read=read_set,
    servers=AGONES_SERVERS,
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
