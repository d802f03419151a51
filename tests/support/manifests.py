"""Small manifests, for tests and benchmarks."""

from crds.fleetdemand import to_micro_timestamp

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


SET_REF = {"apiVersion": "fleetscale.dev/v1", "kind": "GameServerSet", "name": "game"}


def template(image="game:1", capacity=None):
    return {"spec": {"template": {"spec": {"containers": [{"name": "game", "image": image}]}}} | slots(0, capacity)}


def game_set(replicas=None, name="game", *, image="game:1", capacity=None, **spec):
    manifest = fleet(replicas, name, **spec) | {"apiVersion": "fleetscale.dev/v1", "kind": "GameServerSet"}
    manifest["spec"]["template"] = template(image, capacity)
    return manifest


def set_autoscaler(policy, **spec):
    return autoscaler(policy, scaleTargetRef=SET_REF, **spec)


def child(name, state="Ready", node="n1", *, revision=None, labels=None, steer=None, **settings):
    """`steer` holds annotations, by their names under fleetscale.dev/."""
    ours = {"fleetscale.dev/gameserverset": "game"} | ({"fleetscale.dev/revision": revision} if revision else {})
    annotations = {f"fleetscale.dev/{key}": value for key, value in (steer or {}).items()} | settings.pop(
        "annotations", {}
    )
    return server(name, state, node, labels=ours | (labels or {}), annotations=annotations, **settings)


def children(number, state="Ready", node="n1", *, revision=None, **settings):
    prefix = f"{revision or 'game'}-{state.lower()}-{node}"
    return [child(f"{prefix}-{index:03}", state, node, revision=revision, **settings) for index in range(number)]


def node(name, **spec):
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": spec}


def webhook(url="http://127.0.0.1:1/scale", **settings):
    return {"type": "Webhook", "webhook": {"url": url} | settings}


def prometheus(query, url="http://127.0.0.1:1", **settings):
    block = {"url": url, "query": query, "targetPerServer": 4, "maxReplicas": 1000}
    return {"type": "Prometheus", "prometheus": block | settings}


def wasm(url, **settings):
    return {"type": "Wasm", "wasm": {"from": {"url": {"url": url}}} | settings}


def schedule(policy, cron="", duration="", zone="", **settings):
    period = {"startCron": cron, "duration": duration, "timezone": zone}
    return {"type": "Schedule", "schedule": {"activePeriod": period, "policy": policy} | settings}


def chain(**entries):
    return {"type": "Chain", "chain": [{"id": name} | entry for name, entry in entries.items()]}


def largest(**entries):
    return {"type": "Max", "max": chain(**entries)["chain"]}


def adaptive(**settings):
    return {"type": "Adaptive", "adaptive": {"maxReplicas": 1000} | settings}


def pool(name="eu", *, namespace=None, **spec):
    """By default it selects every autoscaler of its namespace."""
    header = {"apiVersion": "fleetscale.dev/v1", "kind": "FleetPool", "metadata": _metadata(name, namespace)}
    return header | {"spec": {"selector": {}} | spec}


def demand(name="line", autoscaler="scaler", *, at=None, namespace=None, **spec):
    """`at` is its renewTime, in seconds since 1970."""
    header = {"apiVersion": "fleetscale.dev/v1", "kind": "FleetDemand", "metadata": _metadata(name, namespace)}
    renewal = {} if at is None else {"renewTime": to_micro_timestamp(at)}
    return header | {"spec": {"autoscaler": autoscaler} | renewal | spec}


def versioned(image, version):
    return template(image) | {"metadata": {"labels": {"version": version}}}
