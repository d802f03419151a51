"""This STAND-IN for Agones's allocator service serves its REST call, without TLS.

Like the real one it answers in rounds, and refuses with 429. Of a selector it knows only `matchLabels` and
`gameServerState`.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import NamedTuple

from aiohttp import web

from autoscaler.kube.background import in_background
from autoscaler.kube.client import Client, Json
from autoscaler.kube.resources import ApiError, ClusterError
from autoscaler.sandbox.agones_stand_in import GAMESERVERS, state_of
from autoscaler.sandbox.process import LOOPBACK, free_ports
from autoscaler.sandbox.stand_in import is_terminating, name_of

PATH = "/gameserverallocation"
_NONE_FREE = {"code": 8, "message": "there is no available GameServer to allocate", "details": []}
_UNKNOWN_ERROR = 2
_ALLOCATED = ("ALLOCATED", 1)


class _Call(NamedTuple):
    request: Json
    answer: asyncio.Future[web.Response]


def _first_match(request: Json, servers: list[Json]) -> Json | None:
    deprecated = [*request.get("preferredGameServerSelectors", ()), request.get("requiredGameServerSelector", {})]
    for selector in request.get("gameServerSelectors") or deprecated:
        wanted = selector.get("matchLabels", {}).items()
        state = "Allocated" if selector.get("gameServerState") in _ALLOCATED else "Ready"
        for server in servers:
            if state_of(server) == state and wanted <= server["metadata"].get("labels", {}).items():
                return server
    return None


class AllocatorStandIn:
    def __init__(self, client: Client, round_seconds: float) -> None:
        self._client = client
        self._round_seconds = round_seconds
        self._calls: dict[str, list[_Call]] = defaultdict(list)

    async def handle(self, request: web.Request) -> web.Response:
        body = await request.json()
        call = _Call(body, asyncio.get_running_loop().create_future())
        self._calls[body.get("namespace", "")].append(call)
        return await call.answer

    async def run(self) -> None:
        while True:
            await asyncio.sleep(self._round_seconds)
            for namespace in list(self._calls):
                await self._serve_round(namespace, self._calls.pop(namespace))

    async def _serve_round(self, namespace: str, calls: list[_Call]) -> None:
        answers: list[web.Response | BaseException]
        try:
            servers = await self._client.items(GAMESERVERS.path(namespace))
            left = [server for server in servers if not is_terminating(server)]
            allocations = [self._allocate(call.request, left) for call in calls]
            answers = await asyncio.gather(*allocations, return_exceptions=True)
        except ClusterError as error:
            answers = [error] * len(calls)
        for call, answer in zip(calls, answers, strict=True):
            if isinstance(answer, BaseException):
                answer = web.json_response({"code": _UNKNOWN_ERROR, "message": str(answer)}, status=500)
            if not call.answer.done():
                call.answer.set_result(answer)

    async def _allocate(self, request: Json, left: list[Json]) -> web.Response:
        while server := _first_match(request, left):
            left.remove(server)
            if await self._claim(server, request.get("metadata", {})):
                return web.json_response({"gameServerName": name_of(server), "address": LOOPBACK})
        return web.json_response(_NONE_FREE, status=429)

    async def _claim(self, server: Json, added: Json) -> bool:
        """Makes a server Allocated, with these labels and annotations, unless it has changed since it was read."""
        stamp = {"agones.dev/last-allocated": datetime.now(UTC).isoformat().replace("+00:00", "Z")}
        metadata = {
            "resourceVersion": server["metadata"]["resourceVersion"],
            "labels": added.get("labels", {}),
            "annotations": added.get("annotations", {}) | stamp,
        }
        path = GAMESERVERS.path(server["metadata"]["namespace"], name_of(server))
        try:
            await self._client.patch(path, {"metadata": metadata, "status": {"state": "Allocated"}})
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            return False
        return True


@asynccontextmanager
async def allocator_stand_in(client: Client, *, port: int = 0, round_seconds: float = 0.1) -> AsyncIterator[str]:
    """Serves on loopback during the block, and yields the URL. Leaving the block breaks the calls in flight."""
    stand_in = AllocatorStandIn(client, round_seconds)
    app = web.Application()
    app.router.add_post(PATH, stand_in.handle)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01)
    await runner.setup()
    port = port or free_ports(1)[0]
    try:
        await web.TCPSite(runner, LOOPBACK, port).start()
        async with in_background(stand_in.run()):
            yield f"http://{LOOPBACK}:{port}"
    finally:
        await runner.cleanup()
