"""Reads the child sets of workloads: ReplicaSets, Carrier's and Agones's GameServerSets and Kruise's StatefulSets."""

from contextlib import suppress

from autoscaler.platforms.registry import find_platform
from autoscaler.platforms.steering import read_usage
from crds.external.child_sets import ChildSetObject, ChildSetTemplate, FleetSetObject
from crds.external.workloads import ordinals
from crds.fleetautoscaler import TargetId
from policies.model.ordinals import Ordinals
from policies.rollout.templates import template_digest
from policies.servers import Key, Usage
from policies.targets import ChildSet


def read_child_set(found: ChildSetObject, default_namespace: str = "default") -> ChildSet | None:
    """Returns the record of a child set, or None if no workload controls it."""
    metadata = found.metadata
    controller = metadata.controller
    if controller is None:
        return None
    owner = TargetId(controller.group, controller.kind, metadata.namespace or default_namespace, controller.name)
    template = found.spec.template
    return ChildSet(
        name=metadata.name,
        owner=owner,
        owner_uid=controller.uid,
        replicas=found.spec.replicas,
        reserved=_reserved(found.spec.reserve_ordinals or []),
        counts_draining=not found.spec.exclude_constraints,
        created=metadata.created,
        generation=metadata.generation,
        observed_generation=found.status.observed_generation,
        reported=found.status.replicas,
        template=template_digest(template) if isinstance(found, FleetSetObject) else frozenset(),
        revision=_revision(metadata.name, owner) if isinstance(template, ChildSetTemplate) else "",
        start=_start(template) if isinstance(template, ChildSetTemplate) else {},
    )


def _reserved(entries: list[int | str]) -> Ordinals:
    ranges = []
    for entry in entries:
        with suppress(ValueError):  # Kruise passes over such an entry too.
            ranges.append(ordinals(entry))
    return Ordinals.of(ranges)


def _revision(name: str, owner: TargetId) -> str:
    platform = find_platform(owner)
    kind = platform.child_sets if platform else None
    return kind.revision_of(name) if kind and kind.revision_of else ""


def _start(template: ChildSetTemplate) -> dict[Key, Usage]:
    return read_usage(template.metadata.annotations)[0] if template.metadata else {}
