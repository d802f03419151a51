"""Reads and writes servers and nodes for an operator. The writes are the controller's own."""

import re
import time
from collections.abc import Awaitable, Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass

from autoscaler.kube.client import Client, Json
from autoscaler.kube.conditional import get_if_there
from autoscaler.kube.resources import AUTOSCALERS, NAMESPACES, NODES, ApiError, ClusterError, Outdated
from autoscaler.operations.refusal import Refused
from autoscaler.platforms.registry import CORDONED_KINDS, platform_of
from autoscaler.state.live_read import servers_by_key
from autoscaler.state.records import autoscaler_record
from autoscaler.state.server_writer import Place, ServerWriter
from crds.base import NAME_PATTERN
from crds.fleetautoscaler import FleetAutoscaler, TargetId
from crds.labels import CORDONED_BY, DRAIN_REQUESTED_LABEL
from policies.servers import NO_CORDON, Server

_MAX_TRIES = 5


@dataclass(frozen=True)
class FoundServer:
    place: Place
    server: Server

    @property
    def can_be_uncordoned(self) -> bool:
        return self.server.cordon is not NO_CORDON or DRAIN_REQUESTED_LABEL in self.server.labels

    def __str__(self) -> str:
        return f"{self.place.namespace}/{self.server.name}"


