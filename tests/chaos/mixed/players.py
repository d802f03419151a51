"""One game's matchmaker in the mixed run. Some of its matches outlast several moves, and a bad image crashes them."""

import asyncio
import time

from autoscaler.sandbox.agones_stand_in import FLEET_LABEL
from tests.chaos.ledger import MATCH
from tests.chaos.matchmaker import Matchmaker
from tests.chaos.mixed.cluster import labels_of
from tests.chaos.mixed.game import CRASHING, GAME_LABEL
from tests.chaos.tickets.calls import Habits, Outcome, request_for
from tests.support.cordons import image_of

# The other tickets go to Agones's API, or claim a server themselves, as those of a second matchmaker might.
_SHARE_THROUGH_GATEWAY = 0.75
_TIMEOUTS = (None, None, 0.4, 1.5)
_PATIENCE_SECONDS = 6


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
    """With `services`, most tickets go through the gateway."""

    share_that_exit = 0.4

    def __init__(self, game, *arguments, on_refusal, services):
        super().__init__(game, _GameView(game), *arguments)
        self._on_refusal = on_refusal
        self._services = services

    async def surge_at_times(self):
        """Brings more tickets within a second than the buffer can serve."""
        while True:
            await asyncio.sleep(self._settings.shortened(self._random.uniform(10, 35)))
            if self._searching:
                await self.burst(self._game.buffer + 4, seconds=1)

    async def _search(self):
        if self._services and self._random.random() < _SHARE_THROUGH_GATEWAY:
            await self._serve_ticket()
        else:
            await super()._search()

    async def _serve_ticket(self):
        if not self._searching:
            return
        game = self._game
        match = str(next(self._numbers))
        self._sent.add(match)
        ticket = f"{game.title}-{match}"
        request = request_for(ticket, game.space.name, game.selected, {MATCH: match})
        choose = self._random.choice
        habits = Habits(choose(self._services.protocols), choose(_TIMEOUTS), pause=0.3, sends_key=choose((True, False)))
        record = self._services.ledger.tickets[ticket]
        record.has_key = habits.sends_key
        gives_up_at = time.monotonic() + self._settings.shortened(_PATIENCE_SECONDS)

        def is_wanted():
            return self._searching and time.monotonic() < gives_up_at

        def on_call(call):
            record.calls.append(call)
            seconds = call.ended - call.began
            if call.outcome is not Outcome.NOT_SENT:
                game.note(f"ticket {ticket}, {habits.protocol}: {call.outcome.name} after {seconds:.2f} s {call.text}")
            if call.outcome is Outcome.REFUSED:
                self._on_refusal()

        name = await self._services.caller.until_served(request, habits, is_wanted, on_call)
        if name:
            self._counts[f"tickets served over {habits.protocol}"] += 1
            self._won(match, self._view.servers.get(name, {"metadata": {"name": name}}))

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
