"""Says what is wrong once a run has gone quiet: a size, a status that is not true, or something left behind."""

import time
from collections import Counter

from autoscaler.kube.resources import AUTOSCALERS, DEMANDS, PODS, POOLS, SETS, Resource
from autoscaler.platforms.fleet_sets import is_for_old_servers
from autoscaler.sandbox.agones_stand_in import FLEETS, state_of
from autoscaler.sandbox.stand_in import is_terminating, name_of
from crds.fleetdemand import FleetDemandSpec
from crds.labels import POOL_LABEL
from tests.chaos.mixed.cluster import condition_of, in_use, labels_of
from tests.support.cordons import cordon_of, image_of, traces_on
from tests.support.stand_ins.fleet_stand_in import FLEET_SETS
from tests.support.stand_ins.workload_stand_in import controller_of

_GOOD = {
    SETS: {"AbleToCreate": "True", "Released": "True"},
    AUTOSCALERS: {"AbleToScale": "True", "Conflict": "False", "Degraded": "False"},
    POOLS: {"Active": "True", "Short": "False", "HeadroomReady": "True"},
}


async def unrest(space, cluster, games):
    """Returns a sentence for each thing that is not as it should be at rest."""
    placeholders = await space.client.items(PODS.path(space.name), selector=POOL_LABEL)
    return [
        *(f"{game.title}: {wrong}" for game in games for wrong in _wrong_servers(game)),
        *_false_counts(cluster),
        *_false_autoscalers(cluster),
        *_lingering_demand(cluster),
        *_false_pool(cluster, placeholders),
        *_bad_conditions(cluster),
        *_traces_of_moves(cluster),
    ]


async def left_behind(space):
    """Names every object in the namespace, of any kind that the API server has, but for Events."""
    groups = (await space.client.get("/apis"))["groups"]
    found = []
    for version in ["v1", *(group["preferredVersion"]["groupVersion"] for group in groups)]:
        for kind in (await space.client.get("/api/v1" if version == "v1" else f"/apis/{version}"))["resources"]:
            if kind["namespaced"] and "list" in kind["verbs"] and kind["name"] != "events":
                objects = await space.client.items(Resource(version, kind["name"]).path(space.name))
                found += [f"{kind['kind']} {name_of(body)} is left behind" for body in objects]
    return found


def _wrong_servers(game):
    """A game has one owner, with its buffer of the latest image. Only a match may be older, or belong to nobody."""
    owners = list(map(game.seen, game.targets))
    if None in owners:
        yield "its Fleet or its set is missing"
        return
    owned = [server for owner in owners for server in game.cluster.servers_of(owner)]
    matches = len(in_use(owned))
    for owner in owners:
        spare = max(0, min(game.buffer, game.maximum - matches))
        sizes = len(owned) - matches, len(game.open_servers())
        if sizes != (spare, spare) or owner["spec"].get("replicas") not in _right_replicas(game, matches):
            yield (
                f"{owner['spec'].get('replicas')} replicas, {sizes[0]} idle servers and {sizes[1]} open ones, for "
                f"{matches} matches, a buffer of {game.buffer} and a maximum of {game.maximum}"
            )
    images = [image_of(owner["spec"]["template"]) for owner in owners]
    for server in game.servers():
        if state_of(server) == "Allocated":
            continue
        if server not in owned:
            yield f"{name_of(server)} is idle, and has the controller {controller_of(server).get('name')}"
        elif image_of(server) not in images:
            yield f"{name_of(server)} is idle on {image_of(server)}, and not on {images[0]}"
        elif traces_on(server):
            yield f"{name_of(server)} is idle, and has the traces of a cordon ({cordon_of(server)})"


def _right_replicas(game, matches):
    """With more matches than the maximum, either figure does, since no match is removed."""
    size = min(matches + game.buffer, game.maximum)
    return size, max(size, matches)


def _differences(title, status, truth):
    for key, value in truth.items():
        if status.get(key, 0) != value:
            yield f"{title} has {key} {status.get(key)} in its status, and really {value}"


