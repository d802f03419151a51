"""Matchmakers that claim servers as the manual says, hold each for a match, and then release or end it."""

import asyncio
from contextlib import suppress
from itertools import count

import aiohttp

from autoscaler.kube.resources import PODS, ApiError, ClusterError
from autoscaler.sandbox.agones_stand_in import GAMESERVERS
from autoscaler.sandbox.stand_in import name_of
from autoscaler.sandbox.stand_in_cache import version_of
from tests.chaos.ledger import MATCH, annotation, until_answered, way_out
from tests.support.platforms import on_version

_MATCH_SECONDS = (2, 10)
_SEARCH_SECONDS = 2


def _tagged(patch, match):
    return patch | {"metadata": patch.get("metadata", {}) | {"annotations": {MATCH: match}}}


class Matchmaker:
    """`allocate`, if given, is the real Agones's allocator, which then picks and claims the servers."""

    share_that_exit = 0.1

    def __init__(self, game, view, ledger, counts, settings, random, tasks, allocate=None):
        self._game, self._view, self._ledger, self._counts = game, view, ledger, counts
        self._settings, self._random, self._tasks, self._allocate = settings, random, tasks, allocate
        self._numbers = count(1)
        # Claims that have been sent, and are not known to have won or lost.
        self._sent = set()
        self._started = set()
        # The versions of servers on which a claim has been sent. A second claim on one could only be refused.
        self._tried = set()
        self._matches = set()
        self._searching = True
        # While this is clear, no match ends.
        self._may_end = asyncio.Event()
        self._may_end.set()
        view.on_server = lambda server: self._won(annotation(server, MATCH), server)

    async def arrive_steadily(self):
        while self._searching:
            self._tasks.create_task(self._search())
            await asyncio.sleep(self._random.expovariate(0.9 * self._settings.claims / self._settings.seconds))

    async def burst(self, claims, seconds):
        self._counts["bursts of claims"] += 1
        for _ in range(claims):
            self._tasks.create_task(self._search())
            await asyncio.sleep(seconds / claims)

    def hold(self):
        """Make no more claims, and keep every match going."""
        self._searching = False
        self._may_end.clear()

    async def end_all(self):
        self._may_end.set()
        while self._matches:
            await asyncio.wait(self._matches)

    async def _search(self):
        deadline = asyncio.get_running_loop().time() + _SEARCH_SECONDS
        while self._searching and asyncio.get_running_loop().time() < deadline:
            self._sent.add(match := str(next(self._numbers)))
            try:
                server = await (self._ask_allocator(match) if self._allocate else self._claim(match))
            except (ClusterError, aiohttp.ClientError, TimeoutError):
                return  # It may have won all the same. If so, the watch will show it.
            if server:
                self._won(match, server)
                return
            self._on_refusal()
            await asyncio.sleep(0.25)

    def _on_refusal(self):
        """Called whenever a request has got no server."""

    async def _claim(self, match):
        if not (free := [each for each in self._view.free() if version_of(each) not in self._tried]):
            return None
        server, platform, space = self._random.choice(free), self._game.platform, self._game.space
        self._tried.add(version_of(server))
        try:
            patch = on_version(server, _tagged(platform.claim, match))
            return await space.client.patch(platform.servers.path(space.name, name_of(server)), patch)
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            self._counts["claims refused"] += 1
            return None

    async def _ask_allocator(self, match):
        name = await self._allocate(self._game.space.name, "game", metadata={"annotations": {MATCH: match}})
        return name and self._view.servers.get(name, {"metadata": {"name": name}})

    def _won(self, match, server):
        """Called for the answer to a claim and for its watch event. Whichever is first starts the match.

        One request can get two servers, as `tests/chaos/tickets` explains. Both are then played.
        """
        if match in self._sent and (match, name_of(server)) not in self._started:
            self._started.add((match, name_of(server)))
            task = self._tasks.create_task(self._play(self._ledger.open(match, server)))
            self._matches.add(task)
            task.add_done_callback(self._matches.discard)

    async def _play(self, claim):
        exits = self._random.random() < self.share_that_exit
        await asyncio.sleep(self._settings.shortened(self._match_seconds()))
        await self._may_end.wait()
        if await self._ledger.close(claim):
            self._counts["games that exited"] += exits
            await (self._exit(claim) if exits else self._release(claim))

    def _match_seconds(self):
        return self._random.uniform(*_MATCH_SECONDS)

    async def _release(self, claim):
        await self._change(claim, _tagged(self._game.platform.release, None))

    async def _exit(self, claim):
        """The server stays claimed to its end, so nobody can claim it while it goes."""
        servers, space = self._game.platform.servers, self._game.space
        self._view.finished.add(claim.uid)
        if servers == GAMESERVERS:
            await self._change(claim, {"status": {"state": "Shutdown"}})
            return
        path = (PODS if claim.pod_uid else servers).path(space.name, claim.name)
        with suppress(ApiError):  # A conflict means that an earlier try worked, and the name is in use again.
            options = {"preconditions": {"uid": claim.pod_uid or claim.uid}}
            await until_answered(lambda: space.client.delete(path, options))

    async def _change(self, claim, patch):
        """Patch the server while it is in this match, so that a repeated write can't touch the next one."""
        servers, space = self._game.platform.servers, self._game.space
        while server := await self._ledger.read(servers, claim.name):
            if annotation(server, MATCH) != claim.match or way_out(server):
                return
            with suppress(ClusterError):
                await space.client.patch(servers.path(space.name, claim.name), on_version(server, patch))
                return
            await asyncio.sleep(0.1)
