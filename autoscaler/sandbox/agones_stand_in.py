"""A STAND-IN for Agones's controllers. It moves objects through Agones's states, and runs no game server.

It lists everything on each pass, which is simple and always right, and suits a few hundred servers at most.
"""

import asyncio
import time
from collections import Counter
from contextlib import suppress
from itertools import count

import msgspec

from autoscaler.controllers.records import decode_server, target_record
from autoscaler.kube.cache import WatchCache, with_header
from autoscaler.kube.client import Client, Json
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import ApiError
from autoscaler.platforms.agones import FLEETS, GAMESERVERS
from autoscaler.platforms.registry import AGONES_FLEET
from crds.labels import FLEET_LABEL
from policies.census import Census
from policies.ordering import agones_order
from policies.servers import ALLOCATED, READY, RESERVED, SHUTDOWN
from policies.snapshot import Snapshot


def state_of(server: Json) -> str:
    return str(server.get("status", {}).get("state", ""))


def never_ready(server: Json) -> bool:
    """Stands for an image that can't be pulled."""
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


class AgonesStandIn:
    """Keeps each Fleet of one namespace at its size, starts servers, and deletes those that shut down."""

    def __init__(
        self, client: Client, namespace: str, *, startup_seconds: float = 0.0, servers_per_node: int = 8
    ) -> None:
        self._client = client
        self._namespace = namespace
        self._startup_seconds = startup_seconds
        self._servers_per_node = servers_per_node
        self._ready_at: dict[str, float] = {}

    async def run(self) -> None:
        queue = WorkQueue(self._pass, workers=1)
        caches = [
            WatchCache(
                self._client,
                resource,
                lambda raw: with_header(raw, bytes(raw)),
                on_change=lambda *_: queue.add(self._namespace),
                namespace=self._namespace,
            )
            for resource in (FLEETS, GAMESERVERS)
        ]
        async with asyncio.TaskGroup() as tasks:
            for work in (queue.run(), *(cache.run() for cache in caches)):
                tasks.create_task(work)

    async def _pass(self, namespace: str) -> float | None:
        fleets = await self._client.items(FLEETS.path(namespace))
        servers = await self._client.items(GAMESERVERS.path(namespace))
        by_name = {server["metadata"]["name"]: server for server in servers}
        census = Census(
            filter(None, (decode_server(msgspec.Raw(msgspec.json.encode(each))).record for each in servers))
        )
        load = Counter(census.nodes.live)
        await asyncio.gather(*(self._advance(server, load) for server in servers))
        await asyncio.gather(*(self._resize(fleet, census, by_name) for fleet in fleets))
        self._ready_at = {name: at for name, at in self._ready_at.items() if name in by_name}
        return max(0.01, min(self._ready_at.values()) - time.monotonic()) if self._ready_at else None

    async def _advance(self, server: Json, load: Counter[str]) -> None:
        name, state = server["metadata"]["name"], state_of(server)
        if state == "":
            spec = server["spec"]
            status = {"state": "Scheduled", "nodeName": self._place(load)}
            await update_status(self._client, server, status | {k: spec[k] for k in ("counters", "lists") if k in spec})
        elif state == "Scheduled" and not never_ready(server):
            if time.monotonic() >= self._ready_at.setdefault(name, time.monotonic() + self._startup_seconds):
                await update_status(self._client, server, {"state": READY})
        else:
            self._ready_at.pop(name, None)
            if state == SHUTDOWN:
                with suppress(ApiError):
                    await self._client.delete(GAMESERVERS.path(self._namespace, name))

    def _place(self, load: Counter[str]) -> str:
        """The fullest of its own nodes that has room, or a new one."""
        roomy = [
            node
            for node, servers in load.most_common()
            if servers < self._servers_per_node and node.startswith("node-")
        ]
        node = roomy[0] if roomy else next(name for n in count(1) if (name := f"node-{n}") not in load)
        load[node] += 1
        return node

    async def _resize(self, fleet: Json, census: Census, servers: dict[str, Json]) -> None:
        target = target_record(AGONES_FLEET, fleet).target
        if target is None or target.deleting:
            return
        members = census.members(target.id)
        order = agones_order(Snapshot(target, members, census.nodes))
        broken = [server for server in order if server.broken]
        surplus = members.size - len(broken) - target.replicas
        victims = broken + [server for server in order if not server.broken][: max(0, surplus)]
        template = fleet["spec"]["template"]
        labels = template.get("metadata", {}).get("labels", {}) | {FLEET_LABEL: target.id.name}
        new = {
            "apiVersion": GAMESERVERS.api_version,
            "kind": "GameServer",
            "metadata": {"generateName": f"{target.id.name}-", "labels": labels},
            "spec": template["spec"],
        }
        await asyncio.gather(
            *(update_status(self._client, servers[each.name], {"state": SHUTDOWN}) for each in victims),
            *(self._client.create(GAMESERVERS.path(self._namespace), new) for _ in range(min(-surplus, 64))),
        )
        status = {
            "replicas": members.size,
            "readyReplicas": members.states[READY],
            "reservedReplicas": members.states[RESERVED],
            "allocatedReplicas": members.states[ALLOCATED],
        }
        if status != fleet.get("status"):
            await self._client.patch(FLEETS.path(self._namespace, target.id.name, "status"), {"status": status})
