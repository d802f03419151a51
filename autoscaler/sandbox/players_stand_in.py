"""This STAND-IN for players and their matchmaker allocates servers, and shuts them down after a match."""

import asyncio

from autoscaler.kube.client import Client, Json
from autoscaler.kube.resources import ApiError
from autoscaler.sandbox.agones_stand_in import FLEET_LABEL, GAMESERVERS, state_of, update_status


class PlayersStandIn:
    """Plays matches on one fleet, and counts how they fared."""

    def __init__(self, client: Client, namespace: str, fleet: str) -> None:
        self._client = client
        self._namespace = namespace
        self._fleet = fleet
        self.served = 0
        self.turned_away = 0
        self.interrupted = 0

    async def start_match(self) -> str | None:
        """Allocate a Ready server, as Agones's allocator does: with one conditional write."""
        while ready := await self._ready_servers():
            server = min(ready, key=lambda candidate: candidate["status"].get("nodeName", ""))
            if await update_status(self._client, server, {"state": "Allocated"}):
                self.served += 1
                return str(server["metadata"]["name"])
        self.turned_away += 1
        return None

    async def _ready_servers(self) -> list[Json]:
        servers = await self._client.items(GAMESERVERS.path(self._namespace), selector=f"{FLEET_LABEL}={self._fleet}")
        return [server for server in servers if state_of(server) == "Ready"]

    async def end_match(self, name: str) -> None:
        """Shut the server down, and count the match as interrupted if something else got there first."""
        while True:
            try:
                server = await self._client.get(GAMESERVERS.path(self._namespace, name))
            except ApiError as error:
                if error.status != 404:
                    raise
                server = {}
            if state_of(server) != "Allocated":
                self.interrupted += 1
                return
            if await update_status(self._client, server, {"state": "Shutdown"}):
                return

    async def play(self, seconds: float) -> None:
        name = await self.start_match()
        if name:
            await asyncio.sleep(seconds)
            await self.end_match(name)
