"""A STAND-IN for Agones's Fleet, GameServerSet and overflow controllers, for tests of who owns a server.

It keeps the habits of the originals that make a move hard:

- A set's servers are those with its label *and* with its uid as their controller. A Fleet's sets likewise.
- A set is looked at again only when its `replicas` changes, or when a server that it controls *now* changes. So it
  goes on counting a server that was taken from it.
- A Fleet deletes any set of another template whose status counts no server, whatever the set owns by then.
- Overflow is marked by the set's status. If that counts more matches than there are, Agones's process ends. Here that
  is noted in `panics`.

It has no admission webhooks, makes no pods, and leaves counters and lists out of the status of sets and Fleets.
Deleting what has lost its owner is left to the real garbage collector.
"""

import asyncio
from collections import Counter

from autoscaler.kube.resources import NODES, ApiError, ClusterError, Resource
from autoscaler.sandbox.agones_stand_in import FLEET_LABEL, FLEETS, GAMESERVERS, AgonesStandIn, removal_order, state_of
from autoscaler.sandbox.definitions import create_crds, minimal_crd
from autoscaler.sandbox.stand_in import all_of, is_terminating, name_of
from tests.support.stand_ins.fleet_rollout import SetCounts, roll

FLEET_SETS = Resource("agones.dev/v1", "gameserversets")
SET_LABEL = "agones.dev/gameserverset"
# Keys the work of the overflow controller, which has a queue of its own.
_OVERFLOW = Resource("agones.dev/v1", "overflow")
_COUNTS = ("replicas", "readyReplicas", "reservedReplicas", "allocatedReplicas")
_MAX_BATCH = 64


async def install_fleet_sets(client):
    """Adds a minimal CRD for Agones's GameServerSets, unless there is one."""
    scale = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
    try:
        await create_crds(client, [minimal_crd("agones.dev", "GameServerSet", {"status": {}, "scale": scale})])
    except ApiError as error:
        if error.status != 409:
            raise


def _controller(body):
    return next((owner for owner in body["metadata"].get("ownerReferences", ()) if owner.get("controller")), {})


def _controlled(owner, label, candidates):
    return [
        body
        for body in candidates.values()
        if body["metadata"].get("labels", {}).get(label) == name_of(owner)
        and _controller(body).get("uid") == owner["metadata"]["uid"]
    ]


def _child(owner, kind, labels, spec):
    """A new object from the owner's template."""
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name_of(owner)}
    reference |= {"uid": owner["metadata"]["uid"], "controller": True, "blockOwnerDeletion": True}
    given = owner["spec"]["template"].get("metadata") or {}
    metadata = {
        "generateName": f"{name_of(owner)}-",
        "labels": given.get("labels", {}) | labels,
        "annotations": given.get("annotations", {}),
        "ownerReferences": [reference],
    }
    return {"apiVersion": "agones.dev/v1", "kind": kind, "metadata": metadata, "spec": spec}


