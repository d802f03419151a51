"""Watches the run's namespace, directly and with no lag, and writes what happens there into the timeline."""

import asyncio
from functools import partial

from autoscaler.kube.resources import AUTOSCALERS, DEMANDS, POOLS, SETS
from autoscaler.sandbox.agones_stand_in import FLEET_LABEL, FLEETS, GAMESERVERS, state_of
from autoscaler.sandbox.stand_in import is_terminating
from autoscaler.sandbox.stand_in_cache import LaggingCache
from tests.chaos.ledger import MATCH, annotation, way_out
from tests.support.cordons import cordon_of, image_of
from tests.support.stand_ins.fleet_stand_in import FLEET_SETS
from tests.support.stand_ins.workload_stand_in import controller_of

_TITLES = {
    GAMESERVERS: "server",
    SETS: "set",
    FLEETS: "Fleet",
    FLEET_SETS: "Agones's set",
    AUTOSCALERS: "autoscaler",
    POOLS: "pool",
    DEMANDS: "demand",
}
OVERFLOW_LABEL = "example.com/overflow"


def labels_of(body):
    return body["metadata"].get("labels", {})


def condition_of(body, kind):
    """A condition of an object that may be None. It is empty unless the status is about the present spec."""
    status = (body or {}).get("status", {})
    if not body or status.get("observedGeneration") != body["metadata"]["generation"]:
        return {}
    return next((condition for condition in status.get("conditions", ()) if condition["type"] == kind), {})


def in_use(servers):
    return [server for server in servers if state_of(server) == "Allocated"]


class Cluster:
    def __init__(self, space, note):
        self._note = note
        self._caches = {
            resource: LaggingCache(space.client, resource.path(space.name), partial(self._changed, resource))
            for resource in _TITLES
        }
        self._told = {}
        self.servers = self.objects(GAMESERVERS)
        # Each of these is called with every new version of a server.
        self.server_handlers = []
        # Whether an autoscaler's status has ever counted a request that waits.
        self.has_seen_waiting = False

    async def run(self):
        await asyncio.gather(*(cache.run() for cache in self._caches.values()))

    def objects(self, resource):
        return self._caches[resource].objects

    def sets_of(self, fleet):
        uid = fleet["metadata"]["uid"]
        return [body for body in self.objects(FLEET_SETS).values() if controller_of(body).get("uid") == uid]

    def servers_of(self, owner, *, broken_too=False):
        """The live servers that a set of either kind controls, or that a Fleet does through its sets."""
        owners = self.sets_of(owner) if owner["kind"] == "Fleet" else [owner]
        uids = {body["metadata"]["uid"] for body in owners}
        staying = (None, "Unhealthy") if broken_too else (None,)
        owned = (server for server in self.servers.values() if controller_of(server).get("uid") in uids)
        return [server for server in owned if way_out(server) in staying]

    def _changed(self, resource, name):
        body = self.objects(resource).get(name)
        story = "gone"
        if body:
            words = _server_words(body) if resource == GAMESERVERS else _owner_words(body)
            story = ", ".join(filter(None, [*words, is_terminating(body) and "terminating"]))
        if story != self._told.get((resource, name)):
            self._told[resource, name] = story
            self._note(f"{_TITLES[resource]} {name}: {story}")
        if body and resource == AUTOSCALERS and body.get("status", {}).get("waiting"):
            self.has_seen_waiting = True
        if body and resource == GAMESERVERS:
            for handler in self.server_handlers:
                handler(body)


def _server_words(server):
    owners = server["metadata"].get("ownerReferences", ())
    match = annotation(server, MATCH)
    return [
        state_of(server),
        image_of(server),
        match and f"match {match}",
        cordon_of(server) and f"cordoned ({cordon_of(server)})",
        OVERFLOW_LABEL in labels_of(server) and "overflow",
        f"label {labels_of(server).get(FLEET_LABEL)}",
        "of " + " and ".join(f"{owner['kind']} {owner['name']}" for owner in owners),
    ]


def _owner_words(body):
    status = body.get("status", {})
    counts = [f"{key} {status[key]}" for key in ("replicas", "readyReplicas", "allocatedReplicas") if key in status]
    reasons = [condition["reason"] for condition in status.get("conditions", ())]
    waiting = body["spec"].get("waiting") or status.get("waiting")
    counts.append(waiting and f"{waiting} waiting")
    return ["replicas" in body["spec"] and f"wants {body['spec']['replicas']}", *counts, *reasons]
