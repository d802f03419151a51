"""Reads a target and its servers directly, before anything shrinks.

A watch can die in silence, and then its cache is stale for about a minute without knowing. Growing on such a
cache costs a little money. Shrinking on it could turn players away, so that never rests on the cache alone.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import msgspec

from autoscaler.kube.cache import Decoded
from autoscaler.kube.client import Client, Json
from autoscaler.kube.conditional import get_if_there
from autoscaler.kube.resources import AUTOSCALERS, ApiError, Outdated
from autoscaler.platforms.adapter import ServerKind
from autoscaler.platforms.registry import AGONES_FLEET, member_selector, platform_of, servers_of
from autoscaler.state.cluster import ClusterState
from autoscaler.state.records import (
    AutoscalerRecord,
    TargetRecord,
    autoscaler_record,
    decode_child_set,
    decode_server,
    target_record,
)
from crds.fleetautoscaler import TargetId
from crds.labels import DRAINING_LABEL
from policies.scale_down.protection import occupancy
from policies.servers import Key, Server
from policies.snapshot import ChildSet, Snapshot, Target, Workload
from policies.state.index import ServerIndex, TargetServers


@dataclass(frozen=True)
class LiveState:
    body: Json
    record: TargetRecord
    snapshot: Snapshot
    # The dying ones too, which a snapshot only counts.
    servers: Sequence[Server] = ()
    # The latest resourceVersion among them. A cache that has not reached it is behind.
    newest: int = 0


async def _scan(client: Client, kind: ServerKind, namespace: str | None, selector: str) -> list[Decoded[Server]]:
    found: list[Decoded[Server]] = []
    await client.scan(
        kind.resource.path(namespace), lambda raw: found.append(decode_server(raw, kind)), selector=selector
    )
    return found


async def list_servers(client: Client, kind: ServerKind, namespace: str | None, selector: str) -> list[Server]:
    return [each.record for each in await _scan(client, kind, namespace, selector) if each.record]


async def _child_sets(client: Client, target: Target, passed_over: Collection[int]) -> list[ChildSet]:
    """Empty if the API server refuses with a status in `passed_over`."""
    kind = platform_of(target.id).child_sets
    if kind is None:
        return []
    found: list[msgspec.Raw] = []
    try:
        if kind.namesake:
            body = await client.get(kind.resource.path(target.id.namespace, target.id.name))
            found.append(msgspec.Raw(msgspec.json.encode(body)))
        else:
            await client.scan(kind.resource.path(target.id.namespace), found.append, selector=member_selector(target))
    except ApiError as error:
        if error.status not in passed_over:
            raise
    return [child for raw in found if (child := decode_child_set(raw).record) and child.owner == target.id]


async def read_target(
    client: Client,
    cluster: ClusterState,
    target_id: TargetId,
    as_managed: Callable[[Server], Server | None] = lambda each: each,
    *,
    to_grow: bool = False,
) -> LiveState | None:
    """None if the target is gone, or can't be read.

    Owners are read before what they own, so the servers show everything that a controller has reported as done.
    `to_grow` is for a numbered set that players are waiting on: where its child set tells which ordinals are taken,
    only fenced servers are read.
    """
    platform = platform_of(target_id)
    body = await get_if_there(client, platform.resource.path(target_id.namespace, target_id.name))
    record = target_record(platform, body) if body else None
    if body is None or record is None or (target := record.target) is None:
        return None
    selector = member_selector(target)
    if isinstance(target, Workload):
        target = target.with_child_sets(await _child_sets(client, target, (403, 404) if to_grow else (404,)))
        selector += f",{DRAINING_LABEL}" if to_grow and target.child_sets else ""
    found = await _scan(client, servers_of(target), target_id.namespace, selector)
    owned = (each.record for each in found if each.record and each.record.owner == target_id)
    servers = list(filter(None, map(as_managed, owned)))
    snapshot = replace(cluster.snapshot(target), members=TargetServers(servers).with_blanks_as(target.template))
    if isinstance(target, Workload):
        snapshot = replace(snapshot, target=target)
    else:
        snapshot = replace(snapshot, members=snapshot.members.owned_by(record.uid))
    newest = max((int(each.version) for each in found if each.version.isdecimal()), default=0)
    return LiveState(body, record, snapshot, servers, newest)


async def read_again(
    client: Client, cluster: ClusterState, autoscaler: AutoscalerRecord, judged: TargetRecord
) -> LiveState:
    """Raises Outdated if the autoscaler or the target has changed."""
    body = await get_if_there(client, AUTOSCALERS.path(*autoscaler.key))
    if body is None or autoscaler_record(body) != autoscaler:
        raise Outdated
    platform = platform_of(judged.id)
    as_managed = cluster.managed_servers.as_managed if platform.hand_off else lambda each: each
    live = await read_target(client, cluster, judged.id, as_managed)
    if live is None or (live.record.uid, live.record.generation) != (judged.uid, judged.generation):
        raise Outdated
    snapshot, target = live.snapshot, live.snapshot.target
    occupied = (occupancy(each, target, autoscaler.protected) for each in snapshot.members.deletable.values())
    if platform is AGONES_FLEET and target.packed and snapshot.sees_all_namespaces and any(occupied):
        # Whether Agones reaches an occupied server depends on how full the nodes are, with servers of any fleet.
        nodes = ServerIndex(await list_servers(client, platform.servers, None, "")).nodes
        live = replace(live, snapshot=replace(snapshot, nodes=nodes))
    return live


async def read_protected(client: Client, target: TargetId) -> set[Key]:
    """The counters and lists that spare a server of this target, by the autoscaler that has the right of way."""
    bodies = await client.items(AUTOSCALERS.path(target.namespace))
    # Only those that name it are parsed, since a namespace may have thousands.
    ours = (each for each in bodies if (each.get("spec", {}).get("scaleTargetRef") or {}).get("name") == target.name)
    claims = [(each.claim, each) for each in map(autoscaler_record, ours) if each.claim and each.target == target]
    return set(min(claims, key=lambda pair: pair[0])[1].protected) if claims else set()