class Operator:
    """Finds and changes servers and nodes. It reads each autoscaler and target once, until `forget_reads`."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._writer = ServerWriter(client, time.time)
        self._autoscalers: dict[str, dict[TargetId, FleetAutoscaler]] = {}
        self._specs: dict[TargetId, Json | None] = {}

    # Finding servers.

    async def named(self, namespace: str, names: Iterable[str]) -> list[FoundServer]:
        """Finds GameServers, or pods of our sets, by NAME or NAMESPACE/NAME. Raises Refused if one is missing."""
        found = []
        for written in dict.fromkeys(names):
            own_namespace, _, name = written.rpartition("/")
            found.append(await self._find(own_namespace or namespace, name))
        return found

    async def _find(self, namespace: str, name: str) -> FoundServer:
        if not (re.fullmatch(NAME_PATTERN, name) and re.fullmatch(NAME_PATTERN, namespace)):
            raise Refused(f"{namespace}/{name} is not the name of a server")
        for kind in CORDONED_KINDS:
            place = Place(kind, namespace)
            if server := await self._writer.read(place, name):
                return FoundServer(place, server)
        raise Refused(f"there is no GameServer, and no pod of a set, named {name} in {namespace}")

    async def everyone(self, namespace: str | None) -> list[FoundServer]:
        """Finds the servers of one namespace or of all. Raises Refused if the namespace does not exist."""
        found = []
        for kind in CORDONED_KINDS:
            for key, server in (await servers_by_key(self._client, kind, namespace)).items():
                found.append(FoundServer(Place(kind, key.namespace), server))
        if namespace and not found:
            with suppress(ApiError):  # A user may have no right to read namespaces.
                if not await get_if_there(self._client, NAMESPACES.path(None, namespace)):
                    raise Refused(f"there is no namespace named {namespace}")
        return sorted(found, key=str)

    async def on_node(self, node: str, namespace: str | None) -> list[FoundServer]:
        """Finds a node's servers. Raises Refused if it has none and does not exist, so that a typo is no success."""
        if not re.fullmatch(NAME_PATTERN, node):  # An empty name would select the servers that are on no node yet.
            raise Refused(f"{node!r} is not the name of a node")
        on_node = [found for found in await self.everyone(namespace) if found.server.node == node]
        if not on_node and not await self._read_node(node):
            raise Refused(f"there is no node named {node}")
        return on_node

    async def again(self, found: FoundServer) -> FoundServer | None:
        """Reads a server anew. Returns None if it has gone, or is going."""
        server = await self._writer.read(found.place, found.server.name)
        return FoundServer(found.place, server) if server and not server.dying else None

    # Their targets and autoscalers.

    async def autoscaler_of(self, server: Server) -> FleetAutoscaler | None:
        """Returns the autoscaler of ours that acts on a server's target, if there is one."""
        if server.owner is None:
            return None
        namespace = server.owner.namespace
        if namespace not in self._autoscalers:
            self._autoscalers[namespace] = await self._read_autoscalers(namespace)
        return self._autoscalers[namespace].get(server.owner)

    async def _read_autoscalers(self, namespace: str) -> dict[TargetId, FleetAutoscaler]:
        """Returns, for each target, the valid autoscaler with the first claim on it."""
        records = map(autoscaler_record, await self._client.items(AUTOSCALERS.path(namespace)))
        by_claim = {record.claim: record.model for record in records if record.claim and record.model}
        by_target: dict[TargetId, FleetAutoscaler] = {}
        for claim in sorted(by_claim):
            by_target.setdefault(by_claim[claim].target, by_claim[claim])
        return by_target

    async def replicas_of(self, target: TargetId) -> int | None:
        """Returns the replica count of a Fleet or a set, or None if there is no such object."""
        spec = await self._spec_of(target)
        return None if spec is None else spec.get("replicas", 0)

    async def has_drain_gates(self, target: TargetId) -> bool:
        spec = await self._spec_of(target) or {}
        return bool(spec.get("drain", {}).get("gates"))

    async def _spec_of(self, target: TargetId) -> Json | None:
        if target not in self._specs:
            body = await get_if_there(self._client, platform_of(target).resource.path(target.namespace, target.name))
            self._specs[target] = body["spec"] if body else None
        return self._specs[target]

    def forget_reads(self) -> None:
        """Has autoscalers and targets read again when they are next needed."""
        self._autoscalers.clear()
        self._specs.clear()

    # Changing servers.

    async def can_hide(self, found: FoundServer) -> bool:
        """Says whether a cordon keeps away a matchmaker that knows nothing of cordons."""
        labels = await self._labels_to_remove(found)
        return found.place.kind.heeds_draining_label or any(key in found.server.labels for key in labels)

    async def _labels_to_remove(self, found: FoundServer) -> Collection[str]:
        autoscaler = await self.autoscaler_of(found.server)
        labels = autoscaler.spec.retire.remove_labels if autoscaler and autoscaler.spec.retire else None
        return found.place.kind.matchmaker_labels if labels is None else labels

    async def cordon(self, found: FoundServer, reason: str) -> Collection[str] | None:
        """Cordons a server. Returns the labels that are now off it, or None if it has gone."""
        labels = await self._labels_to_remove(found)

        async def write(server: Server) -> None:
            await self._writer.cordon(found.place, server, reason, labels, by_user=True)

        server = await self._insist(found, write)
        return None if server is None else [key for key in labels if key in server.labels]

    async def uncordon(self, found: FoundServer) -> None:
        """Lifts a server's cordon, and withdraws a drain's request, which would bring it back."""
        if DRAIN_REQUESTED_LABEL in found.server.labels:
            await self.request_drain(found, withdraw=True)

        async def write(server: Server) -> None:
            if server.cordon is not NO_CORDON:
                await self._writer.uncordon(found.place, server)

        await self._insist(found, write)

    async def _insist(self, found: FoundServer, write: Callable[[Server], Awaitable[None]]) -> Server | None:
        """Writes, reading the server anew whenever it has changed. Returns it as last read, or None if it has gone."""
        for _ in range(_MAX_TRIES):
            with suppress(Outdated):
                await write(found.server)
                return found.server
            latest = await self.again(found)
            if latest is None:
                return None
            found = latest
        raise ClusterError(f"{found} keeps changing; try again")

    async def request_drain(self, found: FoundServer, *, withdraw: bool = False) -> None:
        """Asks the controller to replace a server, and then to take it out of service."""
        with suppress(Outdated):  # It has gone.
            await self._writer.set_label(found.place, found.server, DRAIN_REQUESTED_LABEL, None if withdraw else "true")

    async def remove_idle(self, found: FoundServer) -> None:
        """Raises Outdated if the server's use is no longer as it was read."""
        await self._writer.recheck_and_remove(found.place, found.server)

    # Nodes.

    async def close_node(self, name: str) -> bool:
        """Marks a node unschedulable, so that no replacement lands on it. Returns False if it already was."""
        node = await self._read_node(name)
        if node is None or node.get("spec", {}).get("unschedulable"):
            return False
        patch = {"metadata": {"annotations": {CORDONED_BY: "user"}}, "spec": {"unschedulable": True}}
        await self._client.patch(NODES.path(None, name), patch)
        return True

    async def reopen_node(self, name: str) -> bool:
        """Makes a node schedulable again, if `close_node` was what closed it. Returns whether it was."""
        node = await self._read_node(name)
        if node is None or CORDONED_BY not in node["metadata"].get("annotations", {}):
            return False
        patch = {"metadata": {"annotations": {CORDONED_BY: None}}, "spec": {"unschedulable": None}}
        await self._client.patch(NODES.path(None, name), patch)
        return True

    async def is_unschedulable(self, name: str) -> bool:
        node = await self._read_node(name)
        return bool(node and node.get("spec", {}).get("unschedulable"))

    async def _read_node(self, name: str) -> Json | None:
        return await get_if_there(self._client, NODES.path(None, name))
