"""This STAND-IN for Agones's controllers moves objects through Agones's states, and runs no game server.

It ranks servers by its own reading of Agones's rules, so that it can disagree with fleetscale's prediction.
A Fleet holds its servers directly: there are no GameServerSets, and so no rolling updates.
"""

import asyncio
from collections import Counter
from collections.abc import Iterable
from itertools import chain, count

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
    return any(each.get("image") == "never-ready" for each in server["spec"]["template"]["spec"]["containers"])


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
    return None if OUR_SET_LABEL in labels else labels.get(_SET_LABEL) or labels.get(FLEET_LABEL)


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
    working = Counter(_node_of(each) for each in everyone if state_of(each) in ("Ready", "Allocated"))

    def rank(server: Json) -> tuple[object, ...]:
        rooms = [_room(server, each) for each in fleet["spec"].get("priorities") or ()]
        if fleet["spec"].get("scheduling") == "Distributed":
            return rooms, server["metadata"]["creationTimestamp"], name_of(server)
        node = _node_of(server)
        return working[node] if node else -1, node, state_of(server) not in _BEFORE_READY, rooms, name_of(server)

    return sorted(candidates, key=rank)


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
        else:
            await self.catch_up(GAMESERVERS)
            if (fleet := self.cached(FLEETS).get(name)) and not is_terminating(fleet):
                await self._resize(fleet)
            await asyncio.sleep(self.pace.lag)  # A pass reads every server, so one for each event would be costly.

    async def _advance(self, name: str) -> None:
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
            live = (each for each in self.cached(GAMESERVERS).values() if _is_live(each))
            load = Counter(_node_of(each) or self._placed.get(name_of(each), "") for each in live)
            roomy = (node for node, n in load.most_common() if n < self._servers_per_node and node.startswith("node-"))
            unused = (node for n in count(1) if (node := f"node-{n}") not in load)
            self._placed[name] = next(filter(self.is_schedulable, chain(roomy, unused)))
        return self._placed[name]

    async def _resize(self, fleet: Json) -> None:
        everyone = list(self.cached(GAMESERVERS).values())
        ours = [each for each in everyone if _fleet_of(each) == name_of(fleet)]
        live = [each for each in ours if _is_live(each)]
        victims = [each for each in live if state_of(each) in ("Unhealthy", "Error")]
        surplus = len(live) - len(victims) - fleet["spec"].get("replicas", 0)
        if surplus > 0:
            idle = [each for each in live if state_of(each) in (*_BEFORE_READY, "Ready")]
            victims += removal_order(fleet, idle, everyone)[:surplus]
        template = fleet["spec"]["template"]
        labels = template.get("metadata", {}).get("labels", {}) | dict.fromkeys(
            (FLEET_LABEL, _SET_LABEL), name_of(fleet)
        )
        new = {
            "apiVersion": GAMESERVERS.api_version,
            "kind": "GameServer",
            "metadata": {"generateName": f"{name_of(fleet)}-", "labels": labels},
            "spec": template["spec"],
        }
        await all_of(self.create(GAMESERVERS, new) for _ in range(min(-surplus, _MAX_IN_ONE_PASS)))
        # As in Agones, the write is conditional on the version read, so a server that was allocated meanwhile stays.
        shutdown = {"status": {"state": "Shutdown"}}
        await all_of(self.update(GAMESERVERS, each, shutdown) for each in victims[:_MAX_IN_ONE_PASS])
        states = Counter(map(state_of, live))
        status = {f"{state.lower()}Replicas": states[state] for state in ("Ready", "Reserved", "Allocated")}
        if (status := status | {"replicas": len(live)}) != fleet.get("status"):
            await self.patch(FLEETS, fleet, {"status": status}, "status")
