"""Plays matches with the example's bot, and keeps the ledger: what the bots saw, whatever the API server says."""

import asyncio
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from examples.game.bot import Bot, MatchLost
from tests.cluster.support.games import Server

_WAIT_SECONDS = 90


@dataclass(eq=False)
class Match:
    server: Server
    over: asyncio.Event = field(default_factory=asyncio.Event)
    joined: asyncio.Event = field(default_factory=asyncio.Event)
    task: asyncio.Task | None = None
    began: float = field(default_factory=time.monotonic)
    # As the server told the bot.
    version: str = ""
    # Why it was lost, if it was.
    loss: str = ""

    async def play(self):
        try:
            with Bot(*self.server.address) as bot:
                self.version = await bot.join()
                self.joined.set()
                await bot.play(self.over)
        except MatchLost as error:
            self.loss = str(error)
        self.joined.set()

    async def end(self):
        self.over.set()
        await self.task


class Players:
    def __init__(self):
        self.matches = []
        self._excused = set()

    @property
    def lost(self):
        return [match for match in self.matches if match.loss]

    @property
    def unexcused_losses(self):
        return [f"{match.server.name}: {match.loss}" for match in self.lost if match not in self._excused]

    def excuse(self, matches):
        """Says that these may be lost: their node stops, or their image is bad."""
        self._excused.update(matches)

    async def start(self, game):
        """Waits for a server, and returns the match once the bot is in it. It lasts until it is ended."""
        deadline = time.monotonic() + _WAIT_SECONDS
        while not (server := await game.allocate()):
            assert time.monotonic() < deadline, f"{game} has had no server for {_WAIT_SECONDS} s"
            await asyncio.sleep(0.3)
        return await self.join(server)

    async def join(self, server):
        match = Match(server)
        match.task = asyncio.create_task(match.play())
        self.matches.append(match)
        await match.joined.wait()
        return match

    async def start_many(self, game, number):
        return [await self.start(game) for _ in range(number)]

    async def end(self, matches):
        await asyncio.gather(*(match.end() for match in matches))

    @asynccontextmanager
    async def steadily(self, game, *, at_once, seconds):
        """Keeps so many matches of this length going, evenly spread in age. Yields the list that they are added to.

        Players who lose their match start another. Those that still run after the block end then.
        """
        played = []

        async def keep_playing(delay):
            await asyncio.sleep(delay)
            while True:
                match = await self.start(game)
                played.append(match)
                await asyncio.wait([match.task], timeout=seconds)
                match.over.set()
                await asyncio.wait([match.task])

        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(keep_playing(place * seconds / at_once)) for place in range(at_once)]
            yield played
            for task in tasks:
                task.cancel()
        await self.end(played)

    @asynccontextmanager
    async def coming_and_going(self, *games, seconds=4):
        """Plays one short match after another on each game, for as long as the block runs."""
        is_over = asyncio.Event()

        async def keep_playing(game):
            while not is_over.is_set():
                match = await self.start(game)
                await asyncio.sleep(seconds)
                await match.end()

        tasks = [asyncio.create_task(keep_playing(game)) for game in games]
        try:
            yield
            is_over.set()
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
