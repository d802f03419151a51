"""Puts a run's autoscaler in a FleetPool that repacks and keeps headroom, and whose budget keeps changing."""

import asyncio

from tests.chaos.ledger import until_answered
from tests.support.manifests import pool
from tests.support.nodes import add_priority_class


class ChangingPool:
    def __init__(self, space, report, settings, random, note):
        self._space, self._report, self._settings, self._random, self._note = space, report, settings, random, note

    async def create(self):
        await add_priority_class(self._space.client)
        await self._space.create(pool(headroom={"servers": 5}, repack=True))

    async def play(self):
        """Half of the time there is a budget, which may be below the servers in use."""
        while True:
            await asyncio.sleep(self._settings.shortened(self._random.uniform(2, 6)))
            most = max(1, round(self._settings.servers * self._random.uniform(0, 0.6)))
            await self._set({"maxServers": most})
            self._report.counts["budgets set"] += 1
            await asyncio.sleep(self._settings.shortened(self._random.uniform(2, 6)))
            await self._set({"maxServers": None})

    async def finish(self):
        await self._set({"maxServers": None, "repack": False})

    async def _set(self, spec):
        await until_answered(lambda: self._space.patch(pool(), {"spec": spec}))
        self._note(f"the pool gets {spec}")
