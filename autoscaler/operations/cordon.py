"""Reads and writes servers and nodes for an operator. The writes are the controller's own."""

import re
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import msgspec

from autoscaler.controllers.retire.writer import CordonWriter, Place
from autoscaler.kube.client import Client, Json
from autoscaler.kube.conditional import get_if_there, outdated_if_changed
from autoscaler.kube.resources import AUTOSCALERS, NAMESPACES, NODES, ApiError, ClusterError, Outdated
from autoscaler.platforms.adapter import ServerKind
from autoscaler.platforms.pod_children import CHILD_PODS
from autoscaler.platforms.refusal import Refused as Refused
from autoscaler.platforms.registry import CORDONED_KINDS, platform_of
from autoscaler.state.records import autoscaler_record, decode_server
from crds.base import NAME_PATTERN
from crds.fleetautoscaler import FleetAutoscaler, TargetId
from crds.labels import CORDONED_BY, DRAIN_REQUESTED_LABEL, FLEET_LABEL
from policies.servers import NO_CORDON, Server

_TRIES = 5


@dataclass(frozen=True)
class FoundServer:
    place: Place
    server: Server

    @property
    def can_be_uncordoned(self) -> bool:
        return self.server.cordon is not NO_CORDON or DRAIN_REQUESTED_LABEL in self.server.labels

    def __str__(self) -> str:
        return f"{self.place.namespace}/{self.server.name}"


Found = FoundServer


