"""Works out the room that one of a target's servers takes, and the placeholder that holds as much."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any, NamedTuple

from autoscaler.kube.client import Json
from autoscaler.kube.quantities import quantity
from autoscaler.platforms.templates import part
from crds.fleetpool import Headroom
from policies.snapshot import SetTarget, Target

# What Agones's chart gives its sidecar. It counts only until a real pod can be read.
_AGONES_SIDECAR = {"resources": {"requests": {"cpu": "30m"}}}
_PLACEMENT = "nodeSelector", "runtimeClassName", "schedulerName"
# The API server gives these to every pod. Left out, a template and its pods have one shape.
_DEFAULT_TOLERATIONS = "node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"
_DEFAULT_SCHEDULER = "default-scheduler"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_NOBODY = 65534
Amounts = dict[str, Decimal]


class Shape(NamedTuple):
    requests: dict[str, str]
    # The fields of a pod's spec that say where it may run.
    placement: Json
    # That of the servers.
    priority_class: str


def pod_spec_in_template(target: Target) -> Json | None:
    """Returns the spec that a new server's pod would have, or None on a platform whose template we don't keep."""
    if isinstance(target, SetTarget) and target.spec.server_kind == "Pod":
        return dict(target.spec.template.spec)
    server = target.spec.template.spec if isinstance(target, SetTarget) else part(target.whole_template, "spec")
    spec = part(server, "template", "spec")
    return spec | {"containers": [*_each(spec, "containers"), _AGONES_SIDECAR]} if isinstance(spec, dict) else None


def shape_of(spec: Json) -> Shape:
    placement = {field: spec[field] for field in _PLACEMENT if spec.get(field) and spec[field] != _DEFAULT_SCHEDULER}
    if tolerations := [each for each in _each(spec, "tolerations") if part(each, "key") not in _DEFAULT_TOLERATIONS]:
        placement["tolerations"] = tolerations
    # A preference for other game servers would fill the very gaps that they are packed into. And anti-affinity works
    # both ways, so it would keep game servers away from a placeholder.
    affinity = {
        "nodeAffinity": part(spec, "affinity", "nodeAffinity"),
        "podAffinity": (required := part(spec, "affinity", "podAffinity", _REQUIRED)) and {_REQUIRED: required},
    }
    if affinity := {kind: rules for kind, rules in affinity.items() if rules}:
        placement["affinity"] = affinity
    requests = {name: _written(amount) for name, amount in sorted(_pod_requests(spec).items()) if amount}
    return Shape(requests, placement, str(spec.get("priorityClassName") or ""))


def _pod_requests(spec: Json) -> Amounts:
    """Adds up as the scheduler does: sidecars run beside the containers, and each other init container before them."""
    sidecars: Amounts = {}
    peaks = []
    for container in _each(spec, "initContainers"):
        peaks.append(_sum([sidecars, _requests(container)]))
        sidecars = peaks[-1] if part(container, "restartPolicy") == "Always" else sidecars
    peaks.append(_sum([sidecars, *map(_requests, _each(spec, "containers"))]))
    most = {name: max(each.get(name, Decimal()) for each in peaks) for peak in peaks for name in peak}
    return most | _amounts(part(spec, "resources", "requests"))


def _requests(container: object) -> Amounts:
    """A limit with no request is the request too."""
    return _amounts(part(container, "resources", "limits")) | _amounts(part(container, "resources", "requests"))


def _amounts(written: object) -> Amounts:
    amounts = ((name, quantity(each)) for name, each in written.items()) if isinstance(written, dict) else ()
    return {name: amount for name, amount in amounts if amount is not None}


def _sum(parts: Iterable[Amounts]) -> Amounts:
    total: Amounts = {}
    for each in parts:
        total |= {name: total.get(name, Decimal()) + amount for name, amount in each.items()}
    return total


def _written(amount: Decimal) -> str:
    return str(int(amount)) if amount == int(amount) else f"{-int(-amount * 1000 // 1)}m"


def _each(spec: Json, field: str) -> list[Any]:
    return found if isinstance(found := spec.get(field), list) else []


def placeholder_spec(shape: Shape, headroom: Headroom, priority_class: str | None) -> Json:
    """It passes the restricted Pod Security Standard, and is gone the moment that it is preempted."""
    program = {"image": headroom.image} if headroom.image else {"image": "busybox:1.37", "command": ["sleep", "inf"]}
    restricted = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}, "readOnlyRootFilesystem": True}
    # Extended resources must have limits, and so must all under a quota on limits.
    resources = {"requests": shape.requests, "limits": shape.requests}
    return {
        **shape.placement,
        **({"priorityClassName": priority_class} if priority_class else {}),
        "terminationGracePeriodSeconds": 0,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {"runAsNonRoot": True, "runAsUser": _NOBODY, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [{"name": "placeholder", **program, "resources": resources, "securityContext": restricted}],
    }