def _false_counts(cluster):
    for resource in (SETS, FLEETS, FLEET_SETS):
        for name, owner in cluster.objects(resource).items():
            states = Counter(map(state_of, cluster.servers_of(owner, broken_too=True)))
            truth = {"replicas": states.total(), "readyReplicas": states["Ready"]}
            truth["allocatedReplicas"] = states["Allocated"]
            yield from _differences(f"{resource} {name}", owner.get("status", {}), truth)


def _servers_under(cluster, autoscaler):
    reference = autoscaler["spec"]["scaleTargetRef"]
    target = cluster.objects(FLEETS if reference["kind"] == "Fleet" else SETS).get(reference["name"])
    return cluster.servers_of(target) if target else []


def _false_autoscalers(cluster):
    for name, autoscaler in cluster.objects(AUTOSCALERS).items():
        truth = {"currentReplicas": len(_servers_under(cluster, autoscaler))}
        yield from _differences(f"autoscaler {name}", autoscaler.get("status", {}), truth)
        if condition_of(autoscaler, "Starved").get("status") == "True":
            yield f"autoscaler {name} says that it is starved"


def _lingering_demand(cluster):
    """Nobody waits at rest. A gateway that was killed may have left a report that says so, which has to lapse."""
    for name, demand in cluster.objects(DEMANDS).items():
        spec = FleetDemandSpec.model_validate(demand["spec"])
        if spec.waiting and spec.lapses_at > time.time():
            yield f"FleetDemand {name} says that {spec.waiting} wait"
    for name, autoscaler in cluster.objects(AUTOSCALERS).items():
        if waiting := autoscaler.get("status", {}).get("waiting"):
            yield f"autoscaler {name} says that {waiting} wait"


def _false_pool(cluster, placeholders):
    autoscalers = cluster.objects(AUTOSCALERS).values()
    servers = [server for autoscaler in autoscalers for server in _servers_under(cluster, autoscaler)]
    for name, pool in cluster.objects(POOLS).items():
        truth = {"autoscalers": len(autoscalers), "servers": len(servers), "inUse": len(in_use(servers))}
        truth["headroomReady"] = len(placeholders)
        yield from _differences(f"pool {name}", pool.get("status", {}), truth)
        if autoscalers and len(placeholders) != pool["spec"]["headroom"]["servers"]:
            yield f"pool {name} has {len(placeholders)} placeholders"


def _bad_conditions(cluster):
    for resource, good in _GOOD.items():
        if resource == POOLS and not cluster.objects(AUTOSCALERS):
            continue
        for name, body in cluster.objects(resource).items():
            for kind, status in (good | ({"Adopted": "True"} if "adoptFrom" in body["spec"] else {})).items():
                condition = condition_of(body, kind)
                if condition.get("status") != status:
                    yield f"{resource} {name} has {kind} {condition.get('reason')}: {condition.get('message')}"


def _lacks_overflow(fleet_set, fleet):
    """Only the set with the Fleet's image counts. The others go once they are empty."""
    ours, theirs = fleet_set["spec"], fleet["spec"]
    is_active = image_of(ours["template"]) == image_of(theirs["template"]) and not is_for_old_servers(fleet_set)
    return is_active and ours.get("allocationOverflow") != theirs.get("allocationOverflow")


def _traces_of_moves(cluster):
    """What is Agones's has one owner, and nothing of ours on it."""
    for name, body in cluster.objects(FLEET_SETS).items():
        metadata = body["metadata"]
        keys = [*labels_of(body), *metadata.get("annotations", ()), *metadata.get("finalizers", ())]
        ours = [key for key in keys if key.startswith("fleetscale.dev/")]
        fleet = cluster.objects(FLEETS).get(controller_of(body).get("name"))
        if ours or is_terminating(body) or len(metadata.get("ownerReferences", ())) != 1 or not fleet:
            yield f"Agones's set {name} is not simply its Fleet's: {ours} {metadata.get('ownerReferences')}"
        elif _lacks_overflow(body, fleet):
            yield f"Agones's set {name} lacks its Fleet's allocationOverflow"
        for server in cluster.servers_of(body):
            if len(server["metadata"]["ownerReferences"]) != 1:
                yield f"{name_of(server)} is a Fleet's, and has a second owner"
