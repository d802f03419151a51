"""Our own GameServerSet as a target."""

from typing import Any

from autoscaler.platforms.agones import read_priorities, read_template
from crds.fleetautoscaler import TargetId
from crds.gameserverset import GameServerSet
from crds.labels import APPROVED, UNDO
from policies.snapshot import SetTarget


def _tolerated(server_spec: Any) -> frozenset[str]:
    try:
        pod = server_spec["template"]["spec"]
        tolerations = [each for each in pod.get("tolerations") or () if each.get("effect") in (None, "", "NoSchedule")]
        return frozenset([""] if pod.get("nodeName") else (str(each.get("key") or "") for each in tolerations))
    except (LookupError, TypeError, AttributeError):  # Agones will refuse this template.
        return frozenset()


def read_set(resource: GameServerSet) -> SetTarget:
    metadata, spec = resource.metadata, resource.spec
    return SetTarget(
        id=TargetId.our_set(metadata.namespace, metadata.name),
        replicas=spec.replicas,
        template=read_template(spec.template.server_spec()),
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
        tolerated=_tolerated(spec.template.spec),
    )