def _without_empties(value):
    """Agones compares templates as Go values, in which an empty field equals a missing one."""
    if isinstance(value, list):
        return [_without_empties(item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {key: _without_empties(field) for key, field in value.items()}
    return {key: field for key, field in fields.items() if field}


def _is_leaving(server):
    return is_terminating(server) or state_of(server) == "Shutdown"


def _has_marks(server, marks):
    metadata = server["metadata"]
    return all(marks.get(part, {}).items() <= metadata.get(part, {}).items() for part in ("labels", "annotations"))


class FleetStandIn(AgonesStandIn):
    """Serves one namespace. These can be changed, beside those of any `StandIn`:

    `queue_seconds` is how long a Fleet or an overflow waits for its turn, and `resync_seconds` how often everything is
    looked at without a cause. Both default to Agones's.
    """

    watched = (FLEETS, FLEET_SETS, GAMESERVERS, NODES)
    queue_seconds = 0.2
    resync_seconds = 30

    def __init__(self, client, namespace, **settings):
        super().__init__(client, namespace, **settings)
        self.panics = []
        # Each set and server as it was last seen, by resource and name.
        self._last_seen = {}

    async def run(self):
        await asyncio.gather(super().run(), self._resync())

    async def _resync(self):
        while True:
            await asyncio.sleep(self.resync_seconds)
            for resource in (FLEETS, FLEET_SETS, GAMESERVERS):
                for name in list(self.cached(resource)):
                    self._changed(resource, name)

    def work_for(self, resource, name):
        if resource == NODES:
            return []
        if resource == FLEETS:
            return [(FLEETS, name)]
        new = self.cached(resource).get(name)
        old = self._last_seen.pop((resource, name), None)
        if new:
            self._last_seen[resource, name] = new
        return self._work_for_set(old, new) if resource == FLEET_SETS else self._work_for_server(name, old, new)

    def _work_for_server(self, name, old, new):
        work = [(GAMESERVERS, name)]
        owner = _controller(new or old) if new or old else {}
        if owner and not (old and new and is_terminating(new)):
            work.append((FLEET_SETS, owner["name"]))  # Agones does not look at the owner's kind either.
        return work

    def _work_for_set(self, old, new):
        if not new:
            return []
        work = []
        counts = SetCounts.of(new)
        if not old or old["metadata"]["uid"] != new["metadata"]["uid"] or SetCounts.of(old).wanted != counts.wanted:
            work.append((FLEET_SETS, name_of(new)))
        if _controller(new) and not is_terminating(new):
            work.append((FLEETS, _controller(new)["name"]))
        if old and _without_empties(new["spec"].get("allocationOverflow")) and counts.allocated > counts.wanted:
            work.append((_OVERFLOW, name_of(new)))
        return work

    async def reconcile(self, resource, name):
        if resource == GAMESERVERS:
            await super().reconcile(resource, name)
            return
        try:
            if resource == FLEET_SETS:
                await self._sync_set(name)
            else:
                await asyncio.sleep(self.queue_seconds)
                await (self._sync_fleet(name) if resource == FLEETS else self._mark_overflow(name))
        except ApiError as error:
            raise ClusterError(str(error)) from error  # Agones tries again even after a write that was invalid.

    async def _sync_fleet(self, name):
        await self.catch_up(FLEET_SETS)
        fleet = self.cached(FLEETS).get(name)
        if not fleet or is_terminating(fleet):
            return
        sets = _controlled(fleet, FLEET_LABEL, self.cached(FLEET_SETS))
        template = _without_empties(fleet["spec"]["template"])
        current = [body for body in sets if _without_empties(body["spec"]["template"]) == template]
        active = min(current, key=lambda body: body["metadata"]["creationTimestamp"], default=None)
        old_sets = [body for body in sets if body is not active]
        active_counts = SetCounts.of(active) if active else SetCounts()
        old_counts = [SetCounts.of(body) for body in old_sets]
        roll(fleet, active_counts, old_counts)
        for body, counts in zip(old_sets, old_counts, strict=True):
            await self._scale(body, counts.wanted)
        for body, counts in zip(old_sets, old_counts, strict=True):
            if not (counts.replicas or counts.shutdown):
                await self.delete(FLEET_SETS, body, {"propagationPolicy": "Background"})
        if active:
            await self._scale(active, active_counts.wanted)
        else:
            await self._create_set(fleet, active_counts.wanted)
        await self._write_fleet_status(fleet)

    async def _scale(self, fleet_set, replicas):
        if replicas != SetCounts.of(fleet_set).wanted:
            await self.update(FLEET_SETS, fleet_set, {"spec": {"replicas": replicas}})

    async def _create_set(self, fleet, replicas):
        inherited = ("template", "scheduling", "allocationOverflow", "priorities")
        spec = {"replicas": replicas, "scheduling": "Packed"}
        spec |= {key: fleet["spec"][key] for key in inherited if key in fleet["spec"]}
        await self.create(FLEET_SETS, _child(fleet, "GameServerSet", {FLEET_LABEL: name_of(fleet)}, spec))

    async def _write_fleet_status(self, fleet):
        sets = _controlled(fleet, FLEET_LABEL, self.cached(FLEET_SETS))
        status = {key: sum(body.get("status", {}).get(key, 0) for body in sets) for key in _COUNTS}
        if not status.items() <= fleet.get("status", {}).items():
            await self.patch(FLEETS, fleet, {"status": status}, "status")

    async def _sync_set(self, name):
        await self.catch_up(GAMESERVERS)
        fleet_set = self.cached(FLEET_SETS).get(name)
        if not fleet_set:
            return
        servers = _controlled(fleet_set, SET_LABEL, self.cached(GAMESERVERS))
        live = [server for server in servers if not _is_leaving(server)]
        victims = [server for server in live if state_of(server) in ("Unhealthy", "Error")]
        surplus = len(live) - len(victims) - SetCounts.of(fleet_set).wanted
        if surplus > 0:
            idle = [each for each in live if state_of(each) not in ("Allocated", "Reserved", "Unhealthy", "Error")]
            victims += removal_order(fleet_set, idle, self.cached(GAMESERVERS).values())[:surplus]
        elif not is_terminating(fleet_set):
            labels = {SET_LABEL: name, FLEET_LABEL: fleet_set["metadata"].get("labels", {}).get(FLEET_LABEL, "")}
            new = _child(fleet_set, "GameServer", labels, fleet_set["spec"]["template"]["spec"])
            await all_of(self.create(GAMESERVERS, new) for _ in range(min(-surplus, _MAX_BATCH)))
        shutdown = {"status": {"state": "Shutdown"}}
        await all_of(self.update(GAMESERVERS, server, shutdown) for server in victims[:_MAX_BATCH])
        states = Counter(map(state_of, live))
        status = {f"{state.lower()}Replicas": states[state] for state in ("Ready", "Reserved", "Allocated")}
        status |= {"replicas": len(live), "shutdownReplicas": len(servers) - len(live)}
        if not status.items() <= fleet_set.get("status", {}).items():
            await self.update(FLEET_SETS, fleet_set, {"status": status}, "status")

    async def _mark_overflow(self, name):
        fleet_set = self.cached(FLEET_SETS).get(name)
        if not fleet_set or not (marks := fleet_set["spec"].get("allocationOverflow")):
            return
        counts = SetCounts.of(fleet_set)
        servers = _controlled(fleet_set, SET_LABEL, self.cached(GAMESERVERS))
        matches = [server for server in servers if state_of(server) == "Allocated"]
        unmarked = [server for server in matches if not _has_marks(server, marks)]
        missing = counts.allocated - counts.wanted - (len(matches) - len(unmarked))
        if missing > len(unmarked):
            self.panics.append(
                f"{name} counts {counts.allocated} matches for {counts.wanted} replicas, and has {len(matches)}"
            )
            return
        for server in removal_order(fleet_set, unmarked, self.cached(GAMESERVERS).values())[: max(0, missing)]:
            await self.update(GAMESERVERS, server, {"metadata": marks})
