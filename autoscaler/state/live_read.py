"""Reads a target and its servers from the API server itself, before anything shrinks.

A watch can die in silence, and then its cache is stale for about a minute without knowing. Growing on such a
cache costs a little money. Shrinking on it could turn players away, so that never rests on the cache alone.
"""

from collections.abc import Awaitable, Collection, Sequence
from dataclasses import dataclass, field, replace

import msgspec

from autoscaler.kube.client import Client, Json
from autoscaler.kube.clock import monotonic
from autoscaler.kube.conditional import get_if_there
from autoscaler.kube.resources import AUTOSCALERS, ApiError
from autoscaler.platforms.adapter import ServerKind
from autoscaler.platforms.registry import member_selector, platform_of, servers_of
from autoscaler.state.cluster import ClusterState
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
from policies.snapshot import ChildSet, Snapshot, Target

_LONGEST_LABEL_VALUE = 63
# A list of servers that ended longer ago than this is no better than the cache.
_LIST_SECONDS = 5.0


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


@dataclass(frozen=True)
class LiveState:
    """Holds a target and its servers as they were read from the API server."""

    body: Json
    record: TargetRecord
    snapshot: Snapshot
    # The dying ones too, which a snapshot only counts.
    servers: Sequence[Server] = ()
    # The list that they were taken from.
    source: ServerList = field(default_factory=ServerList)


class LiveReader:
    def __init__(self, client: Client, cluster: ClusterState) -> None:
        self._client = client
        self._cluster = cluster
        self._server_lists: SharedReads[ServerList] = SharedReads()
        self._node_totals: SharedReads[Nodes] = SharedReads()
        self._autoscaler_lists: SharedReads[list[Json]] = SharedReads()

    async def list_servers(self, kind: ServerKind, namespace: str | None, selector: str) -> ServerList:
        found = ServerList()

        def keep(raw: msgspec.Raw) -> None:
            _, version, server = decode_server(raw, kind)
            found.newest = max(found.newest, int(version) if version.isdecimal() else 0)
            if server:
                found.by_owner.setdefault(server.owner, []).append(server)

        await self._client.scan(kind.resource.path(namespace), keep, selector=selector)
        found.read_at = monotonic()
        return found

    async def _list_members(self, target: Target, selector: str) -> ServerList:
        """Lists a target's servers. A Fleet's cordoned ones may lack its label, and so need a second list."""
        kind, namespace = servers_of(target), target.id.namespace
        found = await self.list_servers(kind, namespace, selector)
        if platform_of(target.id).member_label in target.matchmaker_labels:
            cordoned = await self.list_servers(kind, namespace, CORDONED_LABEL)
            for owner, servers in cordoned.by_owner.items():
                by_name = {each.name: each for each in (*found.by_owner.get(owner, ()), *servers)}
                found.by_owner[owner] = list(by_name.values())
            found.newest, found.read_at = max(found.newest, cordoned.newest), cordoned.read_at
        return found

    async def members(self, target: Target) -> list[Server]:
        """Lists a target's servers, whether or not the target itself exists."""
        return (await self._list_members(target, member_selector(target))).by_owner.get(target.id, [])

    async def shared_servers(self, target: Target) -> ServerList | None:
        """Lists a target's servers together with those of others that ask at about this time.

        Returns None for a target that needs a hand-off: its servers have to be read after it, and with no delay.
        """
        platform, kind, (_, _, namespace, name) = platform_of(target.id), servers_of(target), target.id
        if platform.hand_off or len(name) > _LONGEST_LABEL_VALUE:
            return None

        def fetch(names: set[str]) -> Awaitable[ServerList]:
            return self._list_members(target, f"{platform.member_label} in ({','.join(sorted(names))})")

        return await self._server_lists.read((platform, kind, namespace), name, fetch)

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
        record = target_record(platform, body) if body else None
        if body is None or record is None or record.target is None:
            return None
        child_sets = await self._child_sets(record.target, (403, 404) if to_grow else (404,))
        selector = member_selector(record.target) + (f",{DRAINING_LABEL}" if to_grow and child_sets else "")
        if servers is None or servers.is_old:
            servers = await self._list_members(record.target, selector)
        # A fence on a server in use would write over its owner's marks, so the signs of use are applied here too.
        managed = self._cluster.managed_servers.as_managed
        owned = [managed(each) or each for each in servers.by_owner.get(target_id, ())]
        snapshot = self._cluster.snapshot(record.target, child_sets if platform.child_sets else None)
        snapshot = replace(snapshot, members=snapshot.target.own_servers(Members(owned)))
        return LiveState(body, record, snapshot, owned, servers)

    async def autoscaler_is_unchanged(self, cached: AutoscalerRecord) -> bool:
        body = await get_if_there(self._client, AUTOSCALERS.path(*cached.key))
        return body is not None and autoscaler_record(body) == cached

    async def nodes(self, kind: ServerKind) -> Nodes:
        """Counts what each node holds, from the servers of every namespace."""

        async def fetch(_: set[str]) -> Nodes:
            return Census((await self.list_servers(kind, None, "")).everyone()).nodes

        return await self._node_totals.read(kind, "", fetch)

    async def protected_keys(self, target: TargetId) -> set[Key]:
        """Returns the counters and lists that spare this target's servers, from a live read of its autoscalers."""
        path = AUTOSCALERS.path(target.namespace)
        bodies = await self._autoscaler_lists.read(path, "", lambda _: self._client.items(path))
        # Only those that name it are parsed, since a namespace may have thousands.
        ours = (
            each for each in bodies if (each.get("spec", {}).get("scaleTargetRef") or {}).get("name") == target.name
        )
        claims = [(each.claim, each) for each in map(autoscaler_record, ours) if each.claim and each.target == target]
        return set(min(claims, key=lambda pair: pair[0])[1].protected) if claims else set(EVERY_KEY)

    async def _child_sets(self, target: Target, passed_over: Collection[int]) -> list[ChildSet]:
        """Reads a target's child sets. Returns none if the API server refuses with a status in `passed_over`."""
        kind, (_, _, namespace, name) = platform_of(target.id).child_sets, target.id
        if kind is None:
            return []
        found: list[msgspec.Raw] = []
        try:
            if kind.namesake:
                found.append(
                    msgspec.Raw(msgspec.json.encode(await self._client.get(kind.resource.path(namespace, name))))
                )
            else:
                await self._client.scan(kind.resource.path(namespace), found.append, selector=member_selector(target))
        except ApiError as error:
            if error.status not in passed_over:
                raise
        return [child for raw in found if (child := decode_child_set(raw).record) and child.owner == target.id]
