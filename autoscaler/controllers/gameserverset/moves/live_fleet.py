"""Reads a Fleet, its GameServerSets and its servers from the API server itself."""

from typing import NamedTuple

from autoscaler.kube.client import Client, Json
from autoscaler.kube.conditional import get_if_there
from autoscaler.kube.resources import ApiError
from autoscaler.platforms.agones import FLEET_SETS, FLEETS
from autoscaler.platforms.fleet_sets import is_terminating, replicas_of
from autoscaler.state.live_read import LiveReader
from crds.fleetautoscaler import TargetId
from crds.labels import FLEET_LABEL
from policies.rollout.moving import fleet_servers
from policies.servers import Server
from policies.snapshot import Target


class LiveFleet(NamedTuple):
    id: TargetId
    # None if the Fleet has gone, or is being deleted.
    body: Json | None
    # All that have the Fleet's label, also if they are being deleted or have outlived it.
    sets: list[Json]
    servers: list[Server]

    @property
    def replicas(self) -> int:
        return replicas_of(self.body) if self.body else 0


async def read_fleet(client: Client, reader: LiveReader, fleet: TargetId) -> LiveFleet:
    """The order matters: a set that was listed before its Fleet was found missing has really lost it."""
    sets = await list_fleet_sets(client, fleet.namespace, f"{FLEET_LABEL}={fleet.name}")
    body = await get_if_there(client, FLEETS.path(fleet.namespace, fleet.name))
    servers = fleet_servers(await reader.members(Target(fleet, 0)))
    return LiveFleet(fleet, None if body is None or is_terminating(body) else body, sets, servers)


async def list_fleet_sets(client: Client, namespace: str | None, selector: str) -> list[Json]:
    try:
        return await client.items(FLEET_SETS.path(namespace), selector=selector)
    except ApiError as error:
        if error.status != 404:  # Agones is not installed.
            raise
        return []
