"""Does for an operator what the controller does about deleted sets, for when there is no controller any more."""

import time
from typing import NamedTuple

from autoscaler.controllers.gameserverset.moves.move import MoveMemory
from autoscaler.controllers.gameserverset.moves.withdrawal import marked_sets, withdraw
from autoscaler.controllers.gameserverset.orphans import Orphans, OrphanSweeper
from autoscaler.controllers.gameserverset.server_owners import OwnerWriter
from autoscaler.controllers.pods.budgets import BUDGETS, remove_budgets_if_unused
from autoscaler.kube.client import Client
from autoscaler.kube.conditional import get_if_there
from autoscaler.kube.resources import SETS, ObjectKey
from autoscaler.platforms.fleet_sets import marked_by
from autoscaler.platforms.registry import CORDONED_KINDS
from autoscaler.state.cluster import ClusterState
from autoscaler.state.live_read import LiveReader
from crds.labels import BUDGET_LABEL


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
        self._reader = LiveReader(client, ClusterState(client, namespace))
        self._sweeper = OrphanSweeper(client, self._reader)
        self._owners = OwnerWriter(client)
        self._moves: dict[ObjectKey, MoveMemory] = {}

    async def round(self) -> list[Swept]:
        """Returns the deleted sets that had anything left."""
        swept = []
        for key in sorted(await self._named_sets()):
            is_there = await get_if_there(self._client, SETS.path(*key))
            if not (is_there or await self._sweeper.were_asked_to_stay(key)):
                swept.append(await self._sweep(key))
        budgets = await self._client.items(BUDGETS.path(self._namespace), selector=BUDGET_LABEL)
        for namespace in {body["metadata"]["namespace"] for body in budgets}:
            await remove_budgets_if_unused(self._client, namespace)
        return swept

    async def _named_sets(self) -> set[ObjectKey]:
        marked = await marked_sets(self._client, self._namespace, may_be_refused=False)
        keys = {ObjectKey(body["metadata"]["namespace"], marked_by(body)) for body in marked}
        for kind in CORDONED_KINDS:
            servers = await self._sweeper.labelled(kind, self._namespace, may_be_refused=False)
            keys |= {ObjectKey(server.owner.namespace, server.owner.name) for server in servers if server.owner}
        return keys

    async def _sweep(self, key: ObjectKey) -> Swept:
        memory = self._moves.setdefault(key, MoveMemory())
        is_withdrawn = await withdraw(self._client, self._reader, self._owners, key, None, memory, time.time())
        swept = Swept(key, [], [], is_moving=not is_withdrawn)
        for kind in CORDONED_KINDS:
            orphans = Orphans(key, kind, await self._sweeper.labelled(kind, *key))
            plan = await self._sweeper.wind_down(orphans, time.time())
            swept.removed.extend(server.name for server in plan.remove)
            swept.in_use.extend(server.name for server in plan.in_use)
        await self._sweeper.delete_revisions(key)
        return swept
