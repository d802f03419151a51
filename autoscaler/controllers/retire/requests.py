"""Cordons, uncordons and drains for an operator. The writes are the controller's own, so they need no controller."""

import re
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import msgspec

from autoscaler.controllers.retire.writer import CordonWriter, Place
from autoscaler.kube.client import Client
from autoscaler.kube.conditional import get_if_there
from autoscaler.kube.resources import AUTOSCALERS, NAMESPACES, NODES, ApiError, ClusterError, Outdated
from autoscaler.platforms.adapter import ServerKind
from autoscaler.platforms.pod_children import CHILD_PODS
from autoscaler.platforms.registry import CORDONED_KINDS
from autoscaler.state.records import autoscaler_record, decode_server
from crds.base import NAME_PATTERN
from crds.fleetautoscaler import FleetAutoscaler, TargetId
from crds.labels import CORDONED_BY, FLEET_LABEL
from policies.recommendation import known_keys
from policies.servers import LEAVING_NODE, MAINTAINING, NO_CORDON, Server

_TRIES = 5


class Refused(Exception):
    """The request names something that does not exist."""


@dataclass(frozen=True)
class Found:
    place: Place
    server: Server

    def __str__(self) -> str:
        return f"{self.place.namespace}/{self.server.name}"


class Operator:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._writer = CordonWriter(client)
        self._autoscalers: dict[str, dict[TargetId, FleetAutoscaler]] = {}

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

    def forget_autoscalers(self) -> None:
        """Has them read again when they are next needed."""
        self._autoscalers.clear()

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

    async def drain_step(self, found: Found, *, now: bool) -> str | None:
        """Cordons a server on a node that is being drained, if it is time to. Says why it still holds the node.

        Unless `now` is set, that is left to an autoscaler with `leavingNodes`, which starts a replacement first.
        """
        server, autoscaler = found.server, await self.autoscaler_of(found.server)
        if server.broken:
            return None
        if server.cordon.reason == MAINTAINING:
            return f"cordoned ({MAINTAINING}), and so kept"
        rules = autoscaler.spec.retire if autoscaler and not autoscaler.paused_directions else None
        by_rule = not now and rules and rules.leaving_nodes
        if server.cordon.by_user:  # With no time on it, it is a label that was put on by hand, and hides nothing yet.
            reason = server.cordon.reason if server.cordon.since is None else None
        else:
            reason = None if by_rule else LEAVING_NODE
        if reason and await self.cordon(found, reason) is None:
            return None
        keys = (autoscaler and known_keys(autoscaler)) or server.usage
        # A counter and a list may share a name and a count.
        counts = dict.fromkeys(f"{key.name} {use.used}" for key in keys if (use := server.usage.get(key)) and use.used)
        if by_rule and not server.cordon.reason:
            return ", ".join([*counts, "not cordoned until its replacement is Ready"])
        # A counter that starts above 0 looks like players here. The controller knows better, and removes the server.
        return ", ".join(counts or ["in use"]) if server.pinned or counts else None
