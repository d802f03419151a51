"""Reads our own GameServerSet as a target."""

from autoscaler.kube.resources import SETS
from autoscaler.platforms.adapter import Platform
from autoscaler.platforms.agones import AGONES_SERVERS, read_template
from autoscaler.platforms.pod_children import shape_of
from autoscaler.platforms.steering import read_usage
from crds.fleetautoscaler import TargetId
from crds.gameserverset import GameServerSet, GameServerSetSpec
from crds.labels import APPROVED, OUR_SET_LABEL, UNDO
from policies.snapshot import SetTarget, read_priorities


def _tolerated(spec: GameServerSetSpec) -> frozenset[str]:
    try:
        pod = spec.template.spec if spec.server_kind == "Pod" else spec.template.spec["template"]["spec"]
        tolerations = [each for each in pod.get("tolerations") or () if each.get("effect") in (None, "", "NoSchedule")]
        return frozenset([""] if pod.get("nodeName") else (str(each.get("key") or "") for each in tolerations))
    except (LookupError, TypeError, AttributeError):  # No server can be made from this template.
        return frozenset()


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
        tolerated=_tolerated(spec),
        shape=shape_of(template.content) if spec.strategy.type == "InPlace" else "",
    )


OUR_SET = Platform(SETS, GameServerSet, read_set, OUR_SET_LABEL, AGONES_SERVERS)
