"""Decides again from a direct read, before anything shrinks.

A watch can die in silence, and then its cache is stale for about a minute without knowing. Growing on such a
cache costs a little money. Shrinking on it could turn players away, so that never rests on the cache alone.
"""

from dataclasses import replace

from autoscaler.controllers.records import (
    AutoscalerRecord,
    TargetRecord,
    autoscaler_record,
    decode_server,
    target_record,
)
from autoscaler.kube.client import Client
from autoscaler.kube.resources import AUTOSCALERS, ApiError, Outdated
from autoscaler.platforms.agones import GAMESERVERS
from autoscaler.platforms.registry import platform_of
from policies.census import Members
from policies.servers import Server
from policies.snapshot import Snapshot


async def read_again(client: Client, autoscaler: AutoscalerRecord, judged: TargetRecord, cached: Snapshot) -> Snapshot:
    """The target's servers as they are now. Raises Outdated if the autoscaler or the target has changed."""
    target, platform = cached.target.id, platform_of(cached.target.id)
    try:
        autoscaler_now = autoscaler_record(await client.get(AUTOSCALERS.path(*autoscaler.key)))
        target_now = target_record(platform, await client.get(platform.resource.path(target.namespace, target.name)))
    except ApiError as error:
        if error.status == 404:
            raise Outdated from error
        raise
    if autoscaler_now != autoscaler or (target_now.uid, target_now.generation) != (judged.uid, judged.generation):
        raise Outdated
    servers: list[Server] = []
    await client.scan(
        GAMESERVERS.path(target.namespace),
        lambda raw: servers.append(decode_server(raw).record),
        selector=f"{platform.member_label}={target.name}",
    )
    members = Members(server for server in servers if server.owner == target)
    return replace(cached, members=members.owned_by(judged.uid).with_blanks_as(cached.target.template))
