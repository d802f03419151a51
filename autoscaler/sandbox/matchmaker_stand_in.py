"""This STAND-IN for a matchmaker asks an allocator service for each ticket's server, again and again until it has one.

It knows nothing of fleetscale, so a gateway changes only its `url`.
"""

import asyncio
import time
from typing import NamedTuple

import aiohttp

from autoscaler.sandbox.agones_stand_in import FLEET_LABEL
from autoscaler.sandbox.allocator_stand_in import PATH
from autoscaler.sandbox.binaries import SandboxError

# None is free, and too many requests came at once.
_REFUSALS = (429, 409)


class ServedTicket(NamedTuple):
    server: str
    waited: float


class MatchmakerStandIn:
    """Serves the tickets of one fleet. Its session's timeout, if it has one, counts as a refusal."""

    def __init__(
        self, session: aiohttp.ClientSession, url: str, namespace: str, fleet: str, *, retry_seconds: float = 2
    ) -> None:
        self._session = session
        self._url = url + PATH
        self._request = {"namespace": namespace, "gameServerSelectors": [{"matchLabels": {FLEET_LABEL: fleet}}]}
        self._retry_seconds = retry_seconds
        self.served: list[ServedTicket] = []
        self.waiting = 0

    async def serve(self, tickets: int, seconds: float) -> None:
        """Lets so many tickets come evenly over this time, and returns when each has a server."""
        await asyncio.gather(*(self._serve_one(after=index * seconds / tickets) for index in range(tickets)))

    async def _serve_one(self, after: float) -> None:
        await asyncio.sleep(after)
        came_at = time.monotonic()
        self.waiting += 1
        while True:
            asked_at = time.monotonic()
            server = await self._ask()
            if server:
                break
            await asyncio.sleep(asked_at + self._retry_seconds - time.monotonic())
        self.waiting -= 1
        self.served.append(ServedTicket(server, time.monotonic() - came_at))

    async def _ask(self) -> str | None:
        try:
            async with self._session.post(self._url, json=self._request) as reply:
                if reply.status in _REFUSALS:
                    return None
                if not reply.ok:
                    raise SandboxError(f"an allocation failed with {reply.status}: {await reply.text()}")
                return str((await reply.json())["gameServerName"])
        except TimeoutError:
            return None
