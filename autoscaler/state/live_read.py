"""Makes direct reads: requests to the API server for targets, servers and demand, which bypass our caches.

Targets of one namespace that ask at about the same time share one list of their servers. A target that needs a
hand-off, or whose name is too long for a label, lists its servers alone. Nodes are never read again: stale ones can
change which idle server goes first, or have one replaced or cordoned, but they lower no size.
"""

from collections.abc import Awaitable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import msgspec

from autoscaler.kube.client import Client, Json
from autoscaler.kube.clock import monotonic
from autoscaler.kube.conditional import get_if_there
from autoscaler.kube.resources import AUTOSCALERS, DEMANDS, ApiError, ObjectKey
from autoscaler.platforms.adapter import ServerKind
from autoscaler.platforms.registry import member_selector, platform_of, servers_of
from autoscaler.state.cluster import ClusterState
from autoscaler.state.demand_records import decode_autoscaler_name
from autoscaler.state.records import (
    AutoscalerRecord,
    TargetRecord,
    autoscaler_record,
    decode_child_set,
    decode_server,
    target_record,
)
from autoscaler.state.shared_reads import SharedReads
from crds.fleetautoscaler import TargetId
from crds.labels import CORDONED_LABEL, DRAINING_LABEL
from policies.census import Census, Members, Nodes
from policies.servers import EVERY_KEY, Key, Server
from policies.snapshot import Snapshot
from policies.targets import ChildSet, Target

_MAX_LABEL_LENGTH = 63
# A list of servers that ended longer ago than this is no better than the cache.
_LIST_SECONDS = 5.0
# This is shorter than the wait for a list of servers, so that a scale-down which needs both takes no longer.
_GATHER_DEMANDS_SECONDS = 0.02


@dataclass
class ServerList:
    by_owner: dict[TargetId | None, list[Server]] = field(default_factory=dict)
    # The latest resourceVersion among them. A cache that has not reached it is behind.
    newest: int = 0
    read_at: float = 0.0

    @property
    def is_old(self) -> bool:
        return monotonic() - self.read_at > _LIST_SECONDS

    def everyone(self) -> list[Server]:
        return [server for servers in self.by_owner.values() for server in servers]

    def merge(self, later: "ServerList") -> None:
        """Adds the servers of a later list, whose copy of a server wins."""
        for owner, servers in later.by_owner.items():
            both = [*self.by_owner.get(owner, ()), *servers]
            by_name = {server.name: server for server in both}
            self.by_owner[owner] = list(by_name.values())
        self.newest = max(self.newest, later.newest)
        self.read_at = later.read_at


@dataclass(frozen=True)
class LiveState:
    """Holds a target and its servers as they were read from the API server."""

    body: Json
    record: TargetRecord
    snapshot: Snapshot
    # The dying ones too, which a snapshot only counts.
    servers: Sequence[Server]
    # The list that they were taken from.
    source: ServerList


