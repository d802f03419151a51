"""Does for an operator what the controller does about deleted sets, for when there is no controller any more."""

import time
from collections import defaultdict
from typing import NamedTuple

from autoscaler.controllers.gameserverset.moves.fleet_api import FleetApi
from autoscaler.controllers.gameserverset.moves.memory import FleetSetsMemory
from autoscaler.controllers.gameserverset.moves.withdrawal import withdraw
from autoscaler.controllers.gameserverset.orphans import find_orphans, sets_with_marks, sets_with_servers, wind_down
from autoscaler.controllers.gameserverset.revisions import delete_owned_revisions, were_orphaned
from autoscaler.controllers.pods.budgets import namespaces_with_budgets, remove_budgets_if_unused
from autoscaler.kube.client import Client
from autoscaler.kube.conditional import get_if_there
from autoscaler.kube.resources import SETS, ObjectKey
from autoscaler.platforms.registry import CORDONED_KINDS
from autoscaler.state.cluster import ClusterState
from autoscaler.state.live_read import LiveReader
from autoscaler.state.server_writer import ServerWriter


class Swept(NamedTuple):
    """Says what one round did about one deleted set."""

    key: ObjectKey
    removed: list[str]
    in_use: list[str]
    # A Fleet that the set was moving servers from or to still has its marks.
    is_moving: bool


class Sweep:
    def __init__(self, client: Client, namespace: str | None) -> None:
        self._client = client
        self._namespace = namespace
        reader = LiveReader(client, ClusterState(client, namespace))
        self._api = FleetApi(client, reader, ServerWriter(client, time.time))
        self._moves: dict[ObjectKey, FleetSetsMemory] = defaultdict(FleetSetsMemory)

    async def round(self) -> list[Swept]:
        """Returns the deleted sets that had anything left."""
        swept = []
        for key in sorted(await self._sets_with_traces()):
            exists = await get_if_there(self._client, SETS.path(*key))
            if not (exists or await were_orphaned(self._client, *key)):
                swept.append(await self._sweep(key))
        for namespace in await namespaces_with_budgets(self._client, self._namespace):
            await remove_budgets_if_unused(self._client, namespace)
        return swept

    async def _sets_with_traces(self) -> set[ObjectKey]:
        keys = await sets_with_marks(self._api, self._namespace)
        for kind in CORDONED_KINDS:
            keys |= await sets_with_servers(self._api.reader, kind, self._namespace)
        return keys

    async def _sweep(self, key: ObjectKey) -> Swept:
        is_withdrawn = await withdraw(self._api, key, None, self._moves[key], time.time())
        removed = []
        in_use = []
        for kind in CORDONED_KINDS:
            orphans = await find_orphans(self._api.reader, key, kind)
            plan = await wind_down(self._api.writer, orphans)
            removed += [server.name for server in plan.remove]
            in_use += [server.name for server in plan.in_use]
        await delete_owned_revisions(self._client, *key)
        return Swept(key, removed, in_use, is_moving=not is_withdrawn)
