"""This STAND-IN for Agones's controllers moves objects through Agones's states, and runs no game server.

It ranks servers by its own reading of Agones's rules, so that it can disagree with fleetscale's prediction.
A Fleet holds its servers directly: there are no GameServerSets, and so no rolling updates.
"""

import asyncio
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count

from autoscaler.kube.client import Client, Json
from autoscaler.kube.resources import NODES, ApiError, Resource
from autoscaler.sandbox.stand_in import QUICK, Key, Pace, StandIn, all_of, is_terminating, name_of
from crds.labels import OUR_SET_LABEL

FLEETS = Resource("agones.dev/v1", "fleets")
GAMESERVERS = Resource("agones.dev/v1", "gameservers")
FLEET_LABEL = "agones.dev/fleet"
# Agones finds a Fleet's servers by this label of their GameServerSet. Here, it has the name of the Fleet.
_SET_LABEL = "agones.dev/gameserverset"
_MAX_IN_ONE_PASS = 64
_BEFORE_READY = ("", "PortAllocation", "Creating", "Starting", "Scheduled", "RequestReady")


def state_of(server: Json) -> str:
    return str(server.get("status", {}).get("state", ""))


def never_ready(server: Json) -> bool:
    """Say whether the server has the image `never-ready`, which stands for one that can't be pulled."""
    containers = server["spec"]["template"]["spec"]["containers"]
    return any(container.get("image") == "never-ready" for container in containers)


async def update_status(client: Client, server: Json, status: Json) -> bool:
    """Write to a server's status, unless it has changed since it was read."""
    metadata = server["metadata"]
    patch = {"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": status}
    try:
        await client.patch(GAMESERVERS.path(metadata["namespace"], metadata["name"]), patch)
    except ApiError as error:
        if error.status not in (404, 409):
            raise
        return False
    return True


def _node_of(server: Json) -> str:
    return str(server.get("status", {}).get("nodeName") or "")


def _fleet_of(server: Json) -> str | None:
    """Return the Fleet that counts a server. One that a test has made by hand may have only the Fleet's label."""
    labels: dict[str, str] = server["metadata"].get("labels", {})
    if OUR_SET_LABEL in labels:
        return None
    return labels.get(_SET_LABEL) or labels.get(FLEET_LABEL)


def _is_live(server: Json) -> bool:
    return state_of(server) != "Shutdown" and not is_terminating(server)


def _room(server: Json, priority: Json) -> float:
    """Return the server's sort key under one of a Fleet's priorities. Without that counter or list, it comes last."""
    field = "counters" if priority["type"] == "Counter" else "lists"
    slots = (server.get("status", {}).get(field) or {}).get(priority["key"])
    if slots is None:
        return float("inf")
    room: int = slots.get("capacity", 0) - slots.get("count", len(slots.get("values") or ()))
    return -room if priority.get("order") == "Descending" else room


def removal_order(fleet: Json, candidates: list[Json], everyone: Iterable[Json]) -> list[Json]:
    """Sort the candidates for removal: a Packed Fleet starts on the emptiest node, a Distributed one by age."""
    working = Counter(_node_of(server) for server in everyone if state_of(server) in ("Ready", "Allocated"))

    def rank(server: Json) -> tuple[object, ...]:
        rooms = [_room(server, priority) for priority in fleet["spec"].get("priorities") or ()]
        if fleet["spec"].get("scheduling") == "Distributed":
            return rooms, server["metadata"]["creationTimestamp"], name_of(server)
        node = _node_of(server)
        load = working[node] if node else -1
        has_started = state_of(server) not in _BEFORE_READY
        return load, node, has_started, rooms, name_of(server)

    return sorted(candidates, key=rank)


def _new_server(fleet: Json) -> Json:
    template = fleet["spec"]["template"]
    own_labels = template.get("metadata", {}).get("labels", {})
    labels = own_labels | {FLEET_LABEL: name_of(fleet), _SET_LABEL: name_of(fleet)}
    return {
        "apiVersion": GAMESERVERS.api_version,
        "kind": "GameServer",
        "metadata": {"generateName": f"{name_of(fleet)}-", "labels": labels},
        "spec": template["spec"],
    }


