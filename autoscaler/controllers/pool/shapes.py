"""Works out the room that one of a target's servers takes, and the placeholder that takes as much."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import NamedTuple

from autoscaler.kube.client import Json
from autoscaler.kube.quantities import quantity
from autoscaler.platforms.placement import HOSTNAME, REQUIRED, is_sidecar, objects_in, own_tolerations, placement_of
from autoscaler.platforms.templates import part
from crds.fleetpool import Headroom
from policies.pools.placement import AntiAffinity, Placement

_NODE_FIELDS = "nodeSelector", "runtimeClassName", "schedulerName", "os"
_DEFAULT_SCHEDULER = "default-scheduler"
# Kubernetes's pause image, as k3s and RKE2 pull it. It is built for Linux and Windows, and its user is not root.
_IMAGE = "rancher/mirrored-pause:3.10.2"
_RESTRICTED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}, "readOnlyRootFilesystem": True}
Amounts = dict[str, Decimal]


class Shape(NamedTuple):
    # A pod's spec with only what says how much it takes: the resources of the pod and of each container.
    size: Json
    # The fields of a pod's spec that say which nodes suit it.
    node_fields: Json
    placement: Placement
    # That of the servers.
    priority_class: str


def shape_of(pod: Json) -> Shape:
    spec = pod["spec"]
    return Shape(_size(spec), _node_fields(spec), placement_of(pod), str(spec.get("priorityClassName") or ""))


def _node_fields(spec: Json) -> Json:
    fields = {name: spec[name] for name in _NODE_FIELDS if spec.get(name) and spec[name] != _DEFAULT_SCHEDULER}
    if tolerations := own_tolerations(spec):
        fields["tolerations"] = tolerations
    affinity = {}
    if node_affinity := part(spec, "affinity", "nodeAffinity"):
        affinity["nodeAffinity"] = node_affinity
    # A preference for other game servers is left out: it would fill the very gaps that they are packed into.
    if required := part(spec, "affinity", "podAffinity", REQUIRED):
        affinity["podAffinity"] = {REQUIRED: required}
    return fields | {"affinity": affinity} if affinity else fields


def _size(spec: Json) -> Json:
    """Keeps each container's requests and limits, so that a quota or a LimitRange treats the two pods alike."""
    containers = [_resources_of(container) for container in objects_in(spec, "containers")]
    init_containers = objects_in(spec, "initContainers")
    sidecars = [_resources_of(container) for container in init_containers if is_sidecar(container)]
    size: Json = {"containers": sorted([*containers, *sidecars], key=str)}
    if any(pod_total(size, kind) != pod_total(spec, kind) for kind in ("requests", "limits")):
        # An init container needs more than the running pod does.
        size["containers"] = containers
        size["initContainers"] = [
            _resources_of(container) | ({"restartPolicy": "Always"} if is_sidecar(container) else {})
            for container in init_containers
        ]
    if part(spec, "resources"):
        size["resources"] = spec["resources"]
    return size


def _resources_of(container: Json) -> Json:
    resources = {}
    for kind in ("requests", "limits"):
        if amounts := _container_amounts(container, kind):
            resources[kind] = {name: _written(amount) for name, amount in sorted(amounts.items())}
    return {"resources": resources}


def pod_total(spec: Json, kind: str) -> Amounts:
    """Adds up the containers' "requests" or "limits" as the scheduler and quotas do.

    Sidecars run beside the containers, and each other init container runs before them.
    """
    sidecars: Amounts = {}
    peaks = []
    for container in objects_in(spec, "initContainers"):
        peaks.append(_sum([sidecars, _container_amounts(container, kind)]))
        if is_sidecar(container):
            sidecars = peaks[-1]
    running = [_container_amounts(container, kind) for container in objects_in(spec, "containers")]
    peaks.append(_sum([sidecars, *running]))
    names = {name for peak in peaks for name in peak}
    return {name: max(peak.get(name, Decimal()) for peak in peaks) for name in names}


def _container_amounts(container: Json, kind: str) -> Amounts:
    """A limit with no request is the request too."""
    return _amounts(part(container, "resources", "limits")) | _amounts(part(container, "resources", kind))


def _amounts(written: object) -> Amounts:
    if not isinstance(written, dict):
        return {}
    amounts = {name: quantity(text) for name, text in written.items()}
    return {name: amount for name, amount in amounts.items() if amount is not None and amount.is_finite()}


def _sum(parts: Iterable[Amounts]) -> Amounts:
    total: Amounts = {}
    for amounts in parts:
        total |= {name: total.get(name, Decimal()) + amount for name, amount in amounts.items()}
    return total


def _written(amount: Decimal) -> str:
    """Writes an amount as a quantity: whole if it is, and otherwise in whole thousandths."""
    if amount == int(amount):
        return str(int(amount))
    return f"{int(amount * 1000)}m"


def stand_in_labels(rules: Iterable[AntiAffinity]) -> dict[str, str]:
    """Returns the labels of a placeholder whose servers these rules select. It can't have the servers' own labels."""
    return {f"fleetscale.dev/avoided-{rule.digest}": "true" for rule in rules}


def placeholder_spec(shape: Shape, headroom: Headroom, priority_class: str | None) -> Json:
    """Returns the spec of a pod that takes as much room as a server, and is gone the moment that it is preempted.

    Host ports aside, it passes the restricted Pod Security Standard.
    It names no user, since OpenShift accepts only the one that it picks itself.
    """
    spec: Json = {
        **shape.node_fields,
        **shape.size,
        **({"priorityClassName": priority_class} if priority_class else {}),
        "terminationGracePeriodSeconds": 0,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {"runAsNonRoot": True},
    }
    sizes: list[Json] = shape.size["containers"] or [{}]
    spec["containers"] = [
        _container(f"placeholder-{index}", size, headroom, waits=True) for index, size in enumerate(sizes)
    ]
    if "initContainers" in spec:
        spec["initContainers"] = [
            _container(f"init-{index}", size, headroom, waits=is_sidecar(size))
            for index, size in enumerate(spec["initContainers"])
        ]
    # The API server refuses these settings in a pod that says it is for Windows.
    if part(spec, "os", "name") != "windows":
        spec["securityContext"]["seccompProfile"] = {"type": "RuntimeDefault"}
        for container in (*spec["containers"], *spec.get("initContainers", ())):
            container["securityContext"] = _RESTRICTED
    if ports := sorted(shape.placement.host_ports):
        spec["containers"][0]["ports"] = [
            {"containerPort": port.number, "hostPort": port.number, "protocol": port.protocol} for port in ports
        ]
    if terms := _anti_affinity_terms(shape.placement):
        spec["affinity"] = spec.get("affinity", {}) | {"podAntiAffinity": {REQUIRED: terms}}
    return spec


def _container(name: str, size: Json, headroom: Headroom, *, waits: bool) -> Json:
    container = {"name": name, "image": headroom.image or _IMAGE, **size}
    if not (waits or headroom.image):
        container["args"] = ["-v"]  # pause prints its version and exits.
    return container


def _anti_affinity_terms(placement: Placement) -> list[Mapping[str, object]]:
    """A CapacityBuffer's pod avoids the pods that its server would, and the buffers' pods that stand for those."""
    terms: list[Mapping[str, object]] = []
    for rule in placement.anti_affinity:
        terms.append(rule.term)
        terms.append({"labelSelector": {"matchLabels": stand_in_labels([rule])}, "topologyKey": HOSTNAME})
    return terms