class Operator:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._writer = CordonWriter(client)
        self._autoscalers: dict[str, dict[TargetId, FleetAutoscaler]] = {}
        self._specs: dict[TargetId, Json | None] = {}

    async def named(self, namespace: str, names: Iterable[str]) -> list[Found]:
        """Finds GameServers, or pods of our sets, by NAME or NAMESPACE/NAME. Raises Refused if one is missing."""
        found = []
        for written in dict.fromkeys(names):
            space, _, name = written.rpartition("/")
            if not (re.fullmatch(NAME_PATTERN, name) and re.fullmatch(NAME_PATTERN, space or namespace)):
                raise Refused(f"{space or namespace}/{name} is not the name of a server")
            for kind in CORDONED_KINDS:
                if server := await self._writer.read(place := Place(kind, space or namespace), name):
                    found.append(Found(place, server))
                    break
            else:
                raise Refused(f"there is no GameServer, and no pod of a set, named {name} in {space or namespace}")
        return found

    async def everyone(self, namespace: str | None) -> list[Found]:
        """Finds the servers of one namespace or of all. Raises Refused if the namespace does not exist."""
        found: list[Found] = []

        def keep(kind: ServerKind, raw: msgspec.Raw) -> None:
            key, _, server = decode_server(raw, kind)
            if server and not server.dying:
                found.append(Found(Place(kind, key.namespace), server))

        for kind in CORDONED_KINDS:
            try:
                await self._client.scan(kind.resource.path(namespace), partial(keep, kind), selector=kind.selector)
            except ApiError as error:
                if error.status != 404:  # Agones need not be installed.
                    raise
        if namespace and not found:
            with suppress(ApiError):  # A user may have no right to read namespaces.
                if not await get_if_there(self._client, NAMESPACES.path(None, namespace)):
                    raise Refused(f"there is no namespace named {namespace}")
        return sorted(found, key=str)

    async def on_node(self, node: str, namespace: str | None) -> list[Found]:
        """Finds a node's servers. Raises Refused if it has none and does not exist, so that a typo is no success."""
        if not re.fullmatch(NAME_PATTERN, node):  # An empty name would select the servers that are on no node yet.
            raise Refused(f"{node!r} is not the name of a node")
        found = [each for each in await self.everyone(namespace) if each.server.node == node]
        if not found and not await get_if_there(self._client, NODES.path(None, node)):
            raise Refused(f"there is no node named {node}")
        return found

    async def again(self, found: Found) -> Found | None:
        """Reads a server anew. Returns None if it has gone, or is going."""
        server = await self._writer.read(found.place, found.server.name)
        return Found(found.place, server) if server and not server.dying else None

    async def autoscaler_of(self, server: Server) -> FleetAutoscaler | None:
        """Returns the autoscaler of ours that acts on a server's target, if there is one."""
        if server.owner is None:
            return None
        if (namespace := server.owner.namespace) not in self._autoscalers:
            records = map(autoscaler_record, await self._client.items(AUTOSCALERS.path(namespace)))
            claims = sorted(((each.claim, each.model) for each in records if each.claim), key=lambda pair: pair[0])
            self._autoscalers[namespace] = {model.target: model for _, model in reversed(claims) if model}
        return self._autoscalers[namespace].get(server.owner)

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

    async def _labels_to_remove(self, found: Found) -> Collection[str]:
        autoscaler = await self.autoscaler_of(found.server)
        labels = autoscaler.spec.retire.remove_labels if autoscaler and autoscaler.spec.retire else None
        if labels is None:
            return [] if found.place.kind is CHILD_PODS else [FLEET_LABEL]
        return labels

    async def can_hide(self, found: Found) -> bool:
        """Says whether a cordon keeps away a matchmaker that knows nothing of cordons."""
        labels = await self._labels_to_remove(found)
        return found.place.kind is CHILD_PODS or any(key in found.server.labels for key in labels)

    async def cordon(self, found: Found, reason: str) -> Collection[str] | None:
        """Cordons a server. Returns the labels that are now off it, or None if it has gone."""
        labels = await self._labels_to_remove(found)
        for _ in range(_TRIES):
            with suppress(Outdated):
                await self._writer.cordon(found.place, found.server, reason, labels, time.time(), by_user=True)
                return [key for key in labels if key in found.server.labels]
            if (fresh := await self.again(found)) is None:
                return None
            found = fresh
        raise ClusterError(f"{found} keeps changing; try again")

    async def uncordon(self, found: Found) -> None:
        """Lifts a server's cordon, and withdraws a drain's request, which would bring it back."""
        if DRAIN_REQUESTED_LABEL in found.server.labels:
            await self.request_drain(found, withdraw=True)
        if found.server.cordon is NO_CORDON:
            return
        for _ in range(_TRIES):
            with suppress(Outdated):
                await self._writer.uncordon(found.place, found.server)
                return
            if (fresh := await self.again(found)) is None or fresh.server.cordon is NO_CORDON:
                return
            found = fresh
        raise ClusterError(f"{found} keeps changing; try again")

    async def close_node(self, name: str) -> bool:
        """Marks a node unschedulable, so that no replacement lands on it. Returns False if it already was."""
        node = await get_if_there(self._client, NODES.path(None, name))
        if node is None or node.get("spec", {}).get("unschedulable"):
            return False
        patch = {"metadata": {"annotations": {CORDONED_BY: "user"}}, "spec": {"unschedulable": True}}
        await self._client.patch(NODES.path(None, name), patch)
        return True

    async def reopen_node(self, name: str) -> bool:
        """Makes a node schedulable again, if `close_node` was what closed it. Returns whether it was."""
        node = await get_if_there(self._client, NODES.path(None, name))
        if node is None or CORDONED_BY not in node["metadata"].get("annotations", {}):
            return False
        patch = {"metadata": {"annotations": {CORDONED_BY: None}}, "spec": {"unschedulable": None}}
        await self._client.patch(NODES.path(None, name), patch)
        return True

    async def is_unschedulable(self, name: str) -> bool:
        node = await get_if_there(self._client, NODES.path(None, name))
        return bool(node and node.get("spec", {}).get("unschedulable"))

    async def request_drain(self, found: Found, *, withdraw: bool = False) -> None:
        """Asks the controller to replace a server, and then to take it out of service."""
        patch = {"metadata": {"labels": {DRAIN_REQUESTED_LABEL: None if withdraw else "true"}}}
        with suppress(Outdated), outdated_if_changed():  # It has gone.
            await self._client.patch(found.place.path(found.server.name), patch)

    async def remove_idle(self, found: Found) -> None:
        """Raises Outdated if the server's use is no longer as it was read."""
        await self._writer.remove(found.place, found.server, whatever_its_use=False)
