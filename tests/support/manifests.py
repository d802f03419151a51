"""Small manifests, for tests and benchmarks."""

AGONES_KIND = "autoscaling.agones.dev/v1"
POD = {"spec": {"containers": [{"name": "game", "image": "game:1"}]}}


def buffer(size, **settings):
    return {"type": "Buffer", "buffer": {"bufferSize": size, "maxReplicas": 1000} | settings}


def counter(size, **settings):
    return {"type": "Counter", "counter": {"key": "players", "bufferSize": size, "maxCapacity": 1000} | settings}


def list_policy(size, **settings):
    return {"type": "List", "list": {"key": "players", "bufferSize": size, "maxCapacity": 1000} | settings}


def every(seconds):
    return {"fixedInterval": {"seconds": seconds}}


def _metadata(name, namespace):
    return {"name": name} | ({"namespace": namespace} if namespace else {})


def autoscaler(policy, name="scaler", *, namespace=None, api_version="fleetscale.dev/v1", **spec):
    target = {} if "scaleTargetRef" in spec else {"fleetName": "game"}
    return {
        "apiVersion": api_version,
        "kind": "FleetAutoscaler",
        "metadata": _metadata(name, namespace),
        "spec": target | {"policy": policy} | spec,
    }


def slots(count, capacity):
    """A counter and a list, both named "players", at the same count."""
    if capacity is None:
        return {}
    return {
        "counters": {"players": {"count": count, "capacity": capacity}},
        "lists": {"players": {"values": [f"p{index}" for index in range(count)], "capacity": capacity}},
    }


def fleet(replicas=None, name="game", *, namespace=None, capacity=None, status=None, **spec):
    template = {"spec": {"template": POD} | slots(0, capacity)}
    return {
        "apiVersion": "agones.dev/v1",
        "kind": "Fleet",
        "metadata": _metadata(name, namespace),
        "spec": {"template": template} | ({} if replicas is None else {"replicas": replicas}) | spec,
    } | ({} if status is None else {"status": status})


def server(name, state="Ready", node="n1", *, count=0, capacity=None, owner="game", labels=None, **metadata):
    labels = ({"agones.dev/fleet": owner} if owner else {}) | (labels or {})
    return {
        "apiVersion": "agones.dev/v1",
        "kind": "GameServer",
        "metadata": {"name": name, "labels": labels} | metadata,
        "spec": {"template": POD},
        "status": {"state": state, "nodeName": node} | slots(count, capacity),
    }


def servers(number, state="Ready", node="n1", **settings):
    return [server(f"{state.lower()}-{node}-{index:03}", state, node, **settings) for index in range(number)]
