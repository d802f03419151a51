"""Reads a Fleet, its GameServerSets and its servers from the API server itself."""

from dataclasses import dataclass
from typing import NamedTuple

from autoscaler.kube.client import Client, Json
from autoscaler.kube.conditional import get_if_there
from autoscaler.kube.resources import NAMESPACES, ApiError
from autoscaler.platforms.agones import AGONES_SERVERS, FLEET_SETS, FLEETS
from autoscaler.platforms.fleet_sets import MOVING, is_terminating, replicas_of
from autoscaler.platforms.owners import reference_to
from autoscaler.state.live_read import LiveReader
from autoscaler.state.server_writer import Place, ServerWriter
from crds.fleetautoscaler import TargetId
from crds.labels import FLEET_LABEL
from policies.rollout.moving import fleet_servers
from policies.servers import Server
from policies.targets import Target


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

    @property
    def place(self) -> Place:
        return Place(AGONES_SERVERS, self.id.namespace)


@dataclass(frozen=True)
class FleetApi:
    """Holds all that a move needs of the API server. It uses no cache, so an operator's command can use it too."""

    client: Client
    reader: LiveReader
    writer: ServerWriter

    async def read(self, fleet: TargetId) -> LiveFleet:
        """The order matters: a set that was listed before its Fleet was found missing has really lost it."""
        sets = await self._list_sets(fleet.namespace, f"{FLEET_LABEL}={fleet.name}")
        body = await get_if_there(self.client, FLEETS.path(fleet.namespace, fleet.name))
        if body and is_terminating(body):
            body = None
        servers = fleet_servers(await self.reader.members(Target(fleet, 0)))
        return LiveFleet(fleet, body, sets, servers)

    async def marked_sets(self, namespace: str | None, set_name: str = "") -> list[Json]:
        """Lists Agones's sets that a move has marked: that of one of our sets, or of any."""
        return await self._list_sets(namespace, f"{MOVING}={set_name}" if set_name else MOVING)

    async def _list_sets(self, namespace: str | None, selector: str) -> list[Json]:
        try:
            return await self.client.items(FLEET_SETS.path(namespace), selector=selector)
        except ApiError as error:
            if error.status != 404:  # Agones is not installed.
                raise
            return []


async def namespace_reference(client: Client, namespace: str) -> Json:
    """Returns the owner reference by which a server, or a Fleet's set, outlives its other owner."""
    return reference_to("v1", "Namespace", await client.get(NAMESPACES.path(None, namespace)))


def name_of(body: Json) -> str:
    name: str = body["metadata"]["name"]
    return name
