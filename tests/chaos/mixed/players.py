"""One game's matchmaker in the mixed run. Some of its matches outlast several moves, and a bad image crashes them."""

import asyncio

from autoscaler.sandbox.agones_stand_in import FLEET_LABEL
from tests.chaos.ledger import MATCH
from tests.chaos.matchmaker import Matchmaker
from tests.chaos.mixed.cluster import labels_of
from tests.chaos.mixed.game import CRASHING, GAME_LABEL
from tests.support.cordons import image_of


class _GameView:
    """The part of the cluster that one matchmaker sees."""

    def __init__(self, game):
        self._title = game.title
        self.servers = game.cluster.servers
        self.free = game.open_servers
        self.finished = set()
        self.on_server = None
        game.cluster.server_handlers.append(self._server_changed)

    def _server_changed(self, server):
        if labels_of(server)[GAME_LABEL] == self._title:
            self.on_server(server)


class Players(Matchmaker):
    share_that_exit = 0.4

    def __init__(self, game, *arguments, on_refusal):
        super().__init__(game, _GameView(game), *arguments)
        self._on_refusal = on_refusal

    async def _ask_allocator(self, match):
        game = self._game
        selectors = [{"matchLabels": {FLEET_LABEL: name}} for name in game.selected]
        metadata = {"annotations": {MATCH: match}}
        name = await self._allocate(game.space.name, game.name, selectors=selectors, metadata=metadata)
        return name and self._view.servers.get(name, {"metadata": {"name": name}})

    def _match_seconds(self):
        return self._random.uniform(15, 25) if self._random.random() < 0.08 else self._random.uniform(2, 6)

    async def _play(self, claim):
        server = self._view.servers.get(claim.name)
        if not (server and image_of(server).startswith(CRASHING)):
            await super()._play(claim)
            return
        await asyncio.sleep(1)
        if await self._ledger.close(claim):
            self._counts["games that crashed"] += 1
            await self._change(claim, {"status": {"state": "Unhealthy"}})
