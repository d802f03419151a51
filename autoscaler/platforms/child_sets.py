"""Reads the child sets of workloads: ReplicaSets, Carrier's and Agones's GameServerSets and Kruise's StatefulSets."""

from contextlib import suppress

from autoscaler.platforms.steering import read_usage
from crds.external.child_sets import ChildSetObject, FleetSetObject, ServerTemplate
from crds.external.workloads import ordinals
from crds.fleetautoscaler import TargetId
from policies.model.ordinals import Ordinals
from policies.rollout.templates import template_digest
from policies.servers import Key, Usage
from policies.snapshot import ChildSet


def read_child_set(found: ChildSetObject, default_namespace: str = "default") -> ChildSet | None:
    """Return the record of a child set, or None if no workload controls it."""
    metadata, controller = found.metadata, found.metadata.controller
    if controller is None:
        return None
    reserved = []
    for written in found.spec.reserve_ordinals or ():
        with suppress(ValueError):  # Kruise passes over such an entry too.
            reserved.append(ordinals(written))
    group = controller.api_version.partition("/")[0]
    template = found.spec.template
    return ChildSet(
        name=metadata.name,
        owner=TargetId(group, controller.kind, metadata.namespace or default_namespace, controller.name),
        owner_uid=controller.uid,
        replicas=found.spec.replicas,
        reserved=Ordinals.of(reserved),
        counts_draining=not found.spec.exclude_constraints,
        created=metadata.created,
        generation=metadata.generation,
        observed_generation=found.status.observed_generation,
        reported=found.status.replicas,
        template=template_digest(found.spec.template) if isinstance(found, FleetSetObject) else frozenset(),
        revision=_revision(metadata.name, controller.kind) if isinstance(template, ServerTemplate) else "",
        start=_start(template) if isinstance(template, ServerTemplate) else {},
    )


def _revision(name: str, owner_kind: str) -> str:
    """Return the revision of a child set's servers: a ReplicaSet's hash, or the name of a Squad's set."""
    if owner_kind == "Deployment":
        return name.rpartition("-")[2]
    return name if owner_kind == "Squad" else ""


def _start(template: ServerTemplate) -> dict[Key, Usage]:
    return read_usage(template.metadata.annotations)[0] if template.metadata else {}
