"""Small manifests of the platforms other than Agones."""

from tests.support.manifests import POD, autoscaler, game_set

DRAINING = "fleetscale.dev/draining"
PLAYERS = "counters.fleetscale.dev/players"
STATE = "fleetscale.dev/state"
POD_COST = "controller.kubernetes.io/pod-deletion-cost"
CARRIER_COST = "carrier.ocgi.dev/gs-deletion-cost"
EMPTY = {"annotations": {PLAYERS: "0/10"}}
IN_USE = {"label": "match"}


def _object(api_version, kind, name="game", **parts):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}} | parts


def scaling(target, policy, **spec):
    """An autoscaler for this manifest."""
    ref = {"apiVersion": target["apiVersion"], "kind": target["kind"], "name": target["metadata"]["name"]}
    carrier = {"inUse": IN_USE} if target["apiVersion"].startswith("carrier") else {}
    return autoscaler(policy, scaleTargetRef=ref, **carrier | spec)


def deployment(replicas, **spec):
    template = POD | {"metadata": EMPTY | {"labels": {"app": "game"}}}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": "game"}}, "template": template} | spec
    return _object("apps/v1", "Deployment", spec=spec)


def clone_set(replicas, **spec):
    return deployment(replicas, **spec) | {"apiVersion": "apps.kruise.io/v1alpha1", "kind": "CloneSet"}


def pod_template(image="game:1", **spec):
    return {"metadata": EMPTY, "spec": {"containers": [{"name": "game", "image": image}]} | spec}


def pod_set(replicas=None, *, image="game:1", **spec):
    manifest = game_set(replicas, serverKind="Pod", **spec)
    manifest["spec"]["template"] = pod_template(image)
    return manifest


def pod_status(ready=True, phase="Running"):
    return {"phase": phase, "conditions": [{"type": "Ready", "status": str(ready)}]}


def pod(name, state=None, node="n1", *, of="Deployment", revision="abc", labels=None, annotations=None, **status):
    api_version, kind, owner, own_labels = {
        "Deployment": ("apps/v1", "ReplicaSet", f"game-{revision}", {"pod-template-hash": revision}),
        "CloneSet": ("apps.kruise.io/v1alpha1", "CloneSet", "game", {}),
        "GameServerSet": ("fleetscale.dev/v1", "GameServerSet", "game", {"fleetscale.dev/gameserverset": "game"}),
    }[of]
    manifest = _object("v1", "Pod", name, spec=POD["spec"] | {"nodeName": node}, status=pod_status(**status))
    manifest["metadata"] |= {
        "labels": {"app": "game"} | own_labels | ({STATE: state} if state else {}) | (labels or {}),
        "annotations": EMPTY["annotations"] | (annotations or {}),
        "ownerReferences": [{"apiVersion": api_version, "kind": kind, "name": owner, "uid": "u", "controller": True}],
    }
    return manifest


def kruise_set(replicas, **spec):
    spec = {"replicas": replicas, "gameServerTemplate": POD | {"metadata": EMPTY}} | spec
    return _object("game.kruise.io/v1alpha1", "GameServerSet", spec=spec)


def kruise_server(ordinal, ops_state="None", node="n1", *, priority=0, state="Ready", players="0/10"):
    spec = {"opsState": ops_state, "deletionPriority": priority}
    manifest = _object(
        "game.kruise.io/v1alpha1", "GameServer", f"game-{ordinal}", spec=spec, status={"currentState": state}
    )
    labels = {"game.kruise.io/owner-gss": "game", "game.kruise.io/node-name": node}
    manifest["metadata"] |= {"labels": labels, "annotations": {PLAYERS: players}}
    return manifest


def squad(replicas, kind="Squad", **spec):
    # Carrier's controller panics on a pod with one container.
    containers = [{"name": name, "image": "game:1"} for name in ("server", "sdk")]
    template = {
        "metadata": EMPTY,
        "spec": {"template": {"spec": {"containers": containers}}, "deletableGates": ["empty"]},
    }
    return _object("carrier.ocgi.dev/v1alpha1", kind, spec={"replicas": replicas, "template": template} | spec)


def carrier_server(name, state="Running", node="n1", *, of="Squad", in_use=False, cost=None, conditions=None, **spec):
    if spec.pop("draining", False):
        spec["constraints"] = [{"type": "NotInService", "effective": True}]
    status = {
        "state": state,
        "nodeName": node,
        "conditions": [{"type": kind, "status": value} for kind, value in (conditions or {}).items()],
    }
    spec = {"template": POD, "deletableGates": ["empty"]} | spec
    manifest = _object("carrier.ocgi.dev/v1alpha1", "GameServer", name, spec=spec, status=status)
    owners = {"squad": "game", "gameserverset": "game-abc"} if of == "Squad" else {"gameserverset": "game"}
    manifest["metadata"] |= {
        "labels": {f"carrier.ocgi.dev/{k}": v for k, v in owners.items()} | ({"match": "m1"} if in_use else {}),
        "annotations": EMPTY["annotations"] | ({} if cost is None else {CARRIER_COST: cost}),
    }
    return manifest
