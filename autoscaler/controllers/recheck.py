"""Reads a target and its servers directly, before anything shrinks.

A watch can die in silence, and then its cache is stale for about a minute without knowing. Growing on such a
cache costs a little money. Shrinking on it could turn players away, so that never rests on the cache alone.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from autoscaler.controllers.records import (
    AutoscalerRecord,
    TargetRecord,
    autoscaler_record,
    decode_server,
    target_record,
)
from autoscaler.controllers.view import ClusterView
from autoscaler.kube.client import Client, Json
from autoscaler.kube.conditional import get_if_there
from autoscaler.kube.resources import AUTOSCALERS, Outdated
from autoscaler.platforms.adapter import ServerKind
from autoscaler.platforms.registry import member_selector, platform_of, servers_of
from crds.fleetautoscaler import TargetId
from policies.census import Members
from policies.servers import Server
from policies.snapshot import Snapshot, is_workload


@dataclass(frozen=True)
class Reading:
    body: Json
    record: TargetRecord
    snapshot: Snapshot


async def list_servers(client: Client, kind: ServerKind, namespace: str | None, selector: str) -> list[Server]:
    found: list[Server | None] = []
    await client.scan(
        kind.resource.path(namespace), lambda raw: found.append(decode_server(raw, kind).record), selector=selector
    )
    return [server for server in found if server]


async def read_target(
    client: Client, view: ClusterView, target_id: TargetId, admit: Callable[[Server], Server | None] = lambda each: each
) -> Reading | None:
    """None if the target is gone, or can't be read."""
    platform = platform_of(target_id)
    body = await get_if_there(client, platform.resource.path(target_id.namespace, target_id.name))
    record = target_record(platform, body) if body else None
    if body is None or record is None or (target := record.target) is None:
        return None
    servers = await list_servers(client, servers_of(target), target_id.namespace, member_selector(target))
    members = Members(filter(None, (admit(server) for server in servers if server.owner == target_id)))
    snapshot = view.snapshot(target)
    if not is_workload(snapshot):
        members = members.owned_by(record.uid).with_blanks_as(target.template)
    return Reading(body, record, replace(snapshot, members=members))


async def read_again(client: Client, view: ClusterView, autoscaler: AutoscalerRecord, judged: TargetRecord) -> Reading:
    """Raises Outdated if the autoscaler or the target has changed."""
    body = await get_if_there(client, AUTOSCALERS.path(*autoscaler.key))
    if body is None or autoscaler_record(body) != autoscaler:
        raise Outdated
    admit = view.admissions.admitted if platform_of(judged.id).hand_off else lambda each: each
    reading = await read_target(client, view, judged.id, admit)
    if reading is None or (reading.record.uid, reading.record.generation) != (judged.uid, judged.generation):
        raise Outdated
    return reading