class LiveReader:
    def __init__(self, client: Client, cluster: ClusterState) -> None:
        self._client = client
        self._cluster = cluster
        self._server_lists: SharedReads[ServerList] = SharedReads()
        self._node_totals: SharedReads[Nodes] = SharedReads()
        self._autoscaler_lists: SharedReads[list[Json]] = SharedReads()
        self._demand_lists: SharedReads[Mapping[str, int]] = SharedReads(_GATHER_DEMANDS_SECONDS)

    async def list_servers(self, kind: ServerKind, namespace: str | None, selector: str) -> ServerList:
        found = ServerList()

        def keep(raw: msgspec.Raw) -> None:
            _, version, server = decode_server(raw, kind)
            if version.isdecimal():
                found.newest = max(found.newest, int(version))
            if server:
                found.by_owner.setdefault(server.owner, []).append(server)

        await self._client.scan(kind.resource.path(namespace), keep, selector=selector)
        found.read_at = monotonic()
        return found

    async def live_servers(
        self, kind: ServerKind, namespace: str | None, selector: str, *, empty_on: Collection[int] = ()
    ) -> list[Server]:
        """Lists the servers that are not dying. There are none if the list fails with an HTTP status in `empty_on`."""
        try:
            found = await self.list_servers(kind, namespace, selector)
        except ApiError as error:
            if error.status not in empty_on:
                raise
            return []
        return [server for server in found.everyone() if not server.dying]

    async def members(self, target: Target) -> list[Server]:
        """Lists a target's servers, whether or not the target itself exists."""
        found = await self._list_members(target, member_selector(target))
        return found.by_owner.get(target.id, [])

    async def shared_servers(self, target: Target) -> ServerList | None:
        """Lists a target's servers together with those of others that ask at about this time.

        Returns None for a target that needs a hand-off: its servers have to be read after it, and with no delay.
        """
        platform = platform_of(target.id)
        if platform.hand_off or len(target.id.name) > _MAX_LABEL_LENGTH:
            return None

        def fetch(names: set[str]) -> Awaitable[ServerList]:
            return self._list_members(target, f"{platform.member_label} in ({','.join(sorted(names))})")

        key = (platform, servers_of(target), target.id.namespace)
        return await self._server_lists.read(key, target.id.name, fetch)

    async def _list_members(self, target: Target, selector: str) -> ServerList:
        """Lists a target's servers. A Fleet's cordoned ones may lack its label, and so need a second list."""
        kind = servers_of(target)
        found = await self.list_servers(kind, target.id.namespace, selector)
        if platform_of(target.id).member_label in target.matchmaker_labels:
            found.merge(await self.list_servers(kind, target.id.namespace, CORDONED_LABEL))
        return found

    async def target(
        self, target_id: TargetId, servers: ServerList | None = None, *, to_grow: bool = False
    ) -> LiveState | None:
        """Reads a target, and its servers unless a recent list is given. Returns None if it is gone, or unreadable.

        Servers that it lists itself are read after their owners, so they show all that a controller reports as done.
        `to_grow` is for a numbered set that players are waiting on: where its child set tells which ordinals are
        taken, only fenced servers are read.
        """
        platform = platform_of(target_id)
        body = await get_if_there(self._client, platform.resource.path(target_id.namespace, target_id.name))
        if body is None:
            return None
        record = target_record(platform, body)
        if record.target is None:
            return None
        child_sets = await self._child_sets(record.target, empty_on=(403, 404) if to_grow else (404,))
        if servers is None or servers.is_old:
            selector = member_selector(record.target)
            if to_grow and child_sets:
                selector += f",{DRAINING_LABEL}"
            servers = await self._list_members(record.target, selector)

        # A fence on a server in use would write over its owner's marks, so the signs of use are applied here too.
        as_managed = self._cluster.managed_servers.as_managed
        owned = [as_managed(server) or server for server in servers.by_owner.get(target_id, ())]
        snapshot = self._cluster.snapshot(record.target, child_sets if platform.child_sets else None)
        snapshot = replace(snapshot, members=snapshot.target.own_servers(Members(owned)))
        return LiveState(body, record, snapshot, owned, servers)

    async def _child_sets(self, target: Target, *, empty_on: Collection[int]) -> list[ChildSet]:
        kind = platform_of(target.id).child_sets
        if kind is None:
            return []
        namespace = target.id.namespace
        found: list[msgspec.Raw] = []
        try:
            if kind.namesake:
                body = await self._client.get(kind.resource.path(namespace, target.id.name))
                found.append(msgspec.Raw(msgspec.json.encode(body)))
            else:
                await self._client.scan(kind.resource.path(namespace), found.append, selector=member_selector(target))
        except ApiError as error:
            if error.status not in empty_on:
                raise
        children = (decode_child_set(raw).record for raw in found)
        return [child for child in children if child and child.owner == target.id]

    async def nodes(self, kind: ServerKind) -> Nodes:
        """Counts what each node holds, from the servers of every namespace."""

        async def fetch(_: set[str]) -> Nodes:
            found = await self.list_servers(kind, None, "")
            return Census(found.everyone()).nodes

        return await self._node_totals.read(kind, "", fetch)

    async def autoscaler_is_unchanged(self, cached: AutoscalerRecord) -> bool:
        body = await get_if_there(self._client, AUTOSCALERS.path(*cached.key))
        return body is not None and autoscaler_record(body) == cached

    async def demand_versions(self, namespace: str) -> Mapping[str, int]:
        """Returns the latest resourceVersion among each autoscaler's FleetDemands, by the autoscaler's name."""
        newest: dict[str, int] = {}

        def keep(raw: msgspec.Raw) -> None:
            name, version = decode_autoscaler_name(raw)
            if version.isdecimal():
                newest[name] = max(newest.get(name, 0), int(version))

        async def fetch(_: set[str]) -> Mapping[str, int]:
            try:
                await self._client.scan(DEMANDS.path(namespace), keep)
            except ApiError as error:
                if error.status not in (403, 404):  # Without the CRD or the right, scaling goes on without demand.
                    raise
            return newest

        return await self._demand_lists.read(namespace, "", fetch)

    async def protected_keys(self, target: TargetId) -> set[Key]:
        """Returns the counters and lists that spare this target's servers, as the autoscaler in charge has them now."""
        path = AUTOSCALERS.path(target.namespace)
        bodies = await self._autoscaler_lists.read(path, "", lambda _: self._client.items(path))
        # Only those that name it are parsed, since a namespace may have thousands.
        records = (autoscaler_record(body) for body in bodies if _target_name(body) == target.name)
        keys_by_claim = {
            record.claim: record.protected for record in records if record.claim and record.target == target
        }
        return set(keys_by_claim[min(keys_by_claim)] if keys_by_claim else EVERY_KEY)


async def servers_by_key(client: Client, kind: ServerKind, namespace: str | None) -> dict[ObjectKey, Server]:
    """Lists every live server of a kind, also those of no target, whose records name no namespace."""
    found = {}

    def keep(raw: msgspec.Raw) -> None:
        key, _, server = decode_server(raw, kind)
        if server and not server.dying:
            found[key] = server

    try:
        await client.scan(kind.resource.path(namespace), keep, selector=kind.selector)
    except ApiError as error:
        if error.status != 404:  # Its platform need not be installed.
            raise
    return found


def _target_name(autoscaler: Json) -> object:
    reference = autoscaler.get("spec", {}).get("scaleTargetRef") or {}
    return reference.get("name")
