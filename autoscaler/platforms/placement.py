"""Reads the pod that a target's next server would have, and the rules by which that is placed on a node."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from autoscaler.platforms.adapter import Json
from autoscaler.platforms.templates import labels_in, part
from crds.base import digest_of
from crds.fields.retire import LabelSelector
from policies.pools.placement import AntiAffinity, HostPort, Placement
from policies.targets import SetTarget, Target

HOSTNAME = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
# What Agones's chart gives its sidecar, and the labels that Agones gives every pod.
_AGONES_SIDECAR = {"resources": {"requests": {"cpu": "30m"}}}
_AGONES_LABELS = {"agones.dev/role": "gameserver", "agones.dev/gameserver": ""}
# The API server gives these to every pod. Left out, a template and its pods compare equal.
_DEFAULT_TOLERATIONS = "node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"
_TERM_FIELDS = "labelSelector", "topologyKey", "namespaces", "namespaceSelector"


def objects_in(holder: object, *path: str) -> list[Json]:
    """Returns the objects in the list at a path of keys."""
    found = part(holder, *path)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def pod_in_template(target: Target) -> Json | None:
    """Returns a new server's pod, with only its fixed host ports, or None on a platform whose template is not kept."""
    if isinstance(target, SetTarget) and target.spec.server_kind == "Pod":
        return {"metadata": {"labels": target.server_labels()}, "spec": dict(target.spec.template.spec)}
    server = target.spec.template.spec if isinstance(target, SetTarget) else part(target.whole_template, "spec")
    spec = part(server, "template", "spec")
    if not isinstance(spec, dict):
        return None
    sidecar = _AGONES_SIDECAR | {"ports": list(_fixed_agones_ports(server))}
    labels = labels_in(server, "template", "metadata") | _AGONES_LABELS
    return {"metadata": {"labels": labels}, "spec": spec | {"containers": [*objects_in(spec, "containers"), sidecar]}}


def _fixed_agones_ports(server: object) -> Iterator[Json]:
    for port in objects_in(server, "ports"):
        if port.get("portPolicy") in ("Static", "None"):
            host_port = port.get("hostPort") if port["portPolicy"] == "Static" else None
            protocol = port.get("protocol") or "UDP"
            protocols = ("TCP", "UDP") if protocol == "TCPUDP" else (protocol,)
            for name in protocols:
                yield {"containerPort": port.get("containerPort"), "hostPort": host_port, "protocol": name}


def host_ports_of(spec: object) -> frozenset[HostPort]:
    sidecars = [container for container in objects_in(spec, "initContainers") if is_sidecar(container)]
    found = set()
    for container in (*objects_in(spec, "containers"), *sidecars):
        for port in objects_in(container, "ports"):
            number = port.get("hostPort") or (part(spec, "hostNetwork") and port.get("containerPort"))
            if number and isinstance(number, int):
                found.add(HostPort(number, str(port.get("protocol") or "TCP")))
    return frozenset(found)


def is_sidecar(init_container: Json) -> bool:
    return init_container.get("restartPolicy") == "Always"


def own_tolerations(spec: object) -> list[Json]:
    return [item for item in objects_in(spec, "tolerations") if item.get("key") not in _DEFAULT_TOLERATIONS]


def placement_in_template(target: Target) -> Placement:
    pod = pod_in_template(target)
    return placement_of(pod) if pod else Placement()


def placement_of(pod: Json) -> Placement:
    spec = pod["spec"]
    selector = spec.get("nodeSelector")
    node_rules: list[Any] = list(selector.items()) if isinstance(selector, dict) else []
    node_rules += [part(spec, "affinity", kind, REQUIRED) for kind in ("nodeAffinity", "podAffinity")]
    obstacle = _obstacle(spec)
    try:
        anti_affinity = tuple(map(_anti_affinity, _anti_affinity_terms(spec)))
    except ValidationError:
        anti_affinity = ()
        obstacle = "have an anti-affinity whose labelSelector can't be read"
    return Placement(
        labels=frozenset(labels_in(pod, "metadata").items()),
        host_ports=host_ports_of(spec),
        anti_affinity=anti_affinity,
        node_rules=frozenset(_as_text(rule) for rule in node_rules if rule),
        tolerations=frozenset(map(_as_text, own_tolerations(spec))),
        obstacle=obstacle,
    )


def _as_text(value: object) -> str:
    return json.dumps(value, sort_keys=True, default=str)


def _anti_affinity_terms(spec: Json) -> list[Json]:
    """Returns the required terms, without those that have no selector and so select no pod."""
    terms = objects_in(spec, "affinity", "podAntiAffinity", REQUIRED)
    return [term for term in terms if term.get("labelSelector") is not None]


def _anti_affinity(written: Json) -> AntiAffinity:
    term = {name: written[name] for name in _TERM_FIELDS if name in written}
    return AntiAffinity(digest_of(term), LabelSelector.model_validate(term["labelSelector"]), term)


def _obstacle(spec: Json) -> str:
    """Says why such a pod can't take a placeholder's room, or returns "".

    Preemption frees one node, and only of what a placeholder can take. These rules ask for more than that.
    """
    if spec.get("nodeName"):
        return "name their node, and so preempt nothing"
    if spec.get("resourceClaims"):
        return "claim devices through resourceClaims"
    for term in _anti_affinity_terms(spec):
        if term.get("topologyKey") != HOSTNAME:
            return f"have a required anti-affinity over {term.get('topologyKey')}, which is more than a node"
    for constraint in objects_in(spec, "topologySpreadConstraints"):
        if constraint.get("whenUnsatisfiable") != "ScheduleAnyway":
            return f"must be spread over {constraint.get('topologyKey')}; whenUnsatisfiable: ScheduleAnyway lifts that"
    return ""
