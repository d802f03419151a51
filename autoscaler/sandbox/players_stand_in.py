"""This STAND-IN for players and their matchmaker allocates servers, and shuts them down after a match."""

import asyncio

from autoscaler.kube.client import Client
from autoscaler.kube.resources import ApiError
from autoscaler.sandbox.agones_stand_in import FLEET_LABEL, GAMESERVERS, state_of, update_status


class PlayersStandIn:
    def __init__(self, client: Client, namespace: str, fleet: str) -> None:
        self._client = client
        self._namespace = namespace
        self._fleet = fleet
        self.served = 0
        self.turned_away = 0
        self.interrupted = 0

    async def start_match(self) -> str | None:
        """Allocate a Ready server, as Agones's allocator does: with one conditional write."""
        path, selector = GAMESERVERS.path(self._namespace), f"{FLEET_LABEL}={self._fleet}"
        while ready := [s for s in await self._client.items(path, selector=selector) if state_of(s) == "Ready"]:
            server = min(ready, key=lambda each: each["status"].get("nodeName", ""))
            if await update_status(self._client, server, {"state": "Allocated"}):
                self.served += 1
                return str(server["metadata"]["name"])
        self.turned_away += 1
        return None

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
        if name := await self.start_match():
            await asyncio.sleep(seconds)
            await self.end_match(name)