def _fleet_status(live: list[Json]) -> Json:
    states = Counter(map(state_of, live))
    return {
        "readyReplicas": states["Ready"],
        "reservedReplicas": states["Reserved"],
        "allocatedReplicas": states["Allocated"],
        "replicas": len(live),
    }


class AgonesStandIn(StandIn):
    """Keeps each Fleet of one namespace at its size, starts servers, and deletes those that shut down."""

    watched: tuple[Resource, ...] = (FLEETS, GAMESERVERS, NODES)

    def __init__(
        self,
        client: Client,
        namespace: str,
        *,
        startup_seconds: float = 0.0,
        servers_per_node: int = 8,
        pace: Pace = QUICK,
    ) -> None:
        super().__init__(client, namespace, *self.watched, pace=pace)
        self._startup_seconds = startup_seconds
        self._servers_per_node = servers_per_node
        self._placed: dict[str, str] = {}

    def work_for(self, resource: Resource, name: str) -> Iterable[Key]:
        if resource == NODES:
            return ()
        return {(resource, name), *((FLEETS, fleet) for fleet in self.cached(FLEETS))}

    async def reconcile(self, resource: Resource, name: str) -> None:
        if resource == GAMESERVERS:
            await self._advance(name)
            return
        await self.catch_up(GAMESERVERS)
        fleet = self.cached(FLEETS).get(name)
        if fleet and not is_terminating(fleet):
            await self._resize(fleet)
        await asyncio.sleep(self.pace.lag)  # A pass reads every server, so one for each event would be costly.

    async def _advance(self, name: str) -> None:
        """Take one server to its next state."""
        servers = self.cached(GAMESERVERS)
        server = servers.get(name)
        if server is None:
            self._placed.pop(name, None)
        elif state_of(server) == "":
            status = {key: server["spec"][key] for key in ("counters", "lists") if key in server["spec"]}
            status |= {"state": "Scheduled", "nodeName": self._place(name)}
            await self.update(GAMESERVERS, server, {"status": status})
        elif state_of(server) == "Scheduled" and not never_ready(server):
            await asyncio.sleep(self._startup_seconds or self.pace.startup)
            if state_of(servers.get(name, {})) == "Scheduled":
                await self.update(GAMESERVERS, servers[name], {"status": {"state": "Ready"}})
        elif state_of(server) == "Shutdown" and not is_terminating(server):
            await asyncio.sleep(self.pace.termination)
            await all_of([self.delete(GAMESERVERS, server)])

    def _place(self, name: str) -> str:
        """Choose a node for the server: the fullest of the stand-in's own that has room, or a new one."""
        if name not in self._placed:
            self._placed[name] = next(filter(self.is_schedulable, self._nodes_with_room()))
        return self._placed[name]

    def _nodes_with_room(self) -> Iterator[str]:
        """Yield the stand-in's nodes that have room, fullest first, and then new ones without end."""
        live = filter(_is_live, self.cached(GAMESERVERS).values())
        load = Counter(_node_of(server) or self._placed.get(name_of(server), "") for server in live)
        for node, servers in load.most_common():
            if servers < self._servers_per_node and node.startswith("node-"):
                yield node
        for number in count(1):
            if f"node-{number}" not in load:
                yield f"node-{number}"

    async def _resize(self, fleet: Json) -> None:
        everyone = list(self.cached(GAMESERVERS).values())
        live = [server for server in everyone if _fleet_of(server) == name_of(fleet) and _is_live(server)]
        victims = [server for server in live if state_of(server) in ("Unhealthy", "Error")]
        surplus = len(live) - len(victims) - fleet["spec"].get("replicas", 0)
        if surplus > 0:
            idle = [server for server in live if state_of(server) in (*_BEFORE_READY, "Ready")]
            victims += removal_order(fleet, idle, everyone)[:surplus]

        missing = min(-surplus, _MAX_IN_ONE_PASS)
        await all_of(self.create(GAMESERVERS, _new_server(fleet)) for _ in range(missing))
        # As in Agones, the write is conditional on the version read, so a server that was allocated meanwhile stays.
        shutdown = {"status": {"state": "Shutdown"}}
        await all_of(self.update(GAMESERVERS, server, shutdown) for server in victims[:_MAX_IN_ONE_PASS])

        status = _fleet_status(live)
        if status != fleet.get("status"):
            await self.patch(FLEETS, fleet, {"status": status}, "status")
