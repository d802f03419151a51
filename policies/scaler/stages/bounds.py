"""Applies the spec's own `minReplicas` and `maxReplicas`."""

from crds.fleetautoscaler import FleetAutoscaler
from policies.rules.arithmetic import clamp
from policies.scaler.draft import Draft
from policies.scaler.stages.stage import Glance, Stage


def bounds(draft: Draft) -> None:
    spec = draft.autoscaler.spec
    draft.size, reasons = clamp(draft.size, spec.min_replicas, spec.max_replicas, prefix="spec.")
    draft.bounded = draft.size
    draft.reasons += reasons


def has_bounds(autoscaler: FleetAutoscaler) -> bool:
    return autoscaler.spec.min_replicas is not None or autoscaler.spec.max_replicas is not None


def _ceiling(size: int, glance: Glance) -> int:
    spec = glance.autoscaler.spec
    return clamp(size, spec.min_replicas, spec.max_replicas)[0]


STAGE = Stage(bounds, has_bounds, ceiling=_ceiling, reusable=True)
