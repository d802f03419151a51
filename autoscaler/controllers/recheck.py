"""Decides again from a direct read, before anything shrinks.

A watch can die in silence, and then its cache is stale for about a minute without knowing. Growing on such a
cache costs a little money. Shrinking on it could turn players away, so that never rests on the cache alone.
"""

from dataclasses import replace

from autoscaler.controllers.records import AutoscalerRecord, autoscaler_record, decode_server, fleet_record
from autoscaler.kube.client import Client
from autoscaler.kube.resources import AUTOSCALERS, ApiError, Outdated
from autoscaler.platforms.agones import FLEETS, GAMESERVERS
from crds.gameserver import FLEET_LABEL
from policies.census import Members
from policies.servers import Server
from policies.snapshot import Snapshot


async def read_again(client: Client, autoscaler: AutoscalerRecord, cached: Snapshot) -> Snapshot:
    """The target's servers as they are now. Raises Outdated if the autoscaler or the target has changed."""
    target = cached.target.id
    try:
        autoscaler_now = autoscaler_record(await client.get(AUTOSCALERS.path(*autoscaler.key)))
        target_now = fleet_record(await client.get(FLEETS.path(target.namespace, target.name)))
    except ApiError as error:
        if error.status == 404:
            raise Outdated from error
        raise
    if autoscaler_now != autoscaler or target_now.target != cached.target:
        raise Outdated
    servers: list[Server] = []
    await client.scan(
        GAMESERVERS.path(target.namespace),
        lambda raw: servers.append(decode_server(raw).record),
        selector=f"{FLEET_LABEL}={target.name}",
    )
    return replace(cached, members=Members(server for server in servers if server.owner == target))
